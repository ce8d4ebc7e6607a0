"""A replay's readings, bands and alarms, as the data that the page's timelines draw."""

import base64
import zlib
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewise_host.reports import replay_text, timeline
from motewise_host.text.terminal import harmless
from motewise_sim.alarms import Alarm
from motewise_sim.replaying import Replay

# Whatever the log's size, the page holds about so many of each, in all its timelines.
MOST_BINS = 500_000
MOST_CLOSE_POINTS = 200_000  # readings kept singly, around the starts of alarms
_CLOSE = 150  # on each side of a start, at most
_GAP = 5  # times the usual distance between bins, from which a line is broken


def series(result: Replay) -> dict[str, Any]:
    """Times are seconds from `origin`. The motes keep the log's order."""
    log = result.log
    rows_by_mote = result.rows_by_mote()
    first, last = timeline.extent(log.seconds[np.concatenate(list(rows_by_mote.values()))])
    features = [each["name"] for each in result.config.known]
    numbers = {name: number for number, name in enumerate(log.names)}
    alarms: dict[Any, list[Alarm]] = defaultdict(list)
    for alarm in result.causes:
        alarms[alarm.mote].append(alarm)
    stride = -(-int(np.isfinite(log.rows).sum()) // MOST_BINS) or 1
    close = min(_CLOSE, MOST_CLOSE_POINTS // (2 * len(features) * len(result.causes) or 1))

    def span(start: float, end: float | None) -> list[float]:
        return [start - first, (last if end is None else end) - first]

    motes = []
    band_owners = log.owners[result.bands.rows]
    for owner, (name, rows) in enumerate(rows_by_mote.items()):
        seconds = log.seconds[rows] - first
        gap = _GAP * stride * float(np.median(np.diff(seconds))) if len(rows) > 1 else 0
        starts = np.searchsorted(seconds, [alarm.start - first for alarm in alarms[name]])
        bins = _bins(seconds, stride, gap, starts, close)
        banded = np.flatnonzero(band_owners == owner)
        tracks = {}
        for feature, predictors in result.predictors[name].items() if len(rows) else ():
            column = features.index(feature)
            tracks[column] = {
                "points": _points(seconds, log.rows[rows, column], bins),
                "band": _band(result, banded, column, first),
                "predictors": [numbers[other] for other in predictors],
                "alarms": [
                    [*span(alarm.start, alarm.end), harmless(replay_text.words(alarm))]
                    for alarm in alarms[name]
                    if alarm.feature == feature
                ],
            }
        motes.append({"name": harmless(name), "gap": gap, "tracks": tracks})
    return {
        "origin": first,
        "length": last - first,
        "dated": replay_text.has_dates(result),
        "stride": stride,
        "features": [*map(harmless, features)],
        "motes": motes,
        "site": [[*span(e.start, e.end), features.index(e.feature)] for e in result.site_events],
    }


def _bins(
    seconds: NDArray[np.float64], stride: int, gap: float, starts: NDArray[np.intp], close: int
) -> NDArray[np.intp]:
    """The first reading of each bin."""
    is_first = np.diff(seconds, prepend=-np.inf) > gap
    is_first[::stride] = True
    for start in starts:
        is_first[max(start - close, 0) : start + close + 1] = True
    return np.flatnonzero(is_first)


def _points(
    seconds: NDArray[np.float64], values: NDArray[np.float64], bins: NDArray[np.intp]
) -> str:
    """Each bin's least and greatest reading, at their own times; or its first, if it has none."""
    values = np.where(np.abs(values) < 1e37, values, np.nan)
    places, sizes = np.arange(len(values)), np.diff(bins, append=len(values))
    kept = np.zeros(len(values), bool)
    for extreme in np.fmin, np.fmax:
        is_extreme = values == np.repeat(extreme.reduceat(values, bins), sizes)
        kept[np.maximum(np.maximum.reduceat(places * is_extreme, bins), bins)] = True
    return _packed(seconds[kept], values[kept])


def _band(result: Replay, banded: NDArray[np.intp], column: int, origin: float) -> str:
    bands = result.bands
    columns = [table[banded, column] for table in (bands.low, bands.high, bands.by_neighbours)]
    return _packed(result.log.seconds[bands.rows[banded]] - origin, *columns)


def _packed(*columns: NDArray[Any]) -> str:
    """Rows of 32-bit floats, deflated, in base 64."""
    with np.errstate(over="ignore"):
        floats = np.column_stack(columns).astype("<f4")
    return base64.b64encode(zlib.compress(floats.tobytes())).decode()
