"""Options that the fleet commands share. Nothing heavy is imported here."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from motewise_host.cli.options import duration_option, text_option
from motewise_host.text import terminal
from motewise_sim.errors import InputError

if TYPE_CHECKING:
    from motewise_host.config.fleet_file import Fleet

FLEET_FILE = Path("fleet.toml")
MAX_PORTS = 128

Config = Annotated[
    Path | None, text_option("FILE", "The fleet's file. Default: fleet.toml.", "--config")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Answer yes to every question.")]
Log = Annotated[Path, typer.Argument(metavar="DB", help="A log that `monitor` wrote or writes.")]


@dataclass(frozen=True, kw_only=True)
class Ports:
    port: Annotated[
        list[str] | None,
        text_option(
            "PORT",
            "A serial port, a wildcard or a pyserial URL (repeatable). Default: all boards found.",
            "--port",
        ),
    ] = None
    # The shell turns `--port boards/tty*` into one option and several arguments.
    more_ports: Annotated[list[str] | None, typer.Argument(metavar="[PORT]...", hidden=True)] = None

    @property
    def patterns(self) -> list[str]:
        return [*(self.port or ()), *(self.more_ports or ())]


@dataclass(frozen=True, kw_only=True)
class PartOfLog:
    last: Annotated[
        float | None, duration_option(help="Only the end of the log, like 24h or 7d.")
    ] = None
    mote: Annotated[
        list[str] | None, text_option("NAME", "Only this mote (repeatable).", "--mote")
    ] = None


def fleet_if_any(path: Path | None) -> "Fleet | None":
    """For commands that can do without the file, and want only its names."""
    from motewise_host.config import fleet_file

    return fleet_file.read(path or FLEET_FILE) if path or FLEET_FILE.exists() else None


def within_limit(ports: list[str]) -> list[str]:
    if len(ports) > MAX_PORTS:
        raise InputError(f"one command takes at most {MAX_PORTS} ports, not {len(ports)}")
    return ports


def confirm(question: str, yes: bool) -> bool:
    """No answer is no."""
    if yes:
        return True
    print(terminal.harmless(question), "[y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and sys.stdin.isatty()):
        print(file=sys.stderr)
    return answer.strip().lower() in ("y", "yes")
