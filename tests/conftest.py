import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from support import DATA, ROOT

os.environ.setdefault("MOTEWISE_CACHE", str(ROOT / ".tools"))
# Tests are of the machine code, and leave no compiler running. test_first_run.py has the rest.
os.environ.setdefault("MOTEWISE_COMPILE", "now")
# A shell starts a background job with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not DATA.is_dir():
        pytest.skip(f"no data at {DATA}; set MOTEWISE_DATA")
    return DATA


@pytest.fixture
def motewise(tmp_path):
    """Runs the installed command in an empty folder, as a user would."""

    def run(*arguments, **options):
        command = [Path(sys.executable).with_name("motewise"), *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    return run
