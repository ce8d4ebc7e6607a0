"""One round of expectation and maximisation over components, or of Lloyd's k-means.

A component is shared among the classes by its readings' expected log-likelihood under each, so
its spread counts as well as its mean. The shares are merged into one row of sums a class.
Misfit is minus the log-likelihood of a reading, in BITs and up to a constant; for k-means it is
the squared distance to the nearest class.
"""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import BIAS, halved, log2, ratio, times
from motewise.base.kernel import const, routine
from motewise.birch.feature import DIMS
from motewise.mixture.moments import (
    GAUSSIAN,
    LIMIT,
    SCRATCH,
    STRIDE,
    distance,
    factor,
    less_dot,
    merge,
)
from motewise.mixture.rows import COST, copy

# A class's notes: the misfit at its mean; that of the component in hand, and then its odds.
_BASE = const(3)
_ODDS = const(2)
MISFIT = const(1)  # a component's note
_HALF_LOG2_E = const(774541002)  # times 4, from a deviation's 14 bits of fraction to BITs
_ALL_WEIGHT = const(30 << 16)


@routine
def begin_round(w: array[int], classes: int, sums: int, end: int) -> int:
    """Make classes of the sums that have weight, and empty them all. Return the classes' end."""
    while sums < end:
        if w[sums]:
            copy(w, classes, sums)
            size = factor(w, classes, sums)
            classes += w[STRIDE]
            w[classes - _BASE] = (size >> 1) + _ALL_WEIGHT - log2(w[sums])
            w[sums] = 0
        sums += w[STRIDE]
        w[sums - COST] = 0  # `reduce` is to take it for a new row
    return classes


@routine
def _deviation(w: array[int], row: int, group: int) -> int:
    """The mean squared Mahalanobis distance of a row's readings from a class, times 2**14.

    The class holds its factor, and the scratch row that of `row`. This whitens the gap between
    the means, then each column of that factor, into the scratch row's mean.
    """
    dims = w[DIMS]
    total = 0
    for column in range(-1, dims):
        start = max(column, 0)  # above it, a column is zero
        white = SCRATCH + 1 + start
        line = 1 + dims + (start * (start + 3) >> 1)
        for i in range(dims - start):
            if column < 0:
                value = w[row + 1 + i] - w[group + 1 + i]
            else:
                value = (w[SCRATCH + line] - BIAS + 64) >> 7
            value = ratio(less_dot(w, value, group + line, white, i), w[group + line + i] - BIAS)
            total += times(value, value)
            if total > LIMIT:
                return LIMIT
            w[white + i] = value + BIAS
            line += start + i + 1
    return total


@routine
def share_out(w: array[int], row: int, stop: int, classes: int, end: int, sums: int) -> int:
    """Share the rows among the classes. Return their misfit, weighted with 2**30 as one.

    Each row's MISFIT is left holding its own, less what its spread alone would cause.
    """
    stride = w[STRIDE]
    gaussian = w[GAUSSIAN]
    result = 0
    while row < stop:
        size = factor(w, SCRATCH, row)
        least = best = 0
        for group in range(classes, end, stride):
            if gaussian:
                misfit = w[group + stride - _BASE] + times(_deviation(w, row, group), _HALF_LOG2_E)
            else:
                misfit = distance(w, row, group)
            w[group + stride - _ODDS] = misfit
            if misfit < least or not best:
                least = misfit
                best = group
        left = w[row]
        if gaussian:
            total = 0
            for odds in range(classes + stride - _ODDS, end, stride):
                w[odds] = halved(w[odds] - least)
                total += w[odds]
            for group in range(classes, end, stride):
                part = times(w[row], ratio(w[group + stride - _ODDS], total))
                if group != best and 0 < part < left:
                    left -= part
                    merge(w, group - classes + sums, group - classes + sums, row, part)
            least += (22 << 16) - log2(total)
        merge(w, best - classes + sums, best - classes + sums, row, left)
        result += times(w[row] >> 2, least)
        row += stride
        w[row - MISFIT] = least - (size >> 1) if gaussian else least
    return result
