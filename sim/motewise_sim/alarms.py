"""A replay's alarms and site events, from the beginnings and ends that its motes told."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_GONE_S = 3 * 3600  # a mote that is silent for so long no longer holds a site event open


@dataclass(frozen=True)
class Alarm:
    """One cause on one mote, with the values of its beginning. Times are the log's seconds."""

    mote: Any
    reason: str
    feature: str
    start: float
    end: float | None  # None while it lasts
    value: float | None
    expected: float | None
    low: float | None
    high: float | None
    ended: str | None  # clear, adopted, or erased with the mote's memory
    neighbours: list[Any]  # whose readings gave what was expected


@dataclass(frozen=True)
class SiteEvent:
    feature: str
    start: float
    end: float | None
    motes: list[Any]


def join_site_events(parts: list[Alarm], last_heard: dict[Any, float]) -> list[SiteEvent]:
    """The motes' `site` causes that overlap in time are one event. `parts` are in time order."""
    log_end = max(last_heard.values(), default=0)
    events: list[SiteEvent] = []
    latest: dict[str, int] = {}
    for part in parts:
        end = part.end
        if end is None and last_heard[part.mote] < log_end - _GONE_S:
            end = last_heard[part.mote]
        event = events[latest[part.feature]] if part.feature in latest else None
        if event is None or (event.end is not None and event.end < part.start):
            latest[part.feature] = len(events)
            events.append(SiteEvent(part.feature, part.start, end, [part.mote]))
        else:
            end = None if end is None or event.end is None else max(end, event.end)
            motes = list(dict.fromkeys([*event.motes, part.mote]))
            events[latest[part.feature]] = replace(event, end=end, motes=motes)
    return events


def iso_times(seconds: ArrayLike) -> NDArray[np.str_]:
    """ISO 8601 in UTC; empty for a time that is not known."""
    known = np.abs(seconds) < 1e14
    stamps = np.round(np.where(known, seconds, 0) * 1000).astype("datetime64[ms]")
    return np.where(known, np.datetime_as_string(stamps, timezone="UTC"), "")


def as_data(event: Alarm | SiteEvent) -> dict[str, Any]:
    start, end = iso_times([event.start, np.nan if event.end is None else event.end]).tolist()
    return asdict(event) | {"start": start, "end": end or None}
