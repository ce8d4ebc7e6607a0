"""What follows from a log running forward evenly: date order, restarts and unset clocks."""

import time

import numpy as np
from numpy.typing import NDArray

from motewise_host.tables.dates import DAY
from motewise_host.text.wording import counted
from motewise_sim.errors import InputError

Seconds = NDArray[np.float64]

_FAR = 400 * DAY  # more than lies between the seasons of one study
_YEAR_2000 = 946_684_800
_CLOCK_STARTS = np.array(["1900", "1904", "1980", "2000", "2001"], "datetime64[s]").astype(float)


def likeliest(readings: dict[str, Seconds]) -> list[str]:
    """The date orders in which the log runs about the most evenly."""
    if len({id(seconds) for seconds in readings.values()}) <= 1:
        return list(readings)
    costs = {order: _unevenness(seconds) for order, seconds in readings.items()}
    # A month in place of one midnight costs 3.3.
    return [order for order in costs if costs[order] < min(costs.values()) + 2]


def _unevenness(seconds: Seconds) -> float:
    seconds = seconds[~np.isnan(seconds)]
    dates = seconds // DAY
    steps = np.diff(dates)
    days = np.unique(dates[np.flatnonzero(np.diff(dates, prepend=np.inf))])
    if len(days) < 2:
        return 0
    gaps = np.diff(days)
    usual = 1 if np.ptp(seconds % DAY) else np.median(gaps)
    turns = 3.0 * min((steps < 0).sum(), (steps > 0).sum())
    if not (abs(gaps / usual - 1) < 0.1).any():
        return turns + 6 * len(gaps)  # visits now and then, of which any order may be true
    # Of dates alone, the first of each month is as likely as each day of January.
    as_days = days.astype("datetime64[D]")
    firsts = usual < 32 and (as_days == as_days.astype("datetime64[M]")).all()
    sparse = usual > 27 and len(days) > 2 and not firsts
    return turns + 3 * sparse + float(abs(np.log(gaps / usual)).sum())


def mend(seconds: Seconds, series: NDArray[np.int64], kinds: set[str], name: str) -> list[str]:
    """Make `seconds` run forward, in place, and say how. `kinds` are date, counter or clock.

    `series` tells apart the rows of each mote and sensor, which are in order among themselves.
    """
    lacking = int(np.isnan(seconds).sum())
    notes = [f"{lacking:,} of {len(seconds):,} rows have no time."] if lacking else []
    if "date" in kinds and (unset := _unset(seconds)).any():
        date = np.datetime64(int(np.clip(seconds[unset][0] // DAY, -1e7, 1e7)), "D")
        notes.append(
            f"The clock was not set in {counted(int(unset.sum()), 'row')}, first in row"
            f" {unset.argmax() + 1:,} ({date}). Those have no time."
        )
        seconds[unset] = np.nan
    if kinds != {"counter"} and _lacks_am_pm(seconds, series):
        raise InputError(
            f"{name} has a 12-hour clock without AM and PM; add them, or give --interval"
        )
    # A clock that is never set counts from 1970 or 2000 at each boot.
    boot = _YEAR_2000 if "date" in kinds and np.nanmin(seconds) >= _YEAR_2000 else 0
    if "date" not in kinds or 0 <= np.nanmin(seconds) - boot < DAY:
        seconds -= boot
        restarts = _run_on(seconds, series, kinds == {"clock"})
        seconds += boot
        if restarts and kinds != {"clock"}:
            notes.append(
                f"{name} starts again {counted(restarts, 'time')}; the rows keep their order."
            )
    elif _spread_over_days(seconds, series):
        notes.append(
            f"{name} has no time of day, so a mote's rows of one date are spread evenly over it."
            " If a column has the clock, name it with --time-column DATE,TIME."
        )
    elif _fit_repeated_hours(seconds, series):
        notes.append(f"{name} goes back an hour, as summer time ends; the rows keep their order.")
    return notes


def _rows_by_series(seconds: Seconds, series: NDArray[np.int64]) -> NDArray[np.intp]:
    rows = np.flatnonzero(~np.isnan(seconds))
    return rows[np.argsort(series[rows], kind="stable")]


def _spread_over_days(seconds: Seconds, series: NDArray[np.int64]) -> bool:
    if (seconds[:1000] % DAY > 0).any() or (seconds % DAY > 0).any():
        return False
    rows = _rows_by_series(seconds, series)
    if (np.diff(seconds[rows]) < 0).sum() > (np.diff(seconds[rows]) > 0).sum():
        rows = rows[::-1]  # the newest row is first
    rows = rows[np.lexsort((seconds[rows], series[rows]))]
    days, starts, sizes = np.unique(series[rows] + 1j * seconds[rows], True, return_counts=True)
    if 2 * len(days) > len(rows):
        return False
    # A log begins and ends within a day, so those two take the pace of the next or the one before.
    first = np.diff(days.real, prepend=np.inf) != 0
    last = np.roll(first, -1)
    beside = np.where(first, np.roll(sizes, -1), np.roll(sizes, 1))
    full = np.where(first != last, np.maximum(sizes, beside), sizes)
    places = np.arange(len(rows)) + np.repeat(first * (full - sizes) - starts, sizes)
    seconds[rows] += places * DAY / np.repeat(full, sizes)
    return True


def _fit_repeated_hours(seconds: Seconds, series: NDArray[np.int64]) -> bool:
    """Give each pass of the hour that local time repeats a half of it, which moves no other row."""
    if not (np.diff(seconds) < 0).any():
        return False
    rows = _rows_by_series(seconds, series)
    moments = seconds[rows]
    visits = np.cumsum(np.r_[0, (np.diff(moments // 3600) != 0) | (np.diff(series[rows]) != 0)])
    steps = np.diff(moments)
    if 10 * ((steps < 0) & (np.diff(series[rows]) == 0)).sum() > len(steps):
        return False  # shuffled, or the newest row is first
    falls = np.flatnonzero((steps < 0) & (np.diff(visits) == 0))
    month = moments[falls].astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12 + 1
    alone = np.bincount(visits[falls])[visits[falls]] == 1
    at_night = (moments[falls] % DAY < 4 * 3600) & np.isin(month, (4, 10, 11))
    falls = falls[alone & at_night & (steps[falls] <= -1800)]
    for fall in falls:
        own = np.arange(*np.searchsorted(visits, [visits[fall], visits[fall] + 1]))
        seconds[rows[own]] += 1800 * (own > fall) - moments[own] % 3600 / 2
    return len(falls) > 0


def _unset(seconds: Seconds) -> NDArray[np.bool_]:
    """The rows that lie years from the rest, where a clock starts or in the future."""
    known = ~np.isnan(seconds)
    moments, wrong = seconds[known], np.zeros(len(seconds), bool)
    if np.ptp(moments) < _FAR:
        return wrong
    ordered = np.sort(moments)
    starts = ordered[np.diff(ordered, prepend=-np.inf) > _FAR]
    era = np.searchsorted(starts, moments, "right") - 1
    rare = np.bincount(era) < len(era) / 10
    future = (starts > time.time() + _FAR) & (np.bincount(era) < len(era) / 2)
    main = max(np.flatnonzero(~future), default=0)
    fell_back = np.bincount(era, np.maximum.accumulate(era == main)) > 0
    new_year = (starts / DAY + 2) % 365.2425 < 4
    known_start = (abs(starts[:, None] - _CLOCK_STARTS) < 7 * DAY).any(axis=1)
    known_start |= ((starts > -DAY) & (starts < _FAR)) | (starts < _CLOCK_STARTS[0])
    doubted = known_start | future | (new_year & (rare | fell_back))
    wrong[known] = doubted[era] & (era != main)
    return wrong


def _lacks_am_pm(seconds: Seconds, series: NDArray[np.int64]) -> bool:
    """Whether the hours are 1 to 12 only, and fall from 12 to 1 within a day."""
    if np.nanmin(seconds[:1000] % DAY, initial=3600) < 3600 or not (np.diff(seconds) < 0).any():
        return False
    rows = _rows_by_series(seconds, series)
    hours = seconds[rows] // 3600
    falls = (np.diff(hours) == -11) & (hours[1:] % 24 == 1) & (np.diff(series[rows]) == 0)
    return bool(falls.any() and np.isin(hours % 24, range(1, 13)).all())


def _run_on(seconds: Seconds, series: NDArray[np.int64], is_clock: bool) -> int:
    """Carry a counter over its restarts, or a time of day over midnight, and count those."""
    rows = np.flatnonzero(~np.isnan(seconds))
    series = np.unique(series[rows], return_inverse=True)[1]
    changes = np.count_nonzero(np.diff(series))
    interleaved = changes > max(len(rows) / 10, 2 * series.max())
    if is_clock and interleaved:  # those that are logged together share their midnights
        ends = np.zeros(series.max() + 1, int)
        ends[series] = np.arange(len(rows))
        series = np.cumsum(np.roll(np.maximum.accumulate(ends[series]) == np.arange(len(rows)), 1))
    order = np.argsort(series, kind="stable")
    steps = np.diff(seconds[rows[order]])[np.diff(series[order]) == 0]
    steps = (steps + DAY / 2) % DAY - DAY / 2 if is_clock else steps
    if (steps < 0).sum() > (steps > 0).sum() and not (is_clock and steps.min() == -DAY / 2):
        rows, series, steps = rows[::-1], series[::-1], -steps  # the newest row is first
        order = np.argsort(series, kind="stable")
    if not is_clock and not 0 < (steps < 0).sum() <= max(1, 0.3 * np.count_nonzero(steps)):
        return 0  # in order, or shuffled
    counts = seconds[rows]
    step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 1
    owned = np.split(order, np.flatnonzero(np.diff(series[order])) + 1)
    falls = [(o[n], o[n - 1]) for o in owned for n in _falls(counts[o], step, is_clock)]
    # Motes that started together tell how long one of them was off.
    together = interleaved and np.ptp([counts[own[0]] for own in owned]) <= 2 * step
    offsets, jumps = np.zeros(series.max() + 1), np.zeros(len(rows))
    for row, before in sorted(falls):
        jump = counts[before] + step - counts[row]
        behind = counts[row - 1] + offsets[series[row - 1]] - counts[row] - offsets[series[row]]
        if is_clock and counts[before] < DAY:
            jump = DAY
        elif together and behind > jump + step:
            jump = behind
        offsets[series[row]] += jump
        jumps[row] = jump
    for own in owned:
        seconds[rows[own]] += np.cumsum(jumps[own])
    return len(falls)


def _falls(counts: Seconds, step: float, is_clock: bool) -> NDArray[np.intp]:
    """Where one series starts afresh. One stray row does not, nor do parts that fit together."""
    padded = np.concatenate([[np.inf], counts, [-np.inf]])
    earlier, before, now, after = (padded[n : len(counts) - 1 + n] for n in range(4))
    if is_clock:
        fall = before - now
        return np.flatnonzero((fall > DAY / 2) | ((fall > 5400) & (after <= before))) + 1
    steps, ordered = np.diff(counts), np.diff(np.sort(counts))
    overlap = (ordered <= step / 2).sum() > (abs(steps) <= step / 2).sum()
    if not overlap and ordered.max(initial=0) <= steps.max(initial=0) + step:
        return np.zeros(0, int)
    far = (now <= before / 2) | (now <= counts.min() + step / 2)
    return (
        np.flatnonzero((now < before) & far & (now <= earlier) & (after <= before + step / 2)) + 1
    )
