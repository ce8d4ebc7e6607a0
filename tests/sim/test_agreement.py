"""That motes agree under diffuse, how their disagreement is measured, and its record by round."""

import numpy as np
import pytest

import deployments
from mixture_checks import finish, grid_config, pool_of
from motewise_sim import simulate
from motewise_sim.engine.likeness import WHOLE, disagreement
from support import sized


@pytest.mark.parametrize("seed", range(sized(3, 200)))
def test_diffuse_agrees_on_classes_that_overlap(seed):
    by_mote, options = deployments.overlapping(seed)
    run = simulate(by_mote, schedule="diffuse", max_rounds=2000, **options)
    assert run.converged and run.disagreement <= 0.01


@pytest.mark.parametrize("model", ["gaussian", "kmeans"])
def test_diffuse_agrees_on_how_to_cut_a_single_cloud(model):
    by_mote = np.random.default_rng(0).normal(size=(12, 60, 2))
    run = simulate(by_mote, k=3, model=model, schedule="diffuse", max_rounds=1000)
    assert run.converged and len(run.classes) == 3


class Closest:
    def cost(self, a, b):
        return abs(a.mean[0] - b.mean[0])


class Widest:
    def cost(self, a, b):
        return -a.weight * b.weight


@pytest.mark.parametrize("rules", [[Closest(), None], [Closest(), Widest()]], ids=["one", "both"])
def test_motes_whose_rules_would_cut_a_cloud_differently_agree(rules):
    by_mote = np.random.default_rng(0).normal(size=(2, 4, 1))
    run = simulate(by_mote, k=2, rule=rules, schedule="diffuse", max_rounds=400)
    assert run.converged
    centre = sum(each.share * each.mean[0] for each in run.classes)
    assert centre == pytest.approx(by_mote.mean(), abs=0.02)


def test_a_class_that_a_rule_holds_twice_is_no_disagreement():
    run = simulate([[1], [5]] * 2, k=3, rule=Closest(), schedule="diffuse", max_rounds=100)
    assert run.converged and {round(each.mean[0]) for each in run.classes} == {1, 5}


def test_a_guide_made_before_far_classes_were_heard_of_is_replaced():
    centres = np.repeat([0, 0, 0, 0, 0, 30, 60], 2)
    by_mote = np.random.default_rng(0).normal(centres[:, None], 1, (len(centres), 5))
    run = simulate(by_mote, k=3, topology="line", schedule="diffuse")
    assert sorted(each.mean[0] for each in run.classes) == pytest.approx([0, 30, 60], abs=1)


def test_diffuse_agrees_on_a_flat_class():
    """Its thickness is below the packing's precision."""
    random = np.random.default_rng(0)
    along = random.normal(size=(6, 20, 1))
    by_mote = np.hstack([along * (1, 0.7) + 0.2, random.normal(size=(6, 20, 2))])
    run = simulate(by_mote, k=3, schedule="diffuse", max_rounds=200)
    assert run.converged and run.disagreement <= 0.01


def model_of(*clouds):
    points = np.concatenate(clouds).round()
    return finish(pool_of(grid_config(2, len(clouds), model="kmeans"), points).read_out())


SQUARE = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)] * 10)
LOW, HIGH = 4000 + 100 * SQUARE, 12000 + 100 * SQUARE  # the site's deviation is 4,000


@pytest.mark.parametrize(
    ("other", "gap"),
    [
        ((HIGH, LOW), 0),
        ((LOW, np.tile(HIGH, (3, 1))), 0.25),
        ((LOW + np.array([400, 0]), HIGH), 0.1),
        ((4000 + SQUARE * (100, 900), HIGH), 0.2),
        ((np.concatenate([LOW, HIGH]),), 1),
    ],
    ids=["order", "share", "mean", "spread", "number"],
)
def test_disagreement_counts(other, gap):
    found = disagreement([model_of(LOW, HIGH), model_of(*other)])
    assert found / WHOLE == pytest.approx(gap, abs=0.001)


def test_disagreement_counts_correlation():
    rising, falling = (8000 + SQUARE[:, :1] * (1000, slope) for slope in (1000, -1000))
    assert disagreement([model_of(rising), model_of(falling)]) > 0.99 * WHOLE


@pytest.mark.parametrize("schedule", ["funnel", "diffuse"])
def test_history_has_every_motes_classes_by_round_and_changes_nothing(schedule):
    readings = dict(zip("abcdefgh", [-12, -11, -10, -6, -5, -4, 98, 120], strict=True))
    options = {"k": 2, "topology": "line", "schedule": schedule}
    plain, run = simulate(readings, **options), simulate(readings, record=True, **options)
    assert run.summary() == plain.summary() and plain.history == []
    assert len(run.history) > run.rounds
    assert all(list(held) == list(readings) for held in run.history)
    assert all(each.mean[0] < 0 for each in run.history[1]["a"])
    for classes in run.history[-1].values():
        assert sorted(each.mean[0] for each in classes) == pytest.approx([-8, 109], abs=0.3)
    assert len(run.errors) == len(run.curve)
    assert run.errors[0] > 0.5 and run.errors[-1] <= 0.01


def test_under_diffuse_a_battery_mote_weighs_as_much_as_any():
    readings = [[0, 1, 2], [0, 1, 2], [0, 1, 2], [50, 51, 52]]
    run = simulate(readings, k=2, schedule="diffuse", topology="complete", battery=0.5)
    assert run.converged and run.coverage == 1
    assert sorted(each.share for each in run.classes) == pytest.approx([0.25, 0.75], abs=0.005)
