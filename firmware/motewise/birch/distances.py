"""The paper's five distances between clustering features. All are squared but D1."""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, routine
from motewise.birch.feature import CENTRE, DIMS, FAR, gap, joint_spread, spread
from motewise.birch.wide import mul_div

D0 = const(0)  # Euclidean, between centroids
D1 = const(1)  # Manhattan, between centroids
D2 = const(2)  # average, from the points of one to those of the other
D3 = const(3)  # average, within the union: its diameter
D4 = const(4)  # the increase in the sum of squared deviations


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
    """`feature.closest` under any of the distances."""
    best = 0
    least = w[FAR] + 1
    for at in range(first, first + count):
        apart = distance(w, kind, w[at], row)
        if apart < least:
            least = apart
            best = w[at]
    return best
