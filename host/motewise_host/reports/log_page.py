"""The page of `motewise report`."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from motewise_host.log.overview import ALARM, NOTHING, SEVERITY, History, Overview
from motewise_host.reports import figures, sections, timeline
from motewise_host.reports.page import Page, Swatch
from motewise_host.text.alarms import verdict_word
from motewise_host.text.dates import readable
from motewise_host.text.terminal import harmless
from motewise_host.text.units import span
from motewise_host.text.wording import counted
from motewise_sim.classes import Class

FINEST_STEP = 1e-9  # the log does not know the grid
MOST_ROWS = 60
MOST_LABELLED_LINES = 12
ALARM_COLOUR = "#7a0019"
_ENDS = {
    None: "still on",
    "clear": "back to normal",
    "adopted": "became the new normal",
    "site_end": "over",
    "alarm": "told again",  # by a monitor that kept no causes, when it was started anew
    "site": "told again",
}


def log_page(overview: Overview, name: str) -> Page:
    if not overview.lines:
        return Page(harmless(name), "The log is empty.")
    page = Page(harmless(name), f"{readable(overview.start)} to {readable(overview.end)} UTC")
    counts = overview.incident_counts
    page.facts(
        {
            "Motes": f"{len(overview.motes):,}",
            "Readings": f"{overview.readings:,}",
            "Duration": span(overview.end - overview.start, roughly=True),
            "Alarms": f"{counts.get('alarm', 0):,}",
            "Silences": f"{counts.get('silence', 0):,}",
            "Errors": f"{counts.get('error', 0):,}",
        }
    )
    if not overview.readings:
        page.text(f"There is no reading in its {counted(overview.lines, 'line')}.", warning=True)
    _add_alarms(page, overview)
    _add_motes(page, overview)
    if overview.readings:
        _add_verdicts(page, overview)
        _add_model(page, overview)
        _add_values(page, overview)
    _add_incidents(page, overview)
    return page


def _add_alarms(page: Page, overview: Overview) -> None:
    if not overview.alarms:
        return
    page.section("Alarms", f"The latest {len(overview.alarms)}, newest first, as they began.")
    rows = [
        [
            _unbroken(readable(start)),
            harmless(mote),
            harmless(words),
            _ENDS[how] + ("" if end is None else f" after {span(end - start, roughly=True)}"),
        ]
        for start, mote, words, end, how in overview.alarms
    ]
    page.table(["Began", "Mote", "Why", "End"], rows, left=4)


def _add_motes(page: Page, overview: Overview) -> None:
    def row(name: str, history: History) -> list[object]:
        total = history.verdicts.total()
        unusual = total - history.verdicts["normal"] - history.verdicts["learning"]
        commonest = history.classes.most_common(1)
        return [
            harmless(name),
            Swatch(commonest[0][0]) if commonest else "-",
            f"{total:,}",
            f"{unusual / total:.1%}" if total else "-",
            f"{history.in_alarm:,}",
            "-" if history.link is None else f"{history.link}%",
            f"{history.battery_mv / 1000:.2f} V" if history.battery_mv else "-",
            readable(history.last_heard) if history.last_heard else "never",
        ]

    if overview.motes:
        page.section("Motes", "A mote with no cable of its own sends about one reading an epoch.")
        header = [
            "Mote",
            "Class",
            "Readings",
            "Unusual",
            "In alarm",
            "Link",
            "Battery",
            "Last heard",
        ]
        page.table(header, itertools.starmap(row, overview.motes.items()))


def _add_verdicts(page: Page, overview: Overview) -> None:
    motes = overview.motes
    troubled = sorted(motes, key=lambda name: -int((motes[name].worst.clip(1) - 1).sum()))
    names = [name for name in motes if name in troubled[:MOST_ROWS]]
    worst = np.array([motes[name].worst for name in names])
    step = span((overview.end - overview.start) / overview.spans, roughly=True)
    text = f"The most serious verdict of each {step}. White: nothing was heard."
    if len(names) < len(motes):
        text += f" These are the {len(names)} motes with the most trouble."
    page.section("Verdicts", text)
    labels = [*map(verdict_word, SEVERITY), "alarm"]
    colours = [*(timeline.VERDICT_COLOURS[verdict] for verdict in SEVERITY), ALARM_COLOUR]
    with page.figure("Each mote's verdicts over time.", (9, 1.3 + 0.24 * len(names))) as figure:
        axes = figure.subplots()
        axes.pcolormesh(
            _edges(overview),
            np.arange(len(names) + 1),
            np.ma.masked_equal(worst, NOTHING),
            cmap=ListedColormap(colours),
            vmin=-0.5,
            vmax=ALARM + 0.5,
            rasterized=True,
        )
        axes.hlines(range(len(names) + 1), *axes.get_xlim(), color="white", linewidth=2)
        axes.set_yticks(np.arange(len(names)) + 0.5, [name[:24] for name in names])
        axes.set_ylim(len(names), 0)
        _time_axis(axes, overview)
        seen = [index for index in np.unique(worst) if index != NOTHING]
        keys = [Patch(color=colours[index], label=labels[index]) for index in seen]
        figure.legend(handles=keys, loc="outside lower center", ncols=min(max(len(keys), 1), 6))


def _add_model(page: Page, overview: Overview) -> None:
    model, features = overview.model, overview.model_features
    if not model:
        page.section("Site model", "No attached mote has shown a model yet.")
        return
    agreeing, shown = overview.agreeing
    text = (
        f"From {counted(model.motes, 'mote')}, in epoch {model.epoch}. Mean ± standard deviation."
    )
    page.section("Site model", text + f" {agreeing} of {shown} attached motes agree." * (shown > 1))
    dims = len(features)
    classes = [Class(**dict(each)) for each in model.classes if len(each.mean) == dims]
    rows = sections.swatched_rows(classes, [FINEST_STEP] * dims)
    page.table(["Class", "Share", *map(harmless, features)], rows)

    pairs = [(axis, (axis + 1) % dims) for axis in range(0, dims, 2)] if dims > 1 else []
    if not pairs or not classes:
        return
    down, across = (1, len(pairs)) if len(pairs) < 4 else (2, 2)
    with page.figure(
        "Readings, coloured by class, with an ellipse round each class.",
        (9, 0.8 + 3.4 * down),
        "A sample of readings, as the motes classed them. An ellipse holds 95% of its class.",
    ) as figure:
        colours = figures.class_colours(overview.sample[:, 0].astype(int))
        for panel, (x, y) in enumerate(pairs):
            axes = figure.add_subplot(down, across, panel + 1)
            xs, ys = overview.sample[:, [1 + x, 1 + y]].T
            axes.scatter(xs, ys, c=colours, s=9, alpha=0.45, linewidths=0, rasterized=True)
            figures.draw_ellipses(axes, classes, x, y)
            axes.set(xlabel=features[x], ylabel=features[y])
            axes.locator_params(nbins=6)
        figures.class_legend(figure, {c.id: f"class {c.id}, {c.share:.1%}" for c in classes})


def _add_values(page: Page, overview: Overview) -> None:
    if not overview.features:
        return
    few = len(overview.motes) <= MOST_LABELLED_LINES
    page.section("Readings", "One line for each mote." + " Red: it has had an alarm." * (not few))
    edges = _edges(overview)
    middles = (edges[:-1] + edges[1:]) / 2
    size = 9, 0.9 + 1.7 * len(overview.features)
    with page.figure("Each feature over time, with a line for each mote.", size) as figure:
        panels = figure.subplots(len(overview.features), sharex=True, squeeze=False)[:, 0]
        keys = []
        for index, history in enumerate(overview.motes.values()):
            colour = ALARM_COLOUR if history.in_alarm else figures.NO_CLASS
            colour = figures.PALETTE[index] if few else colour
            keys.append(Patch(color=colour))
            for axes, means in zip(panels, history.means.T, strict=True):
                heard = ~np.isnan(means)
                style = {"color": colour, "lw": 1, "zorder": 3 if history.in_alarm else 2}
                marker = "." if heard.sum() < 40 else ""
                axes.plot(middles[heard], means[heard], marker=marker, rasterized=not few, **style)
        for axes, feature in zip(panels, overview.features, strict=True):
            axes.set_ylabel(feature[:24])
            axes.grid(axis="y")
        _time_axis(panels[-1], overview)
        if few:
            labels = [name[:24] for name in overview.motes]
            figure.legend(keys, labels, loc="outside lower center", ncols=min(len(keys), 6))


def _add_incidents(page: Page, overview: Overview) -> None:
    if overview.incidents:
        page.section("Other incidents", f"The latest {len(overview.incidents)}, newest first.")
        rows = [
            [_unbroken(readable(time)), *map(harmless, rest)] for time, *rest in overview.incidents
        ]
        page.table(["Time", "Mote", "What", "Detail"], rows, left=4)


def _unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}").replace("-", "\N{NON-BREAKING HYPHEN}")


def _edges(overview: Overview) -> np.ndarray:
    """Of the spans, in the days that a dated axis counts."""
    end = max(overview.end, overview.start + 1)
    return np.linspace(overview.start, end, overview.spans + 1) / 86400


def _time_axis(axes: Axes, overview: Overview) -> None:
    timeline.time_axis(axes, overview.start, max(overview.end, overview.start + 1), dated=True)
