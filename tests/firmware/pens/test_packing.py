"""Tables of words, to bytes and back."""

from array import array

from hypothesis import given, settings
from hypothesis import strategies as st

from motewise.pens.packing import pack, unpack

WORDS = st.integers(0, 2**30 - 1) | st.sampled_from([0, 1, 255, 256, 2**30 - 1])


@st.composite
def tables(draw):
    columns = draw(st.integers(1, 6))
    rows = draw(st.lists(st.lists(WORDS, min_size=columns, max_size=columns), max_size=5))
    repeats = draw(st.sampled_from([1, 1, 51, 255, 256]))
    return array("i", sum(rows, []) * repeats), draw(st.sampled_from([0, columns]))


@settings(max_examples=100)
@given(st.lists(tables(), max_size=4))
def test_tables_come_back_as_they_went_and_are_left_unchanged(given_tables):
    before = [table[:] for table, _ in given_tables]
    assert unpack(b"".join(pack(*table) for table in given_tables)) == before
    assert [table for table, _ in given_tables] == before


def test_the_layout():
    """Each field from its lowest bit: 3 bits of 5, spread of 2 bits, 0, 2; 1 bit of 1, none."""
    bits = "11000" + "101" + "01000" + "00" + "01" + "10000" + "1" + "00000"
    fields = int(bits[::-1], 2).to_bytes(4, "little")
    assert pack(array("i", [5, 1, 7, 1]), 2) == bytes([2, 2]) + fields


def test_a_column_costs_the_bits_of_its_spread():
    rows = array("i", [word for n in range(200) for word in (10**9 + n, 7)])
    assert 200 < len(pack(rows, 2)) < 212
