"""The paper's five distances between clustering features. All are squared but D1."""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import BIAS, mul_div
from motewise.base.kernel import const, micropython, routine, unrolled
from motewise.base.kernel import word_pointer as ptr32
from motewise.birch.feature import CENTRE, DIMS, FAR, MOMENTS

D0 = const(0)  # Euclidean, between centroids
D1 = const(1)  # Manhattan, between centroids
D2 = const(2)  # average, from the points of one to those of the other
D3 = const(3)  # average, within the union: its diameter
D4 = const(4)  # the increase in the sum of squared deviations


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


@routine
def distance(w: array[int], kind: int, a: int, b: int) -> int:
    if kind == D1:
        total = 0
        for at in range(CENTRE, CENTRE + w[DIMS]):
            total += abs(w[a + at] - w[b + at])
        return total
    apart = gap(w, a, b)
    if kind == D0:
        return apart
    far = w[FAR]
    weight = w[a] + w[b]
    if kind == D2:
        return min(far, min(far, apart + spread(w, a)) + spread(w, b))
    if kind == D3:
        radius = joint_spread(w, a, b, apart)
        return min(far, 2 * mul_div(min(radius, far >> 1), weight, weight - 1))
    light = min(w[a], w[b])
    if mul_div(apart, weight - light, weight) >= far // light:
        return far
    # apart * light * heavy / weight, in an order that neither overflows nor rounds early
    whole = mul_div(light, weight - light, weight)
    rest = light * (weight - light) - whole * weight
    return min(far, apart * whole + mul_div(apart, rest, weight))


@routine
def closest_by(w: array[int], kind: int, first: int, count: int, row: int) -> int:
    """`closest` under any of the distances."""
    best = 0
    least = w[FAR] + 1
    for at in range(first, first + count):
        apart = distance(w, kind, w[at], row)
        if apart < least:
            least = apart
            best = w[at]
    return best
