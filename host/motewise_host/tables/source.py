"""Which files to read, and how. The fields are the command line's options."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self


@dataclass(frozen=True, kw_only=True)
class Format:
    """What is None is worked out from the file."""

    columns: str | None = None
    features: str | None = None
    missing: list[str] | None = None
    sensor_column: str | None = None
    mote_column: str | None = None
    time_column: str | None = None
    time_format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: list[str] | None = None

    def picking(self, features: Collection[str]) -> Self:
        """With those features, unless others are named."""
        if not features or self.features is not None:
            return self
        return replace(self, features=",".join(features))


@dataclass(frozen=True)
class Source(Format):
    data: list[Path] | None = None


@dataclass(frozen=True)
class FleetSource(Source):
    """The log of motes that may have unlike sensors: a mote lacks nothing that it never reads."""

    configured: Sequence[str] = ()  # the default features, as far as the log has them
    labels: str | None = None  # a column that is no feature, for `Table.labels`
    dealt: int | None = None  # how many motes share the rows, in place of a mote column
