"""Tables of words from 0 up, in as few bits as each column's spread needs.

    table    rows, columns (each as bytes that add up to it, the last under 255), then each column
    column   its least value, the bits of its spread (5), and each row's excess over the least
    least    its bits (5), and the value

A table of one row has only the least values. Rows that travel together lie close together, and
their weights are often the same, so they take under half of their words.

One kernel both packs and unpacks. It ORs each field into the bytes and goes on with what it then
finds there, so packing starts from empty bytes, and unpacking from a table of zeros.
"""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, micropython, ptr8, routine
from motewise.base.kernel import word_pointer as ptr32
from motewise.pens.topics import length, zeros

_SIZE_BITS = const(5)
_MORE = const(255)


@micropython.viper
def _field(data: object, at: int, value: int, bits: int) -> int:
    byte = ptr8(data)
    done = 0
    while done < bits and (at + done) >> 3 < int(length(data)):
        place = (at + done) >> 3
        shift = (at + done) & 7
        byte[place] |= ((value >> done) << shift) & 255
        value |= (byte[place] >> shift) << done
        done += 8 - shift
    return value & ((1 << bits) - 1)


@routine
def _bits(value: int) -> int:
    bits = 0
    while value >> bits:
        bits += 1
    return bits


@micropython.viper
def _code(table: object, columns: int, data: object, at: int) -> int:
    """Returns the offset of the next byte. Words are under 2**30."""
    word = ptr32(table)
    size = int(length(table))
    at <<= 3
    for column in range(columns):
        least = most = word[column]
        index = column
        while index < size:
            if word[index] < least:
                least = word[index]
            if word[index] > most:
                most = word[index]
            index += columns
        bits = int(_field(data, at, _bits(least), _SIZE_BITS))
        base = int(_field(data, at + _SIZE_BITS, least, bits))
        at += _SIZE_BITS + bits
        bits = 0
        if size > columns:
            bits = int(_field(data, at, _bits(most - least), _SIZE_BITS))
            at += _SIZE_BITS
        index = column
        while index < size:
            word[index] = base + int(_field(data, at, word[index] - least, bits))
            at += bits
            index += columns
    return (at + 7) >> 3


@routine
def _count(data: bytearray, at: int, count: int) -> int:
    while count >= _MORE:
        data[at] = _MORE
        count -= _MORE
        at += 1
    data[at] = count
    return at + 1


@routine
def _pack(table: array[int], columns: int, data: bytearray) -> int:
    columns = min(columns, len(table))
    at = _count(data, 0, len(table) // max(columns, 1))
    return _code(table, columns, data, _count(data, at, columns))


def pack(table: array[int], columns: int = 0) -> bytes:
    """Without `columns` it is one row, which suits words of unlike sizes."""
    size = len(table)
    columns = columns or size
    data = bytearray(2 + 4 * size + 5 * columns)
    return b"" + data[: _pack(table, columns, data)]


def unpack(message: bytes) -> list[array[int]]:
    """All the tables that follow each other in it."""
    data = bytearray(message)
    tables = []
    at = 0
    while at < len(data):
        rows = data[at]
        while data[at] == _MORE:
            at += 1
            rows += data[at]
        at += 1
        columns = data[at]
        while data[at] == _MORE:
            at += 1
            columns += data[at]
        table = zeros(rows * columns)
        at = _code(table, rows and columns, data, at + 1)
        tables.append(table)
    return tables
