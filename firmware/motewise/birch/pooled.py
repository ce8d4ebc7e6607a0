"""Additivity for rows whose one moment sums the squares on all axes. It takes 64-bit words."""

from motewise.base.kernel import const, micropython
from motewise.base.kernel import word_pointer as ptr32
from motewise.birch.wide import accrue

# As in feature.py, which imports this file.
_DIMS = const(0)
_SCRATCH = const(3)
_CENTRE = const(2)


@micropython.viper
def add_squares(words: object, row: int, other: int) -> int:
    """`feature.add`'s second half, summed over the diagonal."""
    w = ptr32(words)
    dims = w[_DIMS]
    old = w[_SCRATCH]
    ours = row + _CENTRE
    theirs = other + _CENTRE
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
