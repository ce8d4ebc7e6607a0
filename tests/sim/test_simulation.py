import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import networks
from fleets import Fleet
from motewise.gossip.handoff import Ledger
from motewise.mixture.pool import quanta
from motewise_sim import simulate, soak
from motewise_sim.engine.audit import Violation
from motewise_sim.errors import InputError
from motewise_sim.topology import TOPOLOGIES
from support import sized

PAPER = [-12, -11, -10, -6, -5, -4, 98, 120]


@pytest.mark.parametrize("schedule", ["funnel", "diffuse"])
@pytest.mark.parametrize("model", ["gaussian", "kmeans"])
def test_the_papers_example(model, schedule):
    result = simulate(PAPER, k=2, topology="ring", model=model, schedule=schedule)
    assert result.converged and result.coverage == 1
    assert sorted(each.mean[0] for each in result.classes) == pytest.approx([-8, 109], abs=0.05)
    assert sorted(each.share for each in result.classes) == pytest.approx([0.25, 0.75], abs=0.005)
    assert result.disagreement <= 0.005


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"schedule": "diffuse", "model": "kmeans", "topology": "complete", "motes": 8},
        {"loss": 0.3, "duplicate": 0.1, "delay": 0.1, "crash": 0.1, "reboot": 0.1, "seal": True},
        {"cold": True, "drift": 0.02, "wrap": True, "loss": 0.2, "burst": 2, "collisions": True},
        {"battery": 0.3, "motes": 12},
    ],
)
def test_the_same_digest_on_both_runtimes(options):
    options = {"motes": 25, "seed": 3} | options
    here, there = simulate(**options), simulate(**options, runtime="micropython")
    assert here.converged
    assert here.summary() == there.summary()


def test_the_seed_decides_the_run():
    digests = [simulate(motes=20, seed=seed, loss=0.2).digest for seed in (1, 1, 2)]
    assert digests[0] == digests[1] != digests[2]


def test_skipping_sealings_arithmetic_changes_nothing():
    options = {"motes": 40, "loss": 0.3, "duplicate": 0.1}
    assert simulate(**options, seal=True).summary() == simulate(**options).summary()


@settings(max_examples=25)
@given(
    st.sampled_from(TOPOLOGIES),
    st.integers(2, 20),
    st.integers(0, 10**6),
    st.sampled_from(["funnel", "diffuse"]),
)
def test_weight_is_conserved_at_every_step(shape, size, seed, schedule):
    fleet = Fleet(size, shape, seed, schedule=schedule, faults={"loss": seed % 2 * 0.3})
    each = quanta(fleet.motes[0].config)
    while fleet.now < 60_000:
        fleet.wait(0.11)
        for epoch in {mote.member.epochs.current for mote in fleet.motes}:
            counted = fleet.audit.counted(epoch)
            members = [
                i for i, mote in enumerate(fleet.motes) if mote.member.epochs.current == epoch
            ]
            if counted <= set(members):  # none has left for a higher epoch, taking weight with it
                held = sum(fleet.motes[index].pool.weight for index in members)
                assert held + fleet.audit.in_flight(epoch) == each * len(counted), f"seed {seed}"


def test_the_audit_sees_a_receiver_that_forgets(monkeypatch):
    take = Ledger.take

    def forgetful(self, *arguments):
        self._accounts = dict.fromkeys(self._accounts, 0)
        take(self, *arguments)

    monkeypatch.setattr(Ledger, "take", forgetful)
    with pytest.raises(Violation, match="counted twice; replay with seed 5"):
        simulate(motes=30, loss=0.3, seed=5)


def test_the_audit_sees_a_reboot_that_counts_again(monkeypatch):
    monkeypatch.setattr("motewise.gossip.epochs.Epochs.began_after", lambda self, moment: True)
    with pytest.raises(Violation, match="twice in one epoch"):
        simulate(motes=30, reboot=0.5)


@pytest.mark.parametrize("seed", range(sized(40, 1000)))
def test_random_fault_mixes(seed):
    assert soak.run_mix(seed).get("converged", "no mote is left")


@pytest.mark.parametrize(
    ("network", "size", "options", "rounds", "frames"),
    [
        ("geometric", 1000, {}, 60, 20),
        ("geometric", 1000, networks.ROUGH, 120, 40),
        ("grid", 1024, {}, 100, 25),
        ("geometric", 1000, {"loss": 0.3, "crash": 0.05}, 300, None),
    ],
)
def test_an_epochs_cost(network, size, options, rounds, frames):
    result, share_error = networks.run(network, size, 0, **options)
    assert result.converged and result.coverage == 1 and result.disagreement == 0
    assert result.rounds <= rounds
    if frames:
        assert result.frames_per_mote <= frames and share_error <= 0.01


def test_the_intel_labs_links(data):
    runs = [networks.run("intel", 53, seed) for seed in range(5)]
    assert all(result.converged and error <= 0.01 for result, error in runs)
    assert np.median([result.rounds for result, _ in runs]) <= 120
    assert np.median([result.frames_per_mote for result, _ in runs]) <= 100


def test_diffuse_agrees_although_halving_many_components_rounds():
    result, error = networks.run("geometric", 30, 1, 4, schedule="diffuse", max_rounds=200)
    assert result.converged and error <= 0.005


@pytest.mark.parametrize("dims", [2, 4])
def test_diffuse_reaches_the_true_shares_with_and_without_loss(dims):
    for loss in 0, 0.3:
        result, error = networks.run("small-world", 20, 0, dims, schedule="diffuse", loss=loss)
        assert result.converged and error <= 0.005


def test_a_hub_with_200_spokes():
    links = [(a, b, 1) for spoke in range(1, 201) for a, b in ((0, spoke), (spoke, 0))]
    result = simulate(networks.three_zones(201)[0], links=links)
    assert result.converged and result.coverage == 1


def test_every_mote_weighs_one_and_bad_rows_are_counted():
    readings = {
        "many": pd.DataFrame({"t": np.r_[np.full(5000, 10.0), np.nan, 500], "h": 40.0}),
        "few": pd.DataFrame({"h": [60.0, 60.0], "t": [30.0, 30.0]}),
        "none": pd.DataFrame({"t": [np.nan], "h": [np.nan]}),
    }
    result = simulate(readings, k=2, ranges={"T": (0, 50)})
    assert (result.motes, result.readings, result.skipped, result.out_of_range) == (2, 5002, 3, 1)
    assert (result.features, result.unreachable) == (["t", "h"], ["none"])
    assert [each.share for each in result.classes] == [0.5, 0.5]
    assert np.array(sorted(each.mean for each in result.classes)) == pytest.approx(
        np.array([[10, 40], [30, 60]]), abs=0.01
    )


def test_numpy_integers_and_a_pandas_groupby_are_taken():
    table = pd.DataFrame({"mote": list("aabb"), "t": [10.0, 10.0, 30.0, 30.0]})
    result = simulate(table.groupby("mote")[["t"]], k=np.int64(2), seed=np.int64(1))
    assert result.names == ["a", "b"]
    assert sorted(each.mean for each in result.classes) == [[10], [30]]


def test_a_run_that_is_cut_short_says_so():
    result = simulate(motes=100, topology="line", max_rounds=20)
    assert (result.converged, result.rounds, result.coverage) == (False, 20, 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"loss": 7}, "loss must be from 0 to 1, not 7"),
        ({"loss": float("nan")}, "loss must be"),
        ({"motes": 10**10}, "from 1 to 131,071"),
        ({"motes": 5000, "topology": "complete"}, "at most 3,000"),
        ({"topology": "star"}, "topology must be one of"),
        ({"seed": None}, "seed must be a whole number"),
        ({"readings_by_mote": PAPER, "ranges": {"x1": (-1e300, 1e300)}}, "within 1e150"),
        ({"k": 0}, "k must be"),
        ({"readings_by_mote": []}, "number of motes"),
        ({"readings_by_mote": [["warm"]]}, "not rows of numbers"),
        ({"readings_by_mote": [[[1, 2]], [[1, 2, 3]]]}, "mote 1"),
        ({"readings_by_mote": [np.ones((2, 9))]}, "at most 8 features"),
        ({"motes": 10, "topology": "line", "battery": 0.5}, "can spare about"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**arguments)


def test_a_very_long_run_has_flat_memory():
    fleet = Fleet(6, "ring", epoch_ms=30_000, faults={"loss": 0.1, "duplicate": 0.1})
    fleet.on_event = None
    fleet.wait(1000)
    tracemalloc.start()
    try:
        sizes = []
        for _ in range(2):
            fleet.wait(3000)
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert fleet.motes[0].site.info()["epoch"] > 200
    assert sizes[1] - sizes[0] < 15_000
