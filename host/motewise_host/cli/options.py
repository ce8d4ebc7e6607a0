"""Options that several commands share. A dataclass of `Annotated` fields is a group of them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from motewise_host.tables.source import Format, Source
from motewise_host.text import units
from motewise_sim.errors import InputError

if TYPE_CHECKING:
    from motewise_host.tables.valid import ValidRanges


def _typed_option(parse: Callable[[str], float], metavar: str, help: str, *names: str) -> Any:
    def parser(text: str) -> float:
        try:
            return parse(text)
        except InputError as error:
            raise typer.BadParameter(str(error)) from None

    return Option(*names, parser=parser, metavar=metavar, help=help)


def duration_option(help: str, *names: str) -> Any:
    """`epoch: Annotated[float, duration_option(help="...")] = 600` arrives in seconds."""
    return _typed_option(units.duration, "DURATION", help, *names)


def size_option(help: str) -> Any:
    """`memory: Annotated[int | None, size_option(help="...")] = None` arrives in bytes."""
    return _typed_option(units.size, "SIZE", help)


def text_option(metavar: str, help: str, *names: str) -> Any:
    """An option whose help shows `metavar` for its value."""
    return Option(*names, metavar=metavar, help=help)


Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Report = Annotated[
    Path | None, text_option("FILE.html", "Write a self-contained report page.", "--report")
]
Seed = Annotated[int, Option("--seed", metavar="S", min=0, help="The same seed, the same run.")]
Runtime = Annotated[
    Literal["cpython", "micropython"], Option("--runtime", help="What the motes run on.")
]
TopologyName = Literal["complete", "ring", "line", "grid", "geometric", "small-world"]
Topology = Annotated[TopologyName | None, Option("--topology", help="Who hears whom.")]
Ranges = Annotated[
    list[str] | None,
    text_option("NAME=LOW:HIGH", "A feature's valid range (repeatable).", "--range"),
]


@dataclass(frozen=True, kw_only=True)
class FormatOptions(Format):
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
        str | None, text_option("NAME", "The column of times, or several like date,time.")
    ] = None
    time_format: Annotated[
        str | None,
        text_option(
            "FORMAT", "day-, month- or year-first, s, ms, serial, or like '%d.%m.%y %H:%M'."
        ),
    ] = None
    separator: Annotated[
        str | None, text_option("CHAR", "What separates the columns: a character, tab or space.")
    ] = None
    decimal: Annotated[Literal["point", "comma"] | None, Option(help="The decimal mark.")] = None
    encoding: Annotated[
        str | None, text_option("NAME", "If not UTF-8 or UTF-16: cp1252, shift_jis, ...")
    ] = None
    sheet: Annotated[
        list[str] | None, text_option("NAME", "A workbook's sheet to read, as a file (repeatable).")
    ] = None


@dataclass(frozen=True)
class TableOptions(FormatOptions, Source):
    """DATA... and how to read it."""

    data: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="DATA...", help="CSV and its like, workbooks or JSON lines.", show_default=False
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class RangeOptions:
    ranges: Ranges = None
    config: Annotated[
        Path | None, text_option("FILE", "A fleet.toml to take features and ranges from.")
    ] = None

    def read(self) -> "ValidRanges":
        from motewise_host.tables.valid import ValidRanges

        given, features = units.ranges(self.ranges), []
        if self.config:
            from motewise_host.config.fleet_file import load

            features = load(self.config).settings()["features"]
        return ValidRanges(given, {each["name"]: (each["low"], each["high"]) for each in features})
