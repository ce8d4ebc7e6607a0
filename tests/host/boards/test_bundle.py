import http.server
import json
import subprocess
import threading
from functools import partial

import pytest

from boards.interpreters import unpacked
from motewise_host import boards
from motewise_host.boards import bundle, linked
from motewise_sim import unix_port
from motewise_sim.errors import InputError, JobError

# Bits 2 to 5 of a native .mpy file's third byte, as py/persistentcode.h numbers them
ARCH_NUMBERS = {"armv6m": 4, "armv7emsp": 7, "xtensawin": 10, "rv32imc": 11}


@pytest.mark.parametrize("arch", sorted({b.arch for b in boards.profiles().values()} - {"host"}))
def test_every_board_has_a_bundle_of_its_own_native_code(arch):
    files = bundle.build(arch)
    pack = f"lib/{bundle.pack_name(linked.bundle_id())}"
    assert list(files) == [pack, "lib/motewise/__init__.mpy", "main.py"]
    modules = bundle.modules(arch)
    assert unpacked(files[pack], modules) == modules
    assert not any("_cpython" in name for name in modules)
    headers = {code[:3] for code in modules.values()}
    assert headers == {b"M\6\0", b"M\6" + bytes([ARCH_NUMBERS[arch] << 2 | 3])}
    assert bundle.arch_of(ARCH_NUMBERS[arch] << 10 | 0x306) == arch


@pytest.mark.parametrize(("mpy", "cause"), [(0x1206, "6.2"), (0x1005, "5.0"), (0x306, "native")])
def test_a_board_that_cannot_load_the_bundle_is_refused(mpy, cause):
    with pytest.raises(JobError, match=cause):
        bundle.arch_of(mpy)


def test_boards_are_found_however_they_are_spelled():
    assert boards.profile("Pico 2 W").image == "RPI_PICO2_W"
    assert boards.profile("ESP32-C3").flash_offset == 0
    with pytest.raises(InputError, match="choose from esp32,"):
        boards.profile("uno")


def test_mip_installs_a_bundle_that_boots(tmp_path):
    bundle.write_all(tmp_path / "site")
    files = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}/host/package.json"
        try:
            unix_port.run(f"import mip; mip.install({url!r}, target={str(tmp_path / 'lib')!r})")
        finally:
            server.shutdown()
    config = {"features": [{"name": "a", "low": 0, "high": 9}], "mode": "alone"}
    (tmp_path / "motewise.json").write_text(json.dumps(config))
    main = "import sys, motewise.device.supervisor as s; s.run(lambda: 4, lambda *_: sys.exit())"
    command = [unix_port.executable(), "-c", main]
    output = subprocess.check_output(
        command, cwd=tmp_path, env={"MICROPYPATH": "lib"}, stdin=subprocess.DEVNULL, timeout=60
    )
    assert b'"values":{"a":4}' in output


def test_the_bundle_has_birch_under_its_own_names_and_a_mote_loads_none_of_them(tmp_path):
    bundle.write(bundle.build("host"), tmp_path)
    program = """
import sys
from array import array
from motewise.device.supervisor import run
assert "motewise.birch" not in sys.modules
from motewise.birch.clusters import Clusters
from motewise.birch.outliers import OutlierTree, condense
from motewise.birch.tree import CFTree
points, labels = array("i", [100, 100, 9000, 9000, 102, 101, 9001, 9003]), array("i", [0] * 4)
for tree in OutlierTree(dims=2, max_entries=32, aside=4), CFTree(dims=2, max_entries=32):
    tree.learn_many(points, 4)
    tree.nearest(points, array("i", [0] * 16))
    clusters = Clusters(tree)
    list(clusters.find(2))
    clusters.label(points, labels, 4)
    assert labels[0] == labels[2] != labels[1] == labels[3]
"""
    command = [unix_port.executable(), "-c", program]
    subprocess.run(command, env={"MICROPYPATH": str(tmp_path / "lib")}, check=True)


def test_the_pack_has_what_was_put_in_and_nothing_else(tmp_path):
    bundle.write(bundle.build("host"), tmp_path)
    program = f"""
import os, motewise
for path, size in {[(path, len(code)) for path, code in bundle.modules("host").items()]}:
    with open("/_" + path, "rb") as file:
        print(file.read(size).hex())
assert os.stat("/_")[0] == 0x4000 and os.listdir("/_") == []
for number in range(1000):
    try:
        __import__("motewise.birch.missing%d" % number)
        raise AssertionError(number)
    except ImportError:
        pass
"""
    command = [unix_port.executable(), "-c", program]
    read = subprocess.check_output(command, env={"MICROPYPATH": str(tmp_path / "lib")}, text=True)
    assert read.split() == [code.hex() for code in bundle.modules("host").values()]
