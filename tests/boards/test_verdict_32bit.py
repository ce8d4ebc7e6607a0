import ast

import pytest

import judging
from motewise_sim import unix_port

pytestmark = pytest.mark.boards


def test_32_bits_give_the_same_on_the_worst_inputs(micropython32):
    printed = unix_port.run(judging.SOURCE + "print(extremes())", interpreter=micropython32)
    assert printed == f"{judging.extremes()}\n"


def test_judging_and_learning_allocate_nothing(micropython32):
    printed = unix_port.run(judging.SOURCE + "print(costs(5000))", interpreter=micropython32)
    costs = ast.literal_eval(printed)
    assert costs["bytes"] == 0
    assert costs["verdicts"] & 0b10110011 == 0b10110011  # the run met each kind of reading
