"""A table of components (see moments.py) that makes room by merging its cheapest pair.

For centroids the cost is Ward's: the growth in variance. For Gaussians it is Runnalls' (2007),
the growth in log determinant, times the square root of the distance: alone, his cost grows so
slowly with distance that it joins light components of different classes. From five axes on,
a pool adds the spread that both have to the distance: classes that cross there have components of
unlike shape around one mean, which must not merge for next to nothing.

A row's notes are its log determinant, the near row that is cheapest to merge it with, and the
logarithm of that cost. When the partner changes, the cost stands as an estimate until it is the
lowest of all. So a merge takes a few new costs, however many rows there are.
"""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import BIAS, log2, times
from motewise.base.config import Config
from motewise.base.grid import GRID_TOP
from motewise.base.kernel import const, routine
from motewise.base.overlay import seldom
from motewise.birch.feature import DIMS, blank
from motewise.mixture.moments import (
    FLOORS,
    GAUSSIAN,
    LIMIT,
    NOTES,
    SCRATCH,
    STRIDE,
    distance,
    factor,
    lowest,
    merge,
    next_nearest,
)

# The notes, counted back from the row's end.
SIZE = const(3)
PARTNER = const(2)  # 0 when that row has changed
COST = const(1)  # 0 in a new row, and UNKNOWN once it has its size
UNKNOWN = const(1)
NEVER = const((1 << 30) - 1)
SHORTLIST = const(3)  # of the nearest rows, among which a partner is chosen


def variance_floors(config: Config, least: int = 1) -> list[int]:
    """Half of each feature's resolution, squared, in quarter steps squared."""
    floors = []
    for feature, step in zip(config.features, config.grid.steps):
        resolution = feature.get("resolution") or 0
        if not isinstance(resolution, (int, float)) or not 0 <= resolution <= (GRID_TOP + 1) * step:
            raise ValueError("the resolution of %s must lie within its range" % feature["name"])
        # Round ratios stay clear of the rounding edge, where float32 could differ.
        floors.append(max(least, min(int(resolution / step + 0.43), GRID_TOP) ** 2))
    return floors


def table(room: int, gaussian: bool, floors: list[int]) -> array[int]:
    """An empty one, with room for so many rows after the scratch row."""
    dims = len(floors)
    stride = 1 + dims * (dims + 3) // 2 + NOTES
    words = blank(SCRATCH + (1 + room) * stride, False)
    words[: FLOORS + dims] = array("i", [dims, stride, int(gaussian)] + floors)
    return words


@routine
def apportion(rows: array[int], stop: int, stride: int, weight: int) -> None:
    """Scale the rows' weights to exactly `weight`, with a quantum for each while they last."""
    total = seen = given = after = 0
    for row in range(0, stop, stride):
        total += rows[row]
        after += 1
    for row in range(0, stop, stride):
        seen += rows[row]
        after -= 1
        due = min((seen * weight + total // 2) // total, weight - after)
        rows[row] = min(max(due - given, 1), weight - given)
        given += rows[row]


@routine
def admit(w: array[int], row: int, entries: array[int], at: int, stop: int) -> int:
    """Turn a summary's exported entries into rows, but for those of weight 0. Return the end."""
    dims = w[DIMS]
    while at < stop:
        w[row] = entries[at]
        word = 1 + dims
        for i in range(dims):
            w[row + 1 + i] = entries[at + 1 + i]
            for _ in range(i + 1):
                w[row + word] = BIAS + 4 * (entries[at + word] - BIAS)
                word += 1
            w[row + word - 1] = min(w[row + word - 1] + w[FLOORS + i], BIAS + LIMIT)
        at += word
        if w[row]:
            row += w[STRIDE]
            w[row - COST] = 0
    return row


@routine
def copy(w: array[int], into: int, row: int) -> None:
    for word in range(w[STRIDE]):
        w[into + word] = w[row + word]


@routine
def merge_cost(w: array[int], row: int, other: int, with_spread: bool) -> int:
    """The logarithm of what it costs to merge two rows whose sizes are noted."""
    apart = distance(w, row, other) + 1
    total = log2(w[row] + w[other])
    if not w[GAUSSIAN]:
        return log2(apart) + log2(w[row]) + log2(w[other]) - total + (2 << 16)
    if with_spread:
        at = w[DIMS]
        for axis in range(w[DIMS]):
            at += axis + 1
            apart += (min(w[row + at], w[other + at]) - BIAS) >> 2
    share = merge(w, SCRATCH, row, other, w[other])
    size = w[row + w[STRIDE] - SIZE]
    size += times(share, w[other + w[STRIDE] - SIZE] - size)
    return (log2(min(apart, NEVER)) >> 2) + total + log2(max(factor(w, SCRATCH, SCRATCH) - size, 1))


@routine
def _choose_partner(w: array[int], row: int, first: int, end: int) -> None:
    notes = row + w[STRIDE]
    w[notes - PARTNER] = row
    w[notes - COST] = NEVER
    key = 0
    for _ in range(SHORTLIST):
        key = next_nearest(w, row, first, end, key)
        if not key:
            break
        other = key & 0x3FFF
        cost = merge_cost(w, row, other, w[DIMS] > 4)
        if cost < w[notes - COST]:
            w[notes - COST] = cost
            w[notes - PARTNER] = other


@routine
@seldom
def reduce(w: array[int], first: int, end: int, goal: int) -> int:
    """Merge the cheapest pairs of these rows until they end by `goal`. Return their end."""
    stride = w[STRIDE]
    while first < end:
        notes = lowest(w, first + stride - COST, end, stride) + COST
        row = notes - stride
        other = w[notes - PARTNER]
        if not w[notes - COST]:
            w[notes - SIZE] = factor(w, SCRATCH, row)
            w[notes - PARTNER] = 0
            w[notes - COST] = UNKNOWN
        elif end <= goal and w[notes - COST] > UNKNOWN:
            break
        elif not other:
            _choose_partner(w, row, first, end)
        else:
            merge(w, row, row, other, w[other])
            w[notes - COST] = 0
            end -= stride
            copy(w, other, end)
            at = first + stride - PARTNER
            while at < end:
                partner = w[at]
                if partner == row or partner == other:  # noqa: SIM109 (a tuple would allocate)
                    w[at] = 0
                elif partner == end:
                    w[at] = other
                at += stride
    return end
