"""An emulated Pico whose image has the firmware frozen in."""

import json
import subprocess
import sys

import pytest

from boards.emulator import Pico, rig_file
from boards.fleet import next_event
from motewise_host.boards import bundle, linked
from motewise_host.flash import sync
from support import ROOT

pytestmark = pytest.mark.boards


def test_it_runs_from_the_image_and_no_bundle_shadows_it(picos, motewise, tmp_path):
    bundle.write_source(ROOT / "build/firmware")
    rig = rig_file("pico.uf2").parent
    command = ["make", "-sf", ROOT / "boards/rig/freeze.mk", f"RIG={rig}", f"OUT={tmp_path}"]
    subprocess.run([*command, f"PYTHON={sys.executable}"], check=True)
    shadow = {"motewise/device/supervisor.mpy": b"from an earlier flash"}
    ledger = {"version": 1, "files": {path: [sync.digest(shadow[path])] for path in shadow}}
    files = shadow | {sync.LEDGER: json.dumps(ledger).encode()}
    (pico,) = picos(files=[files], image=tmp_path / "pico.uf2")
    pico.close()  # it takes one client at a time
    pico = Pico(pico.url)

    assert motewise("init", ".", "--board", "pico", "--sensor", "synthetic").returncode == 0
    flashed = motewise("flash", "--port", pico.url, "--json")
    assert flashed.returncode == 0, flashed.stderr
    (board,) = json.loads(flashed.stdout)["boards"]
    assert sorted(board["copied"]) == [
        "boot.py",
        "main.py",
        "motewise.json",
        "motewise.key",
        "motewise.own",
        "update_guard.mpy",
    ]

    pico.send(b"#host\n#hello\n")
    assert next_event(pico, "info")["bundle"] == linked.bundle_id()
    used = next_event(pico, "memory")["used"]
    print(f"{used} bytes of heap")
    assert used < 52 * 1024
