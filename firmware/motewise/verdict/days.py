"""How a feature's days usually go, and finding the time of day again after a reboot."""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, routine
from motewise.verdict.layout import *
from motewise.verdict.means import MEMORY, spread, towards, widen

_PART_S = const(DAY_S // PARTS)
HOURS = const(24)
GROWN = const(4 * DAY)  # ticks to learn from before the diary judges


@routine
def usual_at(d: array[int], clock_s: int) -> int:
    """Between the means of the two nearest parts of the day."""
    part, within_s = divmod(clock_s % DAY_S, _PART_S)
    other = (part + (1 if 2 * within_s > _PART_S else PARTS - 1)) % PARTS
    slope = d[MEANS + other] - d[MEANS + part] >> 8 if d[AWAY_SPREADS + other] else 0
    return (d[MEANS + part] >> 8) + slope * abs(2 * within_s - _PART_S) // (2 * _PART_S)


@routine
def extremes(d: array[int]) -> tuple[int, int]:
    """The least and the greatest that is usual at any time of day."""
    low = high = d[MEANS + d[PART]]
    for part in range(PARTS):
        if d[AWAY_SPREADS + part]:
            low = min(low, d[MEANS + part])
            high = max(high, d[MEANS + part])
    return low >> 8, high >> 8


@routine
def learn_day(w: array[int], at: int, d: array[int], value: int, roughness: int) -> None:
    """The usual value follows the season twice as fast as the rest."""
    part = d[PART]
    size = abs(d[AWAY]) >> 6
    if d[TICKS] >= GROWN and not w[at + EXCUSED]:  # or a runaway would widen its own way
        size = min(size, (spread(d[AWAY_SPREADS + part]) * 3 >> 4) + 1)
    parts = widen(w, d, AWAY_SPREADS + part, size, w[SPAN])
    d[MEANS + part] = towards(w, d[MEANS + part], value << 8, min(parts, MEMORY // (2 * PARTS)))
    if d[IN_A_ROW] == 2:
        widen(w, d, ROUGH_SPREADS + part, roughness, w[SPAN])
    d[TICKS] = min(d[TICKS] + w[SPAN], MEMORY)


@routine
def try_hours(w: array[int], d: array[int], value: int, fits: array[int]) -> None:
    """For each hour that the clock may have lost, add how well the day would fit then."""
    low, high = extremes(d)
    scale = (spread(d[AWAY_SPREADS + d[PART]]) >> 4) + high - low + 1
    for hour in range(HOURS):
        misfit = (value - usual_at(d, w[CLOCK_S] + 3600 * hour) << 6) // scale
        fits[hour] += min(misfit * misfit, 0xFFFFF)


@routine
def set_clock(w: array[int], fits: array[int]) -> None:
    best = 0
    for hour in range(HOURS):
        if fits[hour] < fits[best]:
            best = hour
    if fits[best] < fits[0] - (fits[0] >> 2):
        w[CLOCK_S] = (w[CLOCK_S] + 3600 * best) % DAY_S
