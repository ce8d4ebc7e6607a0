"""The board's side of `motewise selftest`, over the fake radios."""

from fakes.world import settings
from motewise.checksum import checksum
from motewise_host.selftest.findings import own_checksum

MAIN = """
import sys
from motewise.device.supervisor import run
sys.argv.append("selftest")
run(lambda: None)
"""


def step(board, name):
    return next((each for each in board.events("selftest") if each["step"] == name), None)


def test_probes_are_counted_strangers_named_and_nothing_is_written(world):
    mains = world.add(settings(), main=MAIN)
    battery = world.add(settings(power="battery", device={"sleep": "deep"}), main=MAIN)
    stranger = world.add(settings(), key="ab" * 16, main=MAIN)
    running = world.add(settings())
    tested = mains, battery, stranger
    for awaited, command in ("ready", b"#send\n"), ("sent", b"#end\n"), ("kernels", b""):
        world.run_until(lambda name=awaited: all(step(board, name) for board in tested), 10)
        for board in tested:
            board.type(command)

    frames = step(mains, "frames")
    assert frames["probes"] == {"espnow": {step(battery, "sent")["mote"]: 20}}
    assert frames["refused"] == {step(stranger, "sent")["mote"]: "other_key"}
    assert frames["spare"] == 30004
    assert not mains.flash.opened_to_write and not mains.radio.on and not running.events("error")
    assert not any("selftest" in name for name in running.modules)

    world.run(601)  # the host never came back
    assert mains.resets


def test_the_compiled_kernels_give_the_checksum_of_plain_python():
    assert checksum(False) == own_checksum(False) != own_checksum(True)
