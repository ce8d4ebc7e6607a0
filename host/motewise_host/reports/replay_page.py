"""The page of `motewise replay --report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from motewise_host.reports import figures, replay_series, replay_text, sections, timeline
from motewise_host.reports.page import Page
from motewise_host.text import units, wording
from motewise_sim.alarms import Alarm, SiteEvent
from motewise_sim.labels import Score
from motewise_sim.replaying import Replay
from motewise_sim.tolerances import Trial, tolerance_of, tried_until

MOST_LABELS = 12
MOST_UNFOLDED = 30  # alarms, from which their groups start folded
TOGETHER_S = 3600


def replay_page(
    result: Replay, sources: Sequence[Path], score: Score | None, trials: Sequence[Trial]
) -> Page:
    series = replay_series.series(result)
    first, last = series["origin"], series["origin"] + series["length"]
    page = Page(sections.title(sources), replay_text.headline(result))
    page.facts(
        {
            "Motes": f"{len(result.log.names):,}",
            "Time": units.span(last - first),
            "Alarms": f"{len(result.causes):,}",
            "Per mote-month": replay_text.rate(result.alarms_per_mote_month),
            "In alarm": wording.percent(result.alarmed / len(result.codes)),
            "Site events": f"{len(result.site_events):,}",
        }
    )
    for note in replay_text.notes(result):
        page.text(note, warning=True)
    if score:
        page.section("Labels", replay_text.scored(score))
    if result.causes:
        _add_alarms(page, result, min(TOGETHER_S, (last - first) / 50))
    if result.site_events:
        page.section("Site events", "Changes that most motes shared, for which none is blamed.")
        groups = [("", [line]) for line in _lines(result, result.site_events)]
        page.part("alarms", label="Site events", groups=groups)
    if len(trials) > 1:
        _add_trials(page, result, trials)
    _add_timelines(page, series)
    _add_predictors(page, result)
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


def _add_alarms(page: Page, result: Replay, together_s: float) -> None:
    dated = replay_text.has_dates(result)
    page.section(
        "Alarms",
        f"Those that began within {units.span(together_s, roughly=True)} are grouped."
        " Choose an alarm to see its timeline." + " Times are in UTC." * dated,
    )
    groups: list[list[Alarm]] = []
    for alarm in result.causes:
        if not groups or alarm.start - groups[-1][0].start > together_s:
            groups.append([])
        groups[-1].append(alarm)
    lines = iter(_lines(result, result.causes))
    listed = [(_heading(group, dated), [next(lines) for _ in group]) for group in groups]
    page.part("alarms", label="Alarms", groups=listed, is_open=len(result.causes) < MOST_UNFOLDED)


def _heading(group: list[Alarm], dated: bool) -> str:
    motes = wording.first_few(list(dict.fromkeys(alarm.mote for alarm in group)), 4)
    features = ", ".join(dict.fromkeys(alarm.feature for alarm in group))
    start = replay_text.moment(group[0].start, dated)
    return f"{start}: {wording.counted(len(group), 'alarm')} for {features}, on mote {motes}"


def _lines(result: Replay, events: Sequence[Alarm | SiteEvent]) -> list[dict[str, Any]]:
    dated = replay_text.has_dates(result)
    numbers = {name: number for number, name in enumerate(result.log.names)}
    features = [each["name"] for each in result.config.known]
    return [
        {
            "start": replay_text.moment(each.start, dated),
            "mote": getattr(each, "mote", ""),
            "words": replay_text.words(each),
            "lasted": replay_text.lasted(each),
            "show": [
                numbers[each.mote] if isinstance(each, Alarm) else None,
                features.index(each.feature),
                each.start,
                each.end,
            ],
        }
        for each in events
    ]


def _add_trials(page: Page, result: Replay, trials: Sequence[Trial]) -> None:
    end, part = tried_until(result.log), "the whole log"
    if end is not None:
        part = (
            f"the log up to {replay_text.moment(end, replay_text.has_dates(result))}, to save time"
        )
    page.section(
        "Other tolerances",
        f"Each row is a real replay of {part}, with that tolerance_percent under [verdict]. A mote"
        " with its own tolerance keeps its ratio to the fleet's. Limits do not depend on it.",
    )
    header = ["Tolerance", "Alarms", "Per mote-month", "Motes", "In alarm"]
    rows = []
    for trial in sorted(trials, key=lambda trial: trial.percent):
        is_ours = trial.percent == tolerance_of(result.config.settings)
        row = [f"{trial.percent}%" + " (now)" * is_ours, f"{trial.alarms:,}"]
        row += [replay_text.rate(trial.per_mote_month), f"{trial.motes:,}"]
        row.append(wording.percent(trial.alarmed_share))
        if score := trial.score:
            row += [f"{score.caught:,} of {score.events:,}", f"{score.false_alarms:,}"]
        rows.append(row)
    page.table(header + ["Events caught", "False alarms"] * bool(trials[0].score), rows)


def _add_timelines(page: Page, series: dict[str, Any]) -> None:
    text = "Drag across a chart to zoom, and point at it to read it."
    text += " Beyond a dashed line the scale is squeezed, so that a failure flattens nothing."
    if series["stride"] > 2:
        text += (
            " Away from the starts of alarms, only the least and the greatest of each"
            f" {series['stride']:,} readings are drawn, and the band is sampled."
        )
    page.section("Timelines", text)
    page.program("timelines", series=series)


def _add_predictors(page: Page, result: Replay) -> None:
    page.section("Who predicts whom")
    if not any(best for own in result.predictors.values() for best in own.values()):
        page.text("As the log ends, no mote has a neighbour that predicts it.")
        return
    page.text("The neighbours that each mote follows most closely as the log ends, the best first.")
    features = [each["name"] for each in result.config.known]
    rows = [
        [mote] + [", ".join(map(str, own[f])) or "none" if f in own else "" for f in features]
        for mote, own in result.predictors.items()
    ]
    page.table(["Mote", *features], rows, left=1 + len(features))


def _add_classes(page: Page, result: Replay, first: float, last: float) -> None:
    page.section(
        "Classes", "The site's last model, and how each class's mean ± deviation and share moved."
    )
    rows = sections.swatched_rows(result.classes, result.config.grid.steps)
    page.table(["Class", "Share", *result.features], rows)
    sections.add_summaries(page, result.classes)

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
