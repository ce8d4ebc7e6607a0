"""A table that has been read: its values, and whose and when they are."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from motewise_host.tables.columns import find_name
from motewise_host.text import terminal
from motewise_sim.errors import InputError
from motewise_sim.features import features_read


@dataclass
class Table:
    """Every array has one row per data row, in input order.

    Titles, headers, comments, totals and empty rows are not data rows.
    """

    features: list[str]
    values: NDArray[np.float64]  # rows x features, NaN where a value is missing
    files: NDArray[np.int32]  # the index of the row's file in `paths`
    paths: list[Path]
    mote_names: list[str] = field(default_factory=list)  # sorted, 2 before 10
    motes: NDArray[np.int32] | None = None  # index into `mote_names`; -1 if the cell is empty
    seconds: NDArray[np.float64] | None = None  # unix time, or the log's own; NaN if empty
    repeats: NDArray[np.bool_] | None = None  # long form: the same reading as an earlier row
    notes: list[str] = field(default_factory=list)
    is_fleet: bool = False  # read from a FleetSource
    labels: NDArray[np.float64] | None = None

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def gaps(self) -> NDArray[np.bool_]:
        """Which values are missing. In a fleet, only those of a feature that their mote has."""
        gaps = np.isnan(self.values)
        if self.is_fleet and gaps.any():
            names, owners = self.owners()
            has = features_read(self.values, owners, len(names))
            if len(has):
                gaps &= (has | ~has.any(axis=1, keepdims=True))[owners]
        return gaps

    @property
    def complete(self) -> NDArray[np.bool_]:
        """Which rows have no gap, and a mote if there is a mote column."""
        complete = np.ones(self.rows, bool)
        complete[np.flatnonzero(self.gaps) // len(self.features)] = False
        return complete if self.motes is None else complete & (self.motes >= 0)

    @property
    def skipped(self) -> int:
        return self.rows - int(self.complete.sum())

    def match(self, name: str) -> str:
        """The feature that a user means by `name`, as in `--range`."""
        return self.features[find_name(name, self.features, "the table", "feature")]

    def owners(self, count: int | None = None) -> tuple[list[str], NDArray[np.int32]]:
        """The motes' names and each row's index into them (-1: nobody's).

        Without a mote column, `count` (--motes) deals the rows into equal blocks, named from 1;
        without that too, each file is one mote.
        """
        if self.motes is not None:
            return self.mote_names, self.motes
        if count is None:
            stems = [path.name.removesuffix(".gz").rsplit(".", 1)[0] for path in self.paths]
            if len(set(stems)) < len(stems):
                stems = [str(n + 1) for n in range(len(stems))]
            return stems, self.files
        if not 1 <= count <= self.rows:
            raise InputError(f"--motes must be from 1 to the {self.rows:,} rows, not {count:,}")
        sizes = self.rows // count + (np.arange(count) < self.rows % count)
        return [str(n + 1) for n in range(count)], np.repeat(np.arange(count, dtype="i4"), sizes)

    def by_mote(self, count: int | None = None) -> dict[str, NDArray[np.float64]]:
        """The complete readings of each mote that has any, in input order. See `owners`."""
        names, owners = self.owners(count)
        usable = self.complete if self.repeats is None else self.complete & ~self.repeats
        rows = np.flatnonzero(usable)
        rows = rows[np.argsort(owners[rows], kind="stable")]
        ends = np.cumsum(np.bincount(owners[rows], minlength=len(names)))
        blocks = np.split(self.values[rows], ends[:-1])
        return {name: block for name, block in zip(names, blocks, strict=True) if len(block)}

    def report(self) -> None:
        """Tell the user on stderr what was chosen for them and what is missing."""
        for note in self.notes:
            terminal.note(note)
