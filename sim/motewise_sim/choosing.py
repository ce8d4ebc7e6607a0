"""`k="auto"`: the fewest classes that describe the readings about as well as more would."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewise_sim.classes import Class
from motewise_sim.outcome import Evidence

MOST_CLASSES = 12
WORTH_A_CLASS = 0.03  # nats a reading: with many readings, BIC alone never stops
_PATIENCE = 2  # classes that bring nothing, after which no more are tried
_MOST_ROWS = 50_000  # that are scored
_BLUR = 1 / 32  # of the site's deviation, as in a mote's read-out

Floats = NDArray[np.float64]


def best_of(run: Callable[[int], Any]) -> Any:
    """Simulate 1, 2, 3... classes until more no longer pay. The best run, with its `evidence`."""
    trials: list[Any] = []
    best = 0
    while len(trials) < min(best + 1 + _PATIENCE, MOST_CLASSES):
        trials.append(run(len(trials) + 1))
        if not trials[-1].converged:  # its classes are no evidence
            return trials[-1]
        # Strays that one trial left out must not count against it.
        fewest = min(trials, key=lambda trial: trial.readings)
        fits, penalties = _scores([trial.classes for trial in trials], fewest.rows, fewest.owners)
        best = int(np.argmax(fits - penalties))
    scores = enumerate(zip(fits.tolist(), penalties.tolist(), strict=True))
    evidence = [Evidence(at + 1, fit, penalty, at == best) for at, (fit, penalty) in scores]
    return replace(trials[best], evidence=evidence)


def _scores(
    models: Sequence[list[Class]], rows: Floats, owners: NDArray[np.int64]
) -> tuple[Floats, Floats]:
    weights = 1 / np.bincount(owners)[owners]  # every mote weighs one
    shown = np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]
    rows, weights = rows[shown], weights[shown]
    blur = np.array([_blur(column) for column in rows.T])
    fits = np.array([np.average(_densities(rows, m, blur), weights=weights) for m in models])
    count, dims = weights.sum() ** 2 / (weights**2).sum(), rows.shape[1]
    bic = (dims + 1) * (dims + 2) / 2 * np.log(count) / (2 * count)
    return fits - fits[0], np.arange(len(models)) * max(bic, WORTH_A_CLASS)


def _blur(column: Floats) -> float:
    """The deviation that each class gains, so that no one value of a coarse sensor earns one."""
    values = np.unique(column)
    resolution = np.median(np.diff(values)) if len(values) > 3 else 0
    share = max(_BLUR, 1 / len(column))  # nor may one of a handful of readings
    return float(max(share * column.std(), resolution / 2)) if len(values) > 1 else 1.0


def _densities(rows: Floats, classes: list[Class], blur: Floats) -> Floats:
    """Each row's, as a logarithm and up to a constant."""
    terms = []
    for each in classes:
        covariance = each.covariance / np.outer(blur, blur) + np.eye(len(blur))
        gaps = (rows - each.mean) / blur
        distances = (gaps @ np.linalg.inv(covariance) * gaps).sum(axis=1)
        terms.append(np.log(each.share) - (distances + np.linalg.slogdet(covariance)[1]) / 2)
    return np.asarray(np.logaddexp.reduce(terms))
