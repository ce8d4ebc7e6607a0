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

from motewise.birch.wide import mul_div
from motewise.kernel import const, micropython, routine
from motewise.kernel import word_pointer as ptr32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

# The array begins with these.
DIMS = const(0)
MOMENTS = const(1)  # of a leaf entry
FAR = const(2)  # squared distances saturate here
SCRATCH = const(3)  # where a word per axis is free for use

_OWED = const(1)  # 32768ths of a point that fading has yet to take
CENTRE = const(2)
BIAS = const(1 << 29)
ALL = const(32768)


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


@micropython.viper
def add_one(words: object, row: int, point: int, moments: int) -> int:
    """`add` for a row of weight 1. A shift times a rest is below N + 2**14, so no sum wraps."""
    w = ptr32(words)
    j = 0
    dims = w[DIMS]
    total = w[row] + 1
    w[row] = total
    centre = row + CENTRE
    rests = centre + dims
    point += CENTRE
    old = w[SCRATCH]
    while j < dims:
        was = w[centre + j]
        w[old + j] = was
        rest = w[rests + j] + w[point + j] - was
        shift = rest // total
        w[centre + j] = was + shift
        w[rests + j] = rest - shift * total
        j += 1
    if moments == 0:
        return total
    at = rests + dims
    theirs = point - centre
    rest = 0
    shifted = 0
    i = 0
    while i < dims:
        offset = w[point + i] - w[old + i]
        shift = w[centre + i] - w[old + i]
        j = 0 if moments > 1 else i
        while j <= i:
            was = w[old + j]
            across = w[centre + j] - was
            rest += offset * (w[point + j] - was) - shift * w[rests + j] - across * w[rests + i]
            shifted += shift * across
            j += 1
            if moments > 1 or j == dims:
                rest += w[at + 1] + w[at + theirs] - w[at]
                carry = rest // total
                w[at] += carry - shifted
                w[at + 1] = rest - carry * total
                at += 2
                rest = 0
                shifted = 0
        i += 1
    return total


@micropython.viper
def _accrue(words: object, at: int, rest_at: int, value: int, times: int, total: int) -> int:
    """Add value * times to a sum. Both products may wrap: their difference is below `total`."""
    w = ptr32(words)
    whole = int(mul_div(value, times, total))
    rest = w[rest_at] + (value * times - whole * total)
    if rest >= total:
        rest -= total
        whole += 1
    w[at] += whole
    w[rest_at] = rest
    return whole


@routine
def add(w: "array[int]", row: int, other: int, moments: int) -> None:
    """Additivity: make `row` the feature of its own points and those of `other`."""
    dims = w[DIMS]
    weight = w[other]
    total = w[row] + weight
    w[row] = total
    centre = row + CENTRE
    rests = centre + dims
    theirs = other - row
    old = w[SCRATCH]
    for i in range(dims):
        was = w[old + i] = w[centre + i]
        w[rests + i] += w[rests + theirs + i]
        _accrue(w, centre + i, rests + i, w[centre + theirs + i] - was, weight, total)
    at = rests + dims
    # Move the other row's moments to our old centre, add them, and move the sum to the new one.
    for i in range(dims if moments else 0):
        offset = w[centre + theirs + i] - w[old + i]
        shift = w[centre + i] - w[old + i]
        for j in range(0 if moments > 1 else i, i + 1):
            if moments > 1 or i == 0:
                w[at + 1] += w[at + theirs + 1]
                _accrue(w, at, at + 1, w[at + theirs] - w[at], weight, total)
            beside = w[centre + theirs + j] - w[old + j]
            across = w[centre + j] - w[old + j]
            _accrue(w, at, at + 1, offset * beside, weight, total)
            _accrue(w, at, at + 1, offset, w[rests + theirs + j], total)
            _accrue(w, at, at + 1, beside, w[rests + theirs + i], total)
            _accrue(w, at, at + 1, -shift, w[rests + j], total)
            _accrue(w, at, at + 1, -across, w[rests + i], total)
            w[at] -= shift * across
            if moments > 1:
                at += 2


@routine
def copy(w: "array[int]", row: int, other: int, moments: int) -> None:
    for at in range(CENTRE + 2 * (w[DIMS] + moments)):
        w[row + at] = w[other + at]


@routine
def scale(w: "array[int]", row: int, keep: int) -> None:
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
def describe(w: "array[int]", row: int, out: "array[int]", at: int) -> int:
    """Write weight, mean * 256 and covariance + BIAS from out[at] on; return where they end."""
    dims = w[DIMS]
    weight = out[at] = w[row]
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
