"""A mote's pool of weighted components: what it holds of the site's readings.

Weight is a whole number of quanta, and only ever moves: in from a tree or a payload, out into
payloads. A pool carries several times k components, because a merge cannot be undone, and is
reduced to k classes only when it is read out.
"""

from __future__ import annotations

from array import array
from collections.abc import Generator
from typing import Any

from motewise.base.config import Config
from motewise.base.kernel import const
from motewise.birch.tree import CFTree
from motewise.mixture.fixed import bit_length
from motewise.mixture.model import Model
from motewise.mixture.naming import name_classes
from motewise.mixture.packing import MAX_WEIGHT, component_bits, pack, packed_count, unpack, weigh
from motewise.mixture.rows import Rows, admit, variance_floors
from motewise.mixture.search import Search

QUANTA = const(1 << 13)  # one mote's weight
_PAYLOAD_BITS = const(8 * 203)


def payload_weight(payload: bytes, dims: int) -> int:
    """The quanta in a payload; 0 if it is malformed."""
    count = packed_count(payload, dims)
    if not 0 < count <= _batch(dims):
        return 0
    return weigh(bytes(payload), count, component_bits(dims))


def carried(dims: int, k: int) -> int:
    """How many components a pool holds. Up to 2 features and 3 classes, they fit one payload."""
    if dims <= 2 and k <= 3:
        return _PAYLOAD_BITS // (component_bits(dims) + 30)
    return 34 + 2 * k


def _batch(dims: int) -> int:
    """The most components in a payload, and so the most that arrive at once."""
    return _PAYLOAD_BITS // (component_bits(dims) + 14)


def _apportion(rows: array[int], stop: int, stride: int, weight: int) -> None:
    """Scale the rows' weights to exactly `weight`, with a quantum for each while they last."""
    starts = range(0, stop, stride)
    total = sum(rows[row] for row in starts)
    seen = given = 0
    after = len(starts)
    for row in starts:
        seen += rows[row]
        after -= 1
        due = min((seen * weight + total // 2) // total, weight - after)
        rows[row] = min(max(due - given, 1), weight - given)
        given += rows[row]


class Pool:
    def __init__(self, config: Config, rule: Any = None) -> None:
        """`rule` is a merge rule of the user's own (see rule.py); by default, config.model's."""
        self.config = config
        self.weight = 0
        dims = config.dims
        self.capacity = carried(dims, config.classes)
        room = self.capacity + _batch(dims)
        if rule is None:
            self.rows = Rows(room, config.model == "gaussian", variance_floors(config))
        else:
            from motewise.mixture.rule import RuledRows

            self.rows = RuledRows(rule, config.grid, room, variance_floors(config))
        self.rule = rule

    def clear(self) -> None:
        self.rows.end = self.rows.first
        self.weight = 0

    def state(self) -> bytes:
        return bytes(self.rows.words[self.rows.first : self.rows.end])

    def add_tree(self, tree: CFTree, weight: int = QUANTA) -> Generator[None, None, None]:
        """Add the tree's leaf entries, with exactly `weight` in all."""
        if not 0 <= weight <= MAX_WEIGHT - self.weight:
            raise ValueError("a pool cannot take a weight of %d" % weight)
        rows = self.rows
        stride = rows.stride - 3
        entries = array("i", bytes(4 * stride * tree.count))
        stop = stride * tree.export(entries) if tree.count else 0
        _apportion(entries, stop, stride, weight)
        span = stride * _batch(rows.dims)
        for start in range(0, stop, span):
            if start:
                yield
            end = min(start + span, stop)
            rows.reduce(self.capacity)
            rows.end = admit(rows.words, rows.end, entries, start, end)
            self.weight += sum(entries[row] for row in range(start, end, stride))
            rows.reduce(self.capacity)

    def pour(self, payload: bytes) -> bool:
        """Merge a payload's components. False, and nothing changes, if it is malformed."""
        rows = self.rows
        weight = payload_weight(payload, rows.dims)
        if not 0 < weight <= MAX_WEIGHT - self.weight or len(rows) > self.capacity:
            return False
        rows.end = unpack(bytes(payload), packed_count(payload, rows.dims), rows.words, rows.end)
        self.weight += weight
        rows.reduce(self.capacity)
        return True

    def take(self, room: int, half: bool = False) -> list[bytes]:
        """Remove all weight, or half of each component's, as payloads of at most `room` bytes."""
        rows, dims = self.rows, self.rows.dims
        width = bit_length(self.weight >> half)
        span = rows.stride * min(8 * (room - 1) // (width + component_bits(dims)), _batch(dims))
        if span <= 0:
            raise ValueError("%d bytes have no room for a component" % room)
        payloads = []
        for row in range(rows.first, rows.end, span):
            payload = _packed(rows.words, row, min(row + span, rows.end), width, half, room)
            if len(payload) > 1:
                payloads.append(payload)
                self.weight -= payload_weight(payload, dims)
        if not half:
            self.clear()
        return payloads

    def read_out(self, previous: Model | None = None) -> Generator[None, None, Model | None]:
        """The pool as at most k classes, named after those of `previous`.

        It works on a copy made at the first step, so the pool may go on changing.
        """
        config, rows, weight = self.config, self.rows, self.weight
        if not weight:
            return None
        if self.rule is None:
            search = Search(rows, weight, config.classes, config.model == "gaussian")
            # Under diffuse each mote reads out for itself: a pull towards its own past would
            # keep it from agreeing with the others.
            classes = yield from search.run(previous if config.schedule == "funnel" else None)
        else:
            classes = yield from rows.classify(config.classes)  # type: ignore[attr-defined]
        yield
        _apportion(classes, len(classes), rows.stride, weight)
        count, width = len(classes) // rows.stride, bit_length(weight)
        room = 2 + count * (width + component_bits(rows.dims)) // 8
        words = rows.words[: rows.first] + classes
        packed = _packed(words, rows.first, len(words), width, False, room)
        count = packed_count(packed, rows.dims)
        return (yield from name_classes(packed, count, rows.dims, previous))


def _packed(words: array[int], row: int, end: int, width: int, half: bool, room: int) -> bytes:
    buffer = bytearray(room)
    buffer[0] = width
    return bytes(buffer[: pack(words, row, end, int(half), buffer)])
