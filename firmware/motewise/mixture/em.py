"""One round of expectation and maximisation over components, or of Lloyd's k-means.

A component is shared among the classes by its readings' expected log-likelihood under each, so
its spread counts as well as its mean. The shares are merged into one row of sums a class.
Misfit is minus the log-likelihood of a reading, in BITs and up to a constant; for k-means it is
the squared distance to the nearest class.
"""

from motewise.kernel import const, micropython, ptr32
from motewise.mixture.fixed import halved, log2, ratio, times
from motewise.mixture.rows import copy, distance, factor, less_dot, merge

# As in rows.py; a const does not cross files.
_DIMS = const(0)
_STRIDE = const(1)
_GAUSSIAN = const(2)
_SCRATCH = const(11)
_BIAS = const(1 << 29)

_BASE = const(3)  # a class's notes: the misfit at its mean, and that of the component in hand
_MISFIT = const(2)
_FAR = const(1 << 28)  # 128 deviations, squared
_HALF_LOG2_E = const(774541002)  # times 4, from 14 bits of fraction to BITs


@micropython.viper
def begin_round(words: object, classes: int, sums: int, end: int) -> int:
    """Make classes of the sums that have weight, and empty them all. Return the classes' end."""
    w = ptr32(words)
    stride = w[_STRIDE]
    while sums < end:
        w[sums + stride - 1] = 0
        if w[sums]:
            copy(words, classes, sums)
            size = int(factor(words, classes, sums))
            classes += stride
            w[classes - _BASE] = (size >> 1) + (30 << 16) - int(log2(w[sums]))
            w[sums] = 0
        sums += stride
    return classes


@micropython.viper
def _deviation(words: object, row: int, group: int) -> int:
    """The mean squared Mahalanobis distance of the row's readings, with 14 bits of fraction.

    It whitens the gap between the means, then each column of the row's factor (in the scratch
    row, whose mean holds the result).
    """
    w = ptr32(words)
    dims = w[_DIMS]
    total = 0
    for column in range(-1, dims):
        line = 1 + dims
        for i in range(dims):
            value = 0
            if column < 0:
                value = w[row + 1 + i] - w[group + 1 + i]
            elif column <= i:
                value = (w[_SCRATCH + line + column] - _BIAS + 64) >> 7
            if column <= i:
                value = int(less_dot(words, value, group + line, _SCRATCH + 1, i))
                value = int(ratio(value, w[group + line + i] - _BIAS))
                total += int(times(value, value))
                if total >= _FAR:
                    return _FAR
            w[_SCRATCH + 1 + i] = value + _BIAS
            line += i + 1
    return total


@micropython.viper
def share_out(words: object, row: int, stop: int, classes: int, end: int, sums: int) -> int:
    """Share the rows among the classes. Return their misfit, weighted with 2**28 as one.

    Each row's last word is left holding its own misfit.
    """
    w = ptr32(words)
    stride = w[_STRIDE]
    gaussian = w[_GAUSSIAN]
    result = 0
    while row < stop:
        if gaussian:
            factor(words, _SCRATCH, row)
        least = (1 << 30) - 1
        best = group = classes
        while group < end:
            if gaussian:
                misfit = int(times(int(_deviation(words, row, group)), _HALF_LOG2_E))
                misfit += w[group + stride - _BASE]
            else:
                misfit = int(distance(words, row, group))
            w[group + stride - _MISFIT] = misfit
            if misfit < least:
                least = misfit
                best = group
            group += stride
        total = 0
        group = classes + stride - _MISFIT
        while group < end:
            w[group] = gaussian * int(halved(w[group] - least))
            total += w[group]
            group += stride
        left = w[row]
        group = classes
        while group < end:
            odds = w[group + stride - _MISFIT]
            if odds and group != best:
                part = int(times(w[row], int(ratio(odds, total))))
                if part > 0 and part < left:
                    left -= part
                    merge(words, group - classes + sums, group - classes + sums, row, part)
            group += stride
        best += sums - classes
        merge(words, best, best, row, left)
        if gaussian:
            least += (30 << 16) - int(log2(total))  # 22 would do; 8 more keep it positive
        result += int(times(w[row], least))
        row += stride
        w[row - 1] = least
    return result
