"""A k-d tree over a peer's rows, which it puts in order, and the one test of `within eps`.

The tree is complete, so it needs no pointers: node n has children 2n and 2n + 1, and leaf k is
node `leaves + k` with rows starts[k] .. starts[k + 1] - 1. One array holds it, and all else that
a search needs:

    tree   header   hits[16]   near[leaves]   starts[leaves + 1]   bonds[leaves]   a box a node

Long numbers take two words, of 31 bits each; a board's high words are 0.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator

from motewise.base.kernel import const, micropython, routine, unrolled
from motewise.base.kernel import word_pointer as ptr32
from motewise.pens.space import DIMS, FINE_BITS, WIDTH, Space, bound, box_gap, partition
from motewise.pens.topics import words, zeros

_LEAF_ROWS = const(16)
_FINE_MASK = const((1 << FINE_BITS) - 1)

# The header, which starts with the space's shape
DEPTH = const(3)  # the level of the peer's own rows
_LEAVES = const(4)
STARTS = const(5)  # this and the next two hold offsets
BONDS = const(6)  # dbscan.py's note on each leaf
_BOXES = const(7)
_SURE = const(8)  # up to this squared distance, points are neighbours
_REACH = const(10)  # past this one they are not
_EXACT = const(12)  # eps squared in fine units: all but its low 48 bits, then 24 and 24
NEAR_COUNT = const(16)

HITS = const(17)  # the rows that `within` found last
NEAR = const(HITS + _LEAF_ROWS)  # the leaves that `visit` found last


@routine
def _build(tree: array[int], rows: array[int], first: int, end: int) -> int:
    leaves = tree[_LEAVES]
    for node in range(first, end):
        leftmost = node
        span = 1
        while leftmost < leaves:
            leftmost <<= 1
            span <<= 1
        start = tree[STARTS] + leftmost - leaves
        low = tree[start]
        high = tree[start + span]
        axis = bound(tree, rows, low, high, tree, tree[_BOXES] + 2 * tree[DIMS] * node)
        if span > 1:
            partition(rows, low, tree[start + (span >> 1)], high, tree[WIDTH], axis)
    return 0


@unrolled
@micropython.viper
def visit(tree: object, leaf: int) -> int:
    """List in NEAR the leaves that may hold neighbours of this leaf's rows, closest kin first."""
    index = ptr32(tree)
    dims = index[DIMS]
    leaves = index[_LEAVES]
    boxes = index[_BOXES]
    reach = index[_REACH] << 31 | index[_REACH + 1]
    ancestor = leaves + leaf
    own = boxes + 2 * dims * ancestor
    index[NEAR] = leaf
    count = 1
    while ancestor > 1:
        node = top = ancestor ^ 1
        while True:
            if int(box_gap(tree, own, own + dims, tree, boxes + 2 * dims * node, dims)) <= reach:
                if node < leaves:
                    node <<= 1
                    continue
                index[NEAR + count] = node - leaves
                count += 1
            while node & 1 and node != top:  # up from right children, then across
                node >>= 1
            if node == top:
                break
            node += 1
        ancestor >>= 1
    index[NEAR_COUNT] = count
    return 0


@routine
def _within_exactly(tree: array[int], rows: array[int], here: int, there: int) -> int:
    """Compare a 110-bit squared distance with eps. In the band, no sum here passes 2**61."""
    dims = tree[DIMS]
    high = 0 - (tree[_EXACT] << 31 | tree[_EXACT + 1])
    middle = 0 - tree[_EXACT + 2]
    low = 0 - tree[_EXACT + 3]
    for axis in range(dims):
        whole = rows[here + axis] - rows[there + axis]
        fine = rows[here + dims + axis] - rows[there + dims + axis]
        high += whole * whole
        middle += 2 * whole * fine
        low += fine * fine
    return int((high << FINE_BITS) + middle <= (0 - low) >> FINE_BITS)


@unrolled
@micropython.viper
def within(tree: object, rows: object, point: int, leaf: int) -> int:
    """List in HITS the rows of one leaf that are within eps of row `point`, and count them."""
    index = ptr32(tree)
    dims = index[DIMS]
    width = index[WIDTH]
    reach = index[_REACH] << 31 | index[_REACH + 1]
    here = point * width
    box = index[_BOXES] + 2 * dims * (index[_LEAVES] + leaf)
    if int(box_gap(rows, here, here, tree, box, dims)) > reach:
        return 0
    sure = index[_SURE] << 31 | index[_SURE + 1]
    start = index[STARTS] + leaf
    row = ptr32(rows)
    count = 0
    for other in range(index[start], index[start + 1]):
        there = other * width
        total = 0
        for axis in range(dims):
            gap = row[here + axis] - row[there + axis]
            total += gap * gap
        index[HITS + count] = other
        hit = int(total <= sure)
        if hit != int(total <= reach):  # one test, which nearly always goes the same way
            hit = int(_within_exactly(tree, rows, here, there))
        count += hit
    return count


def _long(value: int) -> array[int]:
    return words(value >> 31, value & 0x7FFFFFFF)


class Index:
    def __init__(self, space: Space, rows: array[int], depth: int) -> None:
        self._rows = rows
        self.count = count = len(rows) // space.width
        leaves = 1
        while leaves * _LEAF_ROWS < count:
            leaves *= 2
        self.leaves = leaves
        starts = NEAR + leaves
        bonds = starts + leaves + 1
        exact = space.eps_squared
        self.tree = (
            space.shape
            + words(depth, leaves, starts, bonds, bonds + leaves)
            + _long(space.sure)
            + _long(space.reach)
            + _long(exact >> 2 * FINE_BITS)
            + words(exact >> FINE_BITS & _FINE_MASK, exact & _FINE_MASK)
            + zeros(starts - NEAR_COUNT)
            + words(*[leaf * count // leaves for leaf in range(leaves + 1)])
            + zeros(leaves + 4 * space.dims * leaves)
        )
        self._stride = space.stride

    def build(self) -> Iterator[None]:
        for first, end in self.steps(1, 2 * self.leaves):
            _build(self.tree, self._rows, first, end)
            yield

    def start(self, leaf: int) -> int:
        return leaf * self.count // self.leaves

    def leaf_of(self, row: int) -> int:
        return ((row + 1) * self.leaves - 1) // self.count

    def steps(self, first: int, end: int) -> list[tuple[int, int]]:
        """A range of nodes or leaves, in pieces of one step's work; none if there are no rows."""
        starts = range(first, end if self.count else first, self._stride)
        return [(start, min(start + self._stride, end)) for start in starts]
