"""Small square matrices in a table's words, with a line and a column more than it has axes.

A matrix is named by its first word, and its entries are stored plus BIAS. Sums wrap at 30 bits on
every runtime, so a result is right whenever it fits, however large its terms are.
"""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import BIAS, BIT, log2, ratio
from motewise.base.kernel import const, micropython, routine
from motewise.base.kernel import word_pointer as ptr32
from motewise.birch.feature import DIMS
from motewise.mixture.moments import INDEFINITE

_SCALAR = const(INDEFINITE)  # only packing reads that word
_LEAST_PIVOT = const(1 << 8)


@micropython.viper
def product(
    words: object,
    into: int,
    base: int,
    a: int,
    b: int,
    lines: int,
    inner: int,
    columns: int,
    shift: int,
) -> int:
    """into = base + (a transposed) b / 2**shift, for a shift of 14 to 28. A base of 0 is none.

    With one line, `columns` may run on over a whole matrix.
    """
    w = ptr32(words)
    size = w[DIMS] + 1
    shift -= 14
    inner *= size
    while lines:
        j = 0
        while j < columns:
            total = w[base + j] if base else BIAS
            t = 0
            while t < inner:
                x = w[a + t] - BIAS
                y = w[b + t + j] - BIAS
                low = (x >> 14) * (y & 0x3FFF) + (x & 0x3FFF) * (y >> 14)
                low += ((x & 0x3FFF) * (y & 0x3FFF) >> 14) + (1 << shift >> 1)
                total += ((x >> 14) * (y >> 14) << (14 - shift)) + (low >> shift)
                t += size
            w[into + j] = total & 0x3FFFFFFF
            j += 1
        into += size
        if base:
            base += size
        a += 1
        lines -= 1
    return 0


@routine
def add_scaled(w: array[int], into: int, base: int, scale: int, a: int, count: int) -> None:
    """into = base + scale * a, over so many words. The scale is in BITs."""
    w[_SCALAR] = BIAS + scale
    product(w, into, base, _SCALAR, a, 1, 1, count, 16)


@routine
def sweep(w: array[int], matrix: int, spare: int) -> int:
    """[[Q, q], [q', c]] becomes [[-1/Q, q/Q], [q'/Q, c - q'q/Q]], in BITs. `spare` is a line.

    Return the log determinant of Q, plus 16 for each axis; 0 if Q is too near to indefinite.
    """
    size = w[DIMS] + 1
    determinant = 0
    for p in range(size - 1):
        line = matrix + p * size
        pivot = w[line + p] - BIAS
        if pivot <= _LEAST_PIVOT:
            return 0
        determinant += log2(pivot)
        shift = 28 if pivot >= BIT else 20
        inverse = ratio(1 << shift >> 12, pivot)
        w[_SCALAR] = BIAS - inverse
        product(w, spare, 0, _SCALAR, line, 1, 1, size, shift)
        w[spare + p] = BIAS  # which spares the pivot's line while it is needed
        product(w, matrix, matrix, spare, line, size, 1, size, 16)
        for j in range(size):
            w[line + j] = w[matrix + j * size + p] = 2 * BIAS - max(w[spare + j], 1)
        w[line + p] = BIAS - (inverse >> (shift - 16))
    return determinant


@routine
def unfold(w: array[int], matrix: int, triangle: array[int], at: int, symmetric: int) -> None:
    """A row's lower triangle as a matrix: transposed, or else mirrored."""
    size = w[DIMS] + 1
    for i in range(size - 1):
        for j in range(i + 1):
            w[matrix + i * size + j] = triangle[at] if symmetric else BIAS
            w[matrix + j * size + i] = triangle[at]
            at += 1
