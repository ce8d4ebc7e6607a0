"""Clustering features: exact sums of points, as rows of a flat array of words.

    | weight N | owed | centre per axis | rest per axis | moment, rest | moment, rest | ...

A sum takes two words, its quotient and its remainder by N: LS = N * centre + rest. So the mean is
at hand, it never stalls, and adding one point needs no arithmetic wider than a word. The moments
are sums of products of offsets from the centre, so that nothing cancels when a row is scaled.
A row has one for each pair of axes (the lower triangle, by rows), or a single one for all the
squares together, or none. They are stored plus BIAS, so that no word is negative.

Bounds with 32-bit words: 8 axes of 14 bits, and N <= 2**29. A squared distance is then below 2**31
and a moment within 2**28 of zero. With 64-bit words: squared distances below 2**61, N < 2**31.
"""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, micropython, on_demand, routine, unrolled
from motewise.base.kernel import word_pointer as ptr32
from motewise.birch.wide import accrue, mul_div

# The array begins with these.
DIMS = const(0)
MOMENTS = const(1)  # of a leaf entry
FAR = const(2)  # squared distances saturate here
SCRATCH = const(3)  # where a word per axis is free for use
GRID_BITS = const(4)  # at most; of a coordinate

_OWED = const(1)  # 32768ths of a point that fading has yet to take
CENTRE = const(2)
BIAS = const(1 << 29)
ALL = const(32768)
FADE_STEP = const(31379)  # scaling by this 16 times halves a weight

_add_squares = on_demand("motewise.birch.pooled", "add_squares")


def blank(count: int, wide: bool) -> array[int]:
    return array("q", bytes(8 * count)) if wide else array("i", bytes(4 * count))


@routine
def make_point(w: array[int], row: int) -> None:
    """Make `row` the feature of a single point, which `set_centre` then moves about."""
    w[row] = 1
    w[row + _OWED] = 0
    for at in range(w[DIMS], 2 * (w[DIMS] + w[MOMENTS])):
        w[row + CENTRE + at] = BIAS if at >= 2 * w[DIMS] and at % 2 == 0 else 0


@unrolled
@micropython.viper
def set_centre(words: object, row: int, points: object, at: int) -> int:
    w = ptr32(words)
    point = ptr32(points)
    end = at + w[DIMS]
    row += CENTRE - at
    while at < end:
        w[row + at] = point[at]
        at += 1
    return 0


@unrolled
@micropython.viper
def gap(words: object, a: int, b: int) -> int:
    """The squared distance between two centres."""
    w = ptr32(words)
    total = 0
    at = CENTRE
    end = CENTRE + w[DIMS]
    while at < end:
        step = w[a + at] - w[b + at]
        total += step * step
        at += 1
    if total > w[FAR]:
        return w[FAR]
    return total


@unrolled
@micropython.viper
def closest(words: object, first: int, count: int, row: int) -> int:
    """Of the rows listed from `first` on, the one whose centre is closest to that of `row`."""
    w = ptr32(words)
    at = 0
    dims = w[DIMS]
    target = row + CENTRE
    best = 0
    least = w[FAR] << 2 | 3
    end = first + count
    while first < end:
        other = w[first]
        centre = other + CENTRE
        total = 0
        at = 0
        while at < dims:
            step = w[centre + at] - w[target + at]
            total += step * step
            at += 1
        if total < least:
            least = total
            best = other
        first += 1
    return best


@micropython.viper
def spread(words: object, row: int) -> int:
    """The squared radius: the mean squared distance of the points from the centre."""
    w = ptr32(words)
    at = row + CENTRE + 2 * w[DIMS]
    end = at + 2 * w[MOMENTS]
    total = 0
    stride = 2
    while at < end:
        total += w[at] - BIAS
        stride += 2
        at += stride
    return total


@micropython.viper
def joint_spread(words: object, a: int, b: int, apart: int) -> int:
    """The squared radius that two rows would have together, given their `gap`."""
    w = ptr32(words)
    total = w[a] + w[b]
    own = int(spread(words, a))
    more = int(spread(words, b)) - own + apart - int(mul_div(apart, w[b], total))
    return own + int(mul_div(more, w[b], total))


@unrolled
@micropython.viper
def add_mean(words: object, row: int, other: int) -> int:
    """The first half of `add`: weight and linear sum. Leaves the old centre in the scratch."""
    w = ptr32(words)
    at = row + CENTRE
    dims = w[DIMS]
    weight = w[other]
    total = w[row] + weight
    w[row] = total
    theirs = other - row
    old = w[SCRATCH] - at
    # One division serves all axes: it gives each shift to within a step, and the rest tells which
    # way it is off. The two products in the rest may wrap, but not their difference.
    half = 1 << w[GRID_BITS]
    bits = w[GRID_BITS] + 1
    share = int(mul_div(half + half, weight, total))
    end = at + dims
    while at < end:
        was = w[at]
        w[old + at] = was
        offset = w[at + theirs] - was
        shift = offset * share + half >> bits
        rest = w[at + dims] + w[at + theirs + dims] + (offset * weight - shift * total)
        if rest < 0:
            rest += total
            shift -= 1
        if rest >= total:
            rest -= total
            shift += 1
        w[at] = was + shift
        w[at + dims] = rest
        at += 1
    return total


@micropython.viper
def add(words: object, row: int, other: int, moments: int) -> int:
    """Additivity: make `row` the feature of its own points and those of `other`."""
    total = int(add_mean(words, row, other))
    if moments >= ptr32(words)[DIMS]:
        _add_products(words, row, other)
    elif moments:
        _add_squares(words, row, other)
    return total


@micropython.viper
def _add_products(words: object, row: int, other: int) -> int:
    """Move the other row's moments to our old centre, add them, and move the sum to the new one."""
    w = ptr32(words)
    j = 0
    dims = w[DIMS]
    old = w[SCRATCH]
    total = w[row]
    centre = row + CENTRE
    rests = centre + dims
    at = rests + dims
    theirs = other - row
    i = 0
    while i < dims:
        offset = w[centre + theirs + i] - w[old + i]
        shift = w[centre + i] - w[old + i]
        j = 0
        while j <= i:
            beside = w[centre + theirs + j] - w[old + j]
            across = w[centre + j] - w[old + j]
            each = w[at + theirs] - w[at] + offset * beside
            w[at] -= shift * across
            if w[other] == 1:  # then a shift times a rest is below N + 2**14, and the sum fits
                rest = w[at + 1] + each - shift * w[rests + j] - across * w[rests + i]
                sign = 0 - int(rest < 0)  # a host divides faster if it can foresee the sign
                carry = (rest ^ sign) // total ^ sign
                w[at] += carry
                w[at + 1] = rest - carry * total
            else:
                _add_heavy(words, row, other, at, i, j, each)
            at += 2
            j += 1
        i += 1
    return 0


@routine
def _add_heavy(w: array[int], row: int, other: int, at: int, i: int, j: int, each: int) -> None:
    """The same sum for a row of any weight, where each term needs wide arithmetic."""
    total = w[row]
    w[at + 1] += w[at + other - row + 1]
    accrue(w, at, each, w[other], total)
    for _ in range(2):
        was = w[w[SCRATCH] + i]
        rest = CENTRE + w[DIMS] + j
        accrue(w, at, w[other + CENTRE + i] - was, w[other + rest], total)
        accrue(w, at, was - w[row + CENTRE + i], w[row + rest], total)
        i, j = j, i


@routine
def copy(w: array[int], row: int, other: int, moments: int) -> None:
    for at in range(CENTRE + 2 * (w[DIMS] + moments)):
        w[row + at] = w[other + at]


@routine
def scale(w: array[int], row: int, keep: int) -> None:
    """Keep `keep` 32768ths of an entry's weight, with its mean and covariance.

    Weights stay whole. The fraction is owed until next time, so the gentlest fading is unbiased.
    """
    weight = w[row]
    owed = w[row + _OWED] + weight % ALL * (ALL - keep)
    w[row + _OWED] = owed % ALL
    left = w[row] = weight - weight // ALL * (ALL - keep) - owed // ALL
    at = row + CENTRE + w[DIMS]
    for index in range(w[DIMS] + w[MOMENTS] if left else 0):
        w[at] = min(left - 1, mul_div(w[at], left, weight))
        at += 1 if index < w[DIMS] - 1 else 2


@routine
def describe(w: array[int], row: int, out: array[int], at: int) -> int:
    """Write weight, mean * 256 and covariance + BIAS from out[at] on; return where they end."""
    dims = w[DIMS]
    weight = out[at] = max(1, w[row])
    mean = at + 1
    at = mean + dims
    moment = row + CENTRE + 2 * dims
    for i in range(dims):
        fraction = mul_div(w[row + CENTRE + dims + i], 256, weight)
        out[mean + i] = w[row + CENTRE + i] << 8 | fraction
        for j in range(i + 1):
            part = mul_div(w[moment + 1], 256, weight) - (fraction * (out[mean + j] & 255) >> 8)
            out[at] = w[moment] + (part + 128 >> 8)
            moment += 2
            at += 1
        out[at - 1] = max(out[at - 1], BIAS)
    return at
