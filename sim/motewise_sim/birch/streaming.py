"""All four phases over batches that are read only once and need not fit in memory."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from motewise_sim.birch.estimator import Birch
from motewise_sim.birch.grid import Floats
from motewise_sim.errors import InputError

_SPOOL_IN_MEMORY = 32 << 20
_SAMPLE_CELLS = 40_000


@dataclass
class StreamResult:
    model: Birch
    sizes: NDArray[np.int64]  # rows in each cluster
    outliers: int
    skipped: int
    sample: Floats  # some rows, drawn at random, and their labels
    sample_labels: NDArray[np.int64]
    warnings: list[str]

    @property
    def points(self) -> int:
        return int(self.sizes.sum()) + self.outliers

    @property
    def headline(self) -> str:
        return (
            f"Clusters: {len(self.sizes):,}, of {self.points:,} rows. Outliers: {self.outliers:,}."
        )

    @property
    def about_tree(self) -> str:
        model = self.model
        return (
            f"Entries in the tree: {len(model.subcluster_labels_):,},"
            f" in {model.memory_ / 1024:,.0f} kB, under a threshold of {model.threshold_:.4g}."
        )

    def table(
        self, features: list[str], most_lines: int, most_columns: int
    ) -> tuple[list[str], list[list[Any]]]:
        """A header, and a line for each of the largest clusters."""
        centres, radii = self.model.cluster_centers_, self.model.cluster_radii_
        lines = [
            [label, f"{self.sizes[label]:,}", f"{radii[label]:.3g}"]
            + [_rounded(value, radii[label]) for value in centres[label, :most_columns]]
            for label in np.argsort(-self.sizes, kind="stable")[:most_lines].tolist()
        ]
        return ["Cluster", "Rows", "Radius", *features[:most_columns]], lines

    def summary(self) -> dict[str, Any]:
        model = self.model
        return {
            "points": self.points,
            "skipped": self.skipped,
            "clusters": len(self.sizes),
            "outliers": self.outliers,
            "off_grid": model.n_off_grid_,
            "entries": len(model.subcluster_labels_),
            "threshold": model.threshold_,
            "memory": model.memory_,
            "sizes": self.sizes,
            "centers": model.cluster_centers_,
            "radii": model.cluster_radii_,
        }


def _rounded(value: float, radius: float) -> str:
    """With the digits that tell apart clusters of this radius, whatever the offset."""
    digits = 3 + math.log10(abs(value) / radius) if value and radius else 7
    return f"{value:.{min(max(math.ceil(digits), 6), 15)}g}"


def cluster_stream(
    model: Birch,
    batches: Iterable[Floats],
    labels_file: IO[str] | None = None,
    progress: Callable[[str, float], None] = lambda stage, share: None,
) -> StreamResult:
    """Fit `model`, and write a label per row to the file. A row with a NaN is skipped, as -1.

    The rows wait for phase 4 in a temporary file, since parsing them again would take far longer.
    """
    with SpooledTemporaryFile(_SPOOL_IN_MEMORY) as spool:
        shapes = []
        for batch in batches:
            spool.write(batch.tobytes())
            shapes.append(batch.shape)
            if len(rows := _complete(batch)[0]):
                model.partial_fit(rows)
            progress("Reading", 0)
        if not model.__sklearn_is_fitted__():
            raise InputError("no row has every feature, within its range")

        def again(stage: str) -> Iterator[Floats]:
            spool.seek(0)
            for number, shape in enumerate(shapes):
                progress(stage, (number + 1) / len(shapes))
                yield np.frombuffer(bytearray(spool.read(8 * math.prod(shape)))).reshape(shape)

        count = len(model.cluster_centers_)
        for _ in range(model.refine):
            model.refine_centers(_complete(batch)[0] for batch in again("Refining"))

        total = sum(shape[0] for shape in shapes)
        share = min(1, _SAMPLE_CELLS / min(model.n_features_in_, 20) / total)
        chance = np.random.default_rng(0)
        texts = np.array([f"{label}\n" for label in [*range(count), -1]], object)
        tally = np.zeros(count + 1, np.int64)
        samples, sample_labels = [], []
        for batch in again("Labelling"):
            rows, complete = _complete(batch)
            labels = model.predict(rows)
            tally += np.bincount(labels + 1, minlength=count + 1)
            drawn = chance.random(len(rows)) < share
            samples.append(rows[drawn])
            sample_labels.append(labels[drawn])
            if labels_file:
                everyone = np.full(len(batch), -1)
                everyone[complete] = labels
                labels_file.write("".join(texts[everyone].tolist()))

    notes = []
    if isinstance(model.n_clusters, int) and count < model.n_clusters:
        notes.append(f"the tree has too few distinct entries for {model.n_clusters:,} clusters")
    return StreamResult(
        model,
        tally[1:],
        int(tally[0]),
        total - int(tally.sum()),
        np.concatenate(samples),
        np.concatenate(sample_labels),
        notes,
    )


def _complete(batch: Floats) -> tuple[Floats, NDArray[np.bool_] | slice]:
    missing = np.isnan(batch)
    if not missing.any():
        return batch, slice(None)
    complete = np.asarray(~missing.any(axis=1))
    return batch[complete], complete
