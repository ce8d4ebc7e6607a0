"""Places and sizes that tests and benchmarks share."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("MOTEWISE_DATA", ROOT.parent / "shared" / "data")).resolve()


def sized(short, full):
    """How much a test repeats: `short` in CI, and `full` with MOTEWISE_FULL=1, as in make soak."""
    return full if os.environ.get("MOTEWISE_FULL") else short


only_in_full = pytest.mark.skipif(sized(True, False), reason="takes minutes: MOTEWISE_FULL=1")
