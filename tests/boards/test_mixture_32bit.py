"""A sum that wrapped at 32 bits would change these checksums."""

import functools

import pytest

import mixture_checks
from motewise_sim import unix_port
from support import ROOT, sized

pytestmark = pytest.mark.boards


@functools.cache
def on_cpython(exercise):
    return str(getattr(mixture_checks, exercise)())


def on_micropython(exercise, interpreter=None):
    code = f"import sys; sys.path.append({str(ROOT / 'tests')!r}); import mixture_checks as m\n"
    return unix_port.run(
        code + f"print(m.{exercise}())", heap="4M", interpreter=interpreter
    ).strip()


def test_32_bits_make_cpythons_bytes(micropython32, brief):
    for exercise in ["a_few_of_each"] if brief else ["ordinary", "worst_cases"]:
        assert on_micropython(exercise, micropython32) == on_cpython(exercise)


def test_so_do_64_bits():
    exercise = sized("a_few_of_each", "worst_cases")
    assert on_micropython(exercise) == on_cpython(exercise)


ALLOCATION = """
import gc
from mixture_checks import *

def allocated(dims, make):
    summary = Summary(grid_config(dims))
    points = [array("i", point) for point in make(Rng(dims), dims, 300) + blobs(Rng(1), dims, 300)]
    gc.collect()
    before = gc.mem_alloc()
    for index in range(len(points)):
        summary.learn(points[index])
        if index % 100 == 99:
            summary.fade()
    return gc.mem_alloc() - before

print(*[allocated(dims, make) for dims in (1, 4, 8) for make in (blobs, corners)])
"""


def test_a_summary_allocates_nothing_to_learn_merge_and_fade(micropython32):
    code = f"import sys; sys.path.append({str(ROOT / 'tests')!r})" + ALLOCATION
    assert unix_port.run(code, heap="4M", interpreter=micropython32).split() == ["0"] * 6
