"""A sum that wrapped at 32 bits would change these checksums."""

import pytest

import mixture_checks
from motewise_sim import unix_port
from support import ROOT

pytestmark = pytest.mark.boards


@pytest.mark.parametrize("exercise", ["ordinary", "worst_cases"])
def test_all_three_runtimes_make_the_same_bytes(micropython32, exercise):
    code = f"import sys; sys.path.append({str(ROOT / 'tests')!r}); import mixture_checks as m\n"
    code += f"print(m.{exercise}())"
    expected = str(getattr(mixture_checks, exercise)())
    assert unix_port.run(code, heap="4M", interpreter=micropython32).strip() == expected
    assert unix_port.run(code).strip() == expected
