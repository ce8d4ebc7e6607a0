"""Multiplying and dividing where the product does not fit a machine word."""

from motewise.base.kernel import micropython
from motewise.base.kernel import word_pointer as ptr32


@micropython.viper
def mul_div(value: int, times: int, over: int) -> int:
    """floor(value * times / over), exactly, for times >= 0 and over >= 1.

    On a board the arguments and the result must lie within 2**30 of zero. On a 64-bit runtime
    `times` and `over` stay below 2**31, and the other two may fill a word.
    """
    half = 0x8000  # two numbers below this multiply within a word
    if (half << 16) > 0:
        half <<= 16
    if times == 1 or (times < half and value < half and value + half > 0):
        return value * times // over
    whole = value // over
    value -= whole * over
    if (value | times) < half:
        return whole * times + value * times // over
    # Long multiplication, a bit at a time, that keeps the remainder below `over`.
    quotient = 0
    rest = 0
    bit = 1
    while bit <= times >> 1:
        bit <<= 1
    while bit:
        quotient += quotient
        rest += rest
        if rest >= over:
            rest -= over
            quotient += 1
        if times & bit:
            rest += value
            if rest >= over:
                rest -= over
                quotient += 1
        bit >>= 1
    return whole * times + quotient


@micropython.viper
def accrue(words: object, at: int, value: int, times: int, over: int) -> int:
    """Add value * times to a sum that is kept as its quotient and its remainder by `over`."""
    w = ptr32(words)
    whole = int(mul_div(value, times, over))
    rest = w[at + 1] + (value * times - whole * over)  # the products may wrap; this does not
    if rest >= over:
        rest -= over
        whole += 1
    w[at] += whole
    w[at + 1] = rest
    return whole
