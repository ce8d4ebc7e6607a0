"""A table of components (see moments.py) that makes room by merging its cheapest pair.

For centroids the cost is Ward's: the growth in variance. For Gaussians it is Runnalls' (2007),
the growth in log determinant, times the square root of the distance: alone, his cost grows so
slowly with distance that it joins light components of different classes.

A row's notes are its log determinant, the near row that is cheapest to merge it with, and the
logarithm of that cost. When the partner changes, the cost stands as an estimate until it is the
lowest of all. So a merge takes a few new costs, however many rows there are.
"""

from __future__ import annotations

from array import array

from motewise.base.config import Config
from motewise.base.kernel import const, routine
from motewise.mixture.fixed import log2, times
from motewise.mixture.moments import (
    BIAS,
    DIMS,
    FLOORS,
    GAUSSIAN,
    LIMIT,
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
_PARTNER = const(2)  # 0 when that row has changed
_COST = const(1)  # 0 in a new row, and _UNKNOWN once it has its size
_UNKNOWN = const(1)
_NEVER = const((1 << 30) - 1)
_SHORTLIST = const(3)


def variance_floors(config: Config) -> list[int]:
    """Half of each feature's resolution, squared, in quarter steps squared."""
    floors = []
    for feature, step in zip(config.features, config.grid.steps):
        resolution = feature.get("resolution") or 0
        if not isinstance(resolution, (int, float)) or not 0 <= resolution <= 16384 * step:
            raise ValueError("the resolution of %s must lie within its range" % feature["name"])
        # Round ratios stay clear of the rounding edge, where float32 could differ.
        floors.append(min(max(1, int(resolution / step + 0.43)), 16383) ** 2)
    return floors


class Rows:
    def __init__(self, room: int, gaussian: bool, floors: list[int]) -> None:
        self.dims = dims = len(floors)
        self.stride = stride = 4 + dims * (dims + 3) // 2
        self.first = self.end = SCRATCH + stride
        self.words = array("i", bytes(4 * (self.first + room * stride)))
        self.words[: FLOORS + dims] = array("i", [dims, stride, int(gaussian)] + floors)

    def __len__(self) -> int:
        return (self.end - self.first) // self.stride

    def reduce(self, count: int) -> None:
        """Merge the cheapest pairs until at most `count` rows are left."""
        self.end = reduce(self.words, self.first, self.end, self.first + count * self.stride)


@routine
def admit(w: array[int], row: int, entries: array[int], at: int, stop: int) -> int:
    """Turn a CF tree's exported entries into rows, but for those of weight 0. Return the end."""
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
            w[row - _COST] = 0
    return row


@routine
def copy(w: array[int], into: int, row: int) -> None:
    for word in range(w[STRIDE]):
        w[into + word] = w[row + word]


@routine
def merge_cost(w: array[int], row: int, other: int) -> int:
    """The logarithm of what it costs to merge two rows whose sizes are noted."""
    cost = log2(distance(w, row, other) + 1)
    total = log2(w[row] + w[other])
    if not w[GAUSSIAN]:
        return cost + log2(w[row]) + log2(w[other]) - total + (2 << 16)
    share = merge(w, SCRATCH, row, other, w[other])
    size = w[row + w[STRIDE] - SIZE]
    size += times(share, w[other + w[STRIDE] - SIZE] - size)
    return (cost >> 2) + total + log2(max(factor(w, SCRATCH, SCRATCH) - size, 1))


@routine
def _choose_partner(w: array[int], row: int, first: int, end: int) -> None:
    notes = row + w[STRIDE]
    w[notes - _PARTNER] = row
    w[notes - _COST] = _NEVER
    key = 0
    for _ in range(_SHORTLIST):
        key = next_nearest(w, row, first, end, key)
        if not key:
            break
        other = key & 0x3FFF
        cost = merge_cost(w, row, other)
        if cost < w[notes - _COST]:
            w[notes - _COST] = cost
            w[notes - _PARTNER] = other


@routine
def reduce(w: array[int], first: int, end: int, goal: int) -> int:
    """Merge the cheapest pairs of these rows until they end by `goal`. Return their end."""
    stride = w[STRIDE]
    while first < end:
        notes = lowest(w, first + stride - _COST, end) + _COST
        row = notes - stride
        other = w[notes - _PARTNER]
        if not w[notes - _COST]:
            w[notes - SIZE] = factor(w, SCRATCH, row)
            w[notes - _PARTNER] = 0
            w[notes - _COST] = _UNKNOWN
        elif end <= goal and w[notes - _COST] > _UNKNOWN:
            break
        elif not other:
            _choose_partner(w, row, first, end)
        else:
            merge(w, row, row, other, w[other])
            w[notes - _COST] = 0
            end -= stride
            copy(w, other, end)
            at = first + stride - _PARTNER
            while at < end:
                partner = w[at]
                if partner == row or partner == other:  # noqa: SIM109 (a tuple would allocate)
                    w[at] = 0
                elif partner == end:
                    w[at] = other
                at += stride
    return end
