"""Merge rules of the user's own."""

import numpy as np
import pytest

from mixture_checks import finish, grid_config, hand_over, pool_of
from motewise.base.config import Config
from motewise.mixture.pool import QUANTA, Pool
from motewise.mixture.rule import RuledPool
from motewise_sim import simulate
from motewise_sim.classes import describe


class Nearest:
    def cost(self, a, b):
        return sum(abs(x - y) for x, y in zip(a.mean, b.mean, strict=True))


class Hottest(Nearest):
    def merge(self, a, b):
        return max(a.mean, b.mean), None


@pytest.mark.parametrize("schedule", ["funnel", "diffuse"])
def test_motes_with_different_rules_agree(schedule):
    readings = [[x] for x in (-12, -11, -10, -6, -5, -4, 98, 120)] * 2
    rules = [Nearest(), None, None]
    run = simulate(readings, k=2, topology="grid", schedule=schedule, rule=rules, max_rounds=300)
    assert run.converged
    assert [c.mean[0] for c in run.classes] == pytest.approx([-8, 109], abs=0.3)
    assert [c.share for c in run.classes] == pytest.approx([0.75, 0.25], abs=0.02)


def test_a_rule_chooses_the_summary_and_the_pool_keeps_the_weight():
    config = grid_config(1, 2)
    sink = RuledPool(config, Hottest())
    for x in np.random.default_rng(0).permutation([*range(100, 160), *range(9000, 9020)]):
        hand_over(pool_of(config, [[x]]), sink)
    assert (sink.weight, sink.count) == (80 * QUANTA, sink.capacity)
    found = describe(finish(sink.read_out(None)), config)
    assert [(c.share, c.mean) for c in found] == [(0.75, [159]), (0.25, [9019])]


def test_a_rule_sees_the_users_units():
    seen = []

    class Spy:
        def cost(self, a, b):
            seen.extend((c.weight, *c.mean, c.covariance[0][0]) for c in (a, b))
            return 0

    config = Config({"features": [{"name": "t", "low": -20, "high": 143.83}], "classes": 1})
    finish(pool_of(config, [[1000]] * 3 + [[5000]], rule=Spy()).read_out(None))
    assert np.array(sorted(seen)) == pytest.approx(
        np.array([(0.25, 30, 25e-6), (0.75, -10, 25e-6)])
    )


def test_a_wild_summary_is_held_to_the_range():
    class Wild(Nearest):
        def merge(self, a, b):
            return [1e12, -1e12], [[1e30, -1e30], [-1e30, -5]]

    config = grid_config(2, 1)
    model = finish(pool_of(config, [[1, 2], [300, 400]], rule=Wild()).read_out(None))
    (found,) = describe(model, config)
    assert found.mean == [16383, 0]
    assert np.linalg.eigvalsh(found.covariance).min() > 0


def test_a_rule_that_raises_loses_no_weight():
    class Broken:
        def cost(self, a, b):
            raise ZeroDivisionError

    config = grid_config(1)
    sink = RuledPool(config, Broken())
    with pytest.raises(ZeroDivisionError):
        for x in range(99):
            hand_over(pool_of(config, [[x]]), sink)
    assert not sink.pour(pool_of(config, [[0]]).take(204)[0])
    rescue = Pool(config)
    hand_over(sink, rescue)
    assert rescue.weight == (x + 1) * QUANTA


def test_a_rule_without_a_cost_is_refused():
    with pytest.raises(ValueError, match="cost"):
        RuledPool(grid_config(1), object())
