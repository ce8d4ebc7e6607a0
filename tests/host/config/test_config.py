"""`init`, `check` and fleet.toml."""

import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from motewise.base.config import Config
from motewise_host import boards
from motewise_host.config import fleet_file, hardware, key

BASE = 'board = "esp32"\n{top}\n[features]\ntemperature = {{ low = -40, high = 85 }}\n{rest}\n'


def write(top="", rest=""):
    Path("fleet.toml").write_text(BASE.format(top=top, rest=rest))
    return Path("fleet.toml")


def test_flash_wants_the_wifi_that_init_leaves_blank(run):
    run("init", ".", "--board", "pico_w")
    assert "ssid" in run("check").err
    fleet, secrets = Path("fleet.toml"), Path("fleet.key")
    assert "ssid" in run("flash").cause
    fleet.write_text(fleet.read_text().replace('ssid = ""', 'ssid = "barn"'))
    assert "wifi_password" in run("flash").cause
    secrets.write_text(secrets.read_text().replace("# wifi_password", "wifi_password"))
    assert "no board found" in run("flash").cause


@pytest.mark.parametrize("board", boards.profiles())
def test_what_init_writes_passes_check_with_every_sensor(run, board):
    for sensor in ("synthetic", "function") if board == "unix" else boards.SENSORS:
        ranges = ["--range", "soil=0:1"] if sensor == "function" else []
        assert run("init", sensor, "--board", board, "--sensor", sensor, *ranges).status == 0
        checked = run("check", sensor, "--json")
        assert checked.status == 0, checked
        assert checked.json["boards"][0]["board"] == board


def test_the_key_is_fresh_private_ignored_and_never_shown(run):
    Path("a").mkdir()
    Path("a/.gitignore").write_text("build")
    said = [run("init", name, "--board", "esp32", "--json") for name in "ab"] + [run("check", "a")]
    keys = [key.read(Path(name, "fleet.key")) for name in "ab"]
    assert keys[0].key != keys[1].key and len(bytes.fromhex(keys[0].key)) == 16
    assert keys[0].key not in repr(said) + repr(keys) + Path("a/fleet.toml").read_text()
    assert Path("a/fleet.key").stat().st_mode & 0o777 == 0o600
    if shutil.which("git"):
        subprocess.run(["git", "init", "-q", "a"], check=True)
        ignored = subprocess.check_output(["git", "check-ignore", "fleet.key", "build"], cwd="a")
        assert ignored.split() == [b"fleet.key", b"build"]

    assert run("init", "a", "--board", "pico").status == 2
    Path("a/fleet.toml").unlink()
    assert run("init", "a", "--board", "pico").status == 0
    assert key.read(Path("a/fleet.key")) == keys[0]

    Path("a/fleet.key").write_text(f'version = 1\nkey = "{keys[0].key}00"')
    damaged = run("check", "a")
    assert damaged.status == 2 and keys[0].key not in damaged.cause


def test_ranges_come_from_a_log_and_find_their_sensor(run):
    rows = "".join(f"{n % 3},{18 + n % 7},{40 + n % 11},{n}\n" for n in range(200))
    Path("log.csv").write_text("mote_id,Temp,Humidity,soil\n" + rows)
    run(
        "init",
        "a",
        "--board",
        "esp32",
        "--sensor",
        "sht3x",
        "--from",
        "log.csv",
        "--features",
        "Temp,Humidity",
    )
    setup = hardware.setup(fleet_file.load(Path("a")))
    assert setup.settings["device"]["sensors"][0]["features"] == ["Temp", "Humidity"]
    temp = setup.settings["features"][0]
    assert 0 < temp["low"] <= 18 and 24 <= temp["high"] < 50

    assert (
        run("init", "b", "--board", "esp32", "--from", "log.csv", "--json").json["sensor"]
        == "function"
    )
    assert run("check", "b").status == 0 and Path("b/my_sensor.py").exists()
    assert run("init", "c", "--board", "esp32", "--sensor", "adc", "--from", "log.csv").status == 2
    assert not Path("c").exists()


@pytest.mark.parametrize(
    ("top", "rest", "cause"),
    [
        ("clases = 3", "", "clases: no such key; did you mean classes?"),
        ('classes = "3"', "", "classes: must be a whole number, not '3'"),
        ("classes = 99", "", "classes must be a whole number from 1 to 32"),
        ('epoch = "soon"', "", "epoch: must be above zero and written like 5s"),
        ('epoch = "1s"', "", "epoch: must be from 2s to 2d, not 1s"),
        ('report = "1ms"', "", "report: must be from 100ms to 1d"),
        ("version = 2", "", "version: this motewise reads 1, not 2"),
        ("classes = ", "", "line 2"),
        ('files = ["../x.py"]', "", "files: ../x.py must be"),
        ("", "soil = { low = 0, hihg = 1 }", "features.soil.hihg: no such key; did you mean high?"),
        ("", "soil = { low = 1, high = 1 }", "features.soil: low must be below high"),
        ("", "soil = { low = 0, high = inf }", "features.soil.high: must be a finite number"),
        ("", "soil = { low = 0, high = 1e39 }", "features.soil: must lie within"),
        ("", "soil = { low = 0, high = 1 }", "features.soil: nothing in sensors measures it"),
        ("", "[verdict]\npersistance = 2", "persistence"),
        (
            "",
            '[[sensors]]\nkind = "bme208"',
            "sensors[0].kind: no sensor 'bme208'; did you mean bme280?",
        ),
        ("", '[[sensors]]\nkind = "dht22"\npin = "4"', "sensors[0].pin: must be a whole number"),
        ('interval = "1s"', '[[sensors]]\nkind = "dht22"', "interval: a dht22 needs 2s or more"),
        ("", '[[links]]\nkind = "udp"', "links[0].ssid: is needed"),
        (
            'links = [{ kind = "espnow", channel = 12 }]',
            "",
            "from 1 to 11, not 12",
        ),
        ("", '[[links]]\nkind = "uart"\nid = 0\ntx = 1\nrx = 3', "UART 0 is its console"),
        ("", '[[links]]\nkind = "uart"\nid = 3\ntx = 1\nrx = 3', "must be 1 or 2 on ESP32"),
        ("", '[[links]]\nkind = "loopback"', "links[0].kind: ESP32 has espnow, udp, uart, and no"),
        ("", "[pins]\nalarm = 21", "pins.alarm: the bme280 already uses 21"),
        ('mode = "pens"', "", "pens.min_points must be"),
        ("", "[pins]\nsad = 21", "pins.sad"),
        ("", "[motes.a]\nclasses = 2", "motes.a.classes: holds for the whole fleet"),
        ("", '[motes.a]\nchip = "xyz"', "motes.a.chip: must be the chip id"),
        ("", '[motes."a b"]', "motes.a b: a name is"),
        (
            "",
            '[motes.a]\nchip = "aabbccdd"\n[motes.b]\nchip = "AABBCCDD"',
            "motes.b.chip: is also the chip of a",
        ),
        (
            "",
            "[motes.a]\ncalibration = { temprature = { offset = 1 } }",
            "did you mean temperature?",
        ),
        ("", '[motes.a]\nboard = "pico"', "Pico has uart, and no espnow"),
        (
            "",
            "x = { low = 0, high = 9 }\n[motes.a]\nposition.x = 1\n[motes.b]",
            "motes.b.position: needs x",
        ),
        (
            "",
            "x = { low = 0, high = 9 }\n[motes.a]\nposition.x = 10",
            "motes.a.position.x: is outside",
        ),
    ],
)
def test_a_mistake_is_named_by_its_key(run, top, rest, cause):
    result = run("check", write(top, rest))
    assert result.status == 2 and result.cause.startswith("fleet.toml: ") and cause in result.cause


def test_what_differs_between_motes_leaves_them_compatible(run):
    fleet = fleet_file.load(
        write(
            rest="""x = { low = 0, high = 50 }
            [pins]
            sda = 18
            [motes.a]
            position = { x = 3, y = 4 }
            [motes.b]
            board = "esp32-c3"
            power = "battery"
            position = { x = 40 }
            pins = { battery = 3 }
            calibration = { temperature = { offset = -0.5 } }"""
        )
    )
    a, b = (hardware.setup(fleet, name).settings for name in "ab")
    assert Config(a).fingerprint == Config(b).fingerprint == Config(fleet.settings()).fingerprint
    assert a["device"]["position"] == {"x": 3} and a["device"]["sensors"][0]["sda"] == 18
    assert b["device"]["sensors"][0]["sda"] == boards.profile("esp32_c3").pins["sda"]
    assert (b["power"], b["device"]["battery"]) == ("battery", {"pin": 3, "scale": 2})


def test_the_simulator_takes_the_file_without_the_key(run):
    run("init", ".", "--board", "esp32", "--sensor", "ds18b20")
    Path("fleet.key").unlink()
    Path("log.csv").write_text("temperature\n" + "20\n21\n30\n31\n" * 10)
    result = run("sim", "log.csv", "--config", "fleet.toml", "--motes", 2, "--json")
    assert result.status == 0 and result.json["features"] == ["temperature"]
    assert tomllib.loads(Path("fleet.toml").read_text())["features"]["temperature"]["low"] == -55


def test_battery_life_follows_from_the_stated_currents(run):
    top = 'interval = "5m"\nepoch = "1h"'
    write(top, '[motes.leaf]\npower = "battery"\nbattery = { sleep = "deep", capacity_mah = 1000 }')
    mains, leaf = (kind["battery"] for kind in run("check", "--json").json["boards"])
    assert mains["days"] == pytest.approx(0.8 * 2500 / 100 / 24, rel=0.01)
    # In an hour: twelve boots of 1.52 s at 50 mA, a second of radio at 100, and the rest at 10 µA.
    assert leaf["mean_ma"] == pytest.approx((12 * 1.52 * 50 + 100) / 3600 + 0.01, rel=0.03)
    assert leaf["days"] == pytest.approx(0.8 * 1000 / leaf["mean_ma"] / 24)
    assert "deep_sleep: 0.01 mA" in run("check").out


@pytest.mark.parametrize("board", ["esp32", "esp32_s3", "esp32_c3"])
def test_the_default_esp32_fleet_fits_without_a_warning(run, board):
    run("init", ".", "--board", board, "--sensor", "synthetic")
    checked = run("check")
    assert checked.status == 0 and "little memory" not in checked.out + checked.err


def test_pens_needs_psram_on_an_esp32(run):
    run("init", ".", "--board", "esp32_s3", "--sensor", "synthetic")
    usual = Path("fleet.toml").read_text().replace('mode = "gossip"', "")
    pens = 'mode = "pens"\npens = { eps = 20, min_points = 3 }\n'
    Path("fleet.toml").write_text(pens + usual)
    assert "`psram = true`" in run("check").cause
    Path("fleet.toml").write_text(pens + "psram = true\n" + usual)
    assert run("check", "--json").json["boards"][0]["memory"]["heap_kb"] == 2000
    Path("fleet.toml").write_text("psram = true\n" + usual.replace("esp32_s3", "esp32_c3"))
    assert "psram: ESP32-C3 cannot have PSRAM" in run("check").cause
