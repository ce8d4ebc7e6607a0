"""Settings for a group or a mote, and motes with unlike sensors."""

from pathlib import Path

import pytest

from motewise.base.config import Config
from motewise_host.config import fleet_file, hardware

FARM = """\
board = "esp32"
sensors = [{ kind = "sht3x" }]
verdict = { persistence = 5, tolerance_percent = 120 }

[features]
temperature = { low = -40, high = 85, alarm_below = 2, alarm_above = 40 }
soil = { low = 0, high = 3.3 }
humidity = { low = 0, high = 100 }

[groups.cold]
features.temperature = { alarm_below = false, alarm_above = 6 }
sensors = [{ kind = "ds18b20" }]
interval = "2m"
pins.data = 13
verdict.persistence = 3

[groups.beds]
sensors = [{ kind = "sht3x" }, { kind = "adc", features = ["soil"] }]

[motes.store]
group = "cold"

[motes.freezer]
group = "cold"
features.temperature.alarm_above = -15
verdict.persistence = 2
interval = "30s"

[motes.bed]
group = "beds"
"""


def write(text):
    Path("fleet.toml").write_text(text)
    return Path("fleet.toml")


def limits(settings):
    return [settings["features"][0].get(side) for side in ("alarm_below", "alarm_above")]


def test_a_motes_keys_win_over_its_groups_and_those_over_the_fleets(run):
    fleet = fleet_file.load(write(FARM))
    freezer, store, other = map(fleet.settings, ("freezer", "store", "unheard-of"))
    assert [limits(s) for s in (freezer, store, other)] == [[None, -15], [None, 6], [2, 40]]
    assert [s.get("interval_ms") for s in (freezer, store, other)] == [30_000, 120_000, None]
    assert freezer["verdict"] == {"persistence": 2, "tolerance_percent": 120}
    assert store["verdict"]["persistence"] == 3 and other == fleet.settings()
    sensors = hardware.setup(fleet, "freezer").settings["device"]["sensors"]
    assert sensors == [{"kind": "ds18b20", "pin": 13}]


def test_a_limit_lifts_an_inherited_one_that_would_leave_it_no_room(run):
    fleet = fleet_file.load(write(FARM.replace("alarm_below = false, ", "")))
    assert limits(fleet.settings("store")) == [2, 6]
    assert limits(fleet.settings("freezer")) == [None, -15]


def test_a_mote_has_what_its_sensors_give_and_all_are_compatible(run):
    fleet = fleet_file.load(write(FARM))
    configs = {name: Config(setup.settings) for name, setup in hardware.all_setups(fleet).items()}
    own = {name: [feature["name"] for feature in config.own] for name, config in configs.items()}
    assert own["bed"] == ["temperature", "humidity", "soil"] and own["store"] == ["temperature"]
    assert [name for name, config in configs.items() if config.in_model] == [None, "bed"]
    without_any = FARM.split("[groups")[0].replace("soil =", "# soil =")
    expected = Config(fleet_file.load(write(without_any)).settings()).fingerprint
    assert {config.fingerprint for config in configs.values()} == {expected}


def test_a_log_can_say_which_features_a_mote_has(run):
    config = Config(fleet_file.load(write(FARM)).settings("store", ["soil", "temperature"]))
    assert [feature["name"] for feature in config.own] == ["temperature", "soil"]
    assert config.own[0]["alarm_above"] == 6


@pytest.mark.parametrize(
    ("top", "model"),
    [
        ("", ["temperature", "humidity"]),  # of the board's usual sensor
        ("sensors = []", ["temperature"]),
        ('sensors = [{ kind = "adc", features = ["soil"] }]', ["soil"]),
        ('model_features = ["humidity", "soil"]', ["soil", "humidity"]),
    ],
)
def test_the_models_features_follow_from_the_fleets_keys(run, top, model):
    fleet = fleet_file.load(write(FARM.replace('sensors = [{ kind = "sht3x" }]', top)))
    setups = hardware.all_setups(fleet).values()
    assert [Config(setup.settings).names for setup in setups] == [model] * len(setups)


def test_a_fleet_is_named_after_its_folder_unless_it_says(run):
    assert fleet_file.read(write(FARM)).name == Path.cwd().name
    assert fleet_file.read(write('name = "farm"\n' + FARM)).name == "farm"


def more_features(count):
    return "[features]\n" + "".join(f"f{n} = {{ low = 0, high = 1 }}\n" for n in range(count))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('group = "beds"', 'group = "bed"', "motes.bed.group: no group 'bed'; did you mean beds?"),
        ("= -15", "= -50", "motes.freezer.features.temperature.alarm_above: is outside"),
        ("= -15", "= true", "motes.freezer.features.temperature.alarm_above: must be a number"),
        ("= false", "= 7", "groups.cold.features.temperature: its limits leave no value"),
        ("alarm_above = -15", "high = 0", "temperature.high: holds for the whole fleet; set it in"),
        ("temperature.alarm_above", "temprature.alarm_above", "features.temprature: no such"),
        ("persistence = 3", "persistence = 0", "groups.cold.verdict: persistence must be"),
        ("persistence = 2", "persistance = 2", "motes.freezer.verdict: verdict has no persistance"),
        ('"2m"', '"2d"', "groups.cold.interval: must be from 1ms to 1d"),
        ('"30s"', '"100ms"', "motes.freezer.interval: a ds18b20 needs 800ms"),
        ('"ds18b20"', '"ds18b02"', "groups.cold.sensors[0].kind: no sensor"),
        ("pins.data = 13", "pins = { data = 13, alarm = 13 }", "groups.cold.pins.alarm: the ds18"),
        ("pins.data = 13", 'chip = "aabbccdd"', "groups.cold.chip: belongs to one mote"),
        ("pins.data = 13", "classes = 2", "groups.cold.classes: holds for the whole fleet"),
        ('"ds18b20"', '"chip"', "groups.cold.sensors: store would have none of the fleet's"),
        ("board =", 'name = "a/b"\nboard =', "name: a name is"),
        ("board =", 'model_features = ["sol"]\nboard =', "model_features: no feature 'sol'; did"),
        ("board =", "model_features = []\nboard =", "model_features: must name at least one"),
        ("[features]\n", more_features(14), "features: a fleet takes 1 to 16, not 17"),
        ("[features]\n", more_features(7), "model_features: the site's model takes up to 8"),
    ],
)
def test_a_mistake_is_named_by_its_key(run, old, new, cause):
    result = run("check", write(FARM.replace(old, new)))
    assert result.status == 2 and cause in result.cause


def test_a_mote_takes_eight_features(run):
    text = FARM.replace("[features]\n", more_features(6)).replace('"ds18b20"', '"synthetic"')
    assert "groups.cold.sensors: give 9 features" in run("check", write(text)).cause
