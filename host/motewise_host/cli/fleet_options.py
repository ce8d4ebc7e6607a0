"""Options that the fleet commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from motewise_host.cli.options import text_option

Config = Annotated[
    Path | None, text_option("FILE", "The fleet's file. Default: fleet.toml.", "--config")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Answer yes to every question.")]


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
