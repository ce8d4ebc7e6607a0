"""`k="auto"` finds the number of classes that made the readings."""

import numpy as np
import pytest

import deployments
from motewise_sim import simulate


@pytest.mark.parametrize(("dims", "k"), [(2, 1), (2, 4), (4, 6)])
def test_the_true_number_is_found(dims, k):
    run = simulate(iter(deployments.synthetic(dims, k, 12, 100, seed=k)), k="auto")
    assert len(run.classes) == k
    assert [each["k"] for each in run.summary()["evidence"] if each["chosen"]] == [k]


def test_the_papers_example_has_two():
    assert len(simulate([-12, -11, -10, -6, -5, -4, 98, 120], k="auto").classes) == 2


def test_no_class_goes_to_one_value_of_a_coarse_sensor():
    readings = np.random.default_rng(0).normal(20, 1.5, (6, 300)).round()
    assert len(simulate(readings, k="auto").classes) == 1


def test_constant_readings_are_one_class():
    assert len(simulate(np.ones((3, 20)), k="auto").classes) == 1
