"""Asking a tree about a point without changing it."""

from motewise.base.arithmetic import BIAS
from motewise.base.kernel import micropython
from motewise.base.kernel import word_pointer as ptr32
from motewise.birch.entries import END, ENTRY_WORDS, PROBE
from motewise.birch.feature import CENTRE, DIMS, FAR


@micropython.viper
def nearest(words: object, coordinates: object, result: object) -> int:
    """See CFTree.nearest. Unlike a descent, a scan is exact and needs no nodes."""
    w = ptr32(words)
    point = ptr32(coordinates)
    dims = w[DIMS]
    far = w[FAR]
    size = w[ENTRY_WORDS]
    end = w[END]
    best = 0
    least = far << 2 | 3
    entry = w[PROBE] + size
    while entry < end:
        if w[entry]:
            total = 0
            axis = 0
            while axis < dims and total < least:
                step = w[entry + CENTRE + axis] - point[axis]
                total += step * step
                axis += 1
            if total < least:
                least = total
                best = entry
        entry += size
    if best == 0:
        return -1
    out = ptr32(result)
    out[0] = w[best]
    axis = 0
    while axis < dims:
        out[1 + axis] = w[best + CENTRE + axis]
        out[1 + dims + axis] = w[best + CENTRE + 2 * dims + axis * (axis + 3)] - BIAS
        axis += 1
    return least if least < far else far
