from array import array

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import adjusted_rand_score

from cf_checks import check, entry_rows, sums_of_points, sums_of_row, sums_of_tree, total
from motewise.birch import centres, feature, nodes
from motewise.birch.clusters import Clusters
from motewise.birch.distances import distance, spread
from motewise.birch.entries import ENTRY_WORDS, PROBE, THRESHOLD
from motewise.birch.outliers import OutlierTree, condense
from motewise.birch.tree import CFTree
from motewise.birch.ward import rank_product


def flat(points):
    return array("i", np.asarray(points, np.int32).tobytes())


def learned(points, max_entries, aside=0, **options):
    tree = OutlierTree(points.shape[1], max_entries, aside, **options)
    tree.learn_many(flat(points), len(points))
    return tree


def found(tree, wanted, k_means=True, radii=6):
    clusters = Clusters(tree, radii)
    list(clusters.find(wanted, k_means))
    return clusters


def labels_of(clusters, points, guess=0):
    labels = array("i", [guess] * len(points))
    clusters.label(flat(points), labels, len(points))
    return np.array(labels)


def centres_of(clusters, dims):
    w = clusters.words
    rows = np.array(w[w[centres.CENTRES] : w[centres.SUMS]]).reshape(clusters.count, -1)
    return rows[:, 2 : 2 + dims]


def sums_with_aside(tree):
    """The side array has no header, so its rows are read as if they followed the tree's words."""
    both, size = tree.words + tree.aside, tree.words[ENTRY_WORDS]
    rows = [row for row in range(len(tree.words) + 1, len(both), size) if both[row]]
    aside = [sums_of_row(both, row, tree.words[feature.MOMENTS]) for row in rows]
    return total([sums_of_tree(tree), *aside])


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.integers(1, 8), st.booleans())
def test_distances_match_brute_force_on_the_raw_points(seed, dims, wide):
    rng = np.random.default_rng(seed)
    top = 2**24 if wide else 2000
    a, b = (rng.integers(0, top, (rng.integers(1, 30), dims)) + rng.integers(top) for _ in "ab")
    tree = CFTree(dims, 4, wide=wide)
    w, size = tree.words, tree.words[ENTRY_WORDS]
    rows = w[PROBE] + size, w[PROBE] + 2 * size
    for row, points in zip(rows, (a, b), strict=True):
        single = CFTree(dims, 4, wide=wide)
        single.words[THRESHOLD] = w[feature.FAR]
        single.learn_many(flat(points), len(points))
        w[row : row + size] = single.words[entry_rows(single)[0] :][:size]

    def scatter(points):
        return ((points - points.mean(axis=0)) ** 2).sum()

    union, between = np.concatenate([a, b]), a.mean(axis=0) - b.mean(axis=0)
    d0, d1, d2, d3, d4 = (distance(w, kind, *rows) for kind in range(5))
    step = 2 * dims**0.5  # centres are whole steps of the grid
    assert d0**0.5 == pytest.approx(np.linalg.norm(between), abs=step)
    assert d1 == pytest.approx(np.abs(between).sum(), abs=dims)
    assert d2**0.5 == pytest.approx((cdist(a, b) ** 2).mean() ** 0.5, abs=step)
    assert d3**0.5 == pytest.approx((pdist(union) ** 2).mean() ** 0.5, abs=step)
    increase = scatter(union) - scatter(a) - scatter(b)
    assert d4**0.5 == pytest.approx(increase**0.5, abs=step * len(union) ** 0.5)
    assert spread(w, rows[0]) ** 0.5 == pytest.approx((scatter(a) / len(a)) ** 0.5, abs=step)


@given(st.lists(st.integers(1, 2**61), min_size=2, max_size=2), st.data())
def test_the_rank_of_a_product_follows_the_product(values, data):
    (a, c), (b, d) = values, (data.draw(st.integers(1, 2**31)) for _ in "bd")
    assert 0 < rank_product(a, b) < 2**30
    assert rank_product(a, b) < rank_product(c, d) or a * b * 1.001 >= c * d


def test_merging_refinement_packs_sorted_points_into_fewer_nodes():
    def nodes_used(refine):
        points = np.random.default_rng(0).integers(0, 16000, (1500, 2))
        w = learned(points[points[:, 0].argsort()], 2000, refine=refine).words
        every = range(w[nodes.NODES] + nodes.IS_LEAF, len(w), w[nodes.NODE_WORDS])
        return sum(w[node - nodes.SIZE] > 0 for node in every)

    assert nodes_used(True) < nodes_used(False)


@pytest.mark.parametrize("wide", [False, True])
def test_outliers_set_aside_keep_the_threshold_low_and_are_never_lost(wide):
    rng = np.random.default_rng(1)
    points = rng.normal(8000, 100, (5000, 2)).astype(int)
    points[::125] = rng.integers(0, 16000, (40, 2))
    tree = OutlierTree(2, 32, 40, wide=wide)
    for point in points:
        tree.learn(flat(point))
        tree.step()
    tree.settle()
    check(tree)
    assert tree.weight < 5000
    assert sums_with_aside(tree) == sums_of_points(points.tolist(), tree.words[feature.MOMENTS])
    assert tree.threshold < learned(points, 32, wide=wide).threshold / 10


def test_a_possible_outlier_goes_back_once_an_entry_will_absorb_it():
    rng = np.random.default_rng(2)
    tree = learned(rng.integers(0, 100, (2000, 1)), 8, 20)
    tree.learn_many(flat([400, *rng.integers(100, 130, 2000)]), 2001)
    assert 400 in tree.aside[1 + feature.CENTRE :: 6]
    tree.learn_many(flat(rng.integers(0, 16000, 50_000)), 50_000)
    aside = np.reshape(tree.aside[1:], (20, 6))
    assert not (aside[aside[:, 0] > 0, feature.CENTRE] == 400).any()
    assert tree.weight + aside[:, 0].sum() == 54_001


def test_what_is_set_aside_fades_too():
    tree = learned(np.vstack([[[3000]], np.random.default_rng(2).integers(0, 99, (900, 1))]), 8, 1)
    assert tree.aside[1] == 1
    tree.fade(0)
    tree.settle()
    assert (tree.aside[1], tree.weight, tree.count) == (0, 0, 0)


@pytest.mark.parametrize("wide", [False, True])
def test_merged_and_condensed_trees_keep_exact_sums(wide):
    points = np.random.default_rng(3).integers(0, 16000, (2000, 3))
    tree, other = (learned(half, 64, 8, wide=wide) for half in (points[:700], points[700:]))
    before = other.words[:]
    for _ in tree.merge(other):
        check(tree)
    tree.settle()
    list(condense(tree, 10))
    check(tree)
    assert 6 <= tree.count <= 10 and other.words == before
    assert sums_with_aside(tree) == sums_of_points(points.tolist(), tree.words[feature.MOMENTS])


@pytest.mark.parametrize("seed", range(5))
def test_agglomeration_matches_scipy(seed):
    points = np.random.default_rng(seed).integers(0, 2**26, (150, 3))
    clusters = found(learned(points, 200, wide=True), 7, k_means=False, radii=0)
    truth = fcluster(linkage(points, "ward"), 7, "maxclust")
    means = np.array([points[truth == label].mean(axis=0) for label in range(1, 8)])
    assert cdist(means, centres_of(clusters, 3)).min(axis=1).max() < 2


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(("dims", "wanted"), [(1, 1), (1, 40), (2, 5), (2, 90), (8, 60)])
def test_labels_are_the_closest_centres_whatever_the_guess(dims, wanted, wide):
    points = np.random.default_rng(dims).integers(0, 200 // dims, (3000, dims))
    clusters = found(learned(points, 200, wide=wide), wanted, radii=0)
    closest = cdist(points, centres_of(clusters, dims), "sqeuclidean").argmin(axis=1)
    for guess in (-1, 0, wanted - 1, 10**6):
        assert (labels_of(clusters, points, guess) == closest).all()


def test_a_board_finds_clusters_and_outliers_alone():
    rng = np.random.default_rng(4)
    truth = rng.integers(0, 3, 3000)
    points = (rng.normal(0, 20, (3000, 4)) + 2000 + 200 * truth[:, None]).astype(int)
    points[1500], truth[1500] = 16000, -1
    tree = learned(points, 32, 4)
    before = tree.words[:]
    clusters = found(tree, 3)
    clusters.refine(flat(points), array("i", [0] * 3000), 3000)
    list(clusters.update())
    labels = labels_of(clusters, points)
    assert adjusted_rand_score(truth, labels) == 1 and labels[1500] == -1
    out = array("i", [0] * 45)
    assert clusters.export(out) == 3 and tree.words == before
    for label, row in enumerate(np.reshape(out, (3, 15))):
        assert row[0] == (labels == label).sum()
        assert row[1:5] / 256 == pytest.approx(points[labels == label].mean(axis=0), abs=0.01)


@pytest.mark.parametrize("distinct", [0, 1, 2])
def test_too_few_points_give_fewer_clusters(distinct):
    points = np.repeat(np.arange(distinct)[:, None] * 100, 20, axis=0)
    clusters = found(learned(points, 8), 5)
    assert clusters.count == distinct
    assert labels_of(clusters, np.array([[0]])).tolist() == [0 if distinct else -1]
