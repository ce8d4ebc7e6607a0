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
