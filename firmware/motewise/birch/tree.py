"""BIRCH's phase 1 (Zhang, Ramakrishnan and Livny, 1996): a CF tree in fixed memory.

Learning a point only descends and adds. What may follow from it (a split; a rebuild under a
higher threshold once there is an entry too many) is left for `step`. A rebuild is a pass over the
entries that puts each back into an emptied tree.
"""

from __future__ import annotations

from array import array

from motewise.base.kernel import routine
from motewise.birch import feature, nodes, refinement
from motewise.birch.entries import (
    BUSY,
    COUNT,
    CROWDED,
    KEEP,
    MAX_ENTRIES,
    MAX_WEIGHT,
    PASS_AT,
    THRESHOLD,
    WEIGHT,
    Entries,
    pass_one,
    review,
    start_pass,
)


@routine
def raise_threshold(w: array[int]) -> None:
    """Raise it until three entries in eight could merge with another in their leaf.

    In a tree that has entries to spare it is four in eight, for the sake of fewer rebuilds.
    """
    stride = w[COUNT] // nodes.SAMPLE + 1
    seen = taken = 0
    node = w[nodes.NODES] + nodes.IS_LEAF
    while node < len(w):
        size = w[node - nodes.SIZE] * w[node - nodes.IS_LEAF]
        first = node + w[nodes.CHILDREN]
        for at in range(first, first + size if size > 1 else 0):
            seen += 1
            if seen % stride == 0:
                least = w[feature.FAR]
                for other in range(first, first + size):
                    if other != at:
                        least = min(least, nodes.joint_size(w, w[at], w[other]))
                nodes.rank(w, taken, least, 0)
                taken += 1
        node += w[nodes.NODE_WORDS]
    old = w[THRESHOLD]
    eighths = 4 if w[MAX_ENTRIES] > 1024 else 3
    wanted = w[w[feature.SCRATCH] + 2 * (taken * eighths >> 3)]
    w[THRESHOLD] = min(max(wanted, old + (old >> 4) + 1), w[feature.FAR])


@routine
def _start_rebuild(w: array[int], keep: int) -> None:
    nodes.uproot(w)
    start_pass(w, keep)


@routine
def _put_back(w: array[int], entry: int) -> None:
    # Merging stops at five eighths of the budget, so that a bold threshold cannot empty the tree.
    merging = w[KEEP] == feature.ALL and w[COUNT] * 8 > w[MAX_ENTRIES] * 5
    found = nodes.insert(w, entry, w[THRESHOLD] if merging else -1)
    if found > w[nodes.NODES]:
        nodes.attach(w, found, entry)
    else:
        w[entry] = 0
        w[COUNT] -= 1


@routine
def step(w: array[int]) -> None:
    node = w[CROWDED]
    if node:
        sibling = nodes.split(w, node)
        if w[nodes.REFINE] and not w[CROWDED]:
            refinement.refine(w, node, sibling)
    elif w[PASS_AT]:
        entry = pass_one(w)
        if entry:
            _put_back(w, entry)
    elif w[COUNT] > w[MAX_ENTRIES]:
        raise_threshold(w)
        _start_rebuild(w, feature.ALL)
    elif w[WEIGHT] >= w[MAX_WEIGHT]:
        _start_rebuild(w, feature.ALL >> 1)
    review(w)


@routine
def _learn_many(w: array[int], points: array[int], count: int) -> None:
    for index in range(count + 1):
        while w[BUSY]:
            step(w)
        if index < count:
            nodes.learn(w, points, index * w[feature.DIMS])


class CFTree(Entries):
    """The defaults suit a board: 32-bit words, full covariances, D0 and a threshold on the radius.

    A `wide` tree needs numba: it has 64-bit words for a finer grid and any number of axes, and
    keeps of each covariance only the trace.
    """

    def __init__(
        self,
        dims: int,
        max_entries: int,
        branching: int = 11,
        leaf_size: int = 11,
        distance: int = 0,
        on_diameter: bool = False,
        refine: bool = False,
        wide: bool = False,
    ) -> None:
        if dims < 1 or (dims > 8 and not wide) or max_entries < 2 or min(branching, leaf_size) < 3:
            raise ValueError("a tree takes 1 to 8 axes, 2 entries up, and nodes of 3 children up")
        self.wide = wide
        header, length = nodes.plan(dims, max_entries, branching, leaf_size, distance, refine, wide)
        header[nodes.ON_DIAMETER] = on_diameter
        super().__init__(header, length, wide)

    def clear(self) -> None:
        super().clear()
        nodes.uproot(self.words)

    def step(self) -> None:
        """One split, or one entry of a rebuild."""
        step(self.words)

    def learn(self, point: array[int]) -> None:
        if len(point) < self.dims:
            raise ValueError("a point has %d coordinates" % self.dims)
        words = self.words
        if words[BUSY]:
            self.settle()
        nodes.learn(words, point, 0)

    def learn_many(self, points: array[int], count: int) -> None:
        self._require(points, count)
        _learn_many(self.words, points, count)

    def fade(self, keep: int = feature.FADE_STEP) -> None:
        super().fade(keep)
        if keep < feature.ALL:
            nodes.uproot(self.words)

    def nearest(self, point: array[int], out: array[int]) -> int:
        """The squared distance to the nearest entry (at most 2**29 - 1), or -1 if there is none.

        Writes that entry to `out`: weight, then mean per axis, then variance per axis, in grid
        steps. It changes nothing, and is right while the tree is busy.
        """
        from motewise.birch.query import nearest

        return nearest(self.words, point, out)
