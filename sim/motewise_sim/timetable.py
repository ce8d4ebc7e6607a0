"""Whose reading each row of a log is, and when the simulated network meets it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motewise_sim.errors import InputError, expecting, number
from motewise_sim.simulation import gather_rows

MAX_READINGS = 20_000_000
MAX_EPOCHS = 2_000_000
FRESH_PARTS = 64
_MAX_SECONDS = 1e14
_DAY_MS = 86_400_000
_LONG_GAP_MS = 7 * _DAY_MS  # judges treat all long gaps alike, and ticks wrap in 12 days


@dataclass(frozen=True)
class Log:
    """A row per reading, in input order. An owner of -1, or a time of NaN, is not known."""

    names: list[Any]
    rows: NDArray[np.float64]
    owners: NDArray[np.int64]
    seconds: NDArray[np.float64]
    columns: list[str] | None = None
    repeats: NDArray[np.bool_] | None = None  # rows that share the verdict of the one before

    def in_order(self) -> NDArray[np.intp]:
        """The rows that have a mote and a time: mote by mote, and by time."""
        return self._order

    @cached_property
    def _order(self) -> NDArray[np.intp]:
        rows = np.flatnonzero((self.owners >= 0) & (np.abs(self.seconds) < _MAX_SECONDS))
        return rows[np.lexsort((self.seconds[rows], self.owners[rows]))]

    def _waits(self) -> NDArray[np.float64]:
        order = self.in_order()
        return np.diff(self.seconds[order])[np.diff(self.owners[order]) == 0]

    def mote_days(self) -> float:
        """The time that all motes were reading. A silence counts for a day at most."""
        return float(np.minimum(self._waits() / 86400, 1).sum())

    def usual_interval_ms(self) -> int:
        waits = self._waits()
        waits = waits[waits > 0]
        return int(np.clip(np.median(waits) * 1000, 1, 86_400_000)) if len(waits) else 60_000


def gather(
    readings: Mapping[Any, ArrayLike] | Iterable[ArrayLike] | ArrayLike,
    motes: ArrayLike | None,
    times: Any,
    interval: float | None,
) -> Log:
    """The log that `replay`'s first arguments describe."""
    if (times is None) == (interval is None):
        raise InputError("give either the readings' times or the interval between them")
    names, rows, owners, columns = gather_rows(readings if motes is None else [readings])  # type: ignore[arg-type, list-item]
    if motes is not None:
        with expecting("motes", "a name for each row, all of one type", motes):
            labels, owners = np.unique(np.asarray(motes), return_inverse=True)
        names = labels.tolist()
        if owners.shape != (len(rows),):
            raise InputError(
                f"there are {len(rows):,} readings, but {owners.size:,} motes for them"
            )
    if interval is not None:
        return Log(names, rows, owners, spaced(owners, interval), columns)
    try:
        if motes is not None:
            blocks = [times]
        elif isinstance(times, Mapping):
            blocks = [times[name] for name in names]
        else:
            blocks = list(times)
        stamps = [_seconds(block) for block in blocks]
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"times must be seconds or dates, laid out as the readings: {error}"
        ) from None
    counts = [len(rows)] if motes is not None else np.bincount(owners, minlength=len(names))
    if [block.shape for block in stamps] != [(count,) for count in counts]:
        raise InputError("each reading must have one time")
    return Log(names, rows, owners, np.concatenate(stamps), columns)


def _seconds(times: ArrayLike) -> NDArray[np.float64]:
    stamps = np.asarray(times)
    if stamps.dtype.kind == "c":
        raise TypeError("they are complex numbers")
    if stamps.dtype.kind in "OU":
        stamps = stamps.astype("datetime64[ms]")
    if stamps.dtype.kind == "M":
        stamps = stamps - np.datetime64(0, "s")
    return stamps / np.timedelta64(1, "s") if stamps.dtype.kind == "m" else stamps.astype(float)


def spaced(owners: NDArray[Any], interval: float) -> NDArray[np.float64]:
    """Times for a log without any: each mote's rows are `interval` seconds apart, from 0."""
    if not 0.001 <= number("interval, in seconds,", interval) <= 86400:
        raise InputError(f"the interval must be from 1 ms to a day, not {interval:g} s")
    order = np.argsort(owners, kind="stable")
    places = np.empty(len(owners))
    places[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
    return places * interval


@dataclass(frozen=True)
class Timetable:
    """The rows that can be played, in time order, with the engine's `waits` and `gaps`."""

    order: NDArray[np.intp]
    waits: NDArray[np.int64]
    gaps: NDArray[np.int64]

    @property
    def span_ms(self) -> int:
        return int(self.waits.sum())


def timetable(log: Log, epoch_ms: int, longest_epoch_ms: int) -> Timetable:
    """The network is paused for epochs that would only repeat the one before.

    Those are the epochs in which the whole log is silent; and, up to `longest_epoch_ms`, those
    that add less than one part in FRESH_PARTS to the time that has been played.
    """
    order = log.in_order()
    if log.repeats is not None:
        order = order[~log.repeats[order]]
    if not len(order):
        raise InputError("no row has both a mote and a time")
    if len(order) > MAX_READINGS:
        raise InputError(f"a replay takes at most {MAX_READINGS:,} readings, not {len(order):,}")
    order = order[np.argsort(log.seconds[order], kind="stable")]
    moments = np.round((log.seconds[order] - log.seconds[order[0]]) * 1000).astype(np.int64)
    silences = np.diff(moments, prepend=0)
    # Whole epochs are left out, and never the first of a silence: it counts the last readings.
    idle = np.maximum(silences // epoch_ms - 1, 0) * epoch_ms
    waits = silences - idle
    stretched = np.clip(np.cumsum(waits) // FRESH_PARTS, epoch_ms, max(epoch_ms, longest_epoch_ms))
    waits = np.ceil(waits * (epoch_ms / stretched)).astype(np.int64)
    table = Timetable(order, waits, _gaps(moments, log.owners[order]))
    if (epochs := table.span_ms // epoch_ms) > MAX_EPOCHS:
        raise InputError(
            f"this log lasts {epochs:,} epochs, and a replay takes at most {MAX_EPOCHS:,}:"
            " choose a longer epoch"
        )
    return table


def _gaps(moments: NDArray[np.int64], owners: NDArray[np.int64]) -> NDArray[np.int64]:
    """The time since each mote's last row. A long one loses whole days, so the hour stays right."""
    by_mote = np.argsort(owners, kind="stable")
    gaps = np.zeros_like(moments)
    gaps[by_mote[1:]] = np.diff(moments[by_mote]) * (np.diff(owners[by_mote]) == 0)
    return np.minimum(gaps, _LONG_GAP_MS + gaps % _DAY_MS)
