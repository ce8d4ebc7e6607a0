"""The firmware fits an ESP32 without PSRAM, and `check` knows what a config takes."""

import json
from contextlib import closing

import pytest

from boards import heap_table
from boards.bridge import EmulatedBoard
from boards.memory import HOUR, KB, TWO_EPOCHS, WEEK, esp32_files, live
from fakes.world import World, agree
from motewise_host import boards
from motewise_host.boards import Setup, heap
from support import only_in_full, sized

pytestmark = pytest.mark.boards

CAP_KB = 96  # from 112 up, an ESP32 has no radio
SINK_KB = 80  # after a collection
BATTERY_KB = 56
STALE = "the firmware has changed: run make heap-table"
ESP32_ARCHES = ["xtensawin", "rv32imc"]


def in_full(*values):
    return pytest.param(*values, marks=only_in_full)


def features(count):
    return [{"name": f"feature{number}", "low": 0, "high": 100} for number in range(count)]


# A week's 1,008 read-outs take many minutes, so CI's week has longer epochs.
@pytest.mark.parametrize(
    ("arch", "epoch_s"), [("x86", 6 * HOUR), *(in_full(arch, 600) for arch in ESP32_ARCHES)]
)
def test_a_sink_survives_a_week(arch, epoch_s):
    life = live(arch, esp32_files(epoch_ms=1000 * epoch_s), CAP_KB * KB, WEEK)
    assert life.survived, life.output[-1500:]
    assert len(life.events("reading")) >= WEEK // 60
    assert len(life.events("checkpoint")) >= WEEK // 900 - 1
    assert {each["depth"] for each in life.events("epoch")} == {0}
    assert sum(each["motes"] == 4 for each in life.events("model")) >= WEEK // epoch_s - 1
    assert len({each["from"] for each in life.events("status")}) == 3
    first_day = len(life.heap) // 7
    assert max(life.heap[first_day:]) - max(life.heap[:first_day]) < KB


def test_an_alarm_outlasts_a_lack_of_room_for_the_code_that_tells_it():
    main = """
import builtins
from motewise.device.supervisor import run
load, count = __import__, 0
def full(name, *_):
    builtins.__import__ = load
    raise MemoryError
def read():
    global count
    count += 1
    return 20, 50, 900, 1999 if count > 20 else 100
def on_verdict(verdict, class_id, alarm):
    global on_verdict
    if alarm and on_verdict:
        builtins.__import__, on_verdict = full, None
run(read, on_verdict)
"""
    config = json.loads(esp32_files(mode="alone", interval_ms=1000)["motewise.json"])
    config["features"][3]["alarm_above"] = 1500
    with closing(World()) as world:
        board = EmulatedBoard(world, config, "rv32imc", CAP_KB, main=main)
        world.run(30)
    assert [each["cause"][:11] for each in board.events("error")] == ["MemoryError"]
    assert [each["alarm"] for each in board.events("reading") if each["seq"] == 1] == [0, 1]
    told = [(each["change"], each["reason"]) for each in board.events("cause")]
    assert told == [("alarm", "above_limit")]


def test_memory_is_flat_over_many_readings_and_epochs():
    readings, interval_ms, epoch_ms, least_epochs = sized(
        (5_000, 1100, 150_000, 30), (1_000_000, 2200, 1_000_000, 1000)
    )
    files = esp32_files(interval_ms=interval_ms, epoch_ms=epoch_ms)
    life = live("x86", files, CAP_KB * KB, readings * interval_ms // 1000)
    assert life.survived, life.output[-1500:]
    assert life.events("model")[-1]["epoch"] >= least_epochs
    assert life.events("model")[-1]["motes"] == 4
    # Samples catch the mote with more or less in hand; 1,000 epochs that leak would be 32 kB.
    half = len(life.heap) // 2
    assert max(life.heap[half:]) - max(life.heap[:half]) < KB


@pytest.mark.parametrize("arch", ESP32_ARCHES)
def test_a_sink_survives_on_the_strict_fakes_and_comes_back_from_a_power_cut(arch):
    config = json.loads(esp32_files(interval_ms=1000, epoch_ms=40_000)["motewise.json"])
    world = World()
    board = EmulatedBoard(world, config, arch, CAP_KB)
    try:
        world.run_until(lambda: board.last("epoch"), 60)  # it starts the first, and so is the sink
        fleet = [board, world.add(config), world.add(config)]
        world.run_until(
            lambda: board.type(b"#host\n") or (agree(fleet) and board.last("status")), 300
        )
        board.type(b"#save\n")
        world.run(1)
        machine_code = board.memory().machine_code
        board.power_cycle()
        world.run(1)
    finally:
        world.close()
    assert board.last("boot")["restored"] == board.last("checkpoint")["weight"] > 0
    assert board.events("error") == []
    estimate = heap.estimate(
        Setup(boards.profile("esp32" if arch == "xtensawin" else "esp32_c3"), 0, config)
    )
    assert estimate.machine_code_kb == pytest.approx(machine_code / KB, rel=0.05), STALE


@pytest.mark.parametrize("arch", ESP32_ARCHES)
@pytest.mark.parametrize(("power", "most_kb"), [("mains", SINK_KB), ("battery", BATTERY_KB)])
def test_the_heap_after_a_collection_is_within_its_bound(arch, power, most_kb):
    life = live(arch, esp32_files(power=power), CAP_KB * KB, TWO_EPOCHS)
    assert life.survived and life.events("model"), life.output[-1500:]
    assert max(life.heap) <= most_kb * KB


CONFIGS = heap_table.ROLES | {
    "kmeans": {"model": "kmeans"},
    "1 feature": {"features": features(1)},
    "8 features": {"features": features(8)},
    "8 features, battery": {"features": features(8), "power": "battery"},
    "1 class": {"classes": 1},
    "10 classes": {"classes": 10},
    "8 entries": {"entries": 8},
    "200 entries": {"entries": 200},
}
CONFIGS |= sized({}, {"diffuse": {"schedule": "diffuse"}})  # every mote reads out, many times


@pytest.mark.parametrize("name", CONFIGS)
def test_the_estimate_is_enough_and_at_most_a_tenth_too_much(name):
    files = esp32_files(**CONFIGS[name])
    estimate = heap.estimate(Setup(boards.profile("esp32"), 0, json.loads(files["motewise.json"])))
    enough = round((estimate.code_kb + estimate.state_kb) * KB)
    too_little = round(enough / (1 + heap.ACCURACY))
    assert live("x86", files, enough, TWO_EPOCHS, busy=True).survived, STALE
    assert not live("x86", files, too_little, TWO_EPOCHS, busy=True).survived, STALE
