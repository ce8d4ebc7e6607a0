"""What each experiment hands to the page, and how it runs a sweep."""

import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewise_host.cli import program
from motewise_host.reports.page import Page
from motewise_host.sweep import workers
from motewise_host.sweep.measures import summarise
from motewise_host.sweep.plan import SweepFile, read_plan
from motewise_host.sweep.results import Results
from motewise_host.sweep.run import Row, perform
from motewise_sim.errors import JobError

SWEEPS = Path(__file__).parent.parent / "sweeps"


@dataclass(frozen=True)
class Finding:
    title: str
    claim: str  # the paper's
    trial: str  # what was run, and what counts as holding
    found: str
    holds: bool
    show: Callable[[Page], None]  # adds the figures and tables


@dataclass(frozen=True)
class Sweep:
    name: str
    file: SweepFile
    rows: list[Row]

    def __getitem__(self, column: str) -> NDArray[np.float64]:
        return np.array([float(row[column]) for row in self.rows])

    def medians(self, column: str, by: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The values of `by` in order, and the column's median at each."""
        places = np.unique(self[by])
        return places, np.array([np.median(self[column][self[by] == at]) for at in places])

    def growth(self, column: str, by: str) -> float:
        """The power of `by` that fits the column best: 1 is in proportion.

        Only the three largest count, since a fixed cost would hide a faster growth.
        """
        x, y = np.log(self.medians(column, by))[:, -3:]
        return float(np.polyfit(x, y, 1)[0])

    def show(self, page: Page) -> None:
        summary = summarise(self.file, self.rows)
        caption = f"sweeps/{self.name}.toml, {len(self.rows)} runs."
        caption += " Medians over the seeds, with bands from the least to the most."
        with page.figure(summary.title, (9, 3.6), caption) as figure:
            summary.draw(figure)
        page.table(*summary.table(), left=len(summary.keys))


@dataclass(frozen=True)
class Lab:
    small: bool  # fewer and smaller runs, in this process

    @property
    def seeds(self) -> range:
        return range(1, 2 if self.small else 4)

    def sweep(self, name: str, **small: Mapping[str, Any]) -> Sweep:
        """Run sweeps/NAME.toml. In the small form, these tables replace the file's."""
        changes = {"seeds": 1, **small} if self.small else {}
        plan = read_plan(SWEEPS / f"{name}.toml", program.app, program.run, **changes)
        if self.small:
            outcomes = (perform(run, plan.inputs) for run in plan.runs)
        else:
            outcomes = workers.on_cores(plan.runs, plan.inputs, os.cpu_count() or 1)
        with tempfile.TemporaryDirectory(prefix="motewise-") as scratch:
            results = Results(Path(scratch, "runs.csv"), plan.runs, resume=False)
            for row, has_result in outcomes:
                if not has_result:
                    raise JobError(f"a run of sweeps/{name}.toml gave no result: {row['error']}")
                results.add(row, has_result)
        return Sweep(name, plan.file, results.rows())
