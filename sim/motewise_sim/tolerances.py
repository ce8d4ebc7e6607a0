"""What other tolerances would have given: the log is really replayed with each."""

import multiprocessing
import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewise_sim.labels import Score, score
from motewise_sim.replaying import Replay, replay
from motewise_sim.timetable import Log

LEAST_PERCENT, MOST_PERCENT = 25, 1000
# A long log is tried on its beginning, if that is under half of it: so many rows and days.
MOST_ROWS = 200_000
LEAST_DAYS = 28
_FEW_ROWS = 50_000  # which take less time than starting a process


@dataclass(frozen=True)
class Trial:
    percent: int  # the fleet's `tolerance_percent`
    alarms: int
    motes: int  # that had an alarm
    per_mote_month: float | None
    alarmed_share: float
    score: Score | None


def tolerance_of(settings: Mapping[str, Any]) -> int:
    percent: int = settings.get("verdict", {}).get("tolerance_percent", 100)
    return percent


def tried_until(log: Log) -> float | None:
    """The time at which trials stop, or None if they take the whole log."""
    seconds = np.sort(log.seconds[log.in_order()])
    if len(seconds) <= MOST_ROWS:
        return None
    end = max(seconds[MOST_ROWS], seconds[0] + LEAST_DAYS * 86400)
    return float(end) if end < seconds[len(seconds) // 2] else None


def trials(
    result: Replay,
    keywords: Mapping[str, Any],
    percents: Sequence[int],
    labels: NDArray[np.float64] | None = None,
) -> Iterator[Trial]:
    """One for each percent, and one for `result`, which came of those `keywords`."""
    log, config = result.log, result.config
    others = sorted(set(percents) - {tolerance_of(config.settings)})
    end = tried_until(log)
    if end is None:
        yield _measured(result, labels)
    else:
        others.append(tolerance_of(config.settings))
        kept = log.seconds <= end
        log = replace(
            log,
            rows=log.rows[kept],
            owners=log.owners[kept],
            seconds=log.seconds[kept],
            repeats=None if log.repeats is None else log.repeats[kept],
        )
        labels = None if labels is None else labels[kept]
    ranges = {each["name"]: (each["low"], each["high"]) for each in config.known}
    keywords = {**keywords, "ranges": ranges, "model_features": config.names}
    trial = partial(_trial, log, keywords, labels)
    if len(log.rows) < _FEW_ROWS or not others:
        yield from map(trial, others)
        return
    workers = min(len(others), os.cpu_count() or 1)
    ignore_ctrl_c = signal.SIGINT, signal.SIG_IGN  # leaving the block ends them
    with multiprocessing.get_context("spawn").Pool(workers, signal.signal, ignore_ctrl_c) as pool:
        yield from pool.imap_unordered(trial, others)


def _trial(
    log: Log, keywords: dict[str, Any], labels: NDArray[np.float64] | None, percent: int
) -> Trial:
    """A mote with a tolerance of its own keeps its ratio to the fleet's."""
    fleet = keywords.get("settings") or {}

    def scaled(settings: Mapping[str, Any]) -> dict[str, Any]:
        settings = {"verdict": fleet.get("verdict", {}), **settings}
        own = round(tolerance_of(settings) * percent / tolerance_of(fleet))
        own = min(max(own, LEAST_PERCENT), MOST_PERCENT)
        return {**settings, "verdict": {**settings["verdict"], "tolerance_percent": own}}

    motes = {name: scaled(own) for name, own in (keywords.get("mote_settings") or {}).items()}
    changed: dict[str, Any] = keywords | {"settings": scaled(fleet), "mote_settings": motes}
    return _measured(replay(log, **changed), labels)


def _measured(result: Replay, labels: NDArray[np.float64] | None) -> Trial:
    return Trial(
        tolerance_of(result.config.settings),
        len(result.causes),
        len({alarm.mote for alarm in result.causes}),
        result.alarms_per_mote_month,
        result.alarmed / len(result.alarms),
        None if labels is None else score(result, labels),
    )
