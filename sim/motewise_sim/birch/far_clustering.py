"""Phases 3 and 4 in floats, for groups that no one grid can hold. The rules are the core's."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.spatial import KDTree

from motewise.base._cpython_kernels import Kernel
from motewise.birch.centres import EVIDENCE, OUTLIER
from motewise.birch.clusters import CONDENSED, CONDENSED_EACH, MOST_PASSES, stray_weight
from motewise_sim.birch.float_tree import Placed, Summary
from motewise_sim.birch.grid import Features, Floats, Labels

_SPARE_SEEDS = 64


@Kernel
def _agglomerate(weights: Floats, means: Floats, into: Labels, work: Floats, wanted: int) -> None:
    """Ward's merging, with the lazy searches of motewise.birch.ward, until `wanted` are left.

    A merged feature is left with no weight, and with the one that took it in `into`. For any other
    that is its cheapest partner, and `work` has the cost and what the partner weighed then.
    """
    live = len(weights)
    while live > wanted:
        row = -1
        for other in range(len(weights)):
            if weights[other] and (row < 0 or work[other, 0] < work[row, 0]):
                row = other
        partner = into[row]
        if partner != row and weights[partner] == work[row, 1]:
            total = weights[row] + weights[partner]
            for axis in range(means.shape[1]):
                gap = means[row, axis] - means[partner, axis]
                means[partner, axis] += gap * (weights[row] / total)
            weights[row], weights[partner], into[partner] = 0, total, partner
            live -= 1
            continue
        work[row, 0] = np.inf
        for other in range(len(weights)):
            if weights[other] and other != row:
                squares = 0.0
                for axis in range(means.shape[1]):
                    squares += (means[row, axis] - means[other, axis]) ** 2
                # The root of Ward's cost, which stays finite.
                cost = squares**0.5 / (1 / weights[row] + 1 / weights[other]) ** 0.5
                if cost < work[row, 0]:
                    work[row, 0], work[row, 1], into[row] = cost, weights[other], other


def _ward(features: Features, wanted: int) -> Labels:
    """Each feature's cluster, numbered from 0."""
    weights, into = features.weights.astype(float), np.arange(len(features))
    _agglomerate(weights, features.means.copy(), into, np.zeros((len(into), 2)), wanted)
    into = np.where(weights > 0, np.arange(len(into)), into)
    while (into[into] != into).any():
        into = into[into]
    return np.unique(into, return_inverse=True)[1]


def reaches(clusters: Features, outlier_radii: float) -> Floats:
    """How far from each a row is an outlier."""
    usual = np.average(clusters.radii**2, weights=clusters.weights / clusters.weights.sum())
    rounding = np.spacing(np.abs(clusters.means)).sum(axis=1)
    return outlier_radii * (np.maximum(clusters.radii, usual**0.5) + rounding)


def recentred(
    clusters: Features, batches: Iterable[Floats], label: Callable[[Floats], Labels]
) -> Features:
    """Each cluster as the sum of the rows that it gets. One that gets none stays as it is."""
    sums, labels = clusters[:0], np.empty(0, np.int64)
    for rows in batches:
        labels = np.r_[labels, label(rows)]
        sums = (sums + Features.of_rows(rows)).pooled(labels)
        labels = np.unique(labels[labels != OUTLIER])
    idle = np.setdiff1d(np.arange(len(clusters)), labels)
    return (sums + clusters[idle])[np.argsort(np.r_[labels, idle])]


class FarClustering:
    """The clusters of a summary, which must not change afterwards."""

    def __init__(
        self, summary: Summary, wanted: int | None, k_means: bool, outlier_radii: float
    ) -> None:
        self.summary = summary
        self._outlier_radii = outlier_radii
        self._small_reach = np.inf  # of a cluster with too few rows to have a radius
        entries = summary.entries()
        self._adopt(self._seeds(entries, wanted) if wanted else entries)
        self.entry_labels = self.label(entries.means)
        for _ in range(MOST_PASSES if wanted and k_means else 0):
            before = self.entry_labels
            self._adopt(entries.pooled(before))
            self.entry_labels = self.label(entries.means)
            if (self.entry_labels == before).all():
                break

    def fit(self, rows: Floats, placed: Placed | None, passes: int) -> Labels:
        """Phase 4 over the batch that the summary has just learned; return its labels."""
        labels = self.label(rows)
        for _ in range(passes):
            before = labels
            self._adopt(Features.of_rows(rows).pooled(before))
            labels = self.label(rows)
            if (labels == before).all():
                break
        self.entry_labels = self.label(self.summary.entries().means)
        return labels

    def refine(self, batches: Iterable[Floats]) -> None:
        """One pass of phase 4."""
        self._adopt(recentred(self.clusters, batches, self.label))
        self.entry_labels = self.label(self.summary.entries().means)

    def label(self, rows: Floats) -> Labels:
        gaps, labels = self._centres.query(rows)
        return np.where(gaps <= self._reaches[labels], labels, OUTLIER)

    def _seeds(self, entries: Features, wanted: int) -> Features:
        most = max(CONDENSED, CONDENSED_EACH * wanted)
        if len(entries) > most:
            entries = self.summary.condensed(entries, most)[0]
        stray = stray_weight(int(entries.weights.sum()) // wanted) if self._outlier_radii else 0
        seeds = entries.pooled(_ward(entries, 2 * wanted + _SPARE_SEEDS))
        # With one cluster to spare, the furthest stray always has its own, and shows.
        while len(seeds) > wanted:
            labels = _ward(seeds, wanted + 1)
            rough = seeds.pooled(labels)
            solid = rough.weights > stray
            if solid.all() or not solid.any():
                break
            self._small_reach = self._outlier_radii * np.ptp(rough.means[solid], axis=0).max()
            self._adopt(rough[solid])
            kept = solid | (self.label(rough.means) != OUTLIER)
            if kept.all():
                break
            seeds = seeds[kept[labels]]
        return seeds.pooled(_ward(seeds, wanted))

    def _adopt(self, clusters: Features) -> None:
        """Number them in the order of their centres, and set how far each reaches."""
        self.clusters = clusters = clusters[np.lexsort(clusters.means.T[::-1])]
        self._centres = KDTree(clusters.means)
        is_judge = (clusters.weights >= EVIDENCE) & (self._outlier_radii > 0)
        self._reaches = np.where(
            is_judge, reaches(clusters, self._outlier_radii), self._small_reach
        )
