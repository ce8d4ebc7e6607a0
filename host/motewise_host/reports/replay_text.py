"""A replay's result as a CSV file, and in words and tables for the terminal and the page alike."""

import csv
import itertools
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from motewise.verdict.causes import REASONS
from motewise.verdict.judge import VERDICTS
from motewise_host.reports import outcome_text
from motewise_host.text import terminal, wording
from motewise_host.text.units import span
from motewise_host.text.wording import counted
from motewise_sim.alarms import iso_times
from motewise_sim.replaying import Replay

_COLUMNS = "row,mote,class,verdict,score,alarm,time,reason,feature,value,expected"
_BATCH = 100_000
_MOST_SHOWN = 10
_DATES = 3e8, 4e9  # seconds in this span are unix times, from 1979 on


@dataclass(frozen=True)
class Alarm:
    mote: Any
    start: float
    end: float
    readings: int
    verdict: str  # the commonest, of those that are not `normal`
    score: int  # the highest
    cleared: bool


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


def alarms(result: Replay) -> list[Alarm]:
    """Each unbroken run of alarmed readings, the longest first."""
    found = []
    for mote, rows in result.rows_by_mote().items():
        edges = np.flatnonzero(np.diff(result.alarms[rows], prepend=False, append=False))
        for first, end in edges.reshape(-1, 2).tolist():
            run = rows[first:end]
            counts = np.bincount(result.codes[run], minlength=len(VERDICTS)) + 0.0
            counts[: VERDICTS.index("changed")] /= 2 * len(run)
            start, last = result.log.seconds[run[[0, -1]]]
            verdict, score = VERDICTS[counts.argmax()], int(result.scores[run].max())
            found.append(Alarm(mote, start, last, len(run), verdict, score, end < len(rows)))
    return sorted(found, key=lambda alarm: (alarm.start - alarm.end, alarm.start))


def has_dates(result: Replay) -> bool:
    return bool(_DATES[0] < np.nanmedian(result.log.seconds) < _DATES[1])


ALARM_HEADER = ("mote", "verdict", "from", "lasted", "readings", "top score")


def alarm_rows(result: Replay, found: list[Alarm]) -> list[list[str]]:
    dated = has_dates(result)

    def moment(seconds: float) -> str:
        if dated and 0 <= seconds < _DATES[1]:
            return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}"
        return span(seconds)

    return [
        [
            str(alarm.mote),
            alarm.verdict,
            moment(alarm.start),
            span(alarm.end - alarm.start) + ("" if alarm.cleared else ", to the end"),
            f"{alarm.readings:,}",
            f"{alarm.score:,}",
        ]
        for alarm in sorted(found, key=lambda alarm: alarm.start)
    ]


def headline(result: Replay, found: list[Alarm]) -> str:
    rows = len(result.codes)
    what = f"{counted(rows, 'reading')} from {counted(len(result.log.names), 'mote')}"
    if not found:
        return f"{what} raised no alarm."
    motes = counted(len({alarm.mote for alarm in found}), "mote")
    share = wording.percent(result.alarmed / rows)
    return f"{what} raised {counted(len(found), 'alarm')} on {motes}, over {share} of the readings."


def notes(result: Replay) -> list[str]:
    found = []
    counts = result.verdict_counts
    if counts["out_of_range"]:
        rows = counted(counts["out_of_range"], "row")
        found.append(f"{rows} fell outside {outcome_text.valid_ranges(result)}.")
    if result.not_judged:
        found.append(
            f"No mote judged {counted(result.not_judged, 'row')}, for want of a time, a mote that"
            " was up or a whole reading: they are `missing`, with score 0."
        )
    found += outcome_text.absences(result, "Judged alone, with no two-way link")
    if counts["learning"] and not any(counts[name] for name in ("normal", "changed", "rare")):
        found.append("The log ends before the motes have seen enough to judge it.")
    return found


def print_result(result: Replay) -> None:
    found = alarms(result)
    terminal.say(headline(result, found))
    counts = [f"{count:,} {name}" for name, count in result.verdict_counts.items() if count]
    terminal.say(f"Verdicts: {', '.join(counts)}.")
    if result.radio_on is not None:
        terminal.say(f"A battery mote's radio was on {result.radio_on:.3%} of the time (median).")
    if found:
        terminal.say()
        if len(found) > _MOST_SHOWN:
            terminal.say(f"The {_MOST_SHOWN} longest alarms:")
        terminal.print_table(ALARM_HEADER, alarm_rows(result, found[:_MOST_SHOWN]), left=2)
    if result.classes:
        outcome_text.print_classes(result)
