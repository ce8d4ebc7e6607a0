"""The integer distance, against NumPy in float64."""

from array import array
from types import SimpleNamespace

import numpy as np
import pytest

from motewise.verdict.classes import site_table
from motewise.verdict.gaussians import nearest

FLOOR = 16


def table_of(*classes):
    """From (weight, mean, covariance), with ids from 0."""
    dims = len(classes[0][1])
    rows = [
        (number, weight, [int(256 * x) for x in mean], covariance[np.tril_indices(dims)].tolist())
        for number, (weight, mean, covariance) in enumerate(classes)
    ]
    return site_table(SimpleNamespace(classes=lambda: rows, weight=sum(r[1] for r in rows)), dims)


def measure(table, point, limit=0):
    work = array("i", [0] * 9)
    found = nearest(table, work, array("i", map(int, point)), len(point), limit)
    return found / 256, (work[8] >> 1) - 1, work[8] & 1


def random_gaussian(rng, dims):
    """Deviations from 1 to 4,000 steps side by side, with correlations up to 1."""
    factor = rng.standard_normal((dims, rng.integers(1, dims + 2)))
    factor *= np.exp(rng.uniform(0, 8.3, (dims, 1))) / np.linalg.norm(factor, axis=1, keepdims=True)
    return rng.integers(0, 16384, dims), np.round(factor @ factor.T).astype(int)


def oracle(mean, covariance, point):
    widened = covariance + np.diag(np.diag(covariance) / 32 + FLOOR**2)
    return np.sqrt((point - mean) @ np.linalg.solve(widened, point - mean))


@pytest.mark.parametrize("dims", range(1, 9))
def test_a_distance_is_within_two_percent_near_and_far(dims):
    rng = np.random.default_rng(dims)
    for _ in range(150):
        mean, covariance = random_gaussian(rng, dims)
        table = table_of((1, mean, covariance))
        spread = covariance + np.eye(dims) * FLOOR**2
        for reach in 0.5, 1, 3, 10, 1000:
            point = np.round(
                rng.multivariate_normal(mean, spread * reach**2, method="cholesky")
            ).clip(0, 16383)
            expected = min(oracle(mean, covariance, point), 4096)
            assert measure(table, point)[0] == pytest.approx(expected, rel=0.02, abs=1 / 256)


@pytest.mark.parametrize("dims", range(1, 9))
def test_a_distance_never_falls_along_a_ray(dims):
    rng = np.random.default_rng(dims)
    for _ in range(20):
        _, covariance = random_gaussian(rng, dims)
        table = table_of((1, np.zeros(dims), covariance))
        direction = rng.integers(1, 4, dims)
        steps = np.unique(np.geomspace(1, 16383 // direction.max(), 200).astype(int))
        found = [measure(table, direction * step)[0] for step in steps]
        assert found == sorted(found)


def test_a_point_nearer_to_a_tight_class_can_belong_to_a_wide_one():
    table = table_of((5, [5000], np.array([[20**2]])), (5, [6000], np.array([[600**2]])))
    assert measure(table, [5020], 1500)[1] == 0
    assert measure(table, [5100], 1500)[1] == 1
    assert measure(table, [16000], 1500)[1] == -1


def test_a_class_under_a_tenth_is_rare():
    table = table_of((95, [5000], np.array([[400]])), (5, [9000], np.array([[400]])))
    assert measure(table, [5000], 1500)[1:] == (0, 0)
    assert measure(table, [9000], 1500)[1:] == (1, 1)


def test_a_slice_of_a_large_class_and_one_of_many_alike_are_not_rare():
    table = table_of((92, [5000], np.array([[500**2]])), (8, [6000], np.array([[400]])))
    assert measure(table, [6000], 1500)[1:] == (1, 0)
    table = table_of(*[(1, [1000 * n], np.array([[400]])) for n in range(12)])
    assert measure(table, [6000], 1500)[1:] == (6, 0)
