"""The page of `motewise replay --report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from motewise_host.reports import figures, replay_text, sections, timeline
from motewise_host.reports.page import Page
from motewise_host.text import units, wording
from motewise_sim.replaying import Replay

MOST_ALARMS = 40
MOST_PANELS = 240  # timelines of a feature on a mote, in all
PANELS_PER_FIGURE = 12
MOST_LABELS = 12


def replay_page(result: Replay, sources: Sequence[Path]) -> Page:
    found = replay_text.alarms(result)
    rows_by_mote = {mote: rows for mote, rows in result.rows_by_mote().items() if len(rows)}
    first, last = timeline.extent(result.log.seconds[np.concatenate(list(rows_by_mote.values()))])
    page = Page(sections.title(sources), replay_text.headline(result, found))
    page.facts(
        {
            "Motes": f"{len(result.log.names):,}",
            "Readings": f"{len(result.codes):,}",
            "Time": units.span(last - first),
            "Epochs": f"{result.epochs:,}",
            "Alarms": f"{len(found):,}",
            "Alarmed": wording.percent(result.alarmed / len(result.codes)),
        }
    )
    for note in replay_text.notes(result):
        page.text(note, warning=True)
    if found:
        cut = f"The {MOST_ALARMS} longest, in time order." if len(found) > MOST_ALARMS else ""
        page.section("Alarms", cut)
        header = [name.capitalize() for name in replay_text.ALARM_HEADER]
        page.table(header, replay_text.alarm_rows(result, found[:MOST_ALARMS]), left=2)
    _add_timelines(page, result, rows_by_mote)
    if result.classes:
        _add_classes(page, result, first, last)

    page.section("Verdicts")
    total = len(result.codes)
    counts = result.verdict_counts.items()
    page.table(
        ["Verdict", "Readings", "Share"],
        [[name, f"{count:,}", wording.percent(count / total)] for name, count in counts if count],
    )
    sections.add_settings(page, result, result.config.settings.get("verdict", {}))
    return page


def _add_timelines(page: Page, result: Replay, rows_by_mote: dict[Any, NDArray[np.intp]]) -> None:
    text = "Each mote's readings, shaded where it alarmed. The strip below them is its verdict."
    motes = list(rows_by_mote)
    if len(motes) > MOST_PANELS:
        worst = set(
            sorted(motes, key=lambda m: -result.alarms[rows_by_mote[m]].sum())[:MOST_PANELS]
        )
        motes = [mote for mote in motes if mote in worst]
        text += f" These are the {MOST_PANELS} motes with the most alarmed readings."
    features = result.features[: max(MOST_PANELS // 4 // len(motes), 1)]
    if len(features) < len(result.features):
        text += f" Only {', '.join(features)} is drawn; the verdicts use every feature."
    page.section("Timelines", text)
    dated = replay_text.has_dates(result)
    log = result.log
    for axis, feature in enumerate(features):
        for at in range(0, len(motes), PANELS_PER_FIGURE):
            tracks = []
            for mote in motes[at : at + PANELS_PER_FIGURE]:
                rows = rows_by_mote[mote]
                columns: list[Any] = [log.seconds, log.rows[:, axis], result.codes, result.alarms]
                tracks.append(timeline.Track(str(mote), *[column[rows] for column in columns]))
            description = f"{feature} over time for {wording.counted(len(tracks), 'mote')}"
            with page.figure(description, timeline.size(tracks)) as figure:
                timeline.draw(figure, tracks, feature, dated)


def _add_classes(page: Page, result: Replay, first: float, last: float) -> None:
    page.section(
        "Classes", "The site's last model, and how each class's mean ± deviation and share moved."
    )
    rows = sections.swatched_rows(result.classes, result.config.grid.steps)
    page.table(["Class", "Share", *result.features], rows)

    models = [*result.models, (last, result.classes)]
    dims = len(result.features)
    paths: dict[int, NDArray[np.float64]] = {}  # per model: means, deviations, share
    for at, (_, classes) in enumerate(models):
        for each in classes:
            path = paths.setdefault(each.id, np.full((len(models), 2 * dims + 1), np.nan))
            path[at] = [*each.mean, *np.sqrt(np.diag(each.covariance)), each.share]
    description = "Each class's mean in each feature, and its share of the site, over time"
    with page.figure(description, (9, 2.4 + 1.6 * dims)) as figure:
        panels = figure.subplots(dims + 1, sharex=True)
        unit = timeline.time_axis(panels[-1], first, last, replay_text.has_dates(result))
        times = np.array([seconds for seconds, _ in models]) / unit
        for class_id, path in paths.items():
            colour = figures.class_colour(class_id)
            for axis in range(dims):
                mean, deviation = path[:, axis], path[:, dims + axis]
                panels[axis].plot(times, mean, color=colour)
                panels[axis].fill_between(
                    times, mean - deviation, mean + deviation, color=colour, alpha=0.15, linewidth=0
                )
            panels[-1].plot(times, path[:, -1], color=colour)
        for axes, name in zip(panels, [*result.features, "share"], strict=True):
            axes.set_title(name)
        panels[-1].set_ylim(0, 1.02)
        panels[-1].yaxis.set_major_formatter(PercentFormatter(1))
        lasting = sorted(paths, key=lambda class_id: np.isnan(paths[class_id][:, 0]).sum())
        figures.class_legend(figure, {i: f"class {i}" for i in sorted(lasting[:MOST_LABELS])})
