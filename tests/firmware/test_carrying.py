"""A checkpoint under another config: other entries, ranges and features."""

import numpy as np
import pytest

from cf_checks import check, check_entries, sums_of_tree
from motewise.base.arithmetic import BIAS
from motewise.base.config import Config
from motewise.mote import Mote
from motewise.verdict.causes import REASONS
from motewise.verdict.judge import VERDICTS
from motewise_sim.engine.world import Unsealed
from motewise_sim.greenhouse import Greenhouse

DAY = 288
INTERVAL_MS = 300_000
TEMPERATURE = {"name": "temperature", "low": -40, "high": 125}
HUMIDITY = {"name": "humidity", "low": 0, "high": 100}
SOIL = {"name": "soil", "low": 0, "high": 100}
PENS = {"mode": "pens", "pens": {"eps": {"temperature": 3, "humidity": 8}, "min_points": 3}}

_values = Greenhouse(1, 6, zones=1, seed=0).values[0]
_soil = 40 + np.random.default_rng(0).normal(0, 0.5, len(_values))
WEATHER = [
    {"temperature": t, "humidity": h, "soil": s} for (t, h), s in zip(_values, _soil, strict=True)
]
BEFORE, AFTER = WEATHER[: 4 * DAY], WEATHER[4 * DAY :]


class Lone:
    def __init__(self, features=(TEMPERATURE, HUMIDITY), **settings):
        config = Config({"features": list(features), "interval_ms": INTERVAL_MS} | settings)
        self.mote = Mote(config, b"lone", bytes(9), Unsealed(), 0)
        self.ticks_ms = 0

    def feed(self, readings):
        verdicts = []
        for reading in readings:
            self.ticks_ms = (self.ticks_ms + INTERVAL_MS) % 2**30
            values = [reading[feature["name"]] for feature in self.mote.config.own]
            judge = self.mote.sense(values, self.ticks_ms)
            judge.step()
            verdicts.append(VERDICTS[judge.verdict])
        self.mote.tree.settle()
        return verdicts

    def take_over(self, other):
        self.ticks_ms = other.ticks_ms
        assert self.mote.restore(other.mote.save(), self.ticks_ms)
        self.mote.judge().resume()
        (check if self.mote.config.mode == "pens" else check_entries)(self.mote.tree)
        return self

    def moments(self):
        """The summary's mean and covariance, in the user's units."""
        tree, grid = self.mote.tree, self.mote.config.grid
        dims = tree.dims
        rows = np.zeros((tree.count, 1 + dims * (dims + 3) // 2), np.int32)
        tree.export(rows.ravel())
        weights, means = rows[:, 0], rows[:, 1 : 1 + dims] / 256
        within = np.zeros((dims, dims))
        within[np.tril_indices(dims)] = np.average(rows[:, 1 + dims :] - BIAS, 0, weights)
        total = within + np.tril(within, -1).T + np.cov(means.T, aweights=weights, ddof=0)
        mean = grid.lows + np.average(means, 0, weights) * grid.steps
        return mean, total * np.outer(grid.steps, grid.steps)

    def causes(self):
        own = self.mote.config.own
        return [(REASONS[cause[0]], own[cause[1]]["name"]) for cause in self.mote.judge().causes]


def experienced(**settings):
    mote = Lone(**settings)
    mote.feed(BEFORE)
    return mote


@pytest.fixture(scope="module")
def old():
    return experienced()


@pytest.mark.parametrize("mode", [{}, PENS])
@pytest.mark.parametrize("entries", [4, 13, 100])
def test_other_entries_keep_every_sum_exactly(mode, entries):
    old = experienced(verdict={"half_life_hours": 17520}, **mode)  # or merging pays what is owed
    new = Lone(entries=entries, **mode).take_over(old)
    assert sums_of_tree(new.mote.tree) == sums_of_tree(old.mote.tree)
    assert new.mote.tree.count <= entries
    assert set(new.feed(AFTER)) == {"normal"}


RANGES = {"narrower": (0, 50), "wider": (-500, 1000), "shifted": (-10, 155)}


@pytest.mark.parametrize("settings", [{}, {"entries": 8}, PENS])
@pytest.mark.parametrize(("low", "high"), RANGES.values(), ids=RANGES)
def test_another_range_and_order_keep_the_summary(old, low, high, settings):
    new = Lone([HUMIDITY, TEMPERATURE | {"low": low, "high": high}], **settings).take_over(old)
    (mean, covariance), (their_mean, their_covariance) = new.moments(), old.moments()
    assert new.mote.tree.weight == old.mote.tree.weight
    assert mean[::-1] == pytest.approx(their_mean, abs=0.01)
    assert covariance[::-1, ::-1] == pytest.approx(their_covariance, rel=0.002)


@pytest.mark.parametrize(("low", "high"), RANGES.values(), ids=RANGES)
def test_it_judges_as_one_that_always_had_the_new_range(old, low, high):
    features = [HUMIDITY, TEMPERATURE | {"low": low, "high": high}]
    new, native = Lone(features).take_over(old), experienced(features=features)
    for axis in range(2):
        ours, theirs = (
            m.mote.judge().describe(REASONS.index("history"), axis) for m in (new, native)
        )
        assert ours[2:] == pytest.approx(theirs[2:], abs=4 + 0.03 * (theirs[5] - theirs[4]))
    assert set(new.feed(AFTER[:DAY])) == set(native.feed(AFTER[:DAY])) == {"normal"}
    warm = [reading | {"temperature": reading["temperature"] + 12} for reading in AFTER[DAY:][:12]]
    assert new.feed(warm) == native.feed(warm)
    assert new.causes() == native.causes() != []


def test_an_alarm_stays_on_its_feature_and_clears():
    old = experienced()
    old.feed([reading | {"temperature": reading["temperature"] + 12} for reading in AFTER[:12]])
    new = Lone([HUMIDITY, TEMPERATURE | {"high": 60}]).take_over(old)
    assert new.causes() == old.causes() != []
    new.feed(AFTER[12:60])
    assert new.causes() == []


def test_what_lies_outside_a_narrower_range_leaves_the_summary(old):
    middle = float(np.median([reading["temperature"] for reading in BEFORE]))
    new = Lone([TEMPERATURE | {"low": middle}, HUMIDITY]).take_over(old)
    assert new.mote.tree.weight == pytest.approx(old.mote.tree.weight / 2, rel=0.2)


def test_the_summary_does_without_a_feature_that_leaves_the_model(old):
    new = Lone([TEMPERATURE | {"model": False}, HUMIDITY]).take_over(old)
    (mean, covariance), (their_mean, their_covariance) = new.moments(), old.moments()
    assert (mean[0], covariance[0, 0]) == pytest.approx(
        (their_mean[1], their_covariance[1, 1]), 1e-3
    )
    assert set(new.feed(AFTER)) == {"normal"}


@pytest.mark.parametrize("in_model", [False, True])
def test_a_new_feature_is_learned_while_the_others_are_judged(old, in_model):
    new = Lone([SOIL | {"model": in_model}, TEMPERATURE, HUMIDITY]).take_over(old)
    assert new.mote.tree.weight == (0 if in_model else old.mote.tree.weight)
    new.feed([reading | {"temperature": reading["temperature"] + 12} for reading in AFTER[:12]])
    assert {name for _, name in new.causes()} == {"temperature"}


def test_a_mote_that_leaves_the_model_adds_nothing_more_to_it(old):
    new = Lone([TEMPERATURE, HUMIDITY | {"own": False}]).take_over(old)
    assert set(new.feed(AFTER)) == {"normal"} and new.mote.tree.weight == 0


def test_a_checkpoint_that_is_cut_short_or_shares_no_feature_changes_nothing(old):
    saved = old.mote.save()
    new = Lone([TEMPERATURE | {"high": 60}, HUMIDITY])
    new.mote.judge()
    blank = new.mote.save()
    assert not any(new.mote.restore(saved[:end], 0) for end in range(0, len(saved), 37))
    assert new.mote.save() == blank
    assert not Lone([SOIL, TEMPERATURE | {"low": 230, "high": 400}]).mote.restore(saved, 0)


@pytest.mark.parametrize("seed", range(20))
def test_any_overlapping_ranges_leave_a_mote_that_runs(old, seed):
    rng = np.random.default_rng(seed)
    features = [
        feature
        | {"low": inside - 10 ** rng.uniform(-2, 6), "high": inside + 10 ** rng.uniform(-2, 6)}
        for feature, inside in ((TEMPERATURE, 20), (HUMIDITY, 70))
    ]
    new = Lone(features, entries=int(rng.integers(4, 60))).take_over(old)
    assert "learning" not in new.feed(AFTER[:60])
    check_entries(new.mote.tree)
