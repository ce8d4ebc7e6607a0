"""The whole mote on an interpreter with a board's numbers."""

import functools
import os
import re
import subprocess
import sys

import mpy_cross
import pytest

from boards.emulator import SCRIPTS, rig_file
from boards.fleet import long_run
from motewise_host.boards import bundle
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


def test_memory_is_flat_over_many_readings_and_epochs(tmp_path):
    readings, epoch_ms, least_epochs, least_wraps = sized(
        (15_000, 150_000, 100, 1), (1_000_000, 1_000_000, 1000, 2)
    )
    used, epochs, motes, wraps = zip(*long_run(tmp_path, readings, epoch_ms), strict=True)
    assert epochs[-1] >= least_epochs and wraps[-1] >= least_wraps and set(motes) == {2}
    # Samples catch the motes with more or less in hand. A block leaked in each epoch is 32 bytes.
    assert max(used[5:]) - max(used[:5]) < 1024


def test_the_manifest_freezes_every_module_for_a_pico(tmp_path):
    source = rig_file("work/micropython")
    frozen = tmp_path / "frozen.c"
    bundle.write_all(ROOT / "build/firmware")
    (tmp_path / "genhdr").symlink_to(rig_file("work/rp2/genhdr"))
    command = [sys.executable, source / "tools/makemanifest.py", "-o", frozen, "-b", tmp_path]
    command += ["-v", f"MPY_DIR={source}", "-v", f"MPY_LIB_DIR={source}/lib/micropython-lib"]
    command += ["-v", f"PORT_DIR={source}/ports/rp2"]
    command += ["-f-march=armv6m", ROOT / "boards/manifest.py"]
    subprocess.run(command, env=os.environ | {"MICROPY_MPYCROSS": mpy_cross.mpy_cross}, check=True)
    assert set(re.findall(r'"(motewise/\S+\.py)\\0"', frozen.read_text())) == set(bundle.sources())
