import itertools
from array import array
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cf_scenarios
from cf_checks import check, entry_rows, mean_of_tree, sums_of_points, sums_of_tree
from cf_scenarios import TOP, heavy_row
from motewise.birch import feature, nodes
from motewise.birch.entries import THRESHOLD
from motewise.birch.outliers import OutlierTree
from motewise.birch.tree import CFTree
from motewise_sim import unix_port

coordinates = st.one_of(st.sampled_from([0, 1, TOP - 1, TOP]), st.integers(0, TOP))
shapes = st.fixed_dictionaries(
    {
        "max_entries": st.integers(2, 20),
        "branching": st.integers(3, 6),
        "leaf_size": st.integers(3, 6),
        "distance": st.integers(0, 4),
        "on_diameter": st.booleans(),
        "refine": st.booleans(),
    }
)


def flat(points):
    return array("i", np.asarray(points, np.int32).tobytes())


def learned(points, max_entries=32, **options):
    tree = CFTree(len(points[0]), max_entries, **options)
    tree.learn_many(flat(points), len(points))
    return tree


def exported(tree):
    """Weights, means and covariances."""
    dims = tree.dims
    out = array("i", [0] * (tree.count * (1 + dims + dims * (dims + 1) // 2)))
    rows = np.array(out if tree.export(out) else []).reshape(tree.count, -1)
    covariances = np.zeros((tree.count, dims, dims))
    low, high = np.tril_indices(dims)
    covariances[:, low, high] = covariances[:, high, low] = rows[:, 1 + dims :] - 2**29
    return rows[:, 0], rows[:, 1 : 1 + dims] / 256, covariances


def test_the_papers_example_of_a_feature():
    assert sums_of_tree(learned([[3, 4]], wide=True)) == [1, 3, 4, 25]


@settings(max_examples=60)
@given(shapes, st.integers(1, 8), st.booleans(), st.integers(0, 2**32), st.integers(1, 14))
def test_invariants_and_exact_sums_hold_after_every_operation(shape, dims, wide, seed, bits):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 2 ** (2 * bits if wide else bits), (60, dims)).tolist()
    tree = CFTree(dims, wide=wide, **shape)
    size = len(tree.words)
    for point in points:
        tree.learn(array("i", point))
        check(tree)
        while tree.busy and rng.random() < 0.9:
            tree.step()
            check(tree)
    assert sums_of_tree(tree) == sums_of_points(points, tree.words[feature.MOMENTS])
    tree.fade(int(rng.integers(0, 32768)))
    while tree.busy:
        tree.step()
        check(tree)
    assert len(tree.words) == size


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("branching", [3, 4, 7, 11])
def test_points_in_order_never_run_out_of_nodes(branching, refine):
    tree = CFTree(1, 200, branching, branching, refine=refine)
    for value in itertools.chain(range(0, TOP, 40), range(TOP, 0, -70)):
        tree.learn(array("i", [value]))
        tree.settle()
        assert tree.words[nodes.ROOT] and tree.count <= 200
    check(tree)


@given(st.lists(st.tuples(coordinates, coordinates, coordinates), min_size=1, max_size=40))
def test_an_export_has_the_mean_and_covariance_of_the_points(points):
    tree = CFTree(3, 4)
    tree.words[THRESHOLD] = tree.words[feature.FAR]
    tree.learn_many(flat(points), len(points))
    (weight,), (mean,), (covariance,) = exported(tree)
    assert weight == len(points)
    assert mean == pytest.approx(np.mean(points, axis=0), abs=1 / 256)
    assert covariance == pytest.approx(np.cov(np.transpose(points), ddof=0), abs=0.52)


@pytest.mark.parametrize("on_diameter", [False, True])
def test_entries_stay_under_the_threshold(on_diameter):
    tree = learned(np.random.default_rng(0).normal(8000, 900, (5000, 3)), on_diameter=on_diameter)
    weights, _, covariances = exported(tree)
    sizes = np.trace(covariances, axis1=1, axis2=2)
    if on_diameter:
        sizes *= 2 * weights / np.maximum(weights - 1, 1)
    assert tree.threshold / 2 < sizes.max() <= tree.threshold * 1.01


def test_when_the_steps_are_taken_does_not_matter():
    points = np.random.default_rng(1).integers(0, TOP, (500, 2))
    lazy = CFTree(2, 32)
    for point in points:
        lazy.learn(flat(point))
    lazy.settle()
    assert lazy.words == learned(points).words


@pytest.mark.parametrize("dims", [1, 4, 8])
@pytest.mark.parametrize("drift", [0, 2])
def test_a_rebuild_leaves_most_of_the_budget_in_use(dims, drift):
    noise = np.random.default_rng(dims).normal(0, 100, (4000, dims))
    points = noise + 2000 + drift * np.arange(4000)[:, None]
    tree = learned(points[:100])
    for batch in points[100:].reshape(-1, 10, dims):
        tree.learn_many(flat(batch), 10)
        assert 20 <= tree.count <= 32


def test_a_heavy_entry_does_not_swallow_a_stray():
    tree = learned([[5000]] * 100_000)
    tree.words[THRESHOLD] = 10**2
    tree.learn(array("i", [6000]))
    assert sorted(exported(tree)[0]) == [1, 100_000]


def test_identical_readings_make_one_entry():
    tree = learned([[77, 9000]] * 10_000, branching=3, leaf_size=3)
    check(tree)
    assert (tree.count, tree.weight, tree.threshold) == (1, 10_000, 0)
    assert not exported(tree)[2].any()


def test_ten_million_readings_keep_exact_sums():
    points = np.random.default_rng(2).integers(0, 2, (1000, 2)) * TOP
    tree = CFTree(2, 2)
    batch = flat(np.tile(points, (100, 1)))
    for _ in range(100):
        tree.learn_many(batch, 100_000)
    assert sums_of_tree(tree) == [10_000 * value for value in sums_of_points(points.tolist(), 3)]


def test_the_mean_still_moves_at_a_count_of_2_to_the_24():
    tree = OutlierTree(1, 4)
    tree.words[THRESHOLD] = 100
    tree.learn_row(heavy_row(tree, [5000], 2**24), 0)
    tree.learn(array("i", [5001]))
    assert tree.count == 1
    assert mean_of_tree(tree) == [5000 + Fraction(1, 2**24 + 1)]


def test_weights_halve_at_their_limit():
    tree = OutlierTree(1, 4)
    tree.learn_row(heavy_row(tree, [5000], 2**29 - 5), 0)
    tree.learn_many(array("i", [5000] * 8), 8)
    assert tree.weight == 2**28 + 3


def test_sums_are_exact_at_the_bounds():
    tree = CFTree(8, 4)
    runs = zip(cf_scenarios.extreme_points(), cf_scenarios.extremes(), strict=True)
    for weighted, (words, _, _) in runs:
        tree.words[:] = array("i", words)
        check(tree)
        parts = [np.array(sums_of_points([point], 36)) * weight for point, weight in weighted]
        assert tree.count == 1 and sums_of_tree(tree) == list(sum(parts))


@pytest.mark.parametrize(("dims", "bits"), [(1, 30), (2, 30), (64, 27), (4096, 24)])
@pytest.mark.parametrize("weights", [(2**30 - 9, 2**30 - 9, 1, 1), (1, 2**31 - 99, 2, 1), (1,) * 4])
def test_wide_sums_are_exact_at_the_bounds(dims, bits, weights):
    tree = OutlierTree(dims, 2, wide=True)
    tree.words[THRESHOLD] = tree.words[feature.FAR]
    points = [[0] * dims, [2**bits - 1] * dims] * 2
    parts = []
    for point, weight in zip(points, weights, strict=True):
        tree.learn_row(heavy_row(tree, point, weight), 0)
        parts.append(np.array(sums_of_points([point], 1), object) * weight)
    assert tree.count == 1 and sums_of_tree(tree) == list(sum(parts))


def test_queries_are_right_and_change_nothing_even_during_a_rebuild():
    tree = CFTree(3, 8)
    out = array("i", [0] * 7)
    assert tree.nearest(array("i", [1, 2, 3]), out) == -1
    assert tree.export(array("i")) == 0
    for point, query in np.random.default_rng(3).integers(0, 9000, (200, 2, 3)):
        tree.learn(flat(point))
        tree.step()
        tree.step()
        before = bytes(tree.words)
        apart = tree.nearest(flat(query), out)
        weights, means, covariances = exported(tree)
        assert bytes(tree.words) == before
        distances = ((np.floor(means) - query) ** 2).sum(axis=1)
        best = distances.argmin()
        assert (apart, out[0]) == (distances[best], weights[best])
        assert list(out[1:4]) == np.floor(means[best]).tolist()
        assert list(out[4:]) == pytest.approx(covariances[best].diagonal(), abs=2)


def test_fading_halves_weights_and_keeps_means_and_covariances():
    tree = learned(np.random.default_rng(4).normal(12000, 300, (100_000, 2)), 4)
    weights, means, covariances = exported(tree)
    threshold = tree.threshold
    for _ in range(16):
        tree.fade()
    tree.settle()
    after = exported(tree)
    heavy = weights > 1000
    assert after[0][after[0] > 500] == pytest.approx(weights[heavy] / 2, rel=0.002)
    assert after[1][after[0] > 500] == pytest.approx(means[heavy], abs=0.02)
    assert after[2][after[0] > 500] == pytest.approx(covariances[heavy], abs=1)
    assert tree.threshold == pytest.approx(threshold / 2, rel=0.002)


def test_the_gentlest_fading_is_not_lost_to_rounding():
    tree = learned([[9]] * 200)
    for _ in range(22_713):  # (32767 / 32768) ** 22713 is a half
        tree.fade(32767)
    assert tree.weight == pytest.approx(100, abs=1)


def test_old_entries_fade_away_and_new_ones_take_their_places():
    rng = np.random.default_rng(5)
    tree = learned(rng.integers(0, 6000, (3000, 2)))
    wide_threshold, old_weights = tree.threshold, [3000]
    for _ in range(200):
        tree.fade()
        tree.learn_many(flat(rng.normal(12000, 30, (20, 2))), 20)
        check(tree)
        assert len(set(entry_rows(tree))) == tree.count
        weights, means, _ = exported(tree)
        old_weights.append(weights[means[:, 0] < 9000].sum())
    assert old_weights == sorted(old_weights, reverse=True) and old_weights[-1] == 0
    assert tree.threshold < wide_threshold / 200 and tree.count >= 16


def test_years_of_fading_leave_no_drift():
    """A half-life of a week, a reading every 5 minutes, for five years."""
    rng = np.random.default_rng(6)
    covariance = np.array([[400.0, -150], [-150, 100]])
    tree = CFTree(2, 32)
    for _ in range(16 * 52 * 5):
        tree.learn_many(flat(rng.multivariate_normal([15000.5] * 2, covariance, 126)), 126)
        tree.fade()
    tree.settle()
    weights, means, covariances = exported(tree)
    within = np.average(covariances, axis=0, weights=weights)
    assert tree.weight == pytest.approx(126 * 31379 / (32768 - 31379), rel=0.02)
    assert np.average(means, axis=0, weights=weights) == pytest.approx([15000] * 2, abs=1)
    assert within + np.cov(means.T, fweights=weights) == pytest.approx(covariance, rel=0.07)


def test_a_cleared_tree_is_as_new():
    tree = learned(np.random.default_rng(7).integers(0, TOP, (300, 4)))
    tree.clear()
    assert tree.words == CFTree(4, 32).words


def test_bad_arguments_are_refused():
    for arguments in ((0, 8), (9, 8), (2, 1), (2, 8, 2)):
        with pytest.raises(ValueError, match="a tree takes"):
            CFTree(*arguments)
    tree = learned([[1, 2], [3, 4]])
    with pytest.raises(ValueError, match="not 2 points"):
        tree.learn_many(array("i", [1, 2, 3]), 2)
    with pytest.raises(ValueError, match="2 coordinates"):
        tree.learn(array("i", [1]))
    with pytest.raises(ValueError, match="no room"):
        tree.export(array("i", [0] * 11))
    with pytest.raises(ValueError, match="keep"):
        tree.fade(40000)


def test_products_match_python():
    assert all(value * times // over == got for value, times, over, got in cf_scenarios.products())


@pytest.mark.parametrize("name", cf_scenarios.SCENARIOS)
def test_micropython_gives_the_same_words(name):
    assert cf_scenarios.run_on(None, name) == cf_scenarios.SCENARIOS[name]()


def test_a_tree_loads_only_phase_1():
    loaded = unix_port.run(
        "import sys, array; from motewise.birch.tree import CFTree\n"
        "tree = CFTree(2, 8); tree.learn_many(array.array('i', range(999)), 400)\n"
        "tree.fade(); tree.settle()\n"
        "print(*sorted(m[15:] for m in sys.modules if m.startswith('motewise.birch.')))"
    )
    assert loaded.split() == [
        "additivity",
        "distances",
        "entries",
        "feature",
        "nodes",
        "refinement",
        "tree",
    ]
