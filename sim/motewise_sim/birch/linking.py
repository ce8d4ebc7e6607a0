"""Phase 3 as a partition of the entries: by complete link on D2, or by a user's clusterer."""

import copy
import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from motewise.birch.centres import EVIDENCE, OUTLIER
from motewise.birch.clusters import CONDENSED_EACH
from motewise_sim.birch.far_clustering import reaches, recentred
from motewise_sim.birch.float_tree import Placed, Summary
from motewise_sim.birch.grid import Features, Floats, Labels
from motewise_sim.errors import InputError, refusal

_MOST_LINKED = 4096  # every pair's distance is kept, so phase 2 condenses what is over this


def complete_link(summary: Summary, wanted: int, kept: NDArray[np.bool_]) -> Labels:
    """The cluster of each `kept` entry. Two clusters are as far apart as their furthest entries."""
    entries = summary.entries()[kept]
    most = max(_MOST_LINKED, CONDENSED_EACH * wanted)
    labels = np.full(len(kept), OUTLIER)
    if len(entries) > most:
        fewer = summary.condensed(entries, most)[0]
        labels[kept] = _link(fewer, wanted)[KDTree(fewer.means).query(entries.means)[1]]
    else:
        labels[kept] = _link(entries, wanted)
    return labels


def _link(entries: Features, wanted: int) -> Labels:
    if len(entries) <= wanted:
        return np.arange(len(entries))
    # D2 squared is the squared gap plus both squared radii. Only its order matters.
    squares, spreads = pdist(entries.means, "sqeuclidean"), entries.radii**2
    ends = np.cumsum(np.arange(len(entries) - 1, 1, -1))
    for entry, to_later in enumerate(np.split(squares, ends)):
        to_later += spreads[entry] + spreads[entry + 1 :]
    merges = linkage(squares, "complete")
    merges[:, 2] = np.arange(len(merges))  # a cut cannot fall between merges of equal height
    return fcluster(merges, wanted, "maxclust") - 1


def by_clusterer(entries: Features, clusterer: Any) -> Labels:
    """A copy of it clusters the entries' centres, weighted by their rows if it takes weights."""
    clusterer = copy.deepcopy(clusterer)
    fit = getattr(clusterer, "fit", clusterer.fit_predict)
    is_weighted = "sample_weight" in inspect.signature(fit).parameters
    weights = {"sample_weight": entries.weights.astype(float)} if is_weighted else {}
    try:
        labels = np.asarray(clusterer.fit_predict(entries.means, **weights))
    except ValueError as error:
        name = type(clusterer).__name__
        raise InputError(f"{name} cannot cluster {len(entries):,} entries: {error}") from error
    if labels.shape != (len(entries),) or labels.dtype.kind not in "iu":
        raise refusal("what a clusterer's fit_predict returns", "an integer a row", labels)
    return labels.astype(np.int64)


class Partition:
    """The clusters of a summary whose entries have these labels, negative for none.

    A row goes with its closest entry, so a cluster may have any shape. If they are `compact`,
    phase 4 takes their centres for seeds, and from then on a row goes to its closest centre.
    """

    def __init__(
        self, summary: Summary, labels: Labels, outlier_radii: float, compact: bool
    ) -> None:
        self.summary = summary
        self._outlier_radii = outlier_radii
        self._compact = compact
        kept = labels >= 0
        self._has_strays = bool(summary.off_grid) or not kept.all()
        self.entry_labels = np.full(len(labels), OUTLIER)
        self.entry_labels[kept] = np.unique(labels[kept], return_inverse=True)[1]
        entries = summary.entries()
        self._adopt(entries.pooled(self.entry_labels) if kept.any() else entries[:0])
        self._anchors, self._anchor_labels = KDTree(entries.means), self.entry_labels

    def fit(self, rows: Floats, placed: Placed | None, passes: int) -> Labels:
        """Phase 4 over the batch that the summary has just learned; return its labels."""
        for _ in range(passes if self._compact else 0):
            before = self.clusters.means
            self.refine([rows])
            if (self.clusters.means == before).all():
                break
        return self.label(rows)

    def refine(self, batches: Iterable[Floats]) -> None:
        """One pass of phase 4."""
        if self._compact:
            self._anchor_at_centres()
        self._adopt(recentred(self.clusters, batches, self.label))
        if self._compact:
            self._anchor_at_centres()
        else:
            self._anchor_labels = self.entry_labels

    def label(self, rows: Floats) -> Labels:
        gaps, anchors = self._anchors.query(rows)
        labels = self._anchor_labels[anchors]
        return np.where(gaps <= self._reaches[labels], labels, OUTLIER)

    def _anchor_at_centres(self) -> None:
        self._anchors = KDTree(self.clusters.means)
        self._anchor_labels = np.arange(len(self.clusters))

    def _adopt(self, clusters: Features) -> None:
        """Number them in the order of their centres, and set how far each reaches."""
        order = np.lexsort(clusters.means.T[::-1])
        self.clusters = clusters = clusters[order]
        self.entry_labels = np.append(np.argsort(order), OUTLIER)[self.entry_labels]
        self._reaches = np.full(len(clusters) + 1, np.inf)  # the last is that of no cluster
        if self._outlier_radii and len(clusters):
            summary = self.summary
            rounding = 0 if summary.scattered else summary.grid.step * summary.shape.dims**0.5
            # A cluster too small to have a reach takes any row, but not one that was left out.
            judges = np.flatnonzero((clusters.weights >= EVIDENCE) | self._has_strays)
            self._reaches[judges] = reaches(clusters, self._outlier_radii)[judges] + rounding
