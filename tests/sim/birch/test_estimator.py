import copy
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from betula_cluster import Betula
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from cf_checks import check
from motewise_sim import Birch
from motewise_sim.errors import InputError


def blobs(count=6000, dims=2, clusters=6, seed=0):
    """Unit clouds, 20 apart along the diagonal."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(clusters, size=count)
    return rng.normal(size=(count, dims)) + truth[:, None] * 20 / dims**0.5, truth


def streamed(model, x, size):
    for at in range(0, len(x), size):
        model.partial_fit(x[at : at + size])
    return model


def same(truth, labels):
    return adjusted_rand_score(truth, labels) == 1


@pytest.mark.parametrize("method", ["kmeans", "complete"])
def test_passes_scikit_learns_own_checks(method):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(Birch(method=method), on_fail=None)
    assert len(results) > 35
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_does_not_import_scikit_learn():
    code = (
        "import sys, numpy; from motewise_sim import Birch\n"
        "Birch(2).fit_predict(numpy.eye(4)); sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_works_in_a_pipeline_on_a_data_frame():
    x, truth = blobs()
    frame = pd.DataFrame(x, columns=["a", "b"])
    pipeline = clone(make_pipeline(StandardScaler(), Birch())).set_params(birch__n_clusters=6)
    assert same(truth, pipeline.fit(frame).predict(frame))
    model = Birch(6).fit(frame)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    for method in (model.predict, model.partial_fit):
        with pytest.raises(InputError, match="feature names"):
            method(frame[["b", "a"]])


@pytest.mark.parametrize(
    "settings",
    [
        *({"distance": f"d{kind}"} for kind in range(5)),
        {"threshold_on": "diameter"},
        {"page_size": 1024, "merge_refinement": True},
        {"branching_factor": 3},
        {"method": "ward", "refine": 0},
        {"refine": 20, "outlier_radii": None},
    ],
    ids=str,
)
def test_each_setting_finds_the_clusters(settings):
    x, truth = blobs()
    model = Birch(6, max_entries=100, **settings).fit(x)
    check(model._fit.summary.tree)
    assert same(truth, model.labels_) and (model.predict(x) == model.labels_).all()
    assert model.subcluster_weights_.sum() == len(x) and len(model.subcluster_centers_) <= 100
    for label, centre in enumerate(model.cluster_centers_):
        rows = x[model.labels_ == label]
        assert centre == pytest.approx(rows.mean(axis=0), abs=1e-5)
        assert model.cluster_radii_[label] == pytest.approx(rows.var(axis=0).sum() ** 0.5, 1e-4)


def test_refinement_lowers_the_squared_error():
    x = np.random.default_rng(1).random((20_000, 2))
    models = [Birch(30, max_entries=60, refine=passes).fit(x) for passes in (0, 1, 10)]
    errors = [(cdist(x, model.cluster_centers_).min(axis=1) ** 2).sum() for model in models]
    assert errors[0] > errors[1] > errors[2]


def test_a_threshold_is_in_the_tables_units_and_entries_can_be_the_clusters():
    x, truth = blobs()
    model = Birch(None, threshold=4000).fit(x * 1000)
    assert same(truth, model.labels_) and model.threshold_ == pytest.approx(4000)
    assert Birch(None, threshold=0.5).fit(x).subcluster_radii_.max() == pytest.approx(0.5, 0.01)


@pytest.mark.parametrize("dims", [1, 2, 8, 64])
@pytest.mark.parametrize("memory", ["80k", 300_000])
def test_the_tree_fills_its_memory_and_no_more(memory, dims):
    model = Birch(6, memory=memory).fit(blobs(dims=dims)[0])
    tree = model._fit.summary.tree
    budget = 81920 if memory == "80k" else memory
    assert 0.95 * budget < 8 * (len(tree.words) + len(tree.aside)) == model.memory_ <= budget


@pytest.mark.parametrize("shift", [101_325, 1e8, -1e12])
def test_shifted_data_gets_the_same_labels(shift):
    x, _ = blobs()
    assert (Birch(6).fit_predict(x + shift) == Birch(6).fit_predict(x)).all()


def test_shifted_whole_numbers_get_the_same_labels_even_where_clusters_touch():
    x = np.random.default_rng(2).integers(0, 10_000, (20_000, 2))
    assert (Birch(40).fit_predict(x + 1e8) == Birch(40).fit_predict(x)).all()


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e9, 1e140])
def test_any_scale_will_do(scale):
    x, truth = blobs()
    assert same(truth, Birch(6).fit_predict(x * scale))


@pytest.mark.parametrize("size", [None, 1, 2000])
@pytest.mark.parametrize("row", [0, 4321])
@pytest.mark.parametrize("stray", [9999, 1e7, 9e12, -1e150])
@pytest.mark.parametrize("dims", [2, 64])
def test_a_stray_value_is_an_outlier_and_spoils_nothing(dims, stray, row, size):
    x, truth = blobs(dims=dims)
    x[row, 0], truth[row] = stray, -1
    model = Birch(6, max_entries=200)
    labels = streamed(model, x, size).predict(x) if size else model.fit_predict(x)
    assert labels[row] == -1 and same(truth, labels)


def test_many_different_strays_spoil_nothing():
    x, truth = blobs()
    x[::300, 1], truth[::300] = 10.0 ** np.arange(4, 24), -1
    assert same(truth, Birch(6).fit_predict(x))


def test_a_stray_among_few_rows_is_an_outlier():
    x, truth = blobs(60, clusters=3)
    x[7, 1], truth[7] = 9999, -1
    assert same(truth, Birch(3).fit_predict(x))


def test_a_small_cluster_among_the_others_is_no_outlier():
    x, truth = blobs(600, clusters=2)
    x[truth == 1] += 1000
    x[5], truth[5] = 500, 2
    assert same(truth, Birch(3).fit_predict(x))


def test_without_outliers_every_row_gets_its_closest_cluster():
    x, _ = blobs()
    x[9] = 9e12
    model = Birch(6, outlier_radii=None).fit(x)
    assert model.labels_[9] == model.cluster_centers_[:, 0].argmax() and model.labels_.min() == 0


@pytest.mark.parametrize("size", [1, 50, 3000])
@pytest.mark.parametrize("jump", [1e3, 1e6, 1e8])
def test_later_batches_may_leave_the_range_of_the_first(jump, size):
    x, truth = blobs(9000, clusters=3)
    x[3000:6000] += jump
    x[6000:] -= jump
    model = streamed(Birch(9), x, size)
    assert same(truth + np.arange(9000) // 3000 * 3, model.predict(x))
    assert model.subcluster_weights_.sum() == 9000


def test_a_stream_may_grow_by_many_orders_of_magnitude():
    x, truth = blobs()
    model = Birch(6).partial_fit(np.zeros((2000, 2))).partial_fit(x[:2000] * 1e-12)
    assert same(truth, streamed(model, x, 500).predict(x))


def test_a_grid_that_a_bad_start_made_coarse_becomes_fine_again():
    x, truth = blobs(30_000)
    model = Birch(6).partial_fit(np.vstack([np.zeros((1999, 2)), [[9e12, 0]]]))
    assert same(truth, streamed(model, x, 2000).predict(x))


def test_asking_never_changes_what_is_learned():
    x, _ = blobs()
    quiet, asked = streamed(Birch(6, max_entries=64), x, 100), Birch(6, max_entries=64)
    for batch in x.reshape(-1, 100, 2):
        assert (asked.partial_fit(batch).labels_ == asked.predict(batch)).all()
    assert asked._fit.summary.tree.words == quiet._fit.summary.tree.words
    assert (asked.cluster_centers_ == quiet.cluster_centers_).all()


def test_the_clusters_can_be_found_again_with_other_settings():
    model = Birch(6).fit(blobs()[0])
    assert len(model.set_params(n_clusters=2).partial_fit().cluster_centers_) == 2


def test_a_pickled_model_goes_on_as_the_original_does():
    x, _ = blobs()
    model = streamed(Birch(6, max_entries=64), x[:3001], 7)
    twins = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    centres = [streamed(each, x[3001:], 7).cluster_centers_ for each in (model, *twins)]
    assert (centres[0] == centres[1]).all() and (centres[0] == centres[2]).all()
    with pytest.raises(InputError, match="version 99"):
        Birch().__setstate__((99, {}))


def test_a_pickle_does_not_hold_the_rows():
    x, truth = blobs(200_000, 8)
    saved = pickle.dumps(Birch(6, max_entries=64).partial_fit(x))
    assert len(saved) < x.nbytes / 4 and same(truth, pickle.loads(saved).labels_)


def test_two_trees_merge_though_their_grids_differ():
    x, truth = blobs()
    x[truth > 2] += 1e5
    near, far = Birch(3, max_entries=64).fit(x[truth <= 2]), Birch(3).fit(x[truth > 2])
    before = pickle.dumps(far)
    near.set_params(n_clusters=6).merge(far)
    assert same(truth, near.predict(x)) and pickle.dumps(far) == before
    assert near.subcluster_weights_.sum() == len(x) and len(near.subcluster_weights_) <= 64
    assert same(truth, Birch(6).merge(near).predict(x))
    with pytest.raises(InputError, match="3 features"):
        near.merge(Birch().fit(np.eye(3)))


@pytest.mark.parametrize("distinct", [1, 2, 4])
def test_too_few_distinct_rows_give_fewer_clusters(distinct):
    x = np.tile(np.arange(distinct)[:, None] * [0.1, 7], (2500, 1))
    model = Birch(5, branching_factor=3).fit(x)
    assert len(model.subcluster_centers_) == len(model.cluster_centers_) == distinct
    assert same(x[:, 1], model.labels_) and model.labels_.min() == 0


def test_one_row_is_one_cluster():
    model = Birch(5).fit([[1.5, 2]])
    assert model.labels_.tolist() == [0] and model.cluster_centers_.tolist() == [[1.5, 2]]
    assert model.predict([[1.6, 2]]).tolist() == [0]
    assert model.predict(np.empty((0, 2))).shape == (0,)


def test_a_query_before_any_learning_says_so():
    with pytest.raises(NotFittedError, match="not fitted"):
        Birch().predict([[1]])
    assert not hasattr(Birch(), "labels_")


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        ([[1, np.nan]], "NaN in row 0, column 1"),
        ([[1, 2], [-np.inf, 3]], "-inf in row 1, column 0"),
        ([[1, 1e200]], "1e.200 in row 0"),
        ([[1, "warm"]], "table of numbers"),
        ([[1, 2], [3]], "table of numbers"),
        ([1, 2], "rows and columns"),
        ([[1, 2, 3]], "3 features"),
    ],
)
def test_a_bad_batch_is_refused_and_nothing_is_lost(x, cause):
    model = Birch(2).partial_fit(np.eye(2))
    for batch in (x, np.array(x)) if "table" not in cause else (x,):
        with pytest.raises(InputError, match=cause):
            model.partial_fit(batch)
    assert model.subcluster_weights_.tolist() == [1, 1] and model.labels_.tolist() == [1, 0]


@pytest.mark.parametrize(
    "settings",
    [
        {"n_clusters": 0},
        {"n_clusters": 2.5},
        {"max_entries": 10**9},
        {"memory": "lots"},
        {"memory": 100},
        {"threshold": float("nan")},
        {"threshold_on": "area"},
        {"distance": "d5"},
        {"branching_factor": 2},
        {"page_size": 16},
        {"method": None},
        {"refine": -1},
        {"outlier_radii": 0},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Birch(**settings).fit(np.eye(3))


@pytest.mark.parametrize("shuffled", [False, True])
def test_quality_in_80k_against_betula(data, shuffled):
    leads = []
    for name in ("birch1", "s1", "unbalance", "hepta"):
        x, truth = (np.loadtxt(data / f"bench/{name}.{part}.gz") for part in ("data", "labels0"))
        order = np.random.default_rng(0).permutation(len(x)) if shuffled else truth.argsort()
        x, truth, k = x[order], truth[order], int(truth.max())
        ours = Birch(k, memory="80k").fit_predict(x)
        theirs = Betula(k, "spherical", "kmeans").fit_predict(x)
        leads.append(adjusted_rand_score(truth, ours) - adjusted_rand_score(truth, theirs))
    assert min(leads) > -0.01 and np.mean(leads) > 0


def test_labels_are_of_the_batch_as_it_was_given():
    buffer = np.repeat([[0.0, 0.0], [9.0, 9.0]], 5000, axis=0)
    model = Birch(2).partial_fit(buffer)
    buffer[:] = 0
    assert model.labels_.tolist() == [0] * 5000 + [1] * 5000


@pytest.mark.parametrize(("memory", "same"), [("1.5M", 1536 * 1024), (80e3, 80_000)])
def test_memory_is_spelled_as_on_the_command_line(memory, same):
    x = [[0], [1]]
    assert Birch(2, memory=memory).fit(x).memory_ == Birch(2, memory=same).fit(x).memory_
