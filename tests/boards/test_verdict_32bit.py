import ast

import pytest

import judging
from boards.interpreters import compiled_modules
from motewise_sim import unix_port

pytestmark = pytest.mark.boards


def test_32_bits_give_the_same_on_the_worst_inputs(micropython32, brief):
    spells = 12 if brief else 120
    code = judging.SOURCE + f"print(extremes({spells}))"
    assert unix_port.run(code, interpreter=micropython32) == f"{judging.extremes(spells)}\n"


def test_judging_and_learning_allocate_nothing(micropython32, brief):
    code = judging.SOURCE + f"print(costs({300 if brief else 5000}))"
    check_costs(unix_port.run(code, heap="1M", interpreter=micropython32))


def test_nor_do_they_on_a_pico(picos):
    (pico,) = picos(1, files=[compiled_modules("armv6m")])
    pico.enter_raw_repl()
    check_costs(pico.run(judging.SOURCE + "print(costs(300))", 600))


def check_costs(printed):
    costs = ast.literal_eval(printed)
    assert costs["bytes"] == 0
    assert costs["verdicts"] & 0b10110011 == 0b10110011  # the run met each kind of reading
