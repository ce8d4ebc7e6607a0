"""Groups that no one grid can hold come out as NumPy finds them, from the true labels."""

import pickle

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from motewise_sim import Birch
from support import sized

pytestmark = pytest.mark.filterwarnings("error")


def three_and_far(count, far_rows, value, dims=2):
    """Three clusters, and rows whose first column holds one far value."""
    rng = np.random.default_rng(count)
    truth = np.arange(count) % 3
    x = rng.normal(10 * np.eye(3, dims, -1)[truth], 0.5)
    far = rng.choice(count, far_rows, replace=False)
    x[far, 0], truth[far] = value, 3
    if far_rows > count / 2:  # or k-means would rightly part them, and join two of the three
        x[far, 1] = rng.normal(0, 0.5, far_rows)
    return x, truth


def streamed(model, x, size):
    for at in range(0, len(x), size):
        model.partial_fit(x[at : at + size])
    return model


def assert_exact(model, x, truth):
    labels = model.predict(x)
    assert adjusted_rand_score(truth, labels) == 1 and labels.min() == 0
    assert model.subcluster_weights_.sum() == len(x) and model.n_off_grid_ == 0
    for label, centre in enumerate(model.cluster_centers_):
        rows = x[labels == label]
        offsets = rows - rows[0]
        radius = offsets.var(axis=0).sum() ** 0.5
        slack = 1e-3 * radius + 4 * np.spacing(np.abs(centre))
        assert (np.abs(centre - rows[0] - offsets.mean(axis=0)) <= slack).all()
        assert model.cluster_radii_[label] == pytest.approx(radius, rel=1e-2)


@pytest.mark.parametrize("size", [None, 700])
@pytest.mark.parametrize("far_rows", [20, 375, 2700])
@pytest.mark.parametrize("value", [1e6, 3e7, 4294967295, -1e19, 3.4e38, 1e150])
def test_far_rows_and_the_real_clusters_each_keep_their_precision(value, far_rows, size):
    x, truth = three_and_far(3000, far_rows, value)
    assert_exact(streamed(Birch(4), x, size) if size else Birch(4).fit(x), x, truth)


def test_one_far_row_among_nine():
    x, truth = three_and_far(9, 1, 4294967295)
    assert_exact(Birch(4).fit(x), x, truth)


@pytest.mark.parametrize("values", [[0, 4294967295], [0.1, 1e29, 1e30], [0, 10, 1e9, 1e30]])
@pytest.mark.parametrize("repeats", [1, 5000])
def test_constants_come_back_as_they_were(values, repeats):
    x = np.repeat(values, repeats)[:, None]
    assert Birch(len(values)).fit(x).cluster_centers_[:, 0].tolist() == values


@pytest.mark.parametrize("seed", range(sized(24, 400)))
def test_groups_of_any_size_spread_and_distance(seed):
    rng = np.random.default_rng(seed)
    groups, dims = rng.integers(2, 9), rng.choice([1, 2, 5, 40])
    counts = (10 ** rng.uniform(1.5, 3.6, groups)).astype(int)
    truth = np.repeat(np.arange(groups), counts)
    places = rng.permutation(np.r_[0, 10 ** rng.uniform(2, 5, groups - 1).cumsum() * 1e3])
    places = places[:, None] * rng.choice([-1, 1], (groups, dims))
    spreads = 10 ** rng.uniform(-2, 2, groups)
    # Where doubles are too coarse for its spread, a group holds one value.
    spreads[spreads < 1e-13 * np.abs(places[:, 0])] = 0
    x = places[truth] + rng.uniform(-1, 1, (len(truth), dims)) * spreads[truth, None]
    if seed % 2:
        order = rng.permutation(len(x))
        x, truth = x[order], truth[order]
    model = Birch(groups, max_entries=200)
    model = streamed(model, x, 100) if seed % 3 else model.fit(x)
    assert_exact(model, x, truth)
    assert len(model.subcluster_weights_) <= 200


def test_constants_that_shared_a_grid_are_no_outliers_once_it_is_given_up():
    x = np.repeat([5.3, 7.1, 9.7, 1e30], 20_000)[:, None]
    model = streamed(Birch(4), x, 20_000)
    assert (model.predict(x) == np.arange(len(x)) // 20_000).all()
    assert model.cluster_centers_[:, 0] == pytest.approx([5.3, 7.1, 9.7, 1e30])


def test_a_tight_group_beside_a_wide_one():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(0, 1, (500, 2)), rng.normal(1e9, 1e7, (5000, 2))]
    assert_exact(Birch(2).fit(x), x, np.arange(len(x)) < 500)


@pytest.mark.parametrize("settings", [{}, {"method": "ward", "refine": 0}, {"memory": "80k"}])
def test_each_far_group_gets_the_clusters_that_it_needs(settings):
    truth = np.arange(30_000) % 40
    x = np.random.default_rng(0).normal(np.c_[truth * 30, truth % 2], 1)
    x[:, 1] += np.select([truth < 30, truth < 39], [0, 1e12], -1e30)
    assert_exact(Birch(40, **settings).fit(x), x, truth)


def test_more_groups_than_clusters_join_their_nearest():
    x = np.random.default_rng(0).normal(np.repeat([0, 1e9, 1e14], 300))[:, None]
    assert_exact(Birch(2).fit(x), x, x[:, 0] > 1e12)


def test_a_stray_beside_far_groups_is_an_outlier():
    x, truth = three_and_far(3000, 375, 4294967295)
    x[5], truth[5] = -1e25, -1
    labels = Birch(4).fit_predict(x)
    assert labels[5] == -1 and adjusted_rand_score(truth, labels) == 1


def test_far_groups_merge_refine_and_pickle():
    x, truth = three_and_far(6000, 2000, 1e15)
    model = Birch(4).fit(x[truth < 3]).merge(Birch(1).fit(x[truth == 3]))
    assert_exact(pickle.loads(pickle.dumps(model)).refine_centers(np.split(x, 4)), x, truth)


def test_a_threshold_holds_in_every_group():
    x, truth = three_and_far(3000, 0, 0)
    x[truth == 2] += 1e12
    assert_exact(Birch(None, threshold=3).fit(x), x, truth)
