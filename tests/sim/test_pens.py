"""`pens` against scikit-learn and against DBSCAN's definition."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewise_sim import pens
from motewise_sim.errors import InputError, JobError
from pens_checks import assert_matches_scikit_learn, by_definition
from support import only_in_full, sized

# No distance on aggregation's grid of 0.05 is exactly 1.51, where doubles could go either way.
SETS = {"aggregation": (1.51, 8), "chameleon_t4_8k": (8, 15), "chameleon_t7_10k": (10, 12)}
BOUNDARIES = "push", "index", "query"
WAYS = [{"boundary": way, "loss": loss} for way in BOUNDARIES for loss in (0, 0.2)]


def blobs(count=600, dims=2, seed=0):
    rng = np.random.default_rng(seed)
    return np.round(rng.normal(rng.integers(3, size=(count, dims)) * 6, 1), 3)


def assert_cheap_assembly(result):
    senders = np.bincount([message.sender for message in result.assembly], minlength=1)
    assert result.max_assembly_received <= 2
    assert senders.max() <= 2  # one for its zone, and one as an arbiter
    assert result.messages["assembly"] == len(result.assembly) <= 2 * result.peers - 2
    assert result.messages["labels"] == result.messages["assembly"]


def check_benchmark(data, name, runs):
    x = np.loadtxt(data / "bench" / f"{name}.data.gz")
    alone = pens(x, *SETS[name])
    assert_matches_scikit_learn(alone, x, *SETS[name])
    for peers, way in runs:
        result = pens(x, *SETS[name], peers, seed=peers, **way)
        assert np.array_equal(result.labels, alone.labels), (peers, way)
        assert np.array_equal(result.core, alone.core), (peers, way)
        assert_cheap_assembly(result)


@pytest.mark.parametrize("name", SETS)
def test_benchmarks_get_the_same_labels_from_any_number_of_peers(data, name):
    check_benchmark(data, name, [(peers, way) for peers in (2, 7, 100) for way in WAYS])


@pytest.mark.parametrize(
    ("name", "peers", "way"),
    [("chameleon_t4_8k", 500, 3), ("aggregation", 1000, 1)]
    + sized([], [("chameleon_t7_10k", 4096, 0)]),
)
def test_benchmarks_on_thousands_of_peers(data, name, peers, way):
    check_benchmark(data, name, [(peers, WAYS[way])])


@only_in_full
@pytest.mark.parametrize("name", SETS)
def test_benchmarks_every_way_at_every_size(data, name):
    check_benchmark(data, name, [(peers, way) for peers in (3, 64, 777, 4096) for way in WAYS])


@st.composite
def lattices(draw):
    """Small whole numbers: many duplicates, ties, distances of exactly eps, and thin zones."""
    dims = draw(st.integers(1, 4))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    side = draw(st.sampled_from([2, 5, 9, 20, 60]))
    return rng.integers(side, size=(draw(st.integers(1, 90)), dims)), rng


@settings(max_examples=150)
@given(
    lattices(),
    st.sampled_from([1, 2, 3, 5]),
    st.integers(1, 8),
    st.integers(1, 24),
    st.sampled_from(WAYS),
    st.sampled_from([None, "line", "grid"]),
    st.booleans(),
    st.booleans(),
)
def test_every_label_follows_the_definition(
    lattice, eps, min_points, peers, way, topology, weighted, leaving
):
    points, rng = lattice
    weights = rng.integers(1, 4, len(points)) if weighted else None
    result = pens(
        points / 10 - 101325.3,
        eps / 10,
        min_points,
        peers,
        weights=weights,
        topology=topology,
        leave=int(rng.integers(peers)) * leaving,
        duplicate=way["loss"],
        seed=int(rng.integers(1000)),
        **way,
    )
    assert result.labels.tolist() == by_definition(points, eps**2, min_points, weights)
    assert_matches_scikit_learn(result, points, eps, min_points, weights)
    assert_cheap_assembly(result)


@pytest.mark.parametrize("dims", [1, 2, 3, 8, 32])
def test_doubles_with_no_last_digit(dims):
    rng = np.random.default_rng(dims)
    x = rng.normal(size=(1500, min(dims, 3))) @ rng.normal(size=(min(dims, 3), dims))
    eps = 0.2 * dims**0.5 if dims > 2 else 0.01 * dims**3
    result = pens(x, eps, 5, 9)
    assert 0 < result.noise < len(x)
    assert_matches_scikit_learn(result, x, eps, 5)


@pytest.mark.parametrize("runtime", ["cpython", "micropython"])
def test_the_twelfth_decimal_decides(runtime):
    """Pairs 3-4-5 apart, give or take one last digit, on a range far beyond 30 bits."""
    nudges = np.tile([-1, 0, 1], 20)
    starts = np.c_[np.arange(60) * 9 * 10**12 + 123456789012, np.arange(60) * 987654321]
    ends = starts + np.c_[np.full(60, 3 * 10**12), 4 * 10**12 + nudges]
    starts[:, 1] += np.arange(60) % 2 * 9 * 10**12
    ends[:, 1] += np.arange(60) % 2 * 9 * 10**12
    result = pens(np.r_[starts, ends] / 1e12, 5, 2, 5, runtime=runtime)
    assert result.core.tolist() == (np.tile(nudges, 2) <= 0).tolist()


@pytest.mark.parametrize("stray", [9999, 1e12, 9.97e36, -1.7e308])
def test_a_stray_value_changes_nothing_else(stray):
    x = blobs()
    result = pens(np.r_[x, [[stray, 0], [-stray, stray]]], 0.5, 5, 16)
    assert result.labels.tolist() == [*pens(x, 0.5, 5).labels, -1, -1]


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1e9, 1e40])
def test_units_do_not_matter(scale):
    x = blobs()
    assert np.array_equal(pens(x * scale, 0.5005 * scale, 5, 4).labels, pens(x, 0.5005, 5).labels)


def test_eps_beyond_or_below_all_distances():
    x = blobs()
    assert pens(x, 1e90, 600, 8).labels.tolist() == [0] * 600
    assert pens(x, 1e-90, 1, 8).labels.tolist() == list(range(600))


def test_the_order_of_rows_does_not_move_a_border_point():
    x = np.array([0, 0, 0, 1, 2, 3, 4, 4, 4])  # 2 is as near to 1 as to 3
    for rows in x, x[::-1]:
        labels = pens(rows, 1, 4, 3).labels
        assert labels[rows == 2] == labels[rows == 1] != labels[rows == 3]


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_a_chain_across_many_peers_is_one_cluster(boundary):
    result = pens(np.c_[np.arange(200), np.zeros(200)], 1, 3, 12, boundary=boundary)
    assert sum(zone.points > 0 for zone in result.zones) >= 3
    assert result.labels.tolist() == [0] * 200


@pytest.mark.parametrize("peers", [1, 3, 50])
def test_three_lone_points_are_noise(peers):
    result = pens([[0, 0], [10, 0], [0, 10]], 1, 2, peers)
    assert (result.labels.tolist(), result.clusters, result.noise) == ([-1] * 3, 0, 3)


def test_points_that_are_noise_to_each_peer_alone_become_a_cluster():
    result = pens([[0, 0], [1, 0], [0, 1], [1, 1]], 1.5, 4, 40)
    assert result.load["max_points"] < 4
    assert result.labels.tolist() == [0] * 4


def test_skewed_data_does_not_pile_up():
    rng = np.random.default_rng(0)
    speck, repeats = rng.normal(500, 0.01, (9000, 2)), np.full((5000, 2), 7.0)
    x = np.r_[speck, rng.random((1000, 2)) * 1000, repeats]
    load = pens(x, 0.001, 5, 128).load
    assert load["max_points"] < 4 * load["mean_points"] < 4 * 80


@pytest.mark.parametrize(("dims", "leave", "loss"), [(1, 0, 0), (2, 0, 0.3), (2, 40, 0), (3, 9, 0)])
def test_zones_tile_the_space_and_know_their_neighbours(dims, leave, loss):
    x = np.random.default_rng(dims).random((3000, dims)).round(6)
    zones = pens(x, 0.01, 5, 70, leave=leave, loss=loss).zones
    assert len(zones) == 70 - leave
    assert sum(2.0 ** -len(zone.code) for zone in zones) == 1
    inside = [((zone.low <= x) & (x <= zone.high)).all(axis=1) for zone in zones]
    assert (np.sum(inside, axis=0) == 1).all()
    assert [len(np.unique(x[rows], axis=0)) for rows in inside] == [zone.points for zone in zones]
    for zone in zones:
        overlaps = [np.minimum(zone.high, z.high) - np.maximum(zone.low, z.low) for z in zones]
        abutting = [n for n, o in enumerate(overlaps) if (o >= 0).all() and (o == 0).sum() == 1]
        assert sorted(zone.neighbours) == abutting


def test_each_arbiter_follows_from_the_code_alone():
    result = pens(blobs(), 0.5, 5, 45, leave=8)
    for message in result.assembly:
        region = result.zones[message.sender].code[: message.level]
        assert result.zones[message.arbiter].code.rstrip("0") == region + "1"


def test_assembly_messages_do_not_grow_with_the_regions_area():
    x = np.random.default_rng(0).random((40_000, 2))
    assembly = pens(x, 0.008, 4, 64).assembly
    top = max(message.size for message in assembly if message.level == 0)
    assert top < sum(message.size for message in assembly if message.level >= 4) / 10


@pytest.mark.parametrize("topology", [None, "grid"])
def test_a_death_at_any_moment_fails_clearly_or_changes_nothing(topology):
    x = blobs(200)
    right = pens(x, 0.7, 5).labels
    failures = 0
    for tick in [*range(1, 500, 9), 10**6]:
        try:
            result = pens(x, 0.7, 5, 9, topology=topology, deaths=[(tick, tick % 9)])
        except JobError as error:
            assert "stopped answering" in str(error) or "died" in str(error)
            failures += 1
        else:
            assert np.array_equal(result.labels, right), tick
    assert 5 < failures < 57


def test_a_full_peer_says_so():
    with pytest.raises(JobError, match="more than 100 points"):
        pens(blobs(), 0.5, 5, 4, max_points=100)
    assert pens(blobs(), 0.5, 5, 32, max_points=100).load["max_held"] <= 100


def test_radio_hops_cost_frames_and_not_messages():
    direct, line = (pens(blobs(), 0.5, 5, 30, topology=name) for name in ("complete", "line"))
    assert np.array_equal(direct.labels, line.labels)
    assert line.messages["assembly"] <= 58
    assert line.frames["assembly"] > 2 * direct.frames["assembly"]


def test_traffic_and_the_busiest_peer_at_25_points_a_peer():
    x = (np.random.default_rng(1).random((256 * 25, 2)) * 80).round(3)
    result = pens(x, 1.5, 5, 256)
    assert sum(result.bytes.values()) < 4800 * 256
    assert result.messages["publish"] < 8 * 256  # one for each cut on the way to a zone
    assert result.load["max_bytes"] < result.central["bytes"]
    assert result.load["max_messages"] < result.central["messages"] == 2 * 255


def test_each_message_and_byte_is_in_the_load_of_both_its_ends():
    result = pens(blobs(), 0.5, 5, 12, topology="grid")
    assert sum(zone.bytes for zone in result.zones) == 2 * sum(result.bytes.values())
    assert sum(zone.messages for zone in result.zones) == 2 * sum(result.messages.values())


def test_the_central_site_gets_a_message_from_each_peer_that_has_points_and_answers():
    """One point of 2 bytes and its label of 1, with 2 for each's shape and 89 for frame and ack."""
    assert pens([[1], [2]], 5, 1, 2).central == {"points": 2, "messages": 2, "bytes": 185}
    assert pens(blobs(), 0.5, 5).central == {"points": 600, "messages": 0, "bytes": 0}
    assert pens(blobs(3), 0.5, 5, 50).central["messages"] == 6


def test_sealing_and_the_runtime_change_nothing():
    options = {"loss": 0.2, "duplicate": 0.1, "leave": 2, "topology": "geometric", "seed": 5}
    for boundary in BOUNDARIES:
        usual = pens(blobs(), 0.5, 5, 20, boundary=boundary, **options)
        for other in {"seal": True}, {"runtime": "micropython", "seal": True}:
            result = pens(blobs(), 0.5, 5, 20, boundary=boundary, **options, **other)
            assert np.array_equal(result.labels, usual.labels)
            assert result.summary() == usual.summary()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"x": []}, "rows and columns"),
        ({"x": [[1, 2], [3]]}, "table of numbers"),
        ({"x": [[1, 2], [3, np.nan]]}, "row 1"),
        ({"x": np.zeros((2, 33))}, "32 features"),
        ({"eps": 0}, "eps"),
        ({"eps": float("nan")}, "eps"),
        ({"min_points": 2.5}, "min_points"),
        ({"peers": 10**6}, "peers"),
        ({"x": np.arange(50_000), "eps": 1e5, "peers": 4096}, "fewer peers"),
        ({"topology": "line", "peers": 4096}, "radio hops"),
        ({"leave": 1}, "leave"),
        ({"loss": 1}, "loss"),
        ({"weights": [1, 0.5]}, "weights"),
        ({"boundary": "guess"}, "boundary"),
        ({"topology": "star"}, "topology"),
    ],
)
def test_bad_input_is_named(change, named):
    with pytest.raises(InputError, match=named):
        pens(**{"x": [[1, 2], [3, 4]], "eps": 1, "min_points": 2} | change)
