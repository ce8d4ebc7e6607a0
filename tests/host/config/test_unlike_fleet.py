"""Greenhouse boards with CO2, soil boards and a cold store, from fleet.toml to running boards."""

import random
from pathlib import Path

import pytest

from fakes.sensors import Aht20, Bh1750, Ds18b20, Scd4x, Sht4x, sensirion_words
from fakes.world import World, agree
from motewise_host.config import fleet_file, hardware

FARM = """\
board = "esp32"
sensors = [{ kind = "sht4x" }]
fleet_size = 5
interval = "6s"
epoch = "1m"
round = "500ms"
pins.alarm = 15
verdict.learning_readings = 16

[features]
co2 = { low = 0, high = 5000 }
temperature = { low = -40, high = 85, alarm_below = 5 }
humidity = { low = 0, high = 100 }
light = { low = 0, high = 122000 }
soil = { low = 0, high = 100 }

[groups.greenhouse]
sensors = [{ kind = "sht4x" }, { kind = "scd4x" }, { kind = "bh1750" }]
features.co2.alarm_above = 1500

[groups.beds]
sensors = [{ kind = "soil", dry = 2.4, wet = 1.0 }]
features.soil.alarm_below = 20

[motes.east]
group = "greenhouse"

[motes.west]
group = "greenhouse"

[motes.bed-1]
group = "beds"

[motes.bed-2]
group = "beds"
sensors = [{ kind = "aht20" }, { kind = "soil", dry = 2.2, wet = 0.9 }]

[motes.cold-store]
sensors = [{ kind = "ds18b20" }]
features.temperature = { alarm_below = 0, alarm_above = 6 }
interval = "2s"
"""
ROM = bytes.fromhex("28ff641e0f3a51c7")


def write(text):
    Path("fleet.toml").write_text(text)
    return Path("fleet.toml")


class Farm:
    def __init__(self, world, text):
        fleet = fleet_file.load(write(text))
        self.world = world
        self.boards = {n: world.add(hardware.setup(fleet, n).settings) for n in fleet.file.motes}
        self.co2, self.soil_volts, self.cold = 600, 1.6, 3
        self._random = random.Random(1)

    def run(self, seconds):
        for _ in range(seconds // 2):
            self._weather(self._random.gauss)
            self.world.run(2)

    def _weather(self, noisy):
        """Only the sensors that a board's config names are wired to it."""
        for name in ("east", "west"):
            bus = self.boards[name].i2c
            air = round(noisy(25000, 50)), round(noisy(40000, 200))
            co2 = round(noisy(self.co2 if name == "east" else 600, 10))
            bus.setdefault((21, 22, 0x44), Sht4x(b"")).answer = sensirion_words(*air)
            bus.setdefault((21, 22, 0x62), Scd4x()).answer = sensirion_words(co2, *air)
            bus.setdefault((21, 22, 0x23), Bh1750(0)).lux = noisy(20000, 200)
        self.boards["bed-1"].volts[34] = noisy(self.soil_volts, 0.01)
        self.boards["bed-2"].volts[34] = noisy(1.6, 0.01)
        aht20 = self.boards["bed-2"].i2c.setdefault((21, 22, 0x38), Aht20(0, 0))
        aht20.counts = round(noisy(730_000, 3000)), round(noisy(375_000, 700))
        wire = self.boards["cold-store"].one_wire.setdefault(4, {ROM: Ds18b20(0)})
        wire[ROM].celsius = noisy(self.cold, 0.1)

    def alarmed(self):
        return {name for name, board in self.boards.items() if board.pins[15]}

    def ever_alarmed(self):
        return {
            name for name, b in self.boards.items() if any(r["alarm"] for r in b.events("reading"))
        }


@pytest.fixture
def world():
    world = World()
    yield world
    world.close()


def test_it_passes_check_which_names_the_motes_outside_the_model(run):
    checked = run("check", write(FARM), "--json")
    assert checked.status == 0, checked
    assert checked.json["model_features"] == ["temperature", "humidity"]
    assert checked.json["outside_model"] == {
        "bed-1": ["temperature", "humidity"],
        "cold-store": ["humidity"],
    }
    assert len(checked.json["notes"]) == 2 and "having no humidity: cold-store" in checked.err


def test_it_runs_with_one_model_and_each_mote_minds_its_own_limits(run, world):
    farm = Farm(world, FARM)
    farm.run(240)
    boards = list(farm.boards.values())
    assert agree(boards, 3) and {board.last("model")["state"] for board in boards} == {"complete"}
    assert not any(board.events("error") or board.events("stranger") for board in boards)
    assert {board.last("reading")["verdict"] for board in boards} == {"normal"}
    assert not farm.ever_alarmed()  # though the cold store is below the fleet's limit

    farm.cold = 6.5
    farm.run(20)
    assert farm.alarmed() == {"cold-store"}
    farm.co2, farm.soil_volts = 1600, 2.2
    farm.run(40)
    assert farm.alarmed() == {"cold-store", "east", "bed-1"}


def test_pens_runs_through_motes_that_have_no_points(run, world):
    pens = 'mode = "pens"\npens = { eps = { temperature = 3, humidity = 8 }, min_points = 3 }\n'
    farm = Farm(world, pens + FARM)
    chain = [farm.boards[name] for name in ("east", "cold-store", "bed-1", "west", "bed-2")]
    world.in_range = lambda a, b: abs(chain.index(a) - chain.index(b)) == 1
    farm.run(300)
    results = [board.last("clusters") for board in chain]
    assert [(result["motes"], result["clusters"]) for result in results] == [(5, 1)] * 5


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ("light =", "# light =", "greenhouse.sensors[2]: nothing uses the bh1750: add light to"),
        ('"aht20" }', '"aht20" }, { kind = "dht22" }', "sensors[1]: nothing uses the dht22: its"),
        ("features.soil.", "features.co2.", "co2: this limit never alarms on bed-1, bed-2"),
        ("board =", 'model_features = ["co2", "soil"]\nboard =', "No named mote has all of co2"),
    ],
)
def test_check_names_what_has_no_effect(run, old, new, note):
    checked = run("check", write(FARM.replace(old, new)), "--json")
    assert checked.status == 0 and any(note in each for each in checked.json["notes"]), checked


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("dry = 2.4, ", "", "groups.beds.sensors[0].dry: is needed for a soil"),
        ("dry = 2.4", "dry = 2400", "groups.beds.sensors[0].dry: must be the probe's volts"),
        ("dry = 2.4", "dry = 1", "groups.beds.sensors[0]: dry and wet must be at least 0.1 V"),
        ("dry = 2.4", "pin = 4, dry = 2.4", "groups.beds.sensors[0].pin: must be one of 32, 33"),
        ('"aht20"', '"soil", dry = 2, wet = 1', "bed-2.sensors[0].pin: the soil already uses 34"),
        ("pins.alarm = 15", "pins.alarm = 34", "pins.alarm: the soil already uses 34"),
        ('"scd4x"', '"scd4x", self_calibration = 0', "self_calibration: must be true or false"),
        ('"6s"', '"2s"', "interval: a scd4x needs 5s or more"),
        ("fleet_size = 5", "fleet_size = 1", "fleet_size: counts every mote"),
    ],
)
def test_a_sensors_mistake_is_named_by_its_key(run, old, new, cause):
    result = run("check", write(FARM.replace(old, new)))
    assert result.status == 2 and cause in result.cause


def test_battery_life_counts_a_sensor_that_never_sleeps(run):
    text = FARM.replace("[motes.east]", '[motes.east]\npower = "battery"\ninterval = "5m"')
    kinds = run("check", write(text), "--json").json["boards"]
    life = next(kind["battery"] for kind in kinds if kind["motes"] == ["east"])
    assert (life["currents_ma"]["scd4x"], life["seconds_per_hour"]["scd4x"]) == (3.2, 3600)
    assert life["seconds_per_hour"]["awake"] < 3
    sensors = hardware.setup(fleet_file.load(Path("fleet.toml")), "east").settings["device"][
        "sensors"
    ]
    assert sensors[1]["low_power"]
