import math
from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from motewise.base.arithmetic import BIT, ONE, bit_length, halved, log2, ratio, root, times


def sized(bits):
    """Positive numbers of every length, not mostly long ones."""
    return st.integers(1, bits).flatmap(lambda n: st.integers(1 << (n - 1), (1 << n) - 1))


signs = st.sampled_from([-1, 1])


@given(sized(30), sized(28), signs, signs)
def test_times_rounds_to_nearest(a, b, a_sign, b_sign):
    a, b = a * a_sign, b * b_sign
    assert abs(times(a, b) - Fraction(a * b, ONE)) <= 0.5001


def test_ties_go_towards_zero():
    assert [times(ONE // 2, x) for x in (-3, -1, 1, 3)] == [-1, 0, 0, 1]


@given(sized(30), sized(30), signs)
def test_ratio_is_within_two_and_saturates(a, b, sign):
    assert abs(ratio(a * sign, b) - sign * min(Fraction(a * ONE, b), ONE)) <= 2


@given(sized(28))
def test_root_is_within_two(value):
    assert abs(root(value) - math.sqrt(value * ONE)) <= 2


@given(sized(30))
def test_logarithms(value):
    assert bit_length(value) == value.bit_length()
    assert abs(log2(value) / BIT - math.log2(value)) < 0.0003


@given(sized(22))
def test_halved(bits):
    exact = 2 ** (22 - bits / BIT)
    assert abs(halved(bits) - exact) <= 1 + 0.0003 * exact


def test_zero():
    assert (bit_length(0), root(0), ratio(0, 7), halved(0)) == (0, 0, 0, 1 << 22)
