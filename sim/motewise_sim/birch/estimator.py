"""`Birch`, with scikit-learn's conventions."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike, NDArray

from motewise.base._cpython_kernels import Kernel
from motewise.birch.centres import OUTLIER
from motewise.birch.clusters import stray_weight
from motewise_sim.birch import checks
from motewise_sim.birch.clustering import Clustering
from motewise_sim.birch.conventions import Clusterer, column_names
from motewise_sim.birch.float_tree import Shape, Summary
from motewise_sim.birch.grid import LARGEST, Floats
from motewise_sim.errors import InputError, expecting, number, refusal, whole

if TYPE_CHECKING:
    from motewise_sim.birch.far_clustering import FarClustering
    from motewise_sim.birch.linking import Partition

    Clusters = Clustering | FarClustering | Partition

STATE_VERSION = 1
_QUEUE_CELLS = 1 << 14
_FLOAT = np.dtype(np.float64)


# Single rows come by the million. This stands for floats in any layout, writable or not.
_ANY_ROWS = np.broadcast_to(0.0, (2, 2))


@partial(Kernel, like=(_ANY_ROWS, np.zeros((2, 2)), 0))
def _enqueue(rows: Floats, queue: Floats, at: int) -> int:
    """Copy the rows into the queue, if it has room and they are sound. Return how many."""
    count, dims = rows.shape
    good = count <= len(queue) - at and dims == queue.shape[1]
    for index in range(count if good else 0):
        for axis in range(dims):
            queue[at + index, axis] = rows[index, axis]
            good &= abs(rows[index, axis]) <= LARGEST
    return count if good else 0


@dataclass(slots=True)
class _Fit:
    """All that has been learned. Small batches queue up; results wait to be asked for."""

    summary: Summary
    queue: Floats
    length: int = 0
    batch: Floats | int = 0  # the last one, or how many of the queued rows it was
    clustering: "Clusters | None" = None
    labels: NDArray[np.int64] | None = None

    def queued(self) -> Floats:
        return self.queue[: self.length]

    def flush(self) -> None:
        if self.length:
            self.summary.learn(self.queued())
            self.length = 0

    def snapshot(self) -> Summary:
        """A summary of everything until more is learned. Asking never changes what is learned."""
        if not (self.length or self.summary.off_grid):
            return self.summary
        summary = self.summary.copy()
        if self.length:
            summary.learn(self.queued())
        if summary.off_grid:
            summary.review()
        return summary

    def last_batch(self) -> Floats:
        if isinstance(self.batch, int):
            rows = self.queued()
            return rows[len(rows) - self.batch :]
        return self.batch


def _by_centres(summary: Summary, wanted: int | None, k_means: bool, radii: float) -> "Clusters":
    if not summary.scattered:
        return Clustering(summary, wanted, k_means, radii)
    from motewise_sim.birch.far_clustering import FarClustering  # SciPy is slow to load

    return FarClustering(summary, wanted, k_means, radii)


class Birch(Clusterer):
    """BIRCH clustering in bounded memory, with no threshold to guess. Distances are in X's units.

    n_clusters        how many; None makes each entry of the tree a cluster; or a scikit-learn
                      clusterer, which then clusters the entries
    max_entries       the tree's budget in entries; default 2,000, or 4 per cluster if that is more
    memory            or its budget in bytes: 81920 or "80k"
    threshold         the radius up to which entries absorb at first; it rises if the tree fills
    threshold_on      "radius" or "diameter"
    distance          "d0" to "d4": how a point chooses its way down the tree
    branching_factor  children per node, or
    page_size         bytes per node, from which the children per node follow
    merge_refinement  whether to merge the two closest nodes after a split
    method            phase 3: "kmeans" from Ward's clusters, "ward" alone, or "complete" link on D2
    refine            passes of phase 4 in `fit`; 0 for none
    outlier_radii     a row farther than this from the closest centre is labelled -1; None: none is
    """

    def __init__(
        self,
        n_clusters: Any = 3,
        *,
        max_entries: int | None = None,
        memory: int | str | None = None,
        threshold: float = 0.0,
        threshold_on: str = "radius",
        distance: str = "d0",
        branching_factor: int = 16,
        page_size: int | str | None = None,
        merge_refinement: bool = False,
        method: str = "kmeans",
        refine: int = 1,
        outlier_radii: float | None = 6.0,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_entries = max_entries
        self.memory = memory
        self.threshold = threshold
        self.threshold_on = threshold_on
        self.distance = distance
        self.branching_factor = branching_factor
        self.page_size = page_size
        self.merge_refinement = merge_refinement
        self.method = method
        self.refine = refine
        self.outlier_radii = outlier_radii

    _fit: _Fit = None  # type: ignore[assignment]

    def check(self, n_features: int) -> None:
        """Refuse bad settings now, as `fit` would on rows of this many columns."""
        self._phase_1(whole("n_features", n_features, 1, checks.MAX_COLUMNS))

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """All four phases. Whatever was learned before is forgotten."""
        rows = checks.table(X)
        if not len(rows):
            raise InputError("X has no rows")
        passes = whole("refine", self.refine, 0, 1000)
        fit = self._start(rows.shape[1])
        placed = fit.summary.learn(rows)
        fit.clustering = self._cluster(fit.snapshot())
        fit.labels = fit.clustering.fit(rows, placed, passes)
        self._fit = fit
        self._note_columns(X, rows.shape[1])
        return self

    def fit_predict(self, X: ArrayLike, y: object = None) -> NDArray[np.int64]:
        return self.fit(X).labels_

    def partial_fit(self, X: ArrayLike | None = None, y: object = None) -> Self:
        """Phase 1 on more rows. Phases 2 and 3 run when a result is next asked for.

        Without X, that will use the present `n_clusters`, `method` and `outlier_radii`.
        """
        fit = self._fit
        if (
            type(X) is ndarray
            and X.dtype is _FLOAT
            and X.ndim == 2
            and fit is not None
            and (count := _enqueue(X, fit.queue, fit.length))
        ):
            fit.length += count
            fit.batch = count
            fit.clustering = fit.labels = None
        elif X is None:
            self._require_fitted()
            fit.clustering = fit.labels = None
        else:
            self._learn(X)
        return self

    def merge(self, other: "Birch") -> Self:
        """Learn all that another Birch has learned, within this one's budget. It is not changed."""
        if not isinstance(other, Birch):
            raise refusal("what a Birch merges", "another Birch", other)
        other._require_fitted()
        theirs = other._fit.snapshot()
        if self._fit is None:
            self._fit = self._start(other.n_features_in_)
            vars(self).update({k: v for k, v in vars(other).items() if k.endswith("_in_")})
        self._check_columns(list(getattr(other, "feature_names_in_", ())), other.n_features_in_)
        fit = self._fit
        fit.flush()
        fit.summary.merge(theirs)
        fit.batch, fit.clustering, fit.labels = 0, None, None
        return self

    def refine_centers(self, batches: Iterable[ArrayLike]) -> Self:
        """A pass of phase 4 after `partial_fit`: move the centres to the means of these rows."""
        with expecting("batches", "a list of tables, or an iterator over them", batches):
            tables = map(self._rows, batches)
        self._clustering.refine(tables)
        self._fit.labels = None
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        """The closest cluster of each row, or -1 for an outlier."""
        return self._clustering.label(self._rows(X))

    def transform(self, X: ArrayLike) -> Any:
        """Each row's distance from each of `subcluster_centers_`."""
        from scipy.spatial.distance import cdist

        centres = self.subcluster_centers_
        return self._as_output(cdist(self._rows(X), centres), X)

    def fit_transform(self, X: ArrayLike, y: object = None) -> Any:
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        return np.array([f"birch{n}" for n in range(len(self.subcluster_labels_))], object)

    @property
    def labels_(self) -> NDArray[np.int64]:
        """Of the rows of the last `fit` or `partial_fit`."""
        self._require_fitted()
        if self._fit.labels is None:
            self._fit.labels = self.predict(self._fit.last_batch())
        return self._fit.labels

    @property
    def cluster_centers_(self) -> Floats:
        return self._clustering.clusters.means.copy()

    @property
    def cluster_radii_(self) -> Floats:
        return self._clustering.clusters.radii.copy()

    @property
    def subcluster_centers_(self) -> Floats:
        return self._clustering.summary.entries().means

    @property
    def subcluster_radii_(self) -> Floats:
        return self._clustering.summary.entries().radii

    @property
    def subcluster_weights_(self) -> NDArray[np.int64]:
        return self._clustering.summary.entries().weights

    @property
    def subcluster_labels_(self) -> NDArray[np.int64]:
        return self._clustering.entry_labels

    @property
    def threshold_(self) -> float:
        return self._clustering.summary.threshold

    @property
    def n_off_grid_(self) -> int:
        return self._clustering.summary.off_grid

    @property
    def memory_(self) -> int:
        """The bytes that the tree takes."""
        self._require_fitted()
        return self._fit.summary.shape.size

    def __getstate__(self) -> tuple[int, dict[str, Any]]:
        if self._fit and not isinstance(self._fit.batch, int):
            # The labels of a large batch are far smaller than its rows.
            self._fit.labels, self._fit.batch = self.labels_, 0
        return STATE_VERSION, vars(self)

    def __setstate__(self, state: tuple[int, dict[str, Any]]) -> None:
        if state[0] != STATE_VERSION:
            raise InputError(f"this Birch was saved in version {state[0]}, not {STATE_VERSION}")
        vars(self).update(state[1])
        if self._fit:
            self._fit.queue = self._fit.queue.copy()  # joblib may have mapped it read-only

    @property
    def _clustering(self) -> "Clusters":
        self._require_fitted()
        if self._fit.clustering is None:
            self._fit.clustering = self._cluster(self._fit.snapshot())
        return self._fit.clustering

    def _phase_1(self, dims: int) -> tuple[Shape, float, int]:
        clusters = checks.phase_3(vars(self))[0] or 1
        shape = checks.shape(vars(self), dims, clusters)
        return shape, number("threshold", self.threshold, 0), clusters

    def _start(self, dims: int) -> _Fit:
        return _Fit(Summary(*self._phase_1(dims)), np.zeros((0, dims)))

    def _cluster(self, summary: Summary) -> "Clusters":
        wanted, method, outlier_radii = checks.phase_3(vars(self))
        strays = stray_weight(summary.rows // (wanted or 1)) if outlier_radii else 0
        if summary.off_grid > strays:
            summary.scatter()
        if method in ("kmeans", "ward"):
            return _by_centres(summary, wanted, method == "kmeans", outlier_radii)
        from motewise_sim.birch import linking

        if wanted is None:
            labels = linking.by_clusterer(summary.entries(), method)
        else:
            # Complete link would spend a cluster on each stray, so Ward's method finds them first.
            kept = _by_centres(summary, wanted, False, outlier_radii).entry_labels != OUTLIER
            labels = linking.complete_link(summary, wanted, kept)
        return linking.Partition(summary, labels, outlier_radii, compact=wanted is not None)

    def _rows(self, X: ArrayLike) -> Floats:
        rows = checks.table(X)
        self._check_columns(column_names(X), rows.shape[1])
        return rows

    def _learn(self, X: ArrayLike) -> None:
        rows = checks.table(X) if self._fit is None else self._rows(X)
        if not len(rows):
            if self._fit is None:
                raise InputError("X has no rows")
            return
        if self._fit is None:
            self._fit = self._start(rows.shape[1])
            self._note_columns(X, rows.shape[1])
        fit = self._fit
        fit.clustering = fit.labels = None
        if fit.length + len(rows) > len(fit.queue):
            fit.flush()
        if rows.size > _QUEUE_CELLS:
            fit.summary.learn(rows)
            fit.batch = rows.copy()  # `labels_` comes later, and callers reuse their buffers
            return
        if not len(fit.queue):
            fit.queue = np.zeros((_QUEUE_CELLS // rows.shape[1], rows.shape[1]))
        fit.batch = _enqueue(rows, fit.queue, fit.length)
        fit.length += fit.batch
