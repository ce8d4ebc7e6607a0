"""Real motes in `mode = "pens"`, on the simulator's radio."""

import numpy as np
import pytest
from sklearn.cluster import DBSCAN

from motewise.base.config import Config
from motewise.pens.settings import Settings
from pens_checks import PensFleet, ring_and_centre


def assert_central_dbscan_agrees(fleet, results):
    """On all the entries that these motes publish."""
    width = fleet.config.dims + 2
    rows = {n: np.reshape(fleet.world.motes[n].member.pens.points(0), (-1, width)) for n in results}
    every = np.concatenate(list(rows.values()))
    labels = DBSCAN(eps=4, min_samples=30).fit(every[:, :-2], sample_weight=every[:, -1]).labels_
    ends = np.cumsum([len(own) for own in rows.values()])
    for (n, own), found in zip(rows.items(), np.split(labels, ends[:-1]), strict=True):
        assert results[n]["motes"] == len(results)
        assert results[n]["clusters"] == labels.max() + 1
        assert results[n]["points"] == len(np.unique(every[:, :-2], axis=0))
        assert results[n]["noise_pct"] == 100 * own[found < 0, -1].sum() // (own[:, -1].sum() or 1)


@pytest.mark.parametrize(
    ("motes", "network", "dims", "loss"),
    [(12, "line", 2, 0), (24, "complete", 2, 0), (30, "geometric", 4, 0.2)],
)
def test_a_fleet_tells_a_ring_from_its_centre(motes, network, dims, loss):
    readings, on_ring = ring_and_centre(motes, dims)
    fleet = PensFleet(readings, network, loss=loss, duplicate=loss / 2)
    results = fleet.results()
    assert_central_dbscan_agrees(fleet, results)
    clusters = np.array([results[n]["cluster"] for n in range(motes)])
    assert len(set(clusters[on_ring])) == len(set(clusters[~on_ring])) == 1
    assert len(set(clusters)) == results[0]["clusters"] == 2
    assert min(result["cluster_pct"] for result in results.values()) > 95
    assert not fleet.logged("clusters_failed")


def test_a_lone_mote_one_feature_noise_and_no_readings():
    assert PensFleet([np.full((50, 1), 20)], "line").results()[0]["clusters"] == 1
    readings = [np.full((50, 1), 20), np.full((5, 1), 21), np.full((5, 1), 80), np.zeros((0, 1))]
    fleet = PensFleet(readings, "line")
    results = fleet.results()
    assert_central_dbscan_agrees(fleet, results)
    assert results[0]["cluster"] == results[1]["cluster"] >= 0
    assert [(results[n]["cluster"], results[n]["noise_pct"]) for n in (2, 3)] == [
        (-1, 100),
        (-1, 0),
    ]


def test_motes_that_read_alike_do_not_fill_a_zone():
    readings = np.random.default_rng(0).normal(50, 2, (40, 200, 2))
    fleet = PensFleet(readings, pens={"eps": 8, "min_points": 30, "max_points": 100})
    assert sum(mote.tree.count for mote in fleet.world.motes) > 600
    assert {result["clusters"] for result in fleet.results().values()} == {1}


def test_every_epoch_has_a_run_and_leaves_nothing_behind():
    fleet = PensFleet(ring_and_centre(9)[0], "grid", epoch_ms=90_000)
    epochs = [fleet.results()[0]["epoch"] for _ in range(4)]
    assert np.diff(epochs).tolist() == [1, 1, 1]
    fleet.world.run(fleet.world.now + 5000)
    assert [mote.member.pens.post.held for mote in fleet.world.motes] == [0] * 9


def test_a_death_fails_the_run_and_the_next_epoch_repeats_it():
    fleet = PensFleet(ring_and_centre(12)[0], "complete", epoch_ms=200_000)
    motes = fleet.world.motes
    fleet.run_until(lambda: all(mote.member.pens.peer for mote in motes))
    epoch = fleet.logged("epoch")[0]["number"]
    fleet.world.kill(next(n for n, mote in enumerate(motes) if mote.member.pens.peer.number == 7))
    results = fleet.results()
    assert len(fleet.logged("clusters_failed")) == 11
    assert {fields["epoch"] for _, name, fields in fleet.events if name == "clusters"} == {
        epoch + 1
    }
    assert_central_dbscan_agrees(fleet, results)


def test_a_full_board_says_so_and_nobody_reports_clusters():
    readings = np.random.default_rng(0).random((4, 200, 2)) * 100
    fleet = PensFleet(readings, pens={"eps": 30, "min_points": 30, "max_points": 32})
    fleet.world.run(300_000)
    assert any(
        "more than 32 points" in e["reason"] for e in fleet.logged("clusters_failed").values()
    )
    assert not fleet.logged("clusters")


def test_a_mote_with_other_settings_stays_out():
    readings = ring_and_centre(6)[0]
    fleet = PensFleet(readings, "complete")
    fleet.boot(
        5, readings[5], Config(fleet.config.settings | {"pens": {"eps": 9, "min_points": 30}})
    )
    fleet.run_until(lambda: fleet.logged("clusters") and fleet.logged("clusters_failed"))
    assert {result["motes"] for result in fleet.logged("clusters").values()} <= {1, 5}


def settings_of(section):
    features = [{"name": "celsius", "low": 0, "high": 50}, {"name": "pa", "low": 0, "high": 2e5}]
    return Settings(Config({"features": features, "pens": section}))


def test_eps_can_be_given_for_each_feature():
    assert settings_of({"eps": {"pa": 200, "celsius": 0.5}, "min_points": 9}).eps == [164, 16]


@pytest.mark.parametrize(
    ("section", "named"),
    [
        ({}, "min_points"),
        ({"min_points": 5}, "eps"),
        ({"min_points": 5, "eps": 1}, "for pa"),
        ({"min_points": 5, "eps": float("nan")}, "eps"),
        ({"min_points": 5, "eps": {"celsius": 1}}, "each of celsius, pa"),
        ({"min_points": True, "eps": 100}, "min_points"),
        ({"min_points": 5, "eps": 100, "max_points": 10**6}, "max_points"),
        ({"min_points": 5, "epsilon": 100}, "epsilon"),
    ],
)
def test_bad_settings_are_named(section, named):
    with pytest.raises(ValueError, match=named):
        settings_of(section)
