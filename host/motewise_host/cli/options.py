"""Options that several commands share, and the small languages of their values.

A dataclass of `Annotated` fields is a group of options; `grouped` spreads it over a command:

    @app.command(epilog="Example: ...")
    @options.grouped
    def birch(table: options.TableOptions, as_json: options.Json = False) -> None:
        from motewise_host.tables import read_table
        points = read_table(table).values

Groups may inherit from one another, and a command may take several.
"""

import dataclasses
import functools
import inspect
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from motewise_sim.errors import InputError

_SECONDS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}
_AMOUNT = r"(\d{1,15}(?:\.\d*)?|\.\d+)\s*"


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass parameter, and hand the command the dataclass."""
    groups: dict[str, Any] = {}
    spread: list[inspect.Parameter] = []
    for parameter in inspect.signature(command, eval_str=True).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            spread += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            spread.append(parameter)

    @functools.wraps(command)
    def gather(**given: Any) -> None:
        made = {
            name: group(
                **{field.name: given.pop(field.name) for field in dataclasses.fields(group)}
            )
            for name, group in groups.items()
        }
        command(**made, **given)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in spread]
    gather.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gather


def duration(text: str, what: str = "a duration") -> float:
    """Seconds from `500ms`, `5s`, `10m`, `2h`, `1d` or `1h30m`; a bare number is seconds."""
    part = _AMOUNT + r"(ms|min|[smhd]|$)\s*"
    spelled = str(text).strip().lower()
    if re.fullmatch(f"(?:{part})+", spelled):
        seconds = sum(float(n) * _SECONDS[unit] for n, unit in re.findall(part, spelled))
        if seconds > 0:
            return seconds
    raise InputError(f"{what} must be above zero and written like 5s, 10m or 2h, not {text!r}")


def size(text: str, what: str = "a size") -> int:
    """Bytes from `4096`, `80k`, `80kB`, `2M` or `1GiB`; k is 1,024."""
    match = re.fullmatch(_AMOUNT + r"([kmg]?)(?:i?b)?", str(text).strip().lower())
    if match and (count := int(float(match[1]) * _BYTES[match[2]])):
        return count
    raise InputError(f"{what} must be above zero and written like 80k or 2M, not {text!r}")


def ranges(texts: Iterable[str] | None) -> dict[str, tuple[float, float]]:
    """{name as typed: (low, high)} from `--range` values. `Table.match` settles the names."""
    found = {}
    for text in texts or ():
        name, _, span = text.rpartition("=")
        try:
            low, high = map(float, span.split(":"))
        except ValueError:
            name = ""
        if not name:
            raise InputError(f"--range {text}: write NAME=LOW:HIGH, like temperature=-40:85")
        if not (low < high and math.isfinite(high - low)):
            raise InputError(f"--range {text}: LOW must be below HIGH, and both finite")
        if max(-low, high) > 1e100 or high - low < 1e-100:  # a variance must fit a double
            raise InputError(f"--range {text}: it must lie within ±1e100, and span 1e-100 or more")
        found[name.strip()] = (low, high)
    return found


def _typed_option(
    parse: Callable[[str], float], metavar: str, names: Iterable[str], help: str
) -> Any:
    def parser(text: str) -> float:
        try:
            return parse(text)
        except InputError as error:
            raise typer.BadParameter(str(error)) from None

    return Option(*names, parser=parser, metavar=metavar, help=help)


def duration_option(*names: str, help: str) -> Any:
    """`epoch: Annotated[float, duration_option(help="...")] = 600` arrives in seconds."""
    return _typed_option(duration, "DURATION", names, help)


def size_option(*names: str, help: str) -> Any:
    """`memory: Annotated[int | None, size_option(help="...")] = None` arrives in bytes."""
    return _typed_option(size, "SIZE", names, help)


def text_option(metavar: str, help: str, *names: str) -> Any:
    """An option whose help shows `metavar` for its value."""
    return Option(*names, metavar=metavar, help=help)


Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Report = Annotated[
    Path | None, text_option("FILE.html", "Write a self-contained report page.", "--report")
]
Seed = Annotated[int, Option("--seed", metavar="S", min=0, help="The same seed, the same run.")]
Loss = Annotated[float, text_option("P", "Chance that a frame is lost, 0 to 1.", "--loss")]
Runtime = Annotated[
    Literal["cpython", "micropython"], Option("--runtime", help="What the motes run on.")
]
TopologyName = Literal["complete", "ring", "line", "grid", "geometric", "small-world"]
Topology = Annotated[TopologyName | None, Option("--topology", help="Who hears whom.")]
Ranges = Annotated[
    list[str] | None,
    text_option("NAME=LOW:HIGH", "A feature's valid range (repeatable).", "--range"),
]
RangesFile = Annotated[
    Path | None, text_option("FILE", "A fleet.toml to take features and ranges from.", "--config")
]


@dataclass(frozen=True, kw_only=True)
class FormatOptions:
    """How to read the files. Only a file that leaves room for doubt needs any of these."""

    columns: Annotated[
        str | None, text_option("A,B,C", "Names for the columns of files without a header.")
    ] = None
    features: Annotated[
        str | None,
        text_option(
            "A,B", "The columns to use. Default: numbers other than ids, labels and times."
        ),
    ] = None
    missing: Annotated[
        list[str] | None,
        text_option("[NAME=]CODE", "What the logger writes for no value, like 9999 (repeatable)."),
    ] = None
    sensor_column: Annotated[
        str | None,
        text_option("NAME", "In a log with a row per sensor: the column that names the sensor."),
    ] = None
    mote_column: Annotated[
        str | None, text_option("NAME", "The column that says whose reading a row is.")
    ] = None
    time_column: Annotated[
        str | None, text_option("NAME", "The column of times, or a pair like date,time.")
    ] = None
    time_format: Annotated[
        str | None,
        text_option("FORMAT", "day-first, month-first, s, ms, serial, or like '%d.%m.%y %H:%M'."),
    ] = None
    separator: Annotated[
        str | None, text_option("CHAR", "What separates the columns: a character, tab or space.")
    ] = None
    decimal: Annotated[Literal["point", "comma"] | None, Option(help="The decimal mark.")] = None
    encoding: Annotated[
        str, Option(metavar="NAME", help="If not UTF-8: utf-16, cp1252, ...", show_default=False)
    ] = "utf-8-sig"


@dataclass(frozen=True)
class TableOptions(FormatOptions):
    """DATA... and how to read it: what `tables.read_table` and `tables.stream_table` take."""

    data: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="DATA...", help="Delimited text files, plain or gzipped.", show_default=False
        ),
    ] = None
