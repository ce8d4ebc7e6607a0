"""BIRCH's additivity theorem: the feature of two sets of points is the sum of theirs."""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import accrue, mul_div
from motewise.base.kernel import micropython, routine, unrolled
from motewise.base.kernel import word_pointer as ptr32
from motewise.birch.feature import CENTRE, DIMS, GRID_BITS, SCRATCH


@micropython.viper
def add(words: object, row: int, other: int, moments: int) -> int:
    """Make `row` the feature of its own points and those of `other`."""
    total = int(_add_mean(words, row, other))
    if moments >= ptr32(words)[DIMS]:
        _add_products(words, row, other)
    elif moments:
        _add_squares(words, row, other)
    return total


@unrolled
@micropython.viper
def _add_mean(words: object, row: int, other: int) -> int:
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
def _add_squares(words: object, row: int, other: int) -> int:
    """For rows whose one moment sums the squares on all axes. Only numba runs it."""
    w = ptr32(words)
    dims = w[DIMS]
    old = w[SCRATCH]
    ours = row + CENTRE
    theirs = other + CENTRE
    at = ours + 2 * dims
    squares = w[theirs + 2 * dims] - w[at]
    w[at + 1] += w[theirs + 2 * dims + 1]
    # A run is as many axes as cannot overflow `linear`, whose terms are below 2**31 * weight.
    run = dims if w[row] * dims < 0x20000000 else 1
    shifted = 0
    first = 0
    while first < dims:
        linear = 0
        axis = first
        first += run
        while axis < first:
            offset = w[theirs + axis] - w[old + axis]
            shift = w[ours + axis] - w[old + axis]
            squares += offset * offset
            shifted += shift * shift
            linear += offset * w[theirs + dims + axis] - shift * w[ours + dims + axis]
            axis += 1
        if w[other] == 1:
            squares += 2 * linear  # which is small then, and saves a division
        else:
            accrue(words, at, linear, 2, w[row])
    accrue(words, at, squares, w[other], w[row])
    w[at] -= shifted
    return 0
