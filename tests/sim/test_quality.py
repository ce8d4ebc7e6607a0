"""What whole simulated networks find, against the paper and against central EM."""

import numpy as np
import pytest

import deployments
from motewise_sim import simulate
from support import sized

both_models = pytest.mark.parametrize("model", ["gaussian", "kmeans"])


@both_models
@pytest.mark.parametrize("schedule", ["funnel", "diffuse"])
def test_the_papers_example(model, schedule):
    readings = [[x] for x in (-12, -11, -10, -6, -5, -4, 98, 120)]
    run = simulate(readings, k=2, topology="ring", model=model, schedule=schedule)
    exact = schedule == "funnel"
    assert run.converged
    assert [c.mean[0] for c in run.classes] == pytest.approx([-8, 109], abs=0 if exact else 0.3)
    assert [c.share for c in run.classes] == pytest.approx([0.75, 0.25], abs=0 if exact else 0.01)


@pytest.mark.parametrize(("model", "joins"), [("gaussian", 1), ("kmeans", 0)])
def test_the_papers_variance_example(model, joins):
    """A reading nearer to a tight class's mean belongs to a wide class, if variance counts."""
    random = np.random.default_rng(0)
    tight, wide = random.normal(0, 0.2, (10, 50)), random.normal(20, 3.5, (10, 50))
    run = simulate([*tight, *wide, [8.0]], k=2, topology="ring", model=model)
    assert run.classes[joins].share == pytest.approx(11 / 21, abs=0.005)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("distance", [0, 4, 6, 1000])
def test_the_robust_mean(distance, k):
    robust, plain = deployments.robust_errors(distance, k, seed=distance)
    assert robust <= (0.03 if distance >= 6 else plain + 0.05)


@pytest.mark.parametrize(
    "name", ["intel day", "intel 3", "telosb"] + sized([], ["intel 2", "intel 4", "tmote 6"])
)
def test_real_deployments_are_within_a_tenth_of_a_nat(data, name):
    assert max(deployments.shortfalls(deployments.REAL[name](), 3, [0.01, 0.03])) < 0.1


@pytest.mark.parametrize("dims", sized([2], [2, 3, 4]))
def test_failing_sensors_are_within_a_tenth_of_a_nat_in_raw_units(data, dims):
    assert max(deployments.shortfalls(deployments.intel(dims), 3, [], [0.01, 0.1])) < 0.1


@pytest.mark.parametrize("dims", range(1, 9))
def test_synthetic_deployments_are_within_a_tenth_of_a_nat(dims):
    k = 2 + dims % 5
    by_mote = deployments.synthetic(dims, k, 30, 200, seed=dims, discrete=dims % 3 == 0)
    assert max(deployments.shortfalls(by_mote, k, [0.03])) < 0.1


@pytest.mark.parametrize(
    ("dims", "motes", "readings", "apart", "most"), [(3, 40, 200, 0.7, 0.1), (8, 30, 300, 0.5, 0.5)]
)
def test_classes_that_overlap_heavily_are_near_central_em(dims, motes, readings, apart, most):
    sites = [deployments.synthetic(dims, 4, motes, readings, seed, apart) for seed in (7, 8, 9)]
    assert np.median([deployments.shortfalls(site, 4, [0.01]) for site in sites]) < most


def test_a_greenhouse_whose_sensors_saturate_is_within_a_tenth_of_a_nat():
    assert max(deployments.shortfalls(deployments.greenhouse(4, 12, 4000, 0), 5, [0.01])) < 0.1
