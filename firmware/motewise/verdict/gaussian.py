"""Mahalanobis distance in integers, for the site's classes and for a mote's own history.

    moments  [mean * 256 per axis | covariance + 2**29, lower triangle by rows]
    shape    [scale per axis      | Cholesky factor * 2**14 + 2**14, lower triangle by rows]

The shape is that of the covariance with each variance widened by 1/32 and by the square of the
axis's floor. Each axis is first divided by its scale, about one deviation, so that axes of very
different spread keep their precision, and the widening bounds what the factor can magnify.
"""

from motewise.kernel import const, micropython, ptr32

BIAS = const(0x20000000)
FARTHEST = const(0xFFFFF)  # 4,096 deviations, times 256
_ONE = const(0x4000)


@micropython.viper
def root(square: int) -> int:
    """The square root of 0 .. 2**30 - 1, rounded down."""
    found = 0
    bit = _ONE
    while bit:
        trial = found + bit
        if trial * trial <= square:
            found = trial
        bit >>= 1
    return found


@micropython.viper
def blend(moments: ptr32, point: ptr32, dims: int, parts: int, dither: int) -> None:
    """Give `point` one part in `parts` of the moments.

    A dither from 0 .. parts - 1 keeps small changes from being rounded away. Gaps are below
    2**14 and covariances within 2**28 of zero, so no term passes 2**30.
    """
    cell = dims
    for i in range(dims):
        gap = point[i] - ((moments[i] + 128) >> 8)
        gap -= (gap + dither) // parts  # from the new mean, as in Welford's update
        for j in range(i + 1):
            product = gap * (point[j] - ((moments[j] + 128) >> 8))
            moments[cell] += (product + BIAS - moments[cell] + dither) // parts
            cell += 1
    for i in range(dims):
        moments[i] += ((point[i] << 8) - moments[i] + dither) // parts


@micropython.viper
def fit(shape: ptr32, moments: ptr32, floors: ptr32, dims: int) -> None:
    """Work out the shape. Floors are 1 .. 2**13 and variances at most 2**28.

    Moments that no data could have give some shape, and no fault: factors are clamped.
    """
    row = dims
    for i in range(dims):
        variance = moments[row + i] - BIAS
        variance += (variance >> 5) + floors[i] * floors[i]
        scale = int(root(variance)) + 1
        shape[i] = scale
        above = dims
        for j in range(i + 1):
            value = moments[row + j] - BIAS
            if j == i:
                value = variance
            # The correlation times 2**28, divided in two steps so that it fits.
            value = ((value // scale << 14) + (value % scale << 14) // scale) // shape[j] << 14
            for k in range(j):
                value -= (shape[row + k] - _ONE) * (shape[above + k] - _ONE)
            if j < i:
                value //= shape[above + j] - _ONE
            elif value > 0x400000:
                value = int(root(value))
            else:
                value = 0x800
            shape[row + j] = (value + _ONE) & 0xFFFF
            above += j + 1
        row += i + 1


@micropython.viper
def distance(shape: ptr32, moments: ptr32, point: ptr32, work: ptr32, dims: int) -> int:
    """How many deviations `point` is from the mean, times 256, and at most FARTHEST.

    The scaled gaps are shifted down together to 10 bits, so the result has the same relative
    error near and far. The widening lets the factor magnify them by less than sqrt(33 * 8):
    the sum of squares stays below 2**29.
    """
    largest = 0
    for i in range(dims):
        gap = (((point[i] << 8) - moments[i]) << 6) // shape[i]
        work[i] = gap + BIAS
        largest |= gap ^ (gap >> 30)
    shift = 0
    while largest >> shift > 1023:
        shift += 1
    total = 0
    cell = dims
    for i in range(dims):
        gap = ((work[i] - BIAS + (1 << shift >> 1)) >> shift) << 14
        for j in range(i):
            gap -= (shape[cell + j] - _ONE) * (work[j] - BIAS)
        cell += i + 1
        pivot = shape[cell - 1] - _ONE
        gap = (gap + (pivot >> 1)) // pivot
        work[i] = gap + BIAS
        total += gap * gap
    total = int(root(total))
    if total > 0x3FFFFFF >> shift:
        return FARTHEST
    return total << shift >> 6
