"""Updates on real interpreters: within an ESP32's heap, and across two emulated Picos' UART."""

import json
from contextlib import closing

import pytest

from boards.bridge import EmulatedBoard
from boards.fleet import next_event
from boards.test_memory import BATTERY_KB, CAP_KB, KB, SINK_KB
from motewise_host import cli
from motewise_host.boards import bundle, linked
from motewise_host.push import goal, job
from motewise_host.serial import startup
from pushing import LIMIT, NEW_KEY, OLD_BUNDLE, Bench, Life, Owner, PushedBoard, older_bundle
from support import sized

pytestmark = pytest.mark.boards

ARCH = sized("rv32imc", "xtensawin")
PICO_W_LACKS_KB = 1408 - 848  # of a Pico's file system
FOUR_FEATURES = """\
version = 1
board = "esp32"
interval = "5s"
epoch = "30s"
round = "250ms"
report = "5s"
sensors = [{ kind = "synthetic" }]
[features]
temperature = { low = -10, high = 50, alarm_below = -5 }
humidity = { low = 0, high = 100 }
pressure = { low = 300, high = 1100 }
light = { low = 0, high = 2000 }
"""


class GuardedBoard(EmulatedBoard):
    """Its imports see the flash as it was at the start, so the guard's renames are made before."""

    def _run_main(self):
        if "motewise.trial" in self.flash.listdir():
            Life(self.flash).load(bundle.GUARD).boot()
        super()._run_main()

    @property
    def script(self):
        names = "import sys, update_guard; del update_guard, sys.modules['update_guard']\n"
        return "-c", names * ("motewise.trial" in self.flash.listdir()) + "execfile('main.py')"


class WithOneEmulated(Bench):
    def plug_in(self, flashes):
        self.in_range = lambda a, b: True
        PushedBoard(self, flashes[0]).due = 15_000  # so that the next starts the epochs
        board = GuardedBoard(self, {}, ARCH, CAP_KB)
        board.flash.files = flashes[1] | older_bundle(ARCH) | bundle.guard(ARCH)
        PushedBoard(self, flashes[2]).due = 15_000


@pytest.mark.parametrize("power", ["mains", "battery"])
def test_a_whole_update_fits_an_esp32s_heap_and_gives_it_back(tmp_path, power):
    owner = Owner(tmp_path, 3, FOUR_FEATURES, {1: f'power = "{power}"'})
    with closing(WithOneEmulated(owner)) as site:
        gateway, board, _ = site.boards

        def attend(seconds):
            for _ in range(seconds // 10):
                gateway.type(b"#host\n")
                site.run(10)

        attend(530 if power == "mains" else 60)  # the judge's first tick falls into the push
        assert power == "battery" or board.last("epoch")["depth"] == 0
        before = board.last("memory")["used"]
        owner.edit(*LIMIT)
        assert site.push(firmware=True, key=NEW_KEY)["updated"] == ["m0", "m1", "m2"]
        most = max(each["used"] for each in board.events("memory"))
        attend(40)
    print(f"heap before, during and after: {before}, {most}, {board.last('memory')['used']}")
    assert [each["bundle"] for each in board.events("boot")] == [OLD_BUNDLE, linked.bundle_id()]
    assert board.events("error") == [] and board.last("boot")["restored"] > 0
    after = board.last("memory")["used"]
    assert after <= KB * (SINK_KB if power == "mains" else BATTERY_KB) and after < most - 7 * KB


def test_the_update_code_has_no_machine_code():
    assert not any("viper" in text for path, text in linked.ported().items() if "/update/" in path)


def test_a_firmware_crosses_the_uart_between_two_picos(picos, tmp_path, monkeypatch, capfd):
    """All of it takes the emulator 20 minutes, so in CI they lack only its loader."""
    ballast = {"ballast": bytes(sized(0, PICO_W_LACKS_KB * KB))}
    old = older_bundle("armv6m") | bundle.guard("armv6m") | ballast
    new = {path: code for path, code in bundle.build("armv6m").items() if path != "main.py"}
    there = {path: code for path, code in new.items() if len(code) > sized(4096, 1 << 20)}
    monkeypatch.setattr(bundle, "build", lambda _: {p: new[p] for p in new if p not in there})
    monkeypatch.setattr(goal, "firmware", goal.firmware.__wrapped__)
    monkeypatch.setattr(job, "firmware", goal.firmware)
    text = FOUR_FEATURES.replace('"esp32"', '"pico"').replace('"5s"', '"1m"')
    owner = Owner(tmp_path, 2, text, chips=[b"PICO\0\0\0\1", b"PICO\0\0\0\2"])
    near, far = picos(2, True, owner.flashed(there | old))
    assert [next_event(pico, "boot")["bundle"] for pico in (near, far)] == [OLD_BUNDLE] * 2
    near.close()
    owner.edit(*LIMIT)
    monkeypatch.setattr(startup, "EMULATOR_SLOWNESS", 20)
    status = cli.run(["push", "--firmware", "--json", "--config", str(owner.path), near.url])
    assert status[0] == 0, status
    changed = [mote["changed"] for mote in json.loads(capfd.readouterr().out)["motes"]]
    assert changed == [["settings", "firmware"]] * 2
    assert next_event(far, "boot")["bundle"] == linked.bundle_id()
