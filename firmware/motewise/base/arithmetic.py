"""Arithmetic in one 32-bit word: fixed point, and products too wide for it.

Fractions have 28 bits (ONE is 1.0) and logarithms 16 (BIT is a factor of two). Arguments and
results lie within 2**30 of zero, so passing them between kernels allocates nothing.
"""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, micropython, routine

ONE = const(1 << 28)
BIT = const(1 << 16)
BIAS = const(1 << 29)  # added to a signed number as it is stored, since ptr32 may not extend signs


@micropython.viper
def bit_length(value: int) -> int:
    length = 0
    step = 16
    while step:
        if value >> step:
            value >>= step
            length += step
        step >>= 1
    return length + value


@micropython.viper
def times(a: int, b: int) -> int:
    """a * b / ONE, rounded to nearest. Ties go towards zero: upwards, they would add up."""
    half = 0x1FFF - ((a ^ b) >> 30)
    a_low = a & 0x3FFF
    b_low = b & 0x3FFF
    a >>= 14
    b >>= 14
    return a * b + ((a * b_low + a_low * b + (a_low * b_low >> 14) + half) >> 14)


@micropython.viper
def ratio(a: int, b: int) -> int:
    """a * ONE / b to within 2, held between -ONE and ONE. b is not negative."""
    if a >= b:
        return ONE
    if a + b <= 0:
        return -ONE
    # Long division in two digits of 14 bits, each guessed from the divisor's top 16.
    shift = 30 - int(bit_length(b))
    a <<= shift
    b <<= shift
    top = b >> 14
    digit = a // top
    rest = ((a - digit * top) << 14) - digit * (b & 0x3FFF)
    return (digit << 14) + (rest + (top >> 1)) // top


@micropython.viper
def root(value: int) -> int:
    """The square root of value * ONE to within 2, for value < ONE; 0 if it is negative."""
    if value <= 0:
        return 0
    shift = (28 - int(bit_length(value))) >> 1
    value <<= shift + shift
    guess = 5800 + value // 24576  # a line within 5% of the curve; Newton's steps do the rest
    guess = (guess + value // guess) >> 1
    guess = (guess + value // guess) >> 1
    return ((guess << 14) + ((value - guess * guess) << 13) // guess) >> shift


@micropython.viper
def log2(value: int) -> int:
    """In BITs, to within 0.0003 of one. value is positive."""
    whole = int(bit_length(value)) - 1
    x = ((value << (30 - whole)) >> 14) - BIT
    bulge = 28707 - (x * (15510 - (x * 5263 >> 16)) >> 16)
    return (whole << 16) + x + ((x * (BIT - x) >> 15) * bulge >> 17)


@routine
def halved(bits: int) -> int:
    """2**22 after `bits` (in BITs, not negative) halvings, to within 0.03%."""
    if bits >= 22 * BIT:
        return 0
    x = bits & 0xFFFF
    sag = 12565 - (x * 2600 >> 16)
    return (0x400000 - (x << 5) - ((x * (BIT - x) >> 14) * sag >> 12)) >> (bits >> 16)


@micropython.viper
def mul_div(value: int, by: int, over: int) -> int:
    """floor(value * by / over), exactly, for by >= 0 and over >= 1.

    On a board the arguments and the result must lie within 2**30 of zero. On a 64-bit runtime
    `by` and `over` stay below 2**31, and the other two may fill a word.
    """
    half = 0x8000  # two numbers below this multiply within a word
    if (half << 16) > 0:
        half <<= 16
    if by == 1 or (by < half and value < half and value + half > 0):
        return value * by // over
    whole = value // over
    value -= whole * over
    if (value | by) < half:
        return whole * by + value * by // over
    # Long multiplication, a bit at a time, that keeps the remainder below `over`.
    quotient = rest = 0
    bit = 30
    while bit:
        bit -= 1
        quotient += quotient
        rest += rest
        if rest >= over:
            rest -= over
            quotient += 1
        if (by >> bit) & 1:
            rest += value
            if rest >= over:
                rest -= over
                quotient += 1
    return whole * by + quotient


@micropython.viper
def _remainder(value: int, by: int, over: int, quotient: int) -> int:
    return value * by - quotient * over  # the products may wrap; their difference does not


@routine
def accrue(w: array[int], at: int, rest_at: int, value: int, by: int, over: int) -> None:
    """Add value * by to a sum that is kept as its quotient and its remainder by `over`."""
    whole = mul_div(value, by, over)
    rest = w[rest_at] + _remainder(value, by, over, whole)
    if rest >= over:
        rest -= over
        whole += 1
    w[at] += whole
    w[rest_at] = rest
