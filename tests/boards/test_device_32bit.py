"""The whole mote on an interpreter with a board's numbers."""

import functools
import os
import subprocess
import sys

import pytest

from boards.emulator import SCRIPTS
from motewise_sim import unix_port
from support import ROOT, sized

pytestmark = pytest.mark.boards

EPOCHS = str(sized(6, 100))


@functools.cache
def digest_on_cpython():
    environment = os.environ | {"PYTHONPATH": str(ROOT / "sim/motewise_sim")}
    command = [sys.executable, SCRIPTS / "fleet_digest.py", EPOCHS]
    return subprocess.check_output(command, env=environment, text=True)


def test_a_fleets_digest_with_verdicts_of_every_kind_is_cpythons(micropython32):
    code = (SCRIPTS / "fleet_digest.py").read_text()
    printed = unix_port.run(code, EPOCHS, heap="4M", interpreter=micropython32)
    assert printed == digest_on_cpython()
    verdicts = [int(count) for count in printed.split()[3:]]
    assert len(verdicts) == 8 and all(verdicts)
