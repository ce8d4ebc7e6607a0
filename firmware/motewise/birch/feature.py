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

from motewise.base.arithmetic import BIAS, accrue, mul_div
from motewise.base.kernel import const, micropython, routine, unrolled
from motewise.base.kernel import word_pointer as ptr32

# The array begins with these.
DIMS = const(0)
MOMENTS = const(1)  # of a leaf entry
FAR = const(2)  # squared distances saturate here
SCRATCH = const(3)  # where a word per axis is free for use
GRID_BITS = const(4)  # at most; of a coordinate

OWED = const(1)  # 32768ths of a point that fading has yet to take
CENTRE = const(2)
ALL = const(32768)
FADE_STEP = const(31379)  # scaling by this 16 times halves a weight


def blank(count: int, wide: bool) -> array[int]:
    return array("q", [0]) * count if wide else array("i", bytes(4 * count))


@routine
def make_point(w: array[int], row: int) -> None:
    """Make `row` the feature of a single point, which `set_centre` then moves about."""
    w[row] = 1
    w[row + OWED] = 0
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
def add_one(words: object, row: int, other: int) -> int:
    """`add_many` where `other` weighs 1. A shift times a rest is then below N + 2**14, and fits."""
    w = ptr32(words)
    total = w[row] + 1
    w[row] = total
    dims = w[DIMS]
    other -= row  # from any word of the row to the other's
    row += CENTRE
    old = w[SCRATCH] - row  # and from a centre to what it was
    at = row + dims + dims
    i = row
    while i < row + dims:
        was = w[i]
        w[i + old] = was
        offset = w[i + other] - was
        rest = w[i + dims] + offset
        sign = 0 - int(rest < 0)  # a host divides faster if it can foresee the sign
        shift = (rest ^ sign) // total ^ sign
        w[i] = was + shift
        w[i + dims] = rest - shift * total
        j = row
        while j <= i:
            was = w[j + old]
            across = w[j] - was
            rest = w[at + 1] + w[at + other] - w[at] + offset * (w[j + other] - was)
            rest -= shift * w[j + dims] + across * w[i + dims]
            sign = 0 - int(rest < 0)
            carry = (rest ^ sign) // total ^ sign
            w[at] += carry - shift * across
            w[at + 1] = rest - carry * total
            at += 2
            j += 1
        i += 1
    return total


@routine
def add_many(w: array[int], row: int, other: int) -> None:
    """Make `row` the feature of its own points and those of `other`, with a moment for each pair.

    The other's moments are moved to our old centre and added, and the sum is moved to the new one.
    """
    dims = w[DIMS]
    weight = w[other]
    total = w[row] = w[row] + weight
    other -= row  # as in add_one
    row += CENTRE
    old = w[SCRATCH] - row
    at = row + 2 * dims
    for i in range(row, row + dims):
        w[i + old] = w[i]
        offset = w[i + other] - w[i]
        w[i + dims] += w[i + dims + other]
        accrue(w, i, i + dims, offset, weight, total)
        shift = w[i] - w[i + old]
        for j in range(row, i + 1):
            beside = w[j + other] - w[j + old]
            across = w[j] - w[j + old]
            each = w[at + other] - w[at] + offset * beside
            w[at] -= shift * across
            w[at + 1] += w[at + 1 + other]
            accrue(w, at, at + 1, each, weight, total)
            accrue(w, at, at + 1, offset, w[j + dims + other], total)
            accrue(w, at, at + 1, beside, w[i + dims + other], total)
            accrue(w, at, at + 1, -shift, w[j + dims], total)
            accrue(w, at, at + 1, -across, w[i + dims], total)
            at += 2


@micropython.viper
def copy(words: object, row: int, other: int, moments: int) -> int:
    w = ptr32(words)
    for at in range(CENTRE + 2 * (w[DIMS] + moments)):
        w[row + at] = w[other + at]
    return 0


@routine
def scale(w: array[int], row: int, keep: int) -> None:
    """Keep `keep` 32768ths of an entry's weight, with its mean and covariance.

    Weights stay whole. The fraction is owed until next time, so the gentlest fading is unbiased.
    """
    weight = w[row]
    owed = w[row + OWED] + weight % ALL * (ALL - keep)
    w[row + OWED] = owed % ALL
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
