"""One round of expectation and maximisation over components, or of Lloyd's k-means.

A component is shared among the classes by its readings' expected log-likelihood under each, so
its spread counts as well as its mean. The shares are merged into one row of sums a class.
Misfit is minus the log-likelihood of a reading, in BITs and up to a constant; for k-means it is
the squared distance to the nearest class.

In place of its covariance a class holds the inverse of its Cholesky factor, in 2**-26 a step and
at most 2**27, so that no component needs a division.
"""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import BIAS, bit_length, halved, log2, ratio, times
from motewise.base.kernel import const, micropython, routine
from motewise.base.kernel import word_pointer as ptr32
from motewise.birch.feature import DIMS
from motewise.mixture.moments import GAUSSIAN, LIMIT, SCRATCH, STRIDE, distance, factor, merge
from motewise.mixture.rows import COST, copy

# A class's notes: the misfit at its mean; that of the component in hand, and then its share of it.
BASE = const(3)
_ODDS = const(2)
MISFIT = const(1)  # a component's note
HALF_LOG2_E = const(774541002)  # times 4, from a deviation's 14 bits of fraction to BITs
_ALL_WEIGHT = const(30 << 16)
_NO_CHANCE = const(22 << 16)  # `halved` gives 0 from here on
NO_FIT = const((1 << 30) - 1)


@routine
def make_class(w: array[int], row: int) -> None:
    """From a row's moments, in place. It uses the scratch row's mean."""
    base = (factor(w, row, row) >> 1) + _ALL_WEIGHT - log2(w[row])
    first = line = row + 1 + w[DIMS]
    for i in range(w[DIMS]):
        largest = 0
        for at in range(line, line + i + 1):
            largest |= abs(w[at] - BIAS)
        shift = max(27 - bit_length(largest), 0)  # or a thin axis would lose its slopes
        pivot = least = (w[line + i] - BIAS) << shift
        for j in range(i):
            total = 0
            for t in range(j, i):
                above = w[first + (t * (t + 1) >> 1) + j] - BIAS
                total -= times((w[line + t] - BIAS) << shift, above)
            w[SCRATCH + 1 + j] = total
            if abs(total) * 2 > pivot:  # rounding has left it thinner than half a step, at an angle
                pivot = abs(total) * 2
        if pivot > least:
            base += log2(pivot) - log2(least)
        for j in range(i):
            w[line + j] = BIAS + ratio(w[SCRATCH + 1 + j], pivot)
        w[line + i] = BIAS + ratio(1 << 13 << shift, pivot)
        line += i + 1
    w[row + w[STRIDE] - BASE] = base


@routine
def begin_round(w: array[int], classes: int, sums: int, end: int) -> int:
    """Make classes of the sums that have weight, and empty them all. Return the classes' end."""
    while sums < end:
        if w[sums]:
            copy(w, classes, sums)
            make_class(w, classes)
            classes += w[STRIDE]
            w[sums] = 0
        sums += w[STRIDE]
        w[sums - COST] = 0  # `reduce` is to take it for a new row
    return classes


@micropython.viper
def deviation(words: object, row: int, group: int, out: int) -> int:
    """The mean squared Mahalanobis distance of a row's readings from a class, times 2**14.

    The scratch row holds the row's factor. Each column of that is whitened, and so is the gap
    between the means. With `out`, they become the columns of that matrix (matrices.py), times
    2**15. The multiplication is spelt out, as calling `times` would take five times as long.
    """
    w = ptr32(words)
    dims = w[DIMS]
    total = 0
    column = dims
    while column >= 0:  # the gap first: it most often settles the matter
        start = 0 if column == dims else column  # above it, a column is zero
        top = (start * (start + 3) >> 1) + dims + 1
        line = group + top
        i = start
        while i < dims:
            white = 0
            at = SCRATCH + top
            j = start
            while j <= i:
                j += 1
                b = (w[row + j] - w[group + j]) << 7 if column == dims else w[at] - BIAS
                a = w[line] - BIAS
                low = (a >> 14) * (b & 0x3FFF) + (a & 0x3FFF) * (b >> 14)
                white += (a >> 14) * (b >> 14) + ((low + 0x3000) >> 14)
                line += 1
                at += j
            if (white ^ (white >> 30)) >> 20:
                return LIMIT
            total += (white >> 6) * (white >> 6) + (((white >> 6) * (white & 63) + 16) >> 5)
            if total > LIMIT:
                return LIMIT
            if out:
                w[out + i * (dims + 1) + column] = BIAS + (white << 2)
            line += start
            i += 1
        column -= 1
    return total


@routine
def to_shares(w: array[int], first: int, end: int, stride: int) -> int:
    """Turn these misfits into shares of ONE. Return the misfit of their mixture."""
    least = w[first]
    for at in range(first, end, stride):
        if w[at] < least:
            least = w[at]
    total = 0
    for at in range(first, end, stride):
        w[at] = halved(w[at] - least)
        total += w[at]
    for at in range(first, end, stride):
        if w[at]:
            w[at] = ratio(w[at], total)
    return least + (22 << 16) - log2(total)


@routine
def share_out(w: array[int], row: int, stop: int, classes: int, end: int, sums: int) -> int:
    """Share the rows among the classes. Return their misfit, weighted with 2**30 as one.

    Each row's MISFIT is left holding its own, less what its spread alone would cause.
    """
    stride = w[STRIDE]
    gaussian = w[GAUSSIAN]
    sums -= classes  # from a class to its sums
    result = 0
    while row < stop:
        size = factor(w, SCRATCH, row) >> 1 if gaussian else 0
        least = second = NO_FIT
        best = group = classes
        while group < end:
            notes = group + stride
            if gaussian:
                misfit = w[notes - BASE] + times(deviation(w, row, group, 0), HALF_LOG2_E)
            else:
                misfit = distance(w, row, group)
            w[notes - _ODDS] = misfit
            if misfit < least:
                second = least
                least = misfit
                best = group
            elif misfit < second:
                second = misfit
            group = notes
        left = w[row]
        if gaussian and second - least < _NO_CHANCE:
            least = to_shares(w, classes + stride - _ODDS, end, stride)
            for group in range(classes, end, stride):
                part = times(w[row], w[group + stride - _ODDS])
                if group != best and 0 < part < left:
                    left -= part
                    merge(w, group + sums, group + sums, row, part)
        merge(w, best + sums, best + sums, row, left)
        result += times(w[row] >> 2, least)
        row += stride
        w[row - MISFIT] = least - size
    return result
