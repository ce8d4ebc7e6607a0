"""The whole mote on an interpreter with a board's numbers."""

import os
import re
import subprocess
import sys

import mpy_cross
import pytest

from boards.emulator import SCRIPTS, rig_file
from boards.fleet import long_run
from motewise_host.boards import bundle
from motewise_sim.porting import ported_folder
from motewise_sim.unix_port import cache_folder
from support import ROOT

pytestmark = pytest.mark.boards


def test_the_digest_after_100_epochs_with_verdicts_is_cpythons(micropython32, tmp_path):
    script = SCRIPTS / "hundred_epochs.py"
    engine = ROOT / "sim/motewise_sim"
    bundle.write(bundle.build("x86"), tmp_path)
    environment = os.environ | {"PYTHONPATH": str(engine)}
    expected = subprocess.check_output([sys.executable, script], env=environment, text=True)
    command = [micropython32, "-X", "heapsize=4M", script]
    environment = {"MICROPYPATH": f"{tmp_path / 'lib'}:{ported_folder(cache_folder())}"}
    assert subprocess.check_output(command, env=environment, text=True) == expected
    verdicts = [int(count) for count in expected.split()[3:]]
    assert sum(count > 0 for count in verdicts) >= 6


def test_memory_is_flat_over_a_million_readings_and_a_thousand_epochs(micropython32, tmp_path):
    samples = long_run(micropython32, tmp_path, 1_000_000)
    used, epochs, motes, wraps = zip(*samples, strict=True)
    assert epochs[-1] >= 1000 and wraps[-1] >= 2 and set(motes) == {2}
    # Samples catch the motes with more or less in hand; a leak of a block per epoch is 32 kB.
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
