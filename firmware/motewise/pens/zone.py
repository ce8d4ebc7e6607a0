"""A peer's zone: the cuts that lead to it from the whole space, which are its path in the tree.

    cut   axis, position, side, arbiter, shortcut

Side 1 is from the position upwards, and the sides spell the zone's code. Across each cut lies a
*buddy* region, and the shortcut is some peer in it; the buddies and the zone tile the space.

A joiner always takes side 1, and keeps side 0 of all its later splits. So the peer that arbitrates
for code c, the one whose own code is c 1 0 0 ... 0, is the one whose joining made that cut.
"""

from __future__ import annotations

from array import array

from motewise.base.kernel import const
from motewise.pens.space import Space
from motewise.pens.topics import words

MAX_DEPTH = const(63)
_SIDE = const(2)
_ARBITER = const(3)
_SHORTCUT = const(4)
CUT_WORDS = const(5)


class Zone:
    def __init__(self, space: Space, cuts: array[int]) -> None:
        self.cuts = words()
        self.depth = 0
        self.box = words(*([0] * space.dims + [space.side - 1] * space.dims))
        self.buddies = words()  # a box for each level
        self._space = space
        for at in range(0, len(cuts), CUT_WORDS):
            self.descend(*cuts[at : at + CUT_WORDS])

    def descend(self, axis: int, position: int, side: int, arbiter: int, shortcut: int) -> None:
        low, high = self._space.halves(self.box, axis, position)
        self.box = high if side else low
        self.buddies.extend(low if side else high)
        self.cuts.extend(words(axis, position, side, arbiter, shortcut))
        self.depth += 1

    def parent(self) -> Zone:
        return Zone(self._space, self.cuts[: len(self.cuts) - CUT_WORDS])

    def middle(self) -> tuple[int, int] | None:
        """(axis, position) that halves the longest side; None if the zone is a single place."""
        dims = self._space.dims
        lengths = [self.box[dims + axis] - self.box[axis] for axis in range(dims)]
        axis = lengths.index(max(lengths))
        return (axis, self.box[axis] + (lengths[axis] + 1) // 2) if lengths[axis] else None

    def code(self) -> str:
        return "".join([str(self.side(level)) for level in range(self.depth)])

    def buddy(self, level: int) -> array[int]:
        size = len(self.box)
        return self.buddies[level * size : (level + 1) * size]

    def levels(self, rows: array[int], count: int) -> array[int]:
        """For each row, the level of the buddy that holds it; `depth` for those in the zone."""
        return self._space.locate(rows, count, self.buddies + self.box)

    def level_of(self, point: array[int]) -> int:
        return self.levels(point, 1)[0]

    def levels_near(self, first: int, box: array[int], reach: int) -> array[int]:
        return self._space.near(self.buddies, first, self.depth, box, reach)

    def side(self, level: int) -> int:
        return self.cuts[level * CUT_WORDS + _SIDE]

    def arbiter(self, level: int) -> int:
        return self.cuts[level * CUT_WORDS + _ARBITER]

    def shortcut(self, level: int) -> int:
        return self.cuts[level * CUT_WORDS + _SHORTCUT]

    def set_shortcut(self, level: int, peer: int) -> None:
        self.cuts[level * CUT_WORDS + _SHORTCUT] = peer

    def rename(self, old: int, new: int) -> None:
        for at in range(0, len(self.cuts), CUT_WORDS):
            for field in (_ARBITER, _SHORTCUT):
                if self.cuts[at + field] == old:
                    self.cuts[at + field] = new
