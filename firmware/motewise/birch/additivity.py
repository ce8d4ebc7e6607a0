"""BIRCH's additivity theorem: the feature of two sets of points is the sum of theirs."""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import accrue, mul_div
from motewise.base.kernel import micropython, routine, unrolled
from motewise.base.kernel import word_pointer as ptr32
from motewise.birch.feature import CENTRE, DIMS, GRID_BITS, SCRATCH, add_many, add_one


@micropython.viper
def add(words: object, row: int, other: int, moments: int) -> int:
    """Make `row` the feature of its own points and those of `other`."""
    w = ptr32(words)
    if moments < w[DIMS]:
        _add_mean(words, row, other)
        if moments:
            _add_squares(words, row, other)
    elif w[other] == 1:
        add_one(words, row, other)
    else:
        add_many(words, row, other)
    return w[row]


@unrolled
@micropython.viper
def _add_mean(words: object, row: int, other: int) -> int:
    """The weight and the linear sum alone. Leaves the old centre in the scratch."""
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


@routine
def _add_squares(words: array[int], row: int, other: int) -> int:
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
            accrue(words, at, at + 1, linear, 2, w[row])
    accrue(words, at, at + 1, squares, w[other], w[row])
    w[at] -= shifted
    return 0
