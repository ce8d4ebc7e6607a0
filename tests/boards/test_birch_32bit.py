"""The tree's bounds, on an interpreter where viper wraps at 32 bits."""

from pathlib import Path

import pytest

import cf_scenarios
from motewise_sim import unix_port

pytestmark = pytest.mark.boards

ALLOCATION = """
import gc

def allocated(dims, points):
    tree = CFTree(dims, 32)
    rows = [points[at : at + dims] for at in range(0, len(points), dims)]
    out = array("i", [0] * (33 * 45))
    gc.collect()
    before = gc.mem_alloc()
    for index in range(len(rows)):
        tree.learn(rows[index])
        tree.step()
        if index % 300 == 299:
            tree.fade()
            tree.export(out)
    return gc.mem_alloc() - before

print(*[allocated(dims, make(dims, 2000)) for dims in (1, 4, 8) for make in (blobs, corners)])
"""


@pytest.mark.parametrize("name", cf_scenarios.SCENARIOS)
def test_worst_cases_give_the_same_words_as_on_64_bits(micropython32, name):
    assert cf_scenarios.run_on(micropython32, name) == cf_scenarios.SCENARIOS[name]()


def test_learning_rebuilding_fading_and_exporting_allocate_nothing(micropython32):
    code = Path(cf_scenarios.__file__).read_text() + ALLOCATION
    assert unix_port.run(code, interpreter=micropython32).split() == ["0"] * 6
