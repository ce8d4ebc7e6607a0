"""Mahalanobis distance in integers, for the site's classes and for a mote's own history.

    moments  [mean * 256 per axis | covariance + BIAS, lower triangle by rows]
    shape    [scale per axis      | (Cholesky factor + 1) * 2**14, lower triangle by rows]

The shape is that of the covariance with each variance widened by 1/32 and by the square of its
axis's floor. Each axis is first divided by its scale, about one deviation, so that axes of very
different spread keep their precision, and the widening bounds what the factor can magnify.
"""

from motewise.kernel import const, micropython, ptr32
from motewise.mixture.fixed import root

_BIAS = const(0x20000000)
_FARTHEST = const(0xFFFFF)  # 4,096 deviations, times 256
_ONE = const(0x4000)
BIAS = _BIAS


@micropython.viper
def blend(moments: ptr32, point: ptr32, dims: int, parts: int, dither: int) -> int:
    """Give `point` one part in `parts` of the moments.

    A dither from 0 .. parts - 1 keeps small changes from being rounded away. Gaps are below
    2**14 and covariances within 2**28 of zero, so no term passes 2**30.
    """
    cell = dims
    i = 0
    while i < dims:
        gap = (point[i] << 8) - moments[i]
        moments[i] += (gap + dither) // parts
        gap = (gap + 128) >> 8
        j = 0
        while j <= i:  # one gap from the old mean and one from the new, as in Welford's update
            product = gap * (point[j] - ((moments[j] + 128) >> 8))
            moments[cell] += (product + _BIAS - moments[cell] + dither) // parts
            cell += 1
            j += 1
        i += 1
    return 0


@micropython.viper
def fit(shape: ptr32, moments: ptr32, floors: ptr32, dims: int) -> int:
    """Work out the shape. Floors are 16 .. 2**13, and variances at most 2**28."""
    cell = dims
    i = 0
    while i < dims:
        row = cell
        variance = moments[row + i] - _BIAS
        variance += (variance >> 5) + floors[i] * floors[i]
        shape[i] = scale = (int(root(variance >> 2)) >> 13) + 2
        above = dims  # walks the rows of the factor so far, and then this one
        j = 0
        while j <= i:
            value = moments[cell] - _BIAS if j < i else variance
            # The correlation times 2**28, divided in two steps so that it fits.
            value = ((value // scale << 14) + (value % scale << 14) // scale) // shape[j] << 14
            left = row
            while left < cell:
                value -= (shape[left] - _ONE) * (shape[above] - _ONE)
                left += 1
                above += 1
            if j < i:
                value //= shape[above] - _ONE
            else:  # the widening leaves more than this least pivot, for any true covariance
                value = int(root(value)) >> 14 if value > 0x400000 else 0x800
            shape[cell] = value + _ONE
            above += 1
            cell += 1
            j += 1
        i += 1
    return 0


@micropython.viper
def distance(shape: ptr32, moments: ptr32, point: ptr32, work: ptr32, dims: int) -> int:
    """How many deviations `point` is from the mean, times 256, and at most 2**20 - 1.

    The scaled gaps are shifted down together to 10 bits, so the result has the same relative
    error near and far. The factor magnifies them by less than sqrt(33 * 8), so the sum of
    squares stays below 2**29.
    """
    shift = 0
    i = 0
    while i < dims:
        gap = (((point[i] << 8) - moments[i]) << 6) // shape[i]
        work[i] = gap + _BIAS
        while (gap ^ (gap >> 30)) >> shift > 1023:
            shift += 1
        i += 1
    total = 4
    cell = dims
    i = 0
    while i < dims:
        gap = ((work[i] - _BIAS + (1 << shift >> 1)) >> shift) << 14
        j = 0
        while j < i:
            gap -= (shape[cell] - _ONE) * (work[j] - _BIAS)
            cell += 1
            j += 1
        j = shape[cell] - _ONE
        gap = (gap + (j >> 1)) // j
        work[i] = gap + _BIAS
        total += gap * gap
        cell += 1
        i += 1
    total = int(root(total >> 2)) >> 19 - shift  # a scale is at least 16, so shift is at most 14
    return total if total < _FARTHEST else _FARTHEST
