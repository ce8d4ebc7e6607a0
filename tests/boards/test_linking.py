"""The linked and the plain firmware live through the same stories, and say the same."""

import itertools
import json
import re
from contextlib import closing

import pytest

from boards.bridge import EmulatedBoard
from boards.interpreters import EMULATED
from fakes.chips import cable
from fakes.sensors import Aht20, Bh1750, Bme280, Dht22, Ds18b20, Scd4x, Sht3x, Sht4x
from fakes.world import World, settings
from motewise_host.boards import bundle
from motewise_host.boards.tracebacks import Translator
from support import sized

pytestmark = pytest.mark.boards

QUICK = {"interval_ms": 1000, "round_ms": 500}


def attend(world, board, seconds):
    for _ in range(seconds // 10):
        board.type(b"#host\n")
        world.run(10)


def a_fleet_with_a_host_and_a_sleeper(world, add, radio):
    faulty = {"sensors": [{"kind": "synthetic", "fault_after": 50}], "alarm_pin": 15, "led_pin": 2}
    sink = add(settings([radio], **QUICK))
    relay = add(settings([radio], faulty, **QUICK))
    add(
        settings(
            [radio],
            {"battery": {"pin": 35 if radio["kind"] == "espnow" else 26}},
            power="battery",
            **QUICK,
        )
    )
    world.add(settings([radio], **QUICK), key="ff" * 16)
    attend(world, sink, 70)
    far = relay.last("boot")["mote"]
    sink.type(f"#hello\n#save\n#identify {far}\n#relearn {far}\n#relearn x\n#dance\n".encode())
    attend(world, sink, 10)
    sink.power_cycle()
    world.run(5)
    return "model status stranger command checkpoint info error"


def diffusion_over_a_wire(world, add, _):
    config = settings([{"kind": "uart", "id": 1, "tx": 4, "rx": 5}], **QUICK)
    first, second = (add(config | {"schedule": "diffuse", "model": "kmeans"}) for _ in range(2))
    cable(first, 1, second, 1)
    world.run(60)
    return "model"


def pens(world, add, radio):
    eps = {"eps": {"temperature": 6, "humidity": 10}, "min_points": 3}
    for _ in range(2):
        add(settings([radio], mode="pens", pens=eps, epoch_ms=40000, **QUICK))
    world.run(70)
    return "clusters"


def alone_with_every_sensor(world, add, radio):
    on_esp32 = radio["kind"] == "espnow"
    bus = {"sda": 21, "scl": 22}
    sensors = [{"kind": "bme280"} | bus, {"kind": "sht3x"} | bus, {"kind": "chip"}]
    sensors += [{"kind": "ds18b20", "pin": 4}, {"kind": "dht22", "pin": 5}]
    sensors += [{"kind": "adc", "pin": 34 if on_esp32 else 26}]
    sensors += [{"kind": "function", "module": "probe"}]
    sensors = [each | {"features": [each["kind"]]} for each in sensors]
    features = [{"name": each["kind"], "low": -50, "high": 150} for each in sensors]
    device = {
        "sensors": sensors,
        "checkpoint_ms": 400_000,
        "sleep": "deep" if on_esp32 else "light",
    }
    slow = {"interval_ms": 150_000, "epoch_ms": 300_000}
    board = add(settings([], device, mode="alone", power="battery", features=features, **slow))
    board.flash.files["probe.py"] = b"def read(): return 7"
    board.i2c[21, 22, 0x76] = Bme280()
    board.i2c[21, 22, 0x44] = Sht3x(bytes.fromhex("beef92" * 2))
    board.one_wire[4] = {bytes.fromhex("28ff641e0f3a51c7"): Ds18b20(21)}
    board.dht[5] = Dht22(0x028C, 0x015F)
    world.run(700)
    board.i2c.clear()
    world.run(200)
    return "reading checkpoint error"


def a_growers_sensors_and_a_new_range(world, add, radio):
    sensors = [
        {"kind": kind, "sda": 21, "scl": 22} for kind in ("scd4x", "sht4x", "aht20", "bh1750")
    ]
    sensors += [{"kind": "soil", "pin": 26, "dry": 2.4, "wet": 1}]
    sensors = [each | {"features": [each["kind"]]} for each in sensors]
    features = [{"name": each["kind"], "low": 0, "high": 1000} for each in sensors]
    device = {"sensors": sensors, "checkpoint_ms": 20_000}
    config = settings([], device, mode="alone", features=features, interval_ms=6000)
    board = add(config)
    board.i2c[21, 22, 0x62], board.i2c[21, 22, 0x44] = Scd4x(), Sht4x(bytes.fromhex("beef92" * 2))
    board.i2c[21, 22, 0x38], board.i2c[21, 22, 0x23] = Aht20(0x80000, 0x60000), Bh1750(300)
    board.volts[26] = 1.5
    world.run(150)  # a summary waits three epochs for values that never move
    features[0]["high"] = 2000
    board.flash.files["motewise.json"] = json.dumps(config | {"entries": 8}).encode()
    board.power_cycle()
    world.run(15)
    assert board.last("boot")["restored"] and not board.events("error")
    return "reading checkpoint"


def troubles(world, add, radio):
    add(settings([radio], classes=99))
    board = add(settings([radio], {"checkpoint_ms": 3000}, **QUICK))
    add(settings([], mode="alone", interval_ms=500, epoch_ms=10000))
    world.run(5)
    board.flash.full = True
    world.run(3)
    board.flash.full = False
    for error in RuntimeError("odd"), MemoryError("full"), KeyboardInterrupt():
        board.interrupt(error)
        world.run(5)
    return "error checkpoint stopped model"


def said(story, build, code_arch):
    arch = "armv7emsp" if code_arch == "armv6m" else code_arch  # which runs a Pico's code too
    radio = {"kind": "udp", "ssid": "barn"} if arch == "armv7emsp" else {"kind": "espnow"}
    with closing(World()) as world:

        def add(config):
            board = EmulatedBoard(world, config, arch, heap_kb=256)
            board.flash.files |= build(code_arch)
            return board

        events = story(world, add, radio).split()
        lines = [line for board in world.boards for line in board.output.splitlines()]
    assert set(events) <= {line.partition(" ")[0] for line in lines}
    return list(map(comparable, map(Translator().line, lines)))


def comparable(line):
    """The plain build has no id or line numbers, and names no class in a traceback."""
    line = re.sub(r'"bundle":"\w*"|(?<="runs":"\w{8})\w{4}|"free":\d+,"used":\d+', "", line)
    return re.sub(r'"(?:motewise/)?(\S+)", line \d+, in (?:\w+\.)*', r"\1 ", line)


EACH_ONCE = {
    a_fleet_with_a_host_and_a_sleeper: "rv32imc",
    diffusion_over_a_wire: "armv7emsp",
    pens: "armv6m",
    alone_with_every_sensor: "xtensawin",
    a_growers_sensors_and_a_new_range: "armv6m",
    troubles: "xtensawin",
}
ALL_PAIRS = itertools.product(EACH_ONCE, [*EMULATED, "armv6m"])


@pytest.mark.parametrize(("story", "code_arch"), sized([*EACH_ONCE.items()], [*ALL_PAIRS]))
def test_they_print_the_same_lines(story, code_arch):
    assert said(story, bundle.build, code_arch) == said(story, bundle.build_plain, code_arch)
