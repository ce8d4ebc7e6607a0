"""A sweep's rows taken together: each measure's values over the seeds, as a table and a plot."""

import math
import statistics
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from motewise_host.reports import figures
from motewise_host.reports.page import Page
from motewise_host.sweep.plan import SweepFile
from motewise_host.sweep.run import Row
from motewise_host.tables.columns import find_name
from motewise_host.text import kinds, wording, writing

_USUAL_MEASURES = {
    "sim": ["rounds", "frames_per_mote"],
    "replay": ["alarms_per_mote_month", "alarmed", "radio_on"],
    "pens": ["clusters", "messages.assembly"],
    "birch": ["clusters", "entries", "outliers"],
}
_USUAL_SCORES = ["labels.ari", "labels.recall", "labels.false_alarms"]
_MOST_LINES = 24


@dataclass(frozen=True)
class Summary:
    file: SweepFile
    keys: list[str]
    measures: list[str]
    values: dict[tuple[str, ...], dict[str, list[float]]]  # by point of the grid, then by measure

    @property
    def title(self) -> str:
        return self.file.title or f"A sweep of motewise {self.file.command}"

    @property
    def size(self) -> tuple[float, float]:
        return 9, 4.4 * math.ceil(len(self.measures) / 2) or 4.4

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The medians."""
        rows = [
            [
                *point,
                *(wording.rounded(statistics.median(v)) if v else "-" for v in found.values()),
            ]
            for point, found in self.values.items()
        ]
        return [*self.keys, *self.measures], rows

    def draw(self, figure: Figure) -> None:
        """A panel per measure, and a line for each mix of the settings that are not along x."""
        along = self.keys.index(self.file.plot.x or self._longest_key())
        lines: dict[str, list[tuple[str, ...]]] = {}
        for point in self.values:
            pairs = [f"{k} = {v}" for k, v in zip(self.keys, point, strict=True)]
            lines.setdefault(", ".join(pairs[:along] + pairs[along + 1 :]), []).append(point)
        numeric = all(_number(point[along]) is not None for point in self.values)
        across = min(len(self.measures), 2)
        for panel, measure in enumerate(self.measures):
            axes = figure.add_subplot(math.ceil(len(self.measures) / 2), across, panel + 1)
            for n, (label, points) in enumerate(list(lines.items())[:_MOST_LINES]):
                points = [point for point in points if self.values[point][measure]]
                if numeric:
                    points.sort(key=lambda point: _number(point[along]) or 0)
                x: list = [_number(p[along]) if numeric else p[along] for p in points]
                seeds = [self.values[point][measure] for point in points]
                colour, style = figures.class_colour(n), "osD^v"[n % 5] + "-"
                axes.plot(x, [*map(statistics.median, seeds)], style, c=colour, ms=4, label=label)
                low, high = [*map(min, seeds)], [*map(max, seeds)]
                axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.set(title=measure, xlabel=self.keys[along])
            axes.grid()
            if numeric and "x" in self.file.plot.log:
                axes.set_xscale("log")
                figures.plain_log_labels(axes.xaxis)
            if "y" in self.file.plot.log and axes.dataLim.y1 > 0:
                axes.set_yscale("log")
                figures.plain_log_labels(axes.yaxis)
            elif axes.dataLim.y0 >= 0:
                axes.set_ylim(0, axes.dataLim.y1 * 1.08 or 1)
        if self.file.plot.same_scale:
            limits = [limit for axes in figure.axes for limit in axes.get_ylim()]
            for axes in figure.axes:
                axes.set_ylim(min(limits), max(limits))
        if len(lines) > 1 and self.measures:
            handles, labels = axes.get_legend_handles_labels()
            figure.legend(handles, labels, loc="outside lower center", ncols=min(len(lines), 3))

    def _longest_key(self) -> str:
        return max(self.keys, key=lambda key: len(self.file.grid.get(key, ())))

    def write_plot(self, path: Path) -> None:
        with figures.new_figure(self.size) as figure, writing.output_file(path, "wb") as file:
            figure.suptitle(self.title, fontweight="bold")
            self.draw(figure)
            figures.save(figure, file, path.suffix[1:].lower(), kinds.PLOT_MAKER)

    def write_report(self, path: Path, runs: int) -> None:
        page = Page(self.title, f"{wording.counted(runs, 'run')} of motewise {self.file.command}.")
        page.section("Results", "Lines are medians over the seeds; bands run from least to most.")
        description = f"{', '.join(self.measures)} by setting; the table below has the values."
        with page.figure(description, self.size) as figure:
            self.draw(figure)
        page.section("Medians")
        page.table(*self.table(), left=len(self.keys))
        page.write(path)


def _measures(file: SweepFile, row: Row) -> list[str]:
    names = [name for name, value in row.items() if _number(value) is not None]
    wanted = [file.plot.y] if isinstance(file.plot.y, str) else file.plot.y
    if wanted:
        return [names[find_name(name, names, "plot.y: the result", "number")] for name in wanted]
    others = [name for name in names if name not in (*file.grid, "seed", "run", "digest")]
    usual = _USUAL_SCORES * bool(file.labels) + _USUAL_MEASURES[file.command]
    return [name for name in usual if name in others] or others[:2]


def summarise(file: SweepFile, rows: list[Row]) -> Summary:
    keys = list(file.grid) or ["seed"]
    measures = _measures(file, {k: v for row in rows for k, v in row.items() if v})
    values: dict[tuple[str, ...], dict[str, list[float]]] = {}
    for row in rows:
        found = values.setdefault(tuple(row[key] for key in keys), {m: [] for m in measures})
        for measure, numbers in found.items():
            if (number := _number(row[measure])) is not None:
                numbers.append(number)
    return Summary(file, keys, measures, values)


def _number(text: str) -> float | None:
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return None
