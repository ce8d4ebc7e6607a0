from array import array

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import deployments
from cf_checks import check, check_entries, entry_rows, sums_of_points, sums_of_tree
from mixture_checks import TOP, finish, grid_config, hand_over
from motewise.birch import feature
from motewise.birch.refitting import refit
from motewise.birch.tree import CFTree
from motewise.mixture.pool import Pool
from motewise.mixture.summary import Summary
from motewise_sim import unix_port
from motewise_sim.classes import describe


def flat(points):
    return array("i", np.asarray(points, np.int32).tobytes())


def learned(points, **options):
    tree = Summary(grid_config(len(points[0]), **options))
    tree.learn_many(flat(points), len(points))
    return tree


def classes_of(by_mote, k):
    config = grid_config(by_mote[0].shape[1], k)
    sink = Pool(config)
    for points in by_mote:
        pool = Pool(config)
        finish(pool.add_tree(learned(points)))
        hand_over(pool, sink)
    return describe(finish(sink.read_out()), config)


@settings(max_examples=60, deadline=None)
@given(
    st.integers(1, 8),
    st.integers(4, 24),
    st.sampled_from(["gaussian", "kmeans"]),
    st.integers(0, 2**32),
    st.integers(1, 14),
)
def test_sums_stay_exact_whenever_the_steps_are_taken(dims, entries, model, seed, bits):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 2**bits, (80, dims)).tolist()
    tree = Summary(grid_config(dims, entries=entries, model=model))
    for count, point in enumerate(points, 1):
        tree.learn(array("i", point))
        for _ in range(rng.integers(40)):
            tree.step()
        assert sums_of_tree(tree)[0] == tree.weight == count and tree.count <= entries + 1
    tree.settle()
    check_entries(tree)
    assert sums_of_tree(tree) == sums_of_points(points, tree.words[feature.MOMENTS])
    assert tree.words == learned(points, entries=entries, model=model).words


def test_the_words_are_the_whole_state_even_while_pairs_are_merged():
    points = np.random.default_rng(0).integers(0, TOP, (200, 3))
    tree = Summary(grid_config(3))
    for point in points:
        tree.learn(flat(point))
        while tree.busy:
            tree.step()
            saved, tree = tree.words, Summary(grid_config(3))
            tree.words[:] = saved
    assert tree.words == learned(points).words


def refitted(target, words):
    return refit(target, lambda first, count: words[first : first + count], len(words))


@pytest.mark.parametrize(("dims", "entries"), [(1, 4), (4, 40), (8, 13)])
def test_a_summary_and_a_tree_take_up_each_others_entries(dims, entries):
    points = np.random.default_rng(dims).integers(0, TOP, (300, dims)).tolist()
    sums = sums_of_points(points, dims * (dims + 1) // 2)
    tree, summary = CFTree(dims, entries), learned([[5] * dims], entries=entries)
    tree.learn_many(flat(points), len(points))
    assert refitted(summary, tree.words)
    check_entries(summary)
    assert (sums_of_tree(summary), summary.count) == (sums, tree.count)
    assert summary.threshold == tree.threshold

    summary.learn_many(flat(points), len(points))
    assert refitted(tree, summary.words)
    check(tree)
    assert sums_of_tree(tree) == [2 * value for value in sums]


def test_entries_that_are_cut_short_change_nothing():
    summary = learned([[1, 2], [900, 800]], entries=8)
    before = summary.words[:]
    assert not any(refitted(summary, CFTree(2, 8).words[:end]) for end in (0, 20, 190))
    assert summary.words == before


def test_fading_drops_the_entries_that_reach_no_weight_and_their_places_are_used_again():
    summary = learned([[100]] * 1000 + [[2000 * x] for x in range(1, 4)], entries=4)
    summary.fade(1000)
    summary.fade(1000)
    summary.fade(30000)
    summary.learn_many(flat([[100]] * 50), 50)
    check_entries(summary)
    assert summary.count == 1
    summary.learn_many(flat([[3000], [5000], [7000]]), 3)
    assert sorted(summary.words[row + feature.CENTRE] for row in entry_rows(summary)) == [
        100,
        3000,
        5000,
        7000,
    ]


def test_a_mote_that_only_learns_and_packs_loads_no_tree_and_no_read_out():
    loaded = unix_port.run("""
import sys, array
from motewise.base.config import Config
from motewise.mixture.pool import Pool
from motewise.mixture.summary import Summary
config = Config({"features": [{"name": "t", "low": 0, "high": 1}]})
summary, pool = Summary(config), Pool(config)
summary.learn_many(array.array("i", range(999)), 999)
list(pool.add_tree(summary))
assert pool.take(204)
print(*sorted(name for name in sys.modules if ".birch." in name or "readout" in name))
""")
    assert loaded.split() == ["motewise.birch.entries", "motewise.birch.feature"]


def test_identical_readings_make_one_entry():
    assert learned([[77, 9000]] * 10_000).count == 1


def test_the_threshold_follows_a_site_that_calms_down():
    rng = np.random.default_rng(1)
    tree = learned(rng.integers(0, TOP, (3000, 2)))
    wide = tree.threshold
    for _ in range(200):
        tree.fade()
        tree.learn_many(flat(rng.normal(12000, 30, (20, 2))), 20)
    check_entries(tree)
    assert tree.threshold < wide / 1000 and tree.count >= 16


@pytest.mark.parametrize("dims", [2, 3, 4])
def test_a_stuck_channel_is_not_thickened_by_the_readings_beside_it(dims):
    rng = np.random.default_rng(dims)
    by_mote = rng.normal(8000, 1000, (6, 3000, dims))
    by_mote[:, :2000, 0] = 11000
    by_mote[:, 2000:, 0] = rng.uniform(7000, 10800, (6, 1000))
    stuck = min(classes_of(by_mote, 2), key=lambda c: c.covariance[0][0])
    assert stuck.share == pytest.approx(2 / 3, abs=0.05)
    assert stuck.covariance[0][0] < 1


@pytest.mark.parametrize("dims", [2, 3])
def test_nights_and_days_are_within_a_tenth_of_a_nat(dims):
    rows = np.array(deployments.greenhouse(dims, 8, 3000, seed=dims))
    by_mote = ((rows - rows.min((0, 1))) / np.ptp(rows, axis=(0, 1)) * TOP).round()
    rows = deployments.sample(by_mote, 3000)
    floor = rows.var(0) / 100**2
    found = deployments.score(rows, classes_of(by_mote, 3), floor)
    assert found > deployments.central(rows, 3, floor) - 0.1
