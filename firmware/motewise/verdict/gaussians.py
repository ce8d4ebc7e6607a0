"""Mahalanobis distance in integers, from the site's classes.

A table has a row per Gaussian, and then a word of 0:

    scale, mean * 256                 a word per axis each
    (Cholesky factor + 1) * 2**14     the lower triangle, by rows
    penalty, share in 256ths, label   of a class; the label is (id + 1) * 2 + is small

The factor is that of the covariance with each variance widened by 1/32 and by the square of
LEAST_SPREAD. Each axis is first divided by its scale, about one deviation, so that axes of very
different spread keep their precision, and the widening bounds what the factor can magnify.
"""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import BIAS, root
from motewise.base.config import MAX_FEATURES
from motewise.base.kernel import const, micropython, ptr32, routine
from motewise.verdict.layout import FARTHEST

UNIT = const(0x4000)
LEAST_SPREAD = const(16)  # a thousandth of the range
LABEL = const(MAX_FEATURES)  # in the work space, after a word for each axis


@routine
def fit(row: array[int], covariance: array[int], dims: int) -> None:
    """Work out the scales and the factor from a lower triangle, with variances of 2**28 at most."""
    factor = cell = 2 * dims
    i = 0
    while i < dims:
        first = cell
        variance = covariance[cell + i - factor]
        variance += (variance >> 5) + LEAST_SPREAD * LEAST_SPREAD
        row[i] = scale = (int(root(variance >> 2)) >> 13) + 2
        above = factor  # walks the lines of the factor so far, and then this one
        j = 0
        while j <= i:
            value = covariance[cell - factor] if j < i else variance
            # The correlation times 2**28, divided in two steps so that it fits.
            value = ((value // scale << 14) + (value % scale << 14) // scale) // row[j] << 14
            left = first
            while left < cell:
                value -= (row[left] - UNIT) * (row[above] - UNIT)
                left += 1
                above += 1
            if j < i:
                value //= row[above] - UNIT
            else:  # the widening leaves any true covariance more than this least pivot
                value = int(root(value)) >> 14 if value > 0x400000 else 0x800
            row[cell] = value + UNIT
            above += 1
            cell += 1
            j += 1
        i += 1


@micropython.viper
def nearest(table: ptr32, work: ptr32, point: ptr32, dims: int, limit: int) -> int:
    """The deviations, times 256, from `point` to the table's nearest Gaussian; -1 if none.

    work[LABEL] gets the label of the likeliest class that is nearer than `limit` (below 2**15),
    or 0. The label stays odd only if no large class is near as well: a small
    class within a large one is a slice of the same cloud, and not rare.

    The scaled gaps are shifted down together to 10 bits, so a distance has the same relative
    error near and far. The factor magnifies them by less than sqrt(33 * 8), so the sum of their
    squares stays below 2**29.
    """
    least = FARTHEST if table[0] else -1
    best = BIAS
    label = large = cell = 0
    stride = (dims * (dims + 5) >> 1) + 3
    while table[cell]:
        end = cell + stride
        i = j = 0
        while i < dims:
            gap = (((point[i] << 8) - table[cell + dims]) << 6) // table[cell]
            work[i] = gap + BIAS
            j |= gap ^ (gap >> 30)
            cell += 1
            i += 1
        shift = 0
        while j >> shift > 1023:
            shift += 1
        cell += dims
        gap = ((least if least > limit else limit) << 6 >> shift) + 1
        too_far = gap * gap if gap < 0x5000 else 0x3FFFFFFF  # to be the nearest, or near at all
        total = i = 0
        while i < dims and total < too_far:
            gap = ((work[i] - BIAS + (1 << shift >> 1)) >> shift) << 14
            j = 0
            while j < i:
                gap -= (table[cell] - UNIT) * (work[j] - BIAS)
                cell += 1
                j += 1
            j = table[cell] - UNIT
            gap = (gap + (j >> 1)) // j
            work[i] = gap + BIAS
            total += gap * gap
            cell += 1
            i += 1
        cell = end
        if total >= too_far:
            continue
        gap = 0  # the root, bit by bit: calling fixed.root would take a Pico longer than all this
        j = UNIT
        while j:
            if (gap + j) * (gap + j) <= total:
                gap += j
            j >>= 1
        gap = gap << shift >> 6  # a scale is at least 16, so a shift is at most 14
        if gap < least:
            least = gap
        if gap < limit:
            if gap * 8 < limit * 5:
                large |= table[end - 1] ^ 1
            gap = (gap * gap >> 8) + table[end - 3]
            if gap < best:
                best = gap
                label = table[end - 1]
    work[LABEL] = label - (label & large & 1)
    return least


@routine
def class_in(work: array[int]) -> int:
    """The id of the class that `nearest` has found; -1 for none."""
    return (work[LABEL] >> 1) - 1


def row_words(dims: int) -> int:
    return dims * (dims + 5) // 2 + 3
