"""Components as bytes: one byte for the weights' width, then the components bit by bit.

    weight                     `width` bits, never 0
    for each axis i:
        mean                   18 bits, in 1/16 grid steps
        exponent               4 bits, shared by line i of the covariance's Cholesky factor
        i entries, the pivot   12 bits each with sign, and 11 bits

Whatever the bits are, a factor gives a positive definite covariance. All is rounded to nearest,
and a line's entries are precise in proportion to that axis's own deviation.
"""

from motewise.kernel import const, micropython, ptr8, ptr32
from motewise.mixture.fixed import bit_length
from motewise.mixture.rows import factor, less_dot

# As in rows.py; a const does not cross files.
_DIMS = const(0)
_STRIDE = const(1)
_SCRATCH = const(11)
_BIAS = const(1 << 29)

MAX_WEIGHT = const((1 << 30) - 1)
_MEAN_TOP = const(16383 * 16)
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


@micropython.viper
def weigh(packed: object, count: int, bits: int) -> int:
    """The total weight; 0 if it is too large or any component has none."""
    width = ptr8(packed)[0]
    total = 0
    for index in range(count):
        weight = int(_get(packed, 8 + index * (width + bits), width))
        total += weight
        if weight == 0 or total > MAX_WEIGHT:
            return 0
    return total


@micropython.viper
def pack(words: object, row: int, end: int, halve: int, packed: object) -> int:
    """Move the rows' weight, or half of it, into zeroed bytes that begin with the width.

    Return how many bytes are used.
    """
    w = ptr32(words)
    dims = w[_DIMS]
    at = 8
    while row < end:
        weight = w[row] >> halve
        if weight:
            w[row] -= weight
            at = int(_put(packed, at, int(ptr8(packed)[0]), weight))
            factor(words, _SCRATCH, row)
            line = _SCRATCH + 1 + dims
            for i in range(dims):
                # Ties go to even: a mean that rests between two others must not creep upwards.
                mean = w[row + 1 + i]
                at = int(_put(packed, at, 18, (mean + 7 + ((mean >> 4) & 1)) >> 4))
                largest = 0
                for j in range(i + 1):
                    entry = w[line + j] - _BIAS
                    largest |= entry ^ (entry >> 30)
                shift = int(bit_length(largest | 0x1000)) - 11
                if shift > _LEAST_SHIFT + 15:
                    shift = _LEAST_SHIFT + 15
                at = int(_put(packed, at, 4, shift - _LEAST_SHIFT))
                for j in range(i + 1):
                    entry = (((w[line + j] - _BIAS) >> (shift - 1)) + 1) >> 1
                    if entry > 2047:
                        entry = 2047
                    at = int(_put(packed, at, 12 - int(j == i), entry))
                line += i + 1
        row += w[_STRIDE]
    return (at + 7) >> 3


@micropython.viper
def unpack_factor(packed: object, at: int, words: object, row: int) -> int:
    """Read the component at bit `at`, with its factor for a covariance. Return the next bit."""
    w = ptr32(words)
    dims = w[_DIMS]
    bits = int(ptr8(packed)[0])
    w[row] = int(_get(packed, at, bits))
    at += bits
    word = row + 1 + dims
    for i in range(dims):
        mean = int(_get(packed, at, 18))
        if mean > _MEAN_TOP:
            mean = _MEAN_TOP
        w[row + 1 + i] = mean << 4
        shift = int(_get(packed, at + 18, 4)) + _LEAST_SHIFT
        at += 22
        for j in range(i + 1):
            bits = 12 - int(j == i)
            entry = (int(_get(packed, at, bits)) ^ 2048) - 2048
            if j == i and entry == 0:
                entry = 1
            w[word] = (entry << shift) + _BIAS
            word += 1
            at += bits
    return at


@micropython.viper
def unpack(packed: object, count: int, words: object, row: int) -> int:
    """Write the components as new rows. Return their end."""
    w = ptr32(words)
    dims = w[_DIMS]
    at = 8
    for _ in range(count):
        at = int(unpack_factor(packed, at, words, row))
        # The factor times its transpose, in place: backwards, no entry is needed once replaced.
        word = line = row + 1 + (dims * (dims + 3) >> 1)
        i = dims
        while i:
            above = line
            line -= i
            j = i
            while j:
                above -= j
                word -= 1
                w[word] = _BIAS - int(less_dot(words, 0, line, above, j))
                j -= 1
            i -= 1
        row += w[_STRIDE]
        w[row - 1] = 0
    return row
