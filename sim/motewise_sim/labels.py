"""A replay's alarms, scored against the user's own word on which rows were events."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motewise_sim.errors import InputError, expecting

if TYPE_CHECKING:
    from motewise_sim.replaying import Replay


@dataclass(frozen=True)
class Score:
    """An event is one mote's unbroken run of 1s. A share of no rows is None."""

    events: int
    caught: int  # events with an alarmed row
    median_delay: float | None  # seconds from a caught event's first row to its first alarmed one
    false_alarms: int  # alarms that were on at no row of an event
    recall: float | None  # the share of 1s that are alarmed
    precision: float | None  # the share of alarmed rows that are 1s
    false_share: float | None  # the share of 0s that are alarmed


def checked_labels(labels: ArrayLike, rows: int) -> NDArray[np.float64]:
    with expecting("labels", "a 0, a 1 or NaN for each row", labels):
        values = np.asarray(labels, float)
    if values.shape != (rows,):
        raise InputError(f"there are {rows:,} readings, but {values.size:,} labels for them")
    if len(odd := np.flatnonzero(~np.isin(values, (0, 1)) & ~np.isnan(values))):
        raise InputError(f"a label must be 0, 1 or empty; row {odd[0] + 1} has {values[odd[0]]:g}")
    return values


def score(result: "Replay", labels: ArrayLike) -> Score:
    """`labels` has a 0, a 1 or NaN for each row."""
    labels = checked_labels(labels, len(result.alarms))
    seconds, alarms = result.log.seconds, result.alarms
    events, delays, labelled = 0, [], {}
    for mote, rows in result.rows_by_mote().items():
        rows = rows[~np.isnan(labels[rows])]
        labelled[mote] = seconds[rows[labels[rows] == 1]]
        edges = np.flatnonzero(np.diff(labels[rows] == 1, prepend=False, append=False))
        for first, end in edges.reshape(-1, 2):
            events += 1
            run = rows[first:end]
            if alarms[run].any():
                delays.append(seconds[run[alarms[run].argmax()]] - seconds[run[0]])
    false_alarms = 0
    for alarm in result.causes:
        span = alarm.start, np.inf if alarm.end is None else alarm.end
        false_alarms += not np.ptp(np.searchsorted(labelled[alarm.mote], span))
    return Score(
        events,
        len(delays),
        float(np.median(delays)) if delays else None,
        false_alarms,
        recall=_share(alarms[labels == 1]),
        precision=_share(labels[alarms & ~np.isnan(labels)]),
        false_share=_share(alarms[labels == 0]),
    )


def _share(flags: NDArray[np.generic]) -> float | None:
    return float(flags.mean()) if len(flags) else None
