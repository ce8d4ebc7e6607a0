"""Weighted components as rows of one flat array, and the kernels that work on their moments.

    words:  dims | stride | gaussian | 8 floors | indefinite | scratch row | row | row | ...
    row:    weight | mean, by axis | covariance, lower triangle by lines | 3 words of notes

A row is named by the index of its first word. A mean is in 1/256 grid steps. A covariance is in
quarter steps squared, at most LIMIT in size, and includes the floor. Its Cholesky factor takes
the same places and is in 1/32768 steps, so `times` of two entries is a covariance again. Both
are stored plus BIAS. No sum here reaches 2**31.
"""

from motewise.base.arithmetic import BIAS, log2, ratio, root, times
from motewise.base.kernel import const, micropython
from motewise.base.kernel import word_pointer as ptr32
from motewise.birch.feature import DIMS

STRIDE = const(1)
GAUSSIAN = const(2)
FLOORS = const(3)
INDEFINITE = const(11)
SCRATCH = const(12)

NOTES = const(3)
LIMIT = const((1 << 28) - 1)


@micropython.viper
def merge(words: object, into: int, a: int, b: int, weight: int) -> int:
    """Write the moments of row a together with `weight` of row b. Return b's share."""
    w = ptr32(words)
    i = w[DIMS]
    word = i * (i + 3) >> 1
    w[into] = w[a] + weight
    share = int(ratio(weight, w[into]))
    while i:  # backwards, since `into` may be `a` and line i needs the old means up to axis i
        pull = int(times(share, (w[b + i] - w[a + i]) << 7))
        lever = pull - int(times(share, pull))
        j = i
        while j:
            value = w[a + word]
            value += int(times(share, w[b + word] - value))
            value += int(times(lever, (w[b + j] - w[a + j]) << 7))
            if value > BIAS + LIMIT or value < BIAS - LIMIT:  # beyond any spread on the grid
                value = w[a + word]
            w[into + word] = value
            word -= 1
            j -= 1
        w[into + i] = w[a + i] + ((pull + 64) >> 7)
        i -= 1
    return share


@micropython.viper
def less_dot(words: object, value: int, a: int, b: int, length: int) -> int:
    """`value` less the dot product of the biased vectors at a and b, held within LIMIT."""
    w = ptr32(words)
    while length:
        length -= 1
        value -= int(times(w[a + length] - BIAS, w[b + length] - BIAS))
    if value > LIMIT:
        return LIMIT
    if value < -LIMIT:
        return -LIMIT
    return value


@micropython.viper
def factor(words: object, into: int, row: int) -> int:
    """Write the Cholesky factor of the row's covariance. Return the log determinant.

    A matrix that rounding has left indefinite keeps its variances and loses some correlation;
    the word INDEFINITE is then set.
    """
    w = ptr32(words)
    row -= into
    into += 1 + w[DIMS]
    line = into
    size = i = 0
    while i < w[DIMS]:
        left = w[row + line + i] - BIAS
        above = into
        j = 0
        while j < i:
            entry = int(less_dot(words, w[row + line + j] - BIAS, line, above, j))
            entry = int(ratio(entry, w[above + j] - BIAS))
            square = int(times(entry, entry))
            if square > left:
                square = left
                entry = int(root(left)) * ((entry >> 30) | 1)
            left -= square
            w[line + j] = entry + BIAS
            j += 1
            above += j
        if left < 1:
            left = w[INDEFINITE] = 1
        w[line + i] = int(root(left)) + BIAS
        size += int(log2(left))
        i += 1
        line += i
    return size


@micropython.viper
def distance(words: object, a: int, b: int) -> int:
    """The squared distance between two means, in units of 4 steps squared: below 2**29."""
    w = ptr32(words)
    total = 0
    axis = w[DIMS]
    while axis:
        gap = (w[a + axis] - w[b + axis] + 128) >> 8
        total += gap * gap
        axis -= 1
    return total >> 2


@micropython.viper
def next_nearest(words: object, row: int, at: int, end: int, passed: int) -> int:
    """The least key above `passed` among the rows from `at`, or 0.

    A key is the distance from `row` along the axes, in pairs of steps, above the row's name in
    14 bits. The largest table has under 8,000 words.
    """
    w = ptr32(words)
    least = 0
    while at < end:
        key = 0
        axis = w[DIMS]
        while axis:
            gap = w[row + axis] - w[at + axis]
            key += gap ^ (gap >> 30)
            axis -= 1
        key = (key >> 9 << 14) | at
        if key > passed and at != row and (key < least or least == 0):
            least = key
        at += w[STRIDE]
    return least


@micropython.viper
def lowest(words: object, at: int, end: int, stride: int) -> int:
    """Which of the word at `at` and those in the same place of later rows is least."""
    w = ptr32(words)
    best = at
    while at < end:
        if w[at] < w[best]:
            best = at
        at += stride
    return best
