"""The read-out's integer algebra, against NumPy's floats, and classes that cross."""

import numpy as np
import pytest

import deployments
from mixture_checks import blobs, finish, grid_config, hand_over, pool_of, sheets
from motewise.base.arithmetic import BIAS, BIT
from motewise.base.rng import Rng
from motewise.mixture.moments import LIMIT, SCRATCH, STRIDE, factor
from motewise.mixture.pool import Pool
from motewise.mixture.readout.em import deviation, make_class
from motewise.mixture.readout.matrices import product, sweep
from motewise.mixture.rows import table
from motewise_sim.classes import describe


def with_rows(*moments):
    """A table of these (mean, covariance), in steps, and its rows."""
    dims = len(moments[0][0])
    words = table(0, True, [1] * dims)
    for mean, covariance in moments:
        cells = [1, *(256 * mean), *(BIAS + 4 * covariance[np.tril_indices(dims)]), 0, 0, 0]
        words.extend(round(cell) for cell in cells)
    return words, *range(SCRATCH + words[STRIDE], len(words), words[STRIDE])


def with_matrices(*matrices):
    """A table of these, in BITs, and their names."""
    words = table(0, True, [1] * (len(matrices[0]) - 1))
    first = len(words)
    words.extend(BIAS + round(BIT * x) for matrix in matrices for x in matrix.flat)
    return words, *range(first, len(words), matrices[0].size)


def matrix_at(words, at, size):
    return (np.reshape(words[at : at + size * size], (size, size)) - BIAS) / BIT


@pytest.mark.parametrize("spread", [30, 2000])
@pytest.mark.parametrize("dims", [1, 3, 8])
def test_a_deviation_is_the_mean_squared_mahalanobis_distance(dims, spread):
    random = np.random.default_rng(dims)
    own, shape = (root @ root.T / dims for root in random.normal(0, spread, (2, dims, dims + 2)))
    gap = random.normal(0, spread, dims)
    words, row, group = with_rows((8000 + gap, own), (np.full(dims, 8000), shape))
    factor(words, SCRATCH, row)
    make_class(words, group)
    expected = np.trace(np.linalg.solve(shape, own + np.outer(gap, gap)))
    assert deviation(words, row, group, 0) / 2**14 == pytest.approx(expected, rel=0.005)


def test_a_class_that_rounding_has_left_singular_still_fits_its_own_plane_alone():
    line = np.array([1.0, 7.0])
    shape, centre = 300**2 * np.outer(line, line), np.full(2, 8000)
    words, along, across, group = with_rows(
        (centre + 300 * line, np.eye(2) / 4),
        (centre + np.array([300, 0]), np.eye(2) / 4),
        (centre, shape),
    )
    make_class(words, group)
    factor(words, SCRATCH, along)
    assert deviation(words, along, group, 0) / 2**14 == pytest.approx(2, abs=0.2)
    assert deviation(words, across, group, 0) == LIMIT


def test_a_product_is_right_though_its_terms_overflow():
    a = np.array([[3000.0, 1.5], [3000.0, -2.25]])
    b = np.array([[4000.5, 0.5], [-4000.0, 0.25]])
    words, into, first, second = with_matrices(np.eye(2), a, b)
    product(words, into, into, first, second, 1, 2, 2, 16)
    assert matrix_at(words, into, 2) == pytest.approx(np.eye(2) + (a.T @ b) * [[1], [0]])


@pytest.mark.parametrize("scale", [0.1, 1, 100])
@pytest.mark.parametrize("dims", [3, 8])
def test_a_sweep_inverts(dims, scale):
    root = np.random.default_rng(dims).normal(size=(dims + 1, 3 * dims))
    whole = scale * root @ root.T / (3 * dims)
    words, matrix, spare = with_matrices(whole, whole)
    determinant = sweep(words, matrix, spare) / BIT - 16 * dims
    inverse, edge = np.linalg.inv(whole[:-1, :-1]), whole[:-1, -1:]
    corner = whole[-1, -1] - edge.T @ inverse @ edge
    expected = np.block([[-inverse, inverse @ edge], [edge.T @ inverse, corner]])
    assert matrix_at(words, matrix, dims + 1) == pytest.approx(expected, rel=0.01, abs=0.005)
    assert determinant == pytest.approx(np.log2(np.linalg.det(whole[:-1, :-1])), abs=0.01)


def test_a_sweep_refuses_an_indefinite_matrix():
    whole = np.array([[1.0, 2, 0], [2, 1, 0], [0, 0, 1]])
    assert sweep(*with_matrices(whole, whole)) == 0


def parted_and_whole(by_mote, k):
    """The classes under funnel and under diffuse, which parts no component."""
    found = []
    for schedule in "funnel", "diffuse":
        config = grid_config(len(by_mote[0][0]), k, schedule=schedule)
        sink = Pool(config)
        for points in by_mote:
            hand_over(pool_of(config, points), sink)
        found.append(describe(finish(sink.read_out()), config))
    return found


@pytest.mark.parametrize("seed", range(3))
def test_parting_fits_fresh_readings_of_classes_that_cross_better(seed):
    rng = Rng(seed)
    parted, whole = parted_and_whole([sheets(rng, 3, 60) for _ in range(30)], 3)
    fresh = np.array(sheets(rng, 3, 2000))
    assert deployments.score(fresh, parted, 25) > deployments.score(fresh, whole, 25) + 0.1


def test_parting_leaves_classes_that_lie_apart_as_they_are():
    rng = Rng(0)
    parted, whole = parted_and_whole([blobs(rng, 4, 60) for _ in range(5)], 4)
    assert parted == whole
