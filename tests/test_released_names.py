"""What the manual of 0.1.0 showed to programs still works, whatever the manual says today."""

import inspect
from array import array
from contextlib import closing
from math import dist

import numpy as np
import pytest

import motewise_host.boards
import motewise_sim
from fakes.world import World, settings
from motewise.birch import outliers, tree
from motewise.birch.clusters import Clusters
from motewise.mote import Mote
from motewise_sim import Birch, pens, replay, simulate
from motewise_sim.errors import JobError
from motewise_sim.greenhouse import Greenhouse

TWO_CLOUDS = np.random.default_rng(0).normal(size=(200, 2)) + 30 * (np.arange(200) % 2)[:, None]

NETWORK = "k model schedule topology links positions features ranges seed max_rounds battery seal"
KEYWORDS = {
    Birch: """n_clusters max_entries memory threshold threshold_on distance branching_factor
        page_size merge_refinement method refine outlier_radii""",
    pens: """eps min_points peers boundary topology loss duplicate leave max_points seal seed
        runtime weights deaths""",
    simulate: f"{NETWORK} runtime motes cold rule",
    replay: f"{NETWORK} runtime motes times interval epoch",
    Mote: "rule",
}


def test_the_simulator_exports_its_four_entry_points():
    assert {"simulate", "replay", "Birch", "pens"} <= set(motewise_sim.__all__)


@pytest.mark.parametrize("function", KEYWORDS, ids=lambda function: function.__name__)
def test_keywords(function):
    assert set(KEYWORDS[function].split()) <= set(inspect.signature(function).parameters)


def test_the_table_of_sensors():
    sensors = motewise_host.boards.SENSORS
    kinds = "bme280 bmp280 sht3x ds18b20 dht22 adc chip synthetic function"
    assert set(kinds.split()) <= set(sensors)
    assert [output.name for output in sensors["sht3x"].outputs] == ["temperature", "humidity"]


def test_a_main_py_passes_its_own_functions():
    main = """
from motewise.device.supervisor import run
def on_verdict(verdict, class_id, alarm):
    print("told", verdict)
run(lambda: (20, 50), on_verdict)
"""
    with closing(World()) as world:
        board = world.add(settings([], {}, mode="alone"), main=main)
        world.run(3)
        assert "told learning" in board.output


def test_birch():
    assert len(set(Birch(n_clusters=2, max_entries=2000).fit_predict(TWO_CLOUDS))) == 2
    model = Birch(n_clusters=2, memory="80k").partial_fit(TWO_CLOUDS[:100])
    model.merge(Birch(n_clusters=2, memory="80k").fit(TWO_CLOUDS[100:]))
    model.refine_centers([TWO_CLOUDS])
    assert sorted(model.predict(TWO_CLOUDS[:2])) == [0, 1]
    assert (len(model.cluster_centers_), len(model.cluster_radii_)) == (2, 2)
    entries = model.subcluster_centers_, model.subcluster_radii_, model.subcluster_labels_
    assert set(map(len, entries)) == {len(model.subcluster_weights_)}
    assert model.threshold_ >= 0 and model.memory_ <= 80 * 1024 and model.n_off_grid_ == 0
    assert len(model.partial_fit(TWO_CLOUDS[:7]).labels_) == 7
    model.set_params(n_clusters=3).partial_fit()
    assert model.get_params()["n_clusters"] == len(model.cluster_centers_) == 3


def test_birch_on_a_board():
    points = array("i", [100, 100, 9000, 9000, 102, 101, 9001, 9003])
    summary = outliers.OutlierTree(dims=2, max_entries=32, aside=4)
    summary.learn(points[:2])
    summary.learn_many(points[2:], 3)
    while summary.busy:
        summary.step()
    clusters, labels = Clusters(summary), array("i", [0] * 4)
    list(clusters.find(2))
    clusters.refine(points, labels, 4)
    list(clusters.update())
    clusters.label(points, labels, 4)
    assert labels[0] == labels[2] != labels[1] == labels[3]
    plain = tree.CFTree(dims=2, max_entries=32)
    for each in plain, summary:
        assert all(map(callable, (each.fade, each.nearest, each.export)))
    assert all(map(callable, (summary.merge, outliers.condense, clusters.export)))


def test_pens():
    result = pens(TWO_CLOUDS, eps=3, min_points=5, peers=4)
    assert result.labels[:2].tolist() == [0, 1] and result.core.all()
    assert list(result.messages) == ["join", "publish", "boundary", "assembly", "labels"]
    assert {"mean_points", "max_points", "max_held", "max_frames_sent"} <= set(result.load)
    with pytest.raises(JobError):
        pens(TWO_CLOUDS, eps=3, min_points=5, peers=4, deaths=[(2, 1)])


def test_simulate_takes_every_fault():
    faults = dict.fromkeys(["loss", "burst", "duplicate", "delay", "crash", "reboot", "late"], 0)
    faults |= {"drift": 0, "queue": 4, "collisions": False, "partition": False, "wrap": False}
    result = simulate({"a": TWO_CLOUDS[::2], "b": TWO_CLOUDS[1::2]}, k=2, seed=1, **faults)
    assert [round(each.share, 2) for each in result.classes] == [0.5, 0.5]


def test_a_rule_of_ones_own():
    class Peak:
        def cost(self, a, b):
            assert a.weight > 0 and len(a.covariance) == 1
            return dist(a.mean, b.mean)

        def merge(self, a, b):
            return max(a.mean, b.mean), None

    readings = [[-12], [-11], [-10], [-6], [-5], [-4], [98], [120]]
    run = simulate(readings, k=2, topology="ring", rule=Peak())
    assert [each.mean for each in run.classes] == [[-4.0], [120.0]]


def test_a_greenhouse_is_replayed():
    house = Greenhouse(motes=4, days=0.5, seed=1)
    house.offset(mote=3, day=0.25, by=5.0)
    assert all(map(callable, (house.freeze, house.stick, house.lose, house.move)))
    result = replay(house.readings_by_mote(), interval=300, features=house.names)
    rows = result.rows_by_mote()[3]
    assert len(result.scores[rows]) == len(result.alarms[rows]) == 144
    assert result.verdicts[rows][0] == "learning"
