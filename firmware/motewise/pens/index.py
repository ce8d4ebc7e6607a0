"""A k-d tree over a peer's rows, which it puts in order, and the one test of `within eps`.

The tree is complete, so it needs no pointers: node n has children 2n and 2n + 1, and leaf k is
node `leaves + k` with rows starts[k] .. starts[k + 1] - 1. One array holds the header below and
then a box for each node. Long numbers take two words, of 31 bits each; a board's high words are 0.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator

from motewise.base.kernel import const, micropython, ptr32
from motewise.pens.space import Space, bound, box_gap, partition, point_gap
from motewise.pens.topics import words, zeros

_DIMS = const(0)
_WIDTH = const(1)
_LEAVES = const(2)
_SURE = const(3)  # up to this squared distance, points are neighbours
_REACH = const(5)  # past this one they are not
_EXACT = const(7)  # eps squared in fine units: all but its low 48 bits, then 24 and 24
_BOXES = const(11)

_FINE_BITS = const(24)
LEAF_ROWS = const(16)  # dbscan.py makes room for this many


@micropython.viper
def _build(tree: object, starts: object, rows: object, first: int, end: int) -> int:
    header = ptr32(tree)
    start = ptr32(starts)
    dims = header[_DIMS]
    width = header[_WIDTH]
    leaves = header[_LEAVES]
    for node in range(first, end):
        leaf = node
        span = 1
        while leaf < leaves:
            leaf <<= 1
            span <<= 1
        leaf -= leaves
        low = start[leaf]
        high = start[leaf + span]
        axis = int(bound(rows, low, high, width, dims, tree, _BOXES + 2 * dims * node))
        if span > 1:
            partition(rows, low, start[leaf + (span >> 1)], high, width, axis)
    return 0


@micropython.viper
def leaves_near(tree: object, leaf: int, out: object) -> int:
    """List the leaves that may hold neighbours of this leaf's rows, itself first."""
    header = ptr32(tree)
    found = ptr32(out)
    dims = header[_DIMS]
    leaves = header[_LEAVES]
    reach = header[_REACH] << 31 | header[_REACH + 1]
    own = _BOXES + 2 * dims * (leaves + leaf)
    found[0] = leaf
    count = 1
    node = 1
    while node > 0:
        if int(box_gap(tree, own, tree, _BOXES + 2 * dims * node, dims)) <= reach:
            if node < leaves:
                node <<= 1
                continue
            if node != leaves + leaf:
                found[count] = node - leaves
                count += 1
        while node & 1:  # up from right children, then across
            node >>= 1
        if node > 0:
            node += 1
    return count


@micropython.viper
def _within_exactly(tree: object, rows: object, here: int, there: int) -> int:
    """Compare a 110-bit squared distance with eps. In the band, no sum here passes 2**61."""
    header = ptr32(tree)
    row = ptr32(rows)
    dims = header[_DIMS]
    high = 0 - (header[_EXACT] << 31 | header[_EXACT + 1])
    middle = 0 - header[_EXACT + 2]
    low = 0 - header[_EXACT + 3]
    for axis in range(dims):
        whole = row[here + axis] - row[there + axis]
        fine = row[here + dims + axis] - row[there + dims + axis]
        high += whole * whole
        middle += 2 * whole * fine
        low += fine * fine
    return int((high << _FINE_BITS) + middle <= (0 - low) >> _FINE_BITS)


@micropython.viper
def within(tree: object, starts: object, rows: object, point: int, leaf: int, out: object) -> int:
    """List the rows of one leaf that are within eps of row `point`."""
    header = ptr32(tree)
    dims = header[_DIMS]
    width = header[_WIDTH]
    reach = header[_REACH] << 31 | header[_REACH + 1]
    here = point * width
    if int(point_gap(rows, here, tree, _BOXES + 2 * dims * (header[_LEAVES] + leaf), dims)) > reach:
        return 0
    sure = header[_SURE] << 31 | header[_SURE + 1]
    start = ptr32(starts)
    row = ptr32(rows)
    found = ptr32(out)
    count = 0
    for other in range(start[leaf], start[leaf + 1]):
        there = other * width
        total = 0
        for axis in range(dims):
            gap = row[here + axis] - row[there + axis]
            total += gap * gap
        found[count] = other
        count += int(total <= sure)
        if int(total <= reach) > int(total <= sure):
            count += int(_within_exactly(tree, rows, here, there))
    return count


def _long(value: int) -> array[int]:
    return words(value >> 31, value & 0x7FFFFFFF)


class Index:
    def __init__(self, space: Space, rows: array[int]) -> None:
        self.rows = rows
        self.count = count = len(rows) // space.width
        leaves = 1
        while leaves * LEAF_ROWS < count:
            leaves *= 2
        self.leaves = leaves
        self.starts = words(*[leaf * count // leaves for leaf in range(leaves + 1)])
        exact = space.eps_squared
        self.tree = (
            words(space.dims, space.width, leaves)
            + _long(space.sure)
            + _long(space.reach)
            + _long(exact >> 2 * _FINE_BITS)
            + words(exact >> _FINE_BITS & 0xFFFFFF, exact & 0xFFFFFF)
            + zeros(4 * space.dims * leaves)
        )
        self._stride = space.stride

    def build(self) -> Iterator[None]:
        for first, end in self.steps(1, 2 * self.leaves):
            _build(self.tree, self.starts, self.rows, first, end)
            yield

    def leaf_of(self, row: int) -> int:
        return ((row + 1) * self.leaves - 1) // self.count

    def steps(self, first: int, end: int) -> list[tuple[int, int]]:
        """A range of nodes or leaves, in pieces of one step's work; none if there are no rows."""
        starts = range(first, end if self.count else first, self._stride)
        return [(start, min(start + self._stride, end)) for start in starts]
