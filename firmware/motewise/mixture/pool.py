"""A mote's pool of weighted components: what it holds of the site's readings.

Weight is a whole number of quanta, and only ever moves: in from a tree or a payload, out into
payloads. A pool carries several times k components, because a merge cannot be undone, and is
reduced to k classes only when it is read out.
"""

from __future__ import annotations

from array import array
from collections.abc import Generator

from motewise.base.arithmetic import bit_length
from motewise.base.config import Config
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.birch.entries import Entries
from motewise.birch.feature import blank
from motewise.mixture.model import Model
from motewise.mixture.moments import NOTES, SCRATCH, STRIDE
from motewise.mixture.packing import MAX_WEIGHT, component_bits, pack, packed_count, unpack, weigh
from motewise.mixture.rows import admit, apportion, reduce, table, variance_floors

QUANTA = const(1 << 13)  # one mote's weight, under funnel
_PAYLOAD_BITS = const(8 * 203)


def quanta(config: Config) -> int:
    """One mote's weight. Halving rounds, so diffuse counts finer; none of its pools holds all."""
    return QUANTA << 5 if config.schedule == "diffuse" else QUANTA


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


class Pool:
    """Its components are the rows of `words` from `first` to `end`."""

    @seldom
    def __init__(self, config: Config) -> None:
        self.config = config
        self.capacity = carried(config.dims, config.classes)
        room = self.capacity + _batch(config.dims)
        self.words = table(room, config.model == "gaussian", variance_floors(config))
        self.stride = self.words[STRIDE]
        self.first = SCRATCH + self.stride
        # For `add_tree` and `read_out`, of which one runs at a time. After some hours, a tight heap
        # no longer has a block of this size.
        entries = (config.entries + 1) * (self.stride - NOTES)
        rows = self.first + (self.capacity + 2 * config.classes) * self.stride
        self.spare = blank(0 if config.power == "battery" else max(entries, rows), False)
        self.clear()

    def _make_room(self) -> None:
        """A battery mote's pool is empty but for a moment in each epoch, and has no rows then."""
        if len(self.words) == self.first:
            rows = self.capacity + _batch(self.config.dims)
            words = blank(self.first + rows * self.stride, False)
            words[: self.first] = self.words
            self.words = words

    def _borrow(self, count: int) -> array[int]:
        return self.spare if count <= len(self.spare) else blank(count, False)

    @property
    def count(self) -> int:
        return (self.end - self.first) // self.stride

    def clear(self) -> None:
        self.end = self.first
        self.weight = 0
        if not self.spare:
            self.words = self.words[: self.first]

    def state(self) -> bytes:
        return bytes(self.words[self.first : self.end])

    def reduce(self, count: int) -> None:
        """Merge the cheapest pairs until at most `count` components are left."""
        self.end = reduce(self.words, self.first, self.end, self.first + count * self.stride)

    @seldom
    def add_tree(self, tree: Entries, weight: int = QUANTA) -> Generator[None, None, None]:
        """Add the tree's leaf entries, with exactly `weight` in all."""
        if not 0 <= weight <= MAX_WEIGHT - self.weight:
            raise ValueError("a pool cannot take a weight of %d" % weight)
        self._make_room()
        stride = self.stride - NOTES
        entries = self._borrow(stride * tree.count)
        stop = stride * tree.export(entries) if tree.count else 0
        apportion(entries, stop, stride, weight)
        span = stride * _batch(self.config.dims)
        for start in range(0, stop, span):
            if start:
                yield
            end = min(start + span, stop)
            self.reduce(self.capacity)
            self.end = admit(self.words, self.end, entries, start, end)
            self.weight += sum(entries[row] for row in range(start, end, stride))
            self.reduce(self.capacity)

    @seldom
    def pour(self, payload: bytes) -> bool:
        """Merge a payload's components. False, and nothing changes, if it is malformed."""
        dims = self.config.dims
        weight = payload_weight(payload, dims)
        if not 0 < weight <= MAX_WEIGHT - self.weight or self.count > self.capacity:
            return False
        self._make_room()
        self.end = unpack(bytes(payload), packed_count(payload, dims), self.words, self.end)
        self.weight += weight
        self.reduce(self.capacity)
        return True

    @seldom
    def take(self, room: int, half: bool = False) -> list[bytes]:
        """Remove all weight, or half of each component's, as payloads of at most `room` bytes."""
        dims = self.config.dims
        width = bit_length(self.weight >> half)
        span = self.stride * min(8 * (room - 1) // (width + component_bits(dims)), _batch(dims))
        if span <= 0:
            raise ValueError("%d bytes have no room for a component" % room)
        payloads = []
        for row in range(self.first, self.end, span):
            payload = pack(self.words, row, min(row + span, self.end), width, half)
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
        from motewise.mixture.readout.naming import name_classes

        weight = self.weight
        if not weight:
            return None
        classes = yield from self.classify(previous)
        yield
        return (yield from name_classes(self.as_bytes(classes, weight), self.config.dims, previous))

    @seldom
    def as_bytes(self, classes: array[int], weight: int) -> bytes:
        apportion(classes, len(classes), self.stride, weight)
        words = self.words[: self.first] + classes
        return pack(words, self.first, len(words), bit_length(weight), False)

    def classify(self, previous: Model | None) -> Generator[None, None, array[int]]:
        """The rows of at most k classes, whose weights are in any unit."""
        from motewise.mixture.readout.greedy import merge_greedily
        from motewise.mixture.readout.parting import part_components
        from motewise.mixture.readout.search import improve

        end, k = self.end, self.config.classes
        words = self._borrow(end + 2 * k * self.stride)
        start = yield from merge_greedily(self.words, end, self.weight, k, words)
        if k == 1 or end <= self.first + k * self.stride:
            return start
        yield
        # Under diffuse each mote reads out for itself: a pull towards its own past would keep it
        # from agreeing with the others, and so would the tipping points of parting.
        if self.config.schedule == "diffuse":
            return (yield from improve(words, end, k, start, None))
        start = yield from improve(words, end, k, start, previous)
        return (yield from part_components(words, end, start))
