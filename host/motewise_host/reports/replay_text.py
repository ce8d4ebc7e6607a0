"""A replay's result as a CSV file, and in words and tables for the terminal and the page alike."""

import csv
import itertools
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import IO

import numpy as np
from numpy.typing import NDArray

from motewise.verdict.causes import REASONS
from motewise.verdict.judge import VERDICTS
from motewise_host.reports import outcome_text
from motewise_host.text import terminal, wording
from motewise_host.text.alarms import in_words, site_in_words
from motewise_host.text.units import span
from motewise_host.text.wild_values import outside_notes
from motewise_host.text.wording import counted
from motewise_sim.alarms import Alarm, SiteEvent, iso_times
from motewise_sim.labels import Score
from motewise_sim.replaying import Replay

_COLUMNS = "row,mote,class,verdict,score,alarm,time,reason,feature,value,expected"
_BATCH = 100_000
_MOST_SHOWN = 10
_ENDINGS = {
    "clear": "then back to normal",
    "adopted": "then taken as normal",
    "erased": "until a reboot",
}
_DATES = 3e8, 4e9  # seconds in this span are unix times, from 1979 on


def write_verdicts(result: Replay, file: IO[str]) -> None:
    names = [terminal.spreadsheet_text(str(name)) for name in result.log.names] + [""]
    features = [terminal.spreadsheet_text(each["name"]) for each in result.config.known] + [""]
    reasons = [*REASONS, ""]
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_COLUMNS.split(","))
    for first in range(0, len(result.codes), _BATCH):
        part = slice(first, first + _BATCH)
        axes = result.columns[part]
        values = np.where(axes < 0, np.nan, result.log.rows[part][np.arange(len(axes)), axes])
        writer.writerows(
            zip(
                itertools.count(first + 1),
                map(names.__getitem__, result.log.owners[part].tolist()),
                ["" if each < 0 else each for each in result.class_ids[part].tolist()],
                map(VERDICTS.__getitem__, result.codes[part].tolist()),
                result.scores[part].tolist(),
                result.alarms[part].astype(int).tolist(),
                iso_times(result.log.seconds[part]).tolist(),
                map(reasons.__getitem__, result.reasons[part].tolist()),
                map(features.__getitem__, axes.tolist()),
                _cells(values),
                _cells(result.expected[part]),
            )
        )


def _cells(values: NDArray[np.float64]) -> list[float | None]:
    return np.where(np.isfinite(values), values.astype(object), None).tolist()  # type: ignore[call-overload]


def has_dates(result: Replay) -> bool:
    return bool(_DATES[0] < np.nanmedian(result.log.seconds) < _DATES[1])


def moment(seconds: float, dated: bool) -> str:
    if dated and 0 <= seconds < _DATES[1]:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}"
    return span(seconds)


def words(event: Alarm | SiteEvent) -> str:
    if isinstance(event, SiteEvent):
        return site_in_words(event.feature, [*map(str, event.motes)])
    return in_words(vars(event) | {"neighbours": [*map(str, event.neighbours)]})


def lasted(event: Alarm | SiteEvent) -> str:
    if event.end is None:
        return "to the end"
    ending = _ENDINGS.get(event.ended or "") if isinstance(event, Alarm) else None
    return ", ".join(filter(None, [span(event.end - event.start, roughly=True), ending]))


def rate(per_mote_month: float | None) -> str:
    return "-" if per_mote_month is None else wording.rounded(per_mote_month, 2)


def share(part: float | None) -> str:
    return "-" if part is None else wording.percent(part)


def headline(result: Replay) -> str:
    rows, found = len(result.codes), result.causes
    what = f"{counted(rows, 'reading')} from {counted(len(result.log.names), 'mote')}"
    if not found:
        return f"{what} raised no alarm."
    motes = counted(len({alarm.mote for alarm in found}), "mote")
    alarmed = share(result.alarmed / rows)
    return (
        f"{what} raised {counted(len(found), 'alarm')} on {motes}, over {alarmed} of the readings."
    )


def scored(score: Score) -> str:
    text = f"Of {counted(score.events, 'labelled event')}, {score.caught:,} had an alarm"
    if score.median_delay is not None:
        text += f", after {span(score.median_delay)} (median)"
    return (
        f"{text}; {counted(score.false_alarms, 'alarm')} met no event. Alarms cover"
        f" {share(score.recall)} of the rows labelled 1, and {share(score.false_share)} of those"
        " labelled 0."
    )


def notes(result: Replay) -> list[str]:
    found = []
    counts = result.verdict_counts
    if counts["out_of_range"]:
        rows = counted(counts["out_of_range"], "row")
        found.append(f"{rows} fell outside {outcome_text.valid_ranges(result)}.")
    found += outside_notes(result.outside)
    if result.not_judged:
        found.append(
            f"No mote judged {counted(result.not_judged, 'row')}, for want of a time, a mote that"
            " was up or a whole reading: they are `missing`, with score 0."
        )
    found += outcome_text.absences(result, "Judged alone, with no two-way link")
    if counts["learning"] and not any(counts[name] for name in ("normal", "changed", "rare")):
        found.append("The log ends before the motes have seen enough to judge it.")
    return found


def _print_longest(result: Replay, events: Sequence[Alarm | SiteEvent], kind: str) -> None:
    if not events:
        return
    terminal.say()
    if len(events) > _MOST_SHOWN:
        terminal.say(f"The {_MOST_SHOWN} longest {kind}; --report and --json have them all:")
    dated, last = has_dates(result), np.nanmax(result.log.seconds)
    longest = sorted(events, key=lambda each: each.start - (last if each.end is None else each.end))
    rows = [
        [
            moment(each.start, dated),
            f"mote {each.mote}" if isinstance(each, Alarm) else "site",
            f"{words(each)} ({lasted(each)})",
        ]
        for each in sorted(longest[:_MOST_SHOWN], key=lambda each: each.start)
    ]
    for line in terminal.aligned(rows, left=3):
        terminal.say(line.rstrip())


def print_result(result: Replay, score: Score | None) -> None:
    terminal.say(headline(result))
    counts = [f"{count:,} {name}" for name, count in result.verdict_counts.items() if count]
    terminal.say(f"Verdicts: {', '.join(counts)}.")
    if result.radio_on is not None:
        terminal.say(f"A battery mote's radio was on {result.radio_on:.3%} of the time (median).")
    if score:
        terminal.say(scored(score))
    _print_longest(result, result.causes, "alarms")
    _print_longest(result, result.site_events, "site events")
    if result.classes:
        outcome_text.print_classes(result)
