"""A run's clusters or classes, scored against labels that are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewise_host.tables.columns import find_name
from motewise_host.tables.source import FleetSource, Source
from motewise_host.tables.table import read_table
from motewise_sim.errors import InputError

Labels = NDArray[Any]  # of integers
Points = NDArray[np.float64]


@dataclass(frozen=True)
class LabelColumn:
    """The column of a run's data that holds the labels, and how the run reads that data."""

    name: str
    source: Source

    def in_files(self, paths: list[Path]) -> "LabelColumn":
        return replace(self, source=replace(self.source, data=paths))

    def is_among(self, features: Sequence[str]) -> bool:
        return len(self._without(features)) < len(features)

    def other_features(self, motes: bool) -> list[str] | None:
        """The command's own choice of features, less this column. None if it would not take it."""
        features = read_table(self.source, motes=motes).features
        return self._without(features) if self.is_among(features) else None

    def read(self, features: list[str]) -> tuple[Points, Labels]:
        """The rows, and each one's label as a number from 0, or -1 for an empty cell."""
        if self.is_among(features):
            raise InputError(f"{self.name} holds the labels, so it cannot be a feature too")
        # Labels are names, as motes' are, so they are read as those.
        picked: dict[str, Any] = {"features": ",".join(features), "mote_column": self.name}
        table = read_table(FleetSource(**vars(self.source) | picked))
        assert table.motes is not None
        return table.values, table.motes

    def _without(self, features: Sequence[str]) -> list[str]:
        try:
            at = find_name(self.name, features, "the table")
        except InputError:
            return list(features)
        return [*features[:at], *features[at + 1 :]]


def likeliest(points: Points, classes: Sequence[Mapping[str, Any]], spreads: bool) -> Labels:
    """Each row's class: the likeliest, or without `spreads` that with the closest mean."""
    costs = []
    for each in classes:
        offsets = points - each["mean"]
        if not spreads:
            costs.append((offsets**2).sum(axis=1))
            continue
        factor = np.linalg.cholesky(each["covariance"])
        squares = (np.linalg.solve(factor, offsets.T) ** 2).sum(axis=0)
        costs.append(squares / 2 + np.log(factor.diagonal()).sum() - np.log(each["share"]))
    return np.argmin(costs, axis=0)


def scores(truth: Labels, found: Labels) -> dict[str, float]:
    """The adjusted Rand index, normalised mutual information and purity. Noise is one cluster."""
    if not len(truth):
        raise InputError("no row has both a label and every feature")
    pairs, both = np.unique((found.astype(np.int64) + 1) << 32 | truth, return_counts=True)
    clusters = np.unique(pairs >> 32, return_inverse=True)[1]
    sizes = np.bincount(clusters, both), np.unique(truth, return_counts=True)[1]

    ours, theirs = map(_pairs, sizes)
    chance = ours * theirs / max(_pairs(np.array([len(truth)])), 1)
    best = (ours + theirs) / 2
    entropies = sum(map(_entropy, sizes))
    majorities = np.zeros(len(sizes[0]), np.int64)
    np.maximum.at(majorities, clusters, both)
    return {
        "ari": (_pairs(both) - chance) / (best - chance) if best > chance else 1.0,
        "nmi": max(2 - 2 * _entropy(both) / entropies, 0.0) if entropies else 1.0,
        "purity": float(majorities.sum() / len(truth)),
    }


def _pairs(counts: NDArray[Any]) -> float:
    return float((counts * (counts - 1.0)).sum() / 2)


def _entropy(counts: NDArray[Any]) -> float:
    shares = counts / counts.sum()
    return float(-(shares * np.log(shares)).sum())
