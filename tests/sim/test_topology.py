from array import array

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from motewise.base.rng import Rng
from motewise_sim import topology
from motewise_sim.engine.air import Air
from motewise_sim.errors import InputError
from motewise_sim.faults import Faults


def both_ways(*pairs):
    return [(a, b, 1.0) for pair in pairs for a, b in (pair, pair[::-1])]


@given(st.sampled_from(topology.TOPOLOGIES), st.integers(1, 150), st.integers(0, 99))
def test_every_network_is_connected(shape, size, seed):
    network = topology.build(shape, size, seed)
    assert network.size == size and network.is_symmetric()
    assert network.chances is None or connected_components(network.chances)[0] == 1


def test_a_grid_is_filled_row_by_row():
    pairs = {tuple(pair) for pair in topology.build("grid", 7).pairs().tolist()}
    assert pairs == {(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5), (3, 6)}


@pytest.mark.parametrize("size", [50, 1000])
def test_a_geometric_network_has_mean_degree_12(size):
    assert 2 * len(topology.build("geometric", size).pairs()) / size == pytest.approx(12, abs=0.2)


def test_a_mote_with_no_two_way_link_is_left_out():
    links = both_ways((1, 2), (2, "3")) + [(4, 1, 0.9), (7, 1, 1.0), (1, 7, 1.0)]
    network, kept = topology.connect(["1", 2.0, "03", 4], links=links)
    assert kept == [0, 1, 2]
    assert network.pairs().tolist() == [[0, 1], [1, 2]]


def test_links_that_split_the_motes_are_refused():
    with pytest.raises(InputError, match="2 groups: d, e cannot reach the rest"):
        topology.connect("abcde", links=both_ways("ab", "bc", "de"))


@given(st.integers(20, 150), st.integers(0, 99))
def test_the_motes_that_stay_awake_reach_each_other_and_every_sleeper(size, seed):
    network = topology.build("geometric", size, seed)
    asleep = network.sleepers(0.5, seed)
    awake = np.setdiff1d(np.arange(size), asleep)
    assert len(asleep) == round(size / 2)
    assert connected_components(network.chances[awake][:, awake])[0] == 1
    assert network.chances[asleep][:, awake].sum(axis=1).all()


def heard_of(count, spacing_ms=50, chance=1.0, **faults):
    links = array("i", [1 << 12 | round(2048 * chance)])
    air = Air(array("i", [0, 1, 1, 1]), links, Faults(**faults).radio(), Rng(1).state)
    air.place(0, 1)
    air.place(1, 1)
    return np.array([len(air.hearers(0, 1000 + i * spacing_ms, 3)) for i in range(count)])


def test_loss_has_the_asked_rate_alone_per_link_and_in_bursts():
    independent, bursty = heard_of(40_000, loss=0.3), heard_of(200_000, loss=0.3, burst=1)
    assert independent.mean() == pytest.approx(0.7, abs=0.01)
    assert bursty.mean() == pytest.approx(0.7, abs=0.02)
    assert heard_of(40_000, chance=0.5, loss=0.3).mean() == pytest.approx(0.35, abs=0.01)
    assert abs(np.corrcoef(independent[1:], independent[:-1])[0, 1]) < 0.02
    assert np.corrcoef(bursty[1:], bursty[:-1])[0, 1] > 0.9


def test_a_full_queue_and_a_collision_drop_frames():
    assert heard_of(10, spacing_ms=1, queue=4).sum() == 4
    assert heard_of(3, spacing_ms=2, collisions=True).tolist() == [1, 0, 0]
