"""Phase 1 for a tree that clusters alone: possible outliers are set aside, and trees can merge.

Before each rebuild, entries with under a quarter of the mean weight move to a side array while it
has room, so that noise does not drive the threshold up. After it, each goes back if an entry will
now absorb it.

    | next row to try again, or 0 | rows ... |       (a row of weight 0 is vacant)
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator

from motewise.base.kernel import const, routine
from motewise.birch import feature, nodes
from motewise.birch.distances import closest_by
from motewise.birch.entries import (
    BUSY,
    COUNT,
    ENTRY_WORDS,
    MAX_ENTRIES,
    MAX_WEIGHT,
    PASS_AT,
    PROBE,
    THRESHOLD,
    WEIGHT,
    review,
)
from motewise.birch.tree import CFTree, step

_RETRY = const(0)
_ROWS = const(1)


def view(words: array[int] | None = None) -> array[int]:
    """Any buffer of words as the same type, for which numba then compiles a kernel only once."""
    return memoryview(array("i") if words is None else words)  # type: ignore[return-value]


NOTHING = view()


@routine
def move(source: array[int], start: int, target: array[int], to: int, count: int) -> None:
    for index in range(count):
        target[to + index] = source[start + index]


@routine
def _would_absorb(w: array[int], row: int) -> bool:
    node = w[nodes.ROOT]
    while node > w[nodes.NODES] and w[node - nodes.SIZE]:
        first = node + w[nodes.CHILDREN]
        node = closest_by(w, w[nodes.DISTANCE], first, w[node - nodes.SIZE], row)
    return node < w[nodes.NODES] and nodes.joint_size(w, node, row) <= w[THRESHOLD]


@routine
def _learn_row(w: array[int], rows: array[int], at: int, only_absorb: bool) -> bool:
    """Learn a whole feature, by way of the probe. The tree must not be busy."""
    probe = w[PROBE]
    move(rows, at, w, probe, w[ENTRY_WORDS])
    taken = not only_absorb or _would_absorb(w, probe)
    if taken:
        w[WEIGHT] += w[probe]
        found = nodes.insert(w, probe, w[THRESHOLD])
        if found > w[nodes.NODES]:
            nodes.open_entry(w, found, probe)
        review(w)
    feature.make_point(w, probe)
    return taken


@routine
def _set_aside(w: array[int], aside: array[int]) -> None:
    size = w[ENTRY_WORDS]
    sparse = w[WEIGHT] // w[COUNT] >> 2
    at = _ROWS
    entry = w[PROBE] + size
    while entry < w[nodes.NODES]:
        while at < len(aside) and aside[at]:
            at += size
        if 0 < w[entry] < sparse and at < len(aside):
            move(w, entry, aside, at, size)
            w[WEIGHT] -= w[entry]
            w[COUNT] -= 1
            w[entry] = 0
        entry += size


@routine
def _step(w: array[int], aside: array[int]) -> None:
    at = aside[_RETRY]
    if w[BUSY]:
        rebuilding = w[PASS_AT]
        step(w)
        if w[PASS_AT] and not rebuilding and len(aside) > _ROWS:
            _set_aside(w, aside)
            aside[_RETRY] = _ROWS
    elif at:
        if aside[at] and _learn_row(w, aside, at, True):
            aside[at] = 0
        at += w[ENTRY_WORDS]
        aside[_RETRY] = at if at < len(aside) else 0


@routine
def _work(
    w: array[int],
    aside: array[int],
    points: array[int],
    entries: array[int],
    count: int,
    steps: int,
) -> None:
    """Learn `count` points, noting the entry of each if there is room; then take up to `steps`."""
    index = 0
    while index < count or (steps and (w[BUSY] or aside[_RETRY])):
        if w[BUSY] or aside[_RETRY]:
            _step(w, aside)
            if index == count:
                steps -= 1
        else:
            entry = nodes.learn(w, points, index * w[feature.DIMS])
            if index < len(entries):
                entries[index] = entry
            index += 1


class OutlierTree(CFTree):
    """A CFTree with room for `aside` more entries that may be outliers.

    `count`, `weight`, `export` and `nearest` leave those out. Its state is `words` and `aside`.
    """

    def __init__(self, dims: int, max_entries: int, aside: int = 0, **settings: int) -> None:
        self.aside = array("i")
        super().__init__(dims, max_entries, **settings)  # type: ignore[arg-type]
        self.aside = feature.blank(_ROWS + aside * self.words[ENTRY_WORDS], self.wide)

    def clear(self) -> None:
        super().clear()
        self.aside = feature.blank(len(self.aside), self.wide)

    @property
    def busy(self) -> bool:
        return self.words[BUSY] + self.aside[_RETRY] > 0

    def step(self, steps: int = 1) -> None:
        _work(self.words, self.aside, NOTHING, NOTHING, 0, steps)

    def settle(self) -> None:
        self.step(-1)

    def learn(self, point: array[int]) -> None:
        while self.busy:
            self.step()
        super().learn(point)

    def learn_many(self, points: array[int], count: int, entries: array[int] | None = None) -> None:
        """`entries` gets the entry that took each point. Later rebuilds outdate some."""
        self._require(points, count)
        _work(self.words, self.aside, view(points), view(entries), count, -1)

    def fade(self, keep: int = feature.FADE_STEP) -> None:
        super().fade(keep)
        for at in range(_ROWS, len(self.aside), self.words[ENTRY_WORDS]):
            if self.aside[at]:
                size = self.words[ENTRY_WORDS]
                probe = self.words[PROBE]
                move(self.aside, at, self.words, probe, size)
                feature.scale(self.words, probe, keep)
                move(self.words, probe, self.aside, at, size)
                feature.make_point(self.words, probe)

    def learn_row(self, rows: array[int], at: int) -> None:
        """Learn the feature at rows[at], which has the layout of this tree's entries."""
        if self.busy:
            self.settle()
        if self.weight + rows[at] > self.words[MAX_WEIGHT]:
            raise ValueError("the tree would weigh more than %d" % self.words[MAX_WEIGHT])
        _learn_row(self.words, rows, at, False)

    def merge(self, other: CFTree) -> Iterator[None]:
        """Learn all that another tree on the same grid has learned, in steps. It is not changed."""
        if other is self or other.dims != self.dims or other.wide != self.wide:
            raise ValueError("only another tree with the same axes and words can be merged")
        for rows, first, end in shelves(other):
            for at in range(first, end, self.words[ENTRY_WORDS]):
                while self.busy:
                    self.step()
                    yield
                if rows[at]:
                    self.learn_row(rows, at)
                    yield


def shelves(tree: CFTree) -> list[tuple[array[int], int, int]]:
    """Where a tree keeps entries, those set aside included: (array, first row, end)."""
    w = tree.words
    found = [(w, w[PROBE] + w[ENTRY_WORDS], w[nodes.NODES])]
    if isinstance(tree, OutlierTree):
        found.append((tree.aside, _ROWS, len(tree.aside)))
    return found


def condense(tree: CFTree, max_entries: int) -> Iterator[None]:
    """Phase 2: rebuild under higher thresholds until at most `max_entries` are left, in steps."""
    w = tree.words
    w[MAX_ENTRIES] = min(max(max_entries, 2), tree.max_entries)
    try:
        review(w)
        while w[BUSY]:
            if tree.wide:
                _work(w, feature.blank(_ROWS, True), NOTHING, NOTHING, 0, -1)
            else:
                step(w)
            yield
    finally:
        w[MAX_ENTRIES] = tree.max_entries
