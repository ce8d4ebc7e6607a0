"""Phases 2 to 4 over floats: the core's `Clusters`, on a summary's grid."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from motewise.birch import centres, feature
from motewise.birch.clusters import Clusters
from motewise.birch.entries import ENTRY_WORDS, PROBE
from motewise_sim.birch.float_tree import CHUNK, Placed, Summary, flat, rows_of
from motewise_sim.birch.grid import Features, Floats, Labels, Points

_NO_HINTS = np.empty(0, np.int32)


def _finish(steps: Iterator[None]) -> None:
    deque(steps, maxlen=0)


class Clustering:
    """The clusters of a summary, which must not change afterwards."""

    def __init__(
        self, summary: Summary, wanted: int | None, k_means: bool, outlier_radii: float
    ) -> None:
        self.summary = summary
        self._core = Clusters(summary.tree, outlier_radii)
        _finish(self._core.find(wanted or summary.shape.entries, k_means and bool(wanted)))
        self._number()

    @property
    def entry_labels(self) -> Labels:
        return self._numbers.take(self._core.entry_labels)

    def _number(self) -> None:
        """Number the clusters in the order of their centres, which no detail of the tree sways."""
        found = self._found()
        order = np.lexsort(found.means.T[::-1])
        self.clusters = found[order]
        self._numbers = np.append(np.argsort(order), centres.OUTLIER)

    def _found(self) -> Features:
        w = self._core.words
        rows = rows_of(w, w[centres.CENTRES], w[centres.SUMS], self.summary.shape.dims)
        return self.summary.grid.read(rows)

    def fit(self, rows: Floats, placed: Placed | None, passes: int) -> Labels:
        """Phase 4 over the batch that the summary has just learned; return its labels."""
        if placed and placed.grid is self.summary.grid:
            points, off = placed.points, placed.off
            labels, hints = self._hints(placed.entries[: len(points)])
        else:
            points, off = self.summary.grid.place(rows)
            labels, hints = np.full(len(points), centres.OUTLIER, np.int32), _NO_HINTS
        for number in range(passes):
            changed = self._assign(points, labels, True, hints)
            hints = _NO_HINTS
            self._update()
            if number and not changed:
                break
        else:
            self._assign(points, labels, False, hints)
        return self._with_strays(rows, labels, off)

    def refine(self, batches: Iterable[Floats]) -> None:
        """One pass of phase 4."""
        for rows in batches:
            points, _ = self.summary.grid.place(rows)
            self._assign(points, np.full(len(points), centres.OUTLIER, np.int32), summing=True)
        self._update()

    def label(self, rows: Floats) -> Labels:
        points, off = self.summary.grid.place(rows)
        labels = np.full(len(points), centres.OUTLIER, np.int32)
        self._assign(points, labels, summing=False)
        return self._with_strays(rows, labels, off)

    def _update(self) -> None:
        _finish(self._core.update())
        self._number()

    def _assign(
        self, points: Points, labels: Points, summing: bool, hints: Points = _NO_HINTS
    ) -> int:
        assign = self._core.refine if summing else self._core.label
        return sum(
            assign(
                flat(chunk := points[at : at + CHUNK]), flat(labels[at:]), len(chunk), flat(hints)
            )
            for at in range(0, len(points), CHUNK)
        )

    def _hints(self, entries: Points) -> tuple[Points, Points]:
        """For each point the slot of the entry that took it, and for each slot a label.

        Where a rebuild has since given the slot to another entry, the first point corrects it.
        """
        used = self.summary.slots()[:, 0] > 0
        by_slot = np.full(len(used), centres.OUTLIER, np.int32)
        by_slot[used] = self._core.entry_labels
        w = self.summary.tree.words
        return (entries - (w[PROBE] + w[ENTRY_WORDS])) // w[ENTRY_WORDS], by_slot

    def _with_strays(self, rows: Floats, labels: Points, off: NDArray[np.bool_] | None) -> Labels:
        """Put in the labels of the rows off the grid, by the same rule as for the others."""
        if off is None:
            return self._numbers.take(labels)
        w = self._core.words
        strays = rows[off]
        least = np.full(len(strays), np.inf)
        best = np.full(len(strays), centres.OUTLIER, np.int32)
        for label, mean in enumerate(self._found().means):
            apart = np.linalg.norm(strays - mean, axis=1)
            closer = apart < least
            least[closer] = apart[closer]
            reach = w[w[centres.REACHES] + label]
            within = apart[closer] <= reach**0.5 * self.summary.grid.step
            # A cluster too small to have a reach takes any row, but not one that was left out.
            within |= not w[centres.RADII] or (
                reach == w[feature.FAR] and not self.summary.off_grid
            )
            best[closer] = np.where(within, label, centres.OUTLIER)
        everyone = np.empty(len(rows), np.int32)
        everyone[~off], everyone[off] = labels, best
        return self._numbers.take(everyone)
