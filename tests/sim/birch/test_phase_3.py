"""Phase 3 by complete link or by a user's clusterer, and `transform`."""

import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from motewise_host import cli
from motewise_sim import Birch
from motewise_sim.errors import InputError


def same(truth, labels):
    return adjusted_rand_score(truth, labels) == 1


def three(count=900):
    truth = np.arange(count) % 3
    return np.random.default_rng(0).normal(size=(count, 2)) + 20 * truth[:, None], truth


def brute_force(groups, wanted):
    """Complete link over groups of rows, with D2 taken from every pair of their rows."""
    d2 = [[((a[:, None] - b) ** 2).sum(axis=2).mean() for b in groups] for a in groups]
    clusters = [[n] for n in range(len(groups))]
    while len(clusters) > wanted:
        a, b = min(
            itertools.combinations(clusters, 2),
            key=lambda pair: max(d2[i][j] for i in pair[0] for j in pair[1]),
        )
        clusters.remove(b)
        a += b
    return [next(n for n, c in enumerate(clusters) if group in c) for group in range(len(groups))]


@pytest.mark.parametrize("seed", range(8))
def test_complete_link_is_that_of_the_rows_own_d2(seed):
    rng = np.random.default_rng(seed)
    wanted, dims = 2 + seed, 1 + seed % 3
    x = rng.uniform(0, 10, (300, dims)) + 1e6 * (seed % 2)
    model = Birch(wanted, method="complete", max_entries=40, outlier_radii=None).fit(x)
    # Any rows with an entry's centre and radius have its D2: here, two on an axis of their own.
    centres, radii = model.subcluster_centers_, model.subcluster_radii_
    steps = np.hstack([np.zeros_like(centres), np.diag(radii)])
    middles = np.hstack([centres, np.zeros((len(radii), len(radii)))])
    groups = np.stack([middles - steps, middles + steps], axis=1)
    assert radii.max() > 0 and same(brute_force(groups, wanted), model.subcluster_labels_)


def test_without_phase_4_a_small_table_gets_its_own_complete_link():
    x = np.random.default_rng(1).normal(size=(40, 3))
    labels = Birch(5, method="complete", refine=0).fit_predict(x)
    assert same(brute_force(x[:, None], 5), labels)
    assert not same(Birch(5, method="ward", refine=0).fit_predict(x), labels)


def test_ties_and_too_few_entries():
    lattice = np.array(list(itertools.product(range(4), repeat=2)), float)
    for wanted in 1, 3, 7, 16, 20:
        labels = Birch(wanted, method="complete", refine=0).fit_predict(lattice)
        assert len(set(labels)) == min(wanted, 16)
    assert Birch(method="complete").fit_predict([[1.0]] * 20).tolist() == [0] * 20


@pytest.mark.parametrize("stray", [1e3, 1e9, 1e30])
@pytest.mark.parametrize("refine", [0, 1])
def test_a_stray_takes_no_cluster_from_complete_link(stray, refine):
    x, truth = three()
    x[5], truth[5] = stray, -1
    assert (Birch(3, method="complete", refine=refine).fit_predict(x) == truth).all()


def test_complete_link_condenses_a_large_tree_and_holds_far_groups():
    x, truth = three(6000)
    model = Birch(3, method="complete", max_entries=8000).fit(x)
    assert len(model.subcluster_labels_) > 4096 and (model.labels_ == truth).all()
    x[truth == 2] += 1e12
    model.fit(x)
    assert (model.labels_ == truth).all()
    assert np.abs(model.cluster_centers_ - [x[truth == n].mean(0) for n in range(3)]).max() < 0.01


@pytest.mark.parametrize("clusterer", [DBSCAN(0.15), AgglomerativeClustering(linkage="single")])
def test_a_clusterer_finds_other_shapes_and_is_left_unfitted(clusterer):
    x, truth = make_moons(5000, noise=0.03, random_state=0)
    model = Birch(clusterer, max_entries=400).fit(x)
    assert same(truth, model.labels_) and not hasattr(clusterer, "labels_")
    model = pickle.loads(pickle.dumps(model.refine_centers([x])))
    assert same(truth, model.predict(x)) and model.predict([[99, 99]]) == -1
    assert np.allclose(model.cluster_centers_[0], x[model.predict(x) == 0].mean(axis=0))


def test_a_clusterer_gets_the_weights_and_keeps_its_noise():
    x = np.repeat([[0.0], [10], [20]], [50, 2, 50], axis=0)
    assert Birch(DBSCAN(1, min_samples=5)).fit(x).predict([[0], [10], [20]]).tolist() == [0, -1, 1]
    nothing = Birch(DBSCAN(1, min_samples=99)).fit(x).refine_centers([x])
    assert set(nothing.predict(x)) == {-1} and nothing.cluster_centers_.shape == (0, 1)


@pytest.mark.parametrize(
    "clusterer", [KMeans(3, n_init=3, random_state=0), GaussianMixture(3, random_state=0)]
)
def test_a_clusterer_follows_partial_fit(clusterer):
    x, truth = three()
    model = Birch(clusterer, max_entries=100).partial_fit(x[:450]).partial_fit(x[450:])
    assert (model.predict(x) == truth).all()


def test_a_search_reaches_the_clusterers_own_parameters():
    model = clone(Birch(KMeans(2))).set_params(n_clusters__n_clusters=3, threshold=1)
    assert model.get_params()["n_clusters__n_clusters"] == 3
    assert repr(model) == "Birch(n_clusters=KMeans(n_clusters=3), threshold=1)"
    with pytest.raises(InputError, match="Invalid parameter 'threshold__x'"):
        model.set_params(threshold__x=1)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (Birch(KMeans), "an object with fit_predict"),
        (Birch(KMeans(9)), "KMeans cannot cluster 4 entries"),
        (Birch(2001, method="complete"), "for complete link, must be .* to 2,000"),
    ],
)
def test_refusals(model, cause):
    with pytest.raises(InputError, match=cause):
        model.fit(np.eye(4))


def test_transform_gives_the_distances_from_the_entries():
    x = three()[0] + 1e9
    model = Birch(method="complete", max_entries=30)
    distances = model.fit_transform(x)
    assert np.allclose(distances, np.linalg.norm(x[:, None] - model.subcluster_centers_, axis=2))


def test_a_pipeline_can_ask_for_data_frames():
    x = pd.DataFrame(three(30)[0], columns=["a", "b"], index=range(100, 130))
    pipeline = clone(make_pipeline(StandardScaler(), Birch()).set_output(transform="pandas"))
    frame = pipeline.fit_transform(x)
    assert list(frame.index) == list(x.index) and frame.columns[-1] == "birch29"


def test_the_command_takes_complete_link(tmp_path, capsys):
    np.savetxt(tmp_path / "x.csv", three()[0], delimiter=",", header="x,y", comments="")
    line = ["birch", str(tmp_path / "x.csv"), "-k", "3", "--method", "complete", "--json"]
    assert cli.run([*line, "--report", str(tmp_path / "x.html")]) == (0, "")
    assert json.loads(capsys.readouterr().out)["sizes"] == [300] * 3
