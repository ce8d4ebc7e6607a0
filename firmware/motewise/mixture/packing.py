"""Components as bytes: one byte for the weights' width, then the components bit by bit.

    weight                     `width` bits, never 0
    for each axis i:
        mean                   18 bits, in 1/16 grid steps
        exponent               4 bits, shared by line i of the covariance's Cholesky factor
        i entries, the pivot   12 bits each with sign, and 11 bits

Whatever the bits are, a factor gives a positive definite covariance. All is rounded to nearest,
and a line's entries are precise in proportion to that axis's own deviation.
"""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import BIAS, bit_length
from motewise.base.grid import GRID_TOP
from motewise.base.kernel import const, micropython, ptr8, routine
from motewise.birch.feature import DIMS
from motewise.mixture.moments import INDEFINITE, LIMIT, NOTES, SCRATCH, STRIDE, factor, less_dot
from motewise.mixture.rows import COST

MAX_WEIGHT = const((1 << 30) - 1)
_MEAN_TOP = const(GRID_TOP * 16)
_LEAST_SHIFT = const(2)


def component_bits(dims: int) -> int:
    """Without the weight."""
    return dims * (27 + 6 * dims)


def packed_count(packed: bytes, dims: int) -> int:
    """How many components these bytes hold; 0 if their length fits no number of them."""
    if not packed or not 0 < packed[0] <= 30:
        return 0
    count, spare = divmod(8 * len(packed) - 8, packed[0] + component_bits(dims))
    return count if spare < 8 else 0


@micropython.viper
def _put(packed: object, at: int, bits: int, value: int) -> int:
    out = ptr8(packed)
    while bits:
        bits -= 1
        out[at >> 3] |= ((value >> bits) & 1) << (7 - (at & 7))
        at += 1
    return at


@micropython.viper
def _get(packed: object, at: int, bits: int) -> int:
    source = ptr8(packed)
    value = 0
    while bits:
        bits -= 1
        value = (value << 1) | ((source[at >> 3] >> (7 - (at & 7))) & 1)
        at += 1
    return value


@routine
def weigh(packed: bytes, count: int, bits: int) -> int:
    """The total weight; 0 if it is too large or any component has none."""
    total = 0
    for index in range(count):
        weight = _get(packed, 8 + index * (packed[0] + bits), packed[0])
        if not 0 < weight <= MAX_WEIGHT - total:
            return 0
        total += weight
    return total


@routine
def mend(w: array[int], row: int) -> None:
    """Factor the row into the scratch row, first widening it if rounding has left it indefinite.

    That takes a fraction of a step, once; losing correlation hop after hop would add up.
    """
    for attempt in range(4):
        w[INDEFINITE] = 0
        factor(w, SCRATCH, row)
        if not w[INDEFINITE]:
            break
        dims = w[DIMS]
        for i in range(dims):
            correlated = False  # a constant axis is not to blame, and stays exact
            for j in range(dims):
                word = row + 1 + dims + (max(i, j) * (max(i, j) + 1) >> 1) + min(i, j)
                if j != i and w[word] != BIAS:
                    correlated = True
            if correlated:
                word = row + 1 + dims + (i * (i + 3) >> 1)
                w[word] = min(w[word] + (1 << attempt), BIAS + LIMIT)


def pack(w: array[int], row: int, end: int, width: int, half: bool) -> bytes:
    """Move the rows' weight, or half of it, into a payload whose weights have `width` bits."""
    packed = bytearray(2 + (end - row) // w[STRIDE] * (width + component_bits(w[DIMS])) // 8)
    packed[0] = width
    return bytes(packed[: _pack(w, row, end, int(half), packed)])


@routine
def _pack(w: array[int], row: int, end: int, halve: int, packed: bytearray) -> int:
    """Return how many bytes are used."""
    dims = w[DIMS]
    at = 8
    while row < end:
        weight = w[row] >> halve
        if weight:
            w[row] -= weight
            at = _put(packed, at, packed[0], weight)
            mend(w, row)
            line = SCRATCH + 1 + dims
            for i in range(dims):
                largest = 0x1000
                for word in range(line, line + i + 1):
                    largest |= abs(w[word] - BIAS)
                shift = min(bit_length(largest), 28) - 11
                # Ties go to even, or a mean halfway between two others would creep upwards.
                mean = w[row + 1 + i]
                mean = (mean + 7 + ((mean >> 4) & 1)) >> 4
                at = _put(packed, at, 22, mean << 4 | (shift - _LEAST_SHIFT))
                for j in range(i + 1):
                    entry = (((w[line + j] - BIAS) >> (shift - 1)) + 1) >> 1
                    at = _put(packed, at, 11 if j == i else 12, min(entry, 2047))
                line += i + 1
        row += w[STRIDE]
    return (at + 7) >> 3


@routine
def unpack_factor(packed: bytes, at: int, w: array[int], row: int) -> int:
    """Read the component at bit `at`, with its factor for a covariance. Return the next bit."""
    w[row] = _get(packed, at, packed[0])
    at += packed[0]
    word = row + 1 + w[DIMS]
    for i in range(w[DIMS]):
        w[row + 1 + i] = min(_get(packed, at, 18), _MEAN_TOP) << 4
        shift = _get(packed, at + 18, 4) + _LEAST_SHIFT
        at += 22
        for _ in range(i):
            w[word] = BIAS + (max((_get(packed, at, 12) ^ 2048) - 2048, -2047) << shift)
            word += 1
            at += 12
        w[word] = BIAS + (max(_get(packed, at, 11), 1) << shift)
        word += 1
        at += 11
    return at


@routine
def unpack(packed: bytes, count: int, w: array[int], row: int) -> int:
    """Write the components as new rows. Return their end."""
    at = 8
    for _ in range(count):
        at = unpack_factor(packed, at, w, row)
        row += w[STRIDE]
        w[row - COST] = 0
        # The factor times its transpose, in place: backwards, no entry is needed once replaced.
        word = line = row - NOTES
        for i in range(w[DIMS], 0, -1):
            above = line
            line -= i
            for j in range(i, 0, -1):
                above -= j
                word -= 1
                w[word] = BIAS - less_dot(w, 0, line, above, j)
    return row
