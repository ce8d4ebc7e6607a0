"""BIRCH's phases 2 to 4: from a tree's entries to clusters, and from those to labels.

    clusters = Clusters(tree)
    for _ in clusters.find(3): ...              # phases 2 and 3, in bounded steps
    clusters.refine(points, labels, count)      # phase 4: any number of batches,
    for _ in clusters.update(): ...             #   then the centres move
    clusters.label(points, labels, count)

On a board, each point of a batch costs up to a distance per cluster: keep batches small.
"""

from __future__ import annotations

from array import array
from collections.abc import Generator, Iterator

from motewise.base.kernel import const, routine
from motewise.birch import centres, feature, ward
from motewise.birch.entries import ENTRY_WORDS
from motewise.birch.outliers import NOTHING, condense, move, shelves, view
from motewise.birch.tree import CFTree

_MOST_LISTED = const(24)
MOST_PASSES = const(30)
# Agglomeration takes quadratic time, so phase 2 first condenses the tree to this many entries.
CONDENSED = const(384)
CONDENSED_EACH = const(4)  # or to this many per cluster


@routine
def _gather(rows: array[int], first: int, end: int, w: array[int], to: int, size: int) -> int:
    """Copy the rows that are not vacant, as far as `w` has room; return where they would end."""
    for at in range(first, end, size):
        if rows[at]:
            if to < len(w):
                move(rows, at, w, to, size)
            to += size
    return to


def stray_weight(average: int) -> int:
    """Up to this weight, a far group gets no cluster beside those of `average` weight."""
    return min(max(2, average // 200), average // 8)


def _copy(tree: CFTree) -> CFTree:
    twin = CFTree(tree.dims, 2, wide=tree.wide)
    twin.words = tree.words[:]
    twin.max_entries = tree.max_entries
    return twin


class Clusters:
    """The clusters of what a tree holds now. The tree itself is never changed.

    A point is an outlier if it is more than `outlier_radii` radii from the closest centre (0: none
    is). The radius is that cluster's, or that of the average cluster if that is more.
    """

    def __init__(self, tree: CFTree, outlier_radii: float = 6) -> None:
        self._tree = tree
        self._radii = int(outlier_radii * outlier_radii * 16)
        self._size = tree.words[ENTRY_WORDS]
        self.words = self._lay_out([], 0)
        self.entry_labels = array("i")

    @property
    def count(self) -> int:
        return self.words[centres.COUNT]

    def find(self, wanted: int, k_means: bool = True) -> Iterator[None]:
        """Agglomerate the entries into `wanted` clusters, or fewer if there are fewer entries.

        With `k_means`, these are only the seeds for k-means on all the entries.
        """
        if wanted < 1:
            raise ValueError("there must be at least 1 cluster, not %d" % wanted)
        entries = shelves(self._tree)
        most = max(CONDENSED, CONDENSED_EACH * wanted)
        if self._tree.count > most:
            small = _copy(self._tree)
            yield from condense(small, most)
            entries[0] = shelves(small)[0]
        merged = self._lay_out(entries, 0)
        first = self._entries_at(merged)
        yield
        seeds = yield from self._agglomerate(merged, first, wanted)

        self.words = w = self._lay_out(shelves(self._tree), len(seeds))
        for label, row in enumerate(seeds):
            move(merged, row, w, w[centres.SUMS] + label * self._size, self._size)
        yield from self.update()
        first = self._entries_at(w)
        count = (len(w) - first) // self._size
        self.entry_labels = array("i", [centres.OUTLIER] * count)
        labels = view(self.entry_labels)
        batch = self._batch(count)
        for _ in range(MOST_PASSES if k_means else 1):
            changed = 0
            for at in range(0, count, batch):
                end = min(at + batch, count)
                changed += centres.assign(w, first, NOTHING, labels, NOTHING, at, end)
                if k_means:
                    centres.sum_up(w, first, NOTHING, labels, at, end)
                yield
            if k_means:
                yield from self.update()
            if not changed:
                break

    def refine(
        self, points: array[int], labels: array[int], count: int, hints: array[int] = NOTHING
    ) -> int:
        """Label points as `label` does, and sum them up for the next `update`."""
        changed = self.label(points, labels, count, hints)
        centres.sum_up(self.words, 0, view(points), view(labels), 0, count)
        return changed

    def update(self) -> Iterator[None]:
        """Move each centre to the mean of the points that it has been given since last time."""
        centres.turn(self.words)
        batch = self._batch(self.count)
        for at in range(0, self.count, batch):
            yield
            centres.list_neighbours(self.words, at, min(at + batch, self.count))

    def label(
        self, points: array[int], labels: array[int], count: int, hints: array[int] = NOTHING
    ) -> int:
        """Write each point's cluster to `labels`, -1 for an outlier; return how many changed.

        What `labels` held is taken as a guess, which changes the speed and not the result.
        With `hints`, it must hold places among them, as `centres.assign` says.
        """
        if not 0 <= count <= min(len(labels), len(points) // self._tree.dims):
            raise ValueError("there are not %d points and labels" % count)
        if not self.count:
            for index in range(count):
                labels[index] = centres.OUTLIER
            return 0
        return centres.assign(self.words, 0, view(points), view(labels), view(hints), 0, count)

    def export(self, out: array[int]) -> int:
        """The clusters, as `CFTree.export` writes entries. An empty one weighs 1."""
        w = self.words
        if self._tree.wide or len(out) < self.count * (1 + self._tree.dims + w[feature.MOMENTS]):
            raise ValueError("no room for %d clusters with covariances" % self.count)
        at = 0
        for label in range(self.count):
            at = feature.describe(w, w[centres.CENTRES] + label * self._size, out, at)
        return self.count

    def _agglomerate(
        self, w: array[int], first: int, wanted: int
    ) -> Generator[None, None, list[int]]:
        rows = range(first, len(w), self._size)
        stray = stray_weight(sum([w[row] for row in rows]) // wanted) if self._radii else 0
        for lightest in (stray, 0):
            table = feature.blank(ward.RECORDS + ward.RECORD_WORDS * len(rows), self._tree.wide)
            ward.start(w, table, first, self._size, wanted, lightest)
            while ward.advance(w, table, self._batch(4096)):
                yield
            if table[ward.LIVE] <= wanted:
                break
            ward.drop_strays(w, table, w[centres.PROBE], self._radii)
            yield
        return [row for row in rows if w[row]]

    def _batch(self, most: int) -> int:
        """How many items make a step. Only numba runs wide trees, and has no watchdog to feed."""
        return max(1, most) if self._tree.wide else 1

    def _entries_at(self, w: array[int]) -> int:
        return w[centres.NEIGHBOURS] + 2 * w[centres.LISTED] * w[centres.COUNT]

    def _lay_out(self, entries: list[tuple[array[int], int, int]], count: int) -> array[int]:
        """The array of centres.py for `count` clusters, with a copy of these entries."""
        tree = self._tree
        size = self._size
        probe = centres.HEADER_WORDS + tree.dims
        sums = probe + (1 + count) * size
        reaches = sums + count * size
        listed = max(0, min(count - 1, _MOST_LISTED))
        at = end = reaches + count + 2 * listed * count
        for rows, first, stop in entries:
            end = _gather(rows, first, stop, feature.blank(0, tree.wide), end, size)
        w = feature.blank(end, tree.wide)
        move(tree.words, 0, w, 0, centres.ROW_WORDS)
        w[feature.SCRATCH] = centres.HEADER_WORDS
        w[centres.ROW_WORDS] = size
        w[centres.COUNT] = count
        w[centres.PROBE] = probe
        w[centres.CENTRES] = probe + size
        w[centres.SUMS] = sums
        w[centres.REACHES] = reaches
        w[centres.NEIGHBOURS] = reaches + count
        w[centres.LISTED] = listed
        w[centres.RADII] = self._radii
        feature.make_point(w, probe)
        for rows, first, stop in entries:
            at = _gather(rows, first, stop, w, at, size)
        return w
