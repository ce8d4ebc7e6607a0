"""main.py and all that it loads, as each board's machine code, on the strict fakes."""

import pytest

from boards.bridge import EmulatedBoard
from boards.interpreters import EMULATED
from fakes import chips
from fakes.world import World, agree, settings
from motewise_host import boards

pytestmark = [pytest.mark.boards, pytest.mark.parametrize("arch", EMULATED)]


@pytest.fixture
def world():
    world = World()
    yield world
    world.close()


def config_for(arch):
    link = {"kind": "udp", "ssid": "barn"} if arch == "armv7emsp" else {"kind": "espnow"}
    features = boards.sensor("synthetic").features()
    return settings([link], features=features, interval_ms=2000, round_ms=500)


def test_it_agrees_with_cpython_boards_and_comes_back_from_a_power_cut(world, arch):
    config = config_for(arch)
    board = EmulatedBoard(world, config, arch, heap_kb=144)
    fleet = [board, world.add(config), world.add(config)]
    board.type(b"#host\n")
    world.run_until(lambda: agree(fleet), 300)
    board.type(b"#save\n")
    world.run(1)
    saved, model = board.last("checkpoint"), board.last("model")
    print(board.memory())

    board.power_cycle()
    world.run(1)
    assert board.last("boot")["restored"] == saved["weight"] > 0
    world.run_until(lambda: agree(fleet) and board.last("model")["epoch"] > model["epoch"], 300)
    assert board.events("error") == [] and board.resets == [chips.PWRON_RESET]


def test_its_heap_and_stack_are_capped_and_drivers_take_their_share(world, arch):
    main = """
import time
def deeper():
    deeper()
for greedy in deeper, lambda: bytes(33 * 1024):
    try:
        greedy()
    except Exception as error:
        print(type(error).__name__)
time.sleep_ms(5000)
"""
    board = EmulatedBoard(world, {}, arch, heap_kb=32, main=main)
    world.run(1)
    assert board.output.split() == ["RuntimeError", "MemoryError"]
    before = board.memory()
    assert before.heap < 2048 and 15 * 1024 <= before.deepest_stack < 17 * 1024
    board.hold(7, 4096)
    assert board.memory().heap == before.heap + 4096
    with pytest.raises(MemoryError):
        board.hold(6, 30 * 1024)


def test_its_files_are_the_fake_flashs(world, arch):
    main = """
import json, os
with open("a", "w") as file:
    file.write('{"size": 11}')
os.rename("a", "b")
buffer = bytearray(6)
with open("b", "rb") as file:
    file.readinto(memoryview(buffer)[1:])
print(json.load(open("b")), os.stat("b")[6], bytes(buffer))
os.remove("motewise.key")
print(os.listdir())
try:
    open("a")
except OSError as error:
    print(error.errno)
"""
    board = EmulatedBoard(world, {}, arch, heap_kb=32, main=main)
    world.run(1)
    assert board.output.strip().splitlines() == [
        """{'size': 11} 12 b'\\x00{"siz'""",
        "['b', 'lib', 'main.py', 'motewise.json']",
        "2",
    ]
    assert board.flash.files["b"] == b'{"size": 11}'


def test_it_takes_part_in_a_pens_run(world, arch):
    config = config_for(arch)
    eps = {each["name"]: (each["high"] - each["low"]) / 10 for each in config["features"]}
    config |= {"mode": "pens", "pens": {"eps": eps, "min_points": 3}, "epoch_ms": 60_000}
    config |= {"interval_ms": 500}

    def in_zone(zone):
        sensors = [{"kind": "synthetic", "zone": zone}]
        return config | {"device": config["device"] | {"sensors": sensors}}

    fleet = [EmulatedBoard(world, in_zone(0), arch, heap_kb=200), world.add(in_zone(1))]
    world.run_until(lambda: all(board.last("clusters") for board in fleet), 300)
    results = [board.last("clusters") for board in fleet]
    assert [(result["motes"], result["clusters"]) for result in results] == [(2, 2)] * 2
    assert len({result["cluster"] for result in results}) == 2
