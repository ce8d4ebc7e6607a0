"""BIRCH's phase 1 (Zhang, Ramakrishnan and Livny, 1996): a CF tree in fixed memory.

Learning a point only descends and adds. What may follow from it (a split; a rebuild under a
higher threshold once there is an entry too many) is left for `step`. Whatever changes the tree
first finishes that work, so the result does not depend on when the steps are taken.
"""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import mul_div
from motewise.base.kernel import routine
from motewise.birch import feature, nodes, refinement


@routine
def raise_threshold(w: array[int]) -> None:
    """Raise it until three entries in eight could merge with another in their leaf.

    In a tree that has entries to spare it is four in eight, for the sake of fewer rebuilds.
    """
    stride = w[nodes.COUNT] // nodes.SAMPLE + 1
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
    old = w[nodes.THRESHOLD]
    eighths = 4 if w[nodes.MAX_ENTRIES] > 1024 else 3
    wanted = w[w[feature.SCRATCH] + 2 * (taken * eighths >> 3)]
    w[nodes.THRESHOLD] = min(max(wanted, old + (old >> 4) + 1), w[feature.FAR])


@routine
def start_rebuild(w: array[int], keep: int) -> None:
    nodes.uproot(w)
    w[nodes.BUSY] = 1
    w[nodes.KEEP] = keep
    w[nodes.THRESHOLD] = mul_div(w[nodes.THRESHOLD], keep, feature.ALL)
    w[nodes.REBUILD_AT] = w[nodes.VACANT] = w[nodes.PROBE] + w[nodes.ENTRY_WORDS]


@routine
def _put_back(w: array[int], entry: int) -> None:
    # Merging stops at five eighths of the budget, so that a bold threshold cannot empty the tree.
    merging = w[nodes.COUNT] * 8 > w[nodes.MAX_ENTRIES] * 5
    if w[nodes.KEEP] < feature.ALL:
        merging = False
        w[nodes.WEIGHT] -= w[entry]
        feature.scale(w, entry, w[nodes.KEEP])
        w[nodes.WEIGHT] += w[entry]
    found = nodes.insert(w, entry, w[nodes.THRESHOLD] if merging else -1) if w[entry] else 0
    if found > w[nodes.NODES]:
        nodes.attach(w, found, entry)
    else:
        w[entry] = 0
        w[nodes.COUNT] -= 1


@routine
def step(w: array[int]) -> None:
    node = w[nodes.CROWDED]
    entry = w[nodes.REBUILD_AT]
    if node:
        sibling = nodes.split(w, node)
        if w[nodes.REFINE] and not w[nodes.CROWDED]:
            refinement.refine(w, node, sibling)
    elif entry:
        if w[entry]:
            _put_back(w, entry)
        entry += w[nodes.ENTRY_WORDS]
        w[nodes.REBUILD_AT] = entry if entry < w[nodes.NODES] else 0
    elif w[nodes.COUNT] > w[nodes.MAX_ENTRIES]:
        raise_threshold(w)
        start_rebuild(w, feature.ALL)
    elif w[nodes.WEIGHT] >= w[nodes.MAX_WEIGHT]:
        start_rebuild(w, feature.ALL >> 1)
    nodes.review(w)


@routine
def _learn_many(w: array[int], points: array[int], count: int) -> None:
    for index in range(count + 1):
        while w[nodes.BUSY]:
            step(w)
        if index < count:
            nodes.learn(w, points, index * w[feature.DIMS])


@routine
def _export(w: array[int], out: array[int]) -> None:
    at = 0
    entry = w[nodes.PROBE] + w[nodes.ENTRY_WORDS]
    while entry < w[nodes.NODES]:
        if w[entry]:
            at = feature.describe(w, entry, out, at)
        entry += w[nodes.ENTRY_WORDS]


class CFTree:
    """A summary of points on the grid in at most `max_entries` leaf entries.

    `words` is its whole state. The defaults make a mote's tree: 32-bit words, full covariances,
    distance D0 and a threshold on the radius. A `wide` tree needs numba: it has 64-bit words
    for a finer grid and any number of axes, and keeps of each covariance only the trace.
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
        self.dims = dims
        self.max_entries = max_entries
        self.wide = wide
        header = nodes.plan(dims, max_entries, branching, leaf_size, distance, refine, wide)
        header[nodes.ON_DIAMETER] = on_diameter
        self.words = feature.blank(header.pop(), wide)
        self.words[: len(header)] = array("q" if wide else "i", header)
        self.clear()

    def clear(self) -> None:
        nodes.clear(self.words)

    @property
    def count(self) -> int:
        """Leaf entries. While the tree is busy there can be one more than `max_entries`."""
        return self.words[nodes.COUNT]

    @property
    def weight(self) -> int:
        """Points learned and not faded. All weights are halved when this reaches 2**29."""
        return self.words[nodes.WEIGHT]

    @property
    def threshold(self) -> int:
        """The squared radius, or diameter, up to which entries absorb."""
        return self.words[nodes.THRESHOLD]

    @property
    def busy(self) -> bool:
        return self.words[nodes.BUSY] == 1

    def step(self) -> None:
        """One split, or one entry of a rebuild."""
        step(self.words)

    def settle(self) -> None:
        """All the steps that are due."""
        while self.busy:
            self.step()

    def learn(self, point: array[int]) -> None:
        if len(point) < self.dims:
            raise ValueError("a point has %d coordinates" % self.dims)
        words = self.words
        if words[nodes.BUSY]:
            self.settle()
        nodes.learn(words, point, 0)

    def learn_many(self, points: array[int], count: int) -> None:
        if not 0 <= count * self.dims <= len(points):
            raise ValueError("there are not %d points" % count)
        _learn_many(self.words, points, count)

    def fade(self, keep: int = feature.FADE_STEP) -> None:
        """Scale all weights, and the squared threshold, by keep / 32768; drop what reaches 0.

        By default 16 calls make a half-life. It takes effect as the tree steps.
        """
        if not 0 <= keep <= feature.ALL:
            raise ValueError("keep must be 0 to 32768, not %d" % keep)
        if keep < feature.ALL:
            self.settle()
            start_rebuild(self.words, keep)

    def nearest(self, point: array[int], out: array[int]) -> int:
        """The squared distance to the nearest entry (at most 2**29 - 1), or -1 if there is none.

        Writes that entry to `out`: weight, then mean per axis, then variance per axis, in grid
        steps. It changes nothing, and is right while the tree is busy.
        """
        from motewise.birch.query import nearest

        return nearest(self.words, point, out)

    def export(self, out: array[int]) -> int:
        """Write `count` rows as `feature.describe` does, and return `count`.

        If `out` has no room for the entry too many of a busy tree, the tree settles first.
        """
        row = 1 + self.dims + self.words[feature.MOMENTS]
        if self.count * row > len(out):
            self.settle()
            if self.count * row > len(out):
                raise ValueError("no room for %d entries" % self.count)
        _export(self.words, out)
        return self.count
