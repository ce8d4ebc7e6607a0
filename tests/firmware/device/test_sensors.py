"""Each driver against a fake at the level of its registers, read through the whole firmware."""

from types import SimpleNamespace

import pytest

from fakes.sensors import (
    EXAMPLE_RAW,
    Aht20,
    Bh1750,
    Bme280,
    Dht22,
    Ds18b20,
    Scd4x,
    Sht3x,
    Sht4x,
    sensirion_words,
)
from fakes.world import settings
from motewise_host import boards

ROM = bytes.fromhex("28ff641e0f3a51c7")


def board_with(world, kind, platform="esp32", device=None, **more):
    sensor = boards.sensor(kind)
    wired = sensor.settings(boards.profile("esp32" if platform == "esp32" else "pico")) | more
    device = {"sensors": [wired]} | (device or {})
    config = settings([], device, mode="alone", features=sensor.features(), interval_ms=2000)
    return world.add(config, platform=platform)


def next_reading(world, board):
    world.run(2)
    return board.last("reading")


def bosch_integer_humidity(raw, trim):
    """The datasheet's fixed-point form; the driver has the floating-point one.

    The two agree only where H3 is 0.
    """
    h1, h2, h3, h4, h5, h6 = trim
    warmth = 128422 - 76800  # t_fine of the worked example
    x = ((raw << 14) - (h4 << 20) - h5 * warmth + 16384) >> 15
    x *= ((((warmth * h6 >> 10) * ((warmth * h3 >> 11) + 32768) >> 10) + 2097152) * h2 + 8192) >> 14
    x -= ((x >> 15) ** 2 >> 7) * h1 >> 4
    return (min(max(x, 0), 419430400) >> 12) / 1024


@pytest.mark.parametrize("trim", [(75, 362, 0, 313, 50, 30), (100, 340, 0, -19, -70, -25)])
@pytest.mark.parametrize("raw", [0, 9000, 30000, 65535])
def test_bme280(world, raw, trim):
    board = board_with(world, "bme280")
    board.i2c[21, 22, 0x77] = Bme280((*EXAMPLE_RAW, raw), trim)
    assert next_reading(world, board)["values"] == {
        "temperature": pytest.approx(25.08, abs=0.005),
        "pressure": pytest.approx(1006.5327, abs=0.001),
        "humidity": pytest.approx(bosch_integer_humidity(raw, trim), abs=0.02),
    }


def test_a_bmp280_works_as_itself_and_is_named_when_sold_as_a_bme280(world):
    honest, fooled = board_with(world, "bmp280"), board_with(world, "bme280")
    for board in (honest, fooled):
        board.i2c[21, 22, 0x76] = Bme280(chip=0x58)
    assert next_reading(world, honest)["values"]["pressure"] == pytest.approx(1006.5327)
    assert fooled.last("reading")["verdict"] == "missing"
    assert "the chip is a bmp280" in fooled.last("error")["cause"]


def test_sht3x_checks_its_crc(world):
    board = board_with(world, "sht3x")
    board.i2c[21, 22, 0x44] = sensor = Sht3x(bytes.fromhex("beef92" * 2))  # the datasheet's CRC
    assert next_reading(world, board)["values"] == {
        "temperature": pytest.approx(85.523, abs=0.001),
        "humidity": pytest.approx(74.5846, abs=0.001),
    }
    sensor.answer = bytes.fromhex("beef92beee92")
    assert next_reading(world, board)["verdict"] == "missing"


@pytest.mark.parametrize(("counts", "percent"), [(0x8000, 56.501), (0xFFFF, 100), (0, 0)])
def test_sht4x(world, counts, percent):
    board = board_with(world, "sht4x")
    board.i2c[21, 22, 0x46] = sensor = Sht4x(sensirion_words(0x6666, counts))
    values = next_reading(world, board)["values"]
    assert values == pytest.approx({"temperature": 25, "humidity": percent}, abs=0.001)
    sensor.answer = b"\x67" + sensor.answer[1:]
    assert next_reading(world, board)["verdict"] == "missing"


@pytest.mark.parametrize("takes_ms", [80, 150])
def test_aht20(world, takes_ms):
    board = board_with(world, "aht20")
    board.i2c[21, 22, 0x38] = sensor = Aht20(0xC000F, 0x2FFFF)
    sensor.takes_ms = takes_ms
    values = next_reading(world, board)["values"]
    assert values == pytest.approx({"temperature": -12.5002, "humidity": 75.0014}, abs=0.0002)


@pytest.mark.parametrize(
    ("fault", "value", "cause"),
    [("takes_ms", 900, "busy"), ("flips_a_bit", True, "CRC"), ("calibrates", False, "calibration")],
)
def test_a_faulty_aht20_is_missing(world, fault, value, cause):
    board = board_with(world, "aht20")
    board.i2c[21, 22, 0x38] = sensor = Aht20(0x80000, 0x60000)
    setattr(sensor, fault, value)
    assert next_reading(world, board)["verdict"] == "missing"
    assert cause in board.last("error")["cause"]


@pytest.mark.parametrize(("lux", "read"), [(0, 0), (300, 300), (110_000, 110_000), (2e5, 121_557)])
def test_a_bh1750_reads_from_darkness_to_full_sun(world, lux, read):
    board = board_with(world, "bh1750")
    board.i2c[21, 22, 0x5C] = Bh1750(lux)
    reading = next_reading(world, board)
    assert reading["values"]["light"] == pytest.approx(read, abs=1)
    assert reading["verdict"] == "learning"


@pytest.mark.parametrize(("low_power", "period_s"), [(False, 5), (True, 30)])
def test_an_scd4x_is_started_once_and_again_when_it_has_lost_power(world, low_power, period_s):
    board = board_with(world, "scd4x", low_power=low_power, self_calibration=False)
    board.i2c[21, 22, 0x62] = sensor = Scd4x()
    world.run(6 * period_s)
    assert (sensor.starts, sensor.period, len(board.events("reading"))) == (1, 1000 * period_s, 5)
    sensor.power_cycle()
    world.run(3 * period_s)
    assert sensor.starts == 2 and not sensor.calibrates_itself and not board.events("error")
    expected = pytest.approx({"co2": 500, "temperature": 25, "humidity": 37}, abs=0.005)
    assert len(board.events("reading")) > 5
    assert all(reading["values"] == expected for reading in board.events("reading"))


def test_an_scd4x_runs_on_through_a_reboot(world):
    board = board_with(world, "scd4x")
    board.i2c[21, 22, 0x62] = sensor = Scd4x()
    world.run_until(lambda: board.events("reading"), 10)
    board.interrupt(SystemExit())
    rebooted = board_with(world, "scd4x")
    rebooted.i2c, rebooted.due = board.i2c, world.now + 5000
    world.run(6)
    assert rebooted.last("reading")["values"]["co2"] == 500
    assert sensor.starts == 1 and sensor.calibrates_itself


@pytest.mark.parametrize(
    ("fault", "value", "cause"),
    [
        ("measures", False, "scd4x: OSError: the sensor does not measure"),
        ("answer", bytes.fromhex("01f533 6667a2 5eb93c"), "scd4x: OSError: CRC error"),
        ("answer", sensirion_words(0, 0x6667, 0x5EB9), None),
    ],
)
def test_a_faulty_scd4x_gives_no_co2(world, fault, value, cause):
    board = board_with(world, "scd4x")
    board.i2c[21, 22, 0x62] = sensor = Scd4x()
    setattr(sensor, fault, value)
    world.run(10)
    assert board.last("reading")["values"]["co2"] is None
    assert board.last("error").get("cause") == cause


@pytest.mark.parametrize(
    ("dry", "wet", "volts", "percent"),
    [
        (2.4, 1, 2.05, 25),
        (2.4, 1, 0.9, 100),
        (2.4, 1, 2.5, 0),
        (2.4, 1, 0, None),
        (2.4, 1, 3.3, None),
        (0, 2, 1.5, 75),
    ],
)
def test_a_soil_probe(world, dry, wet, volts, percent):
    board = board_with(world, "soil", dry=dry, wet=wet)
    board.volts[34] = volts
    assert next_reading(world, board)["values"] == {"soil": pytest.approx(percent, abs=0.01)}


def test_an_unplugged_sensor_is_logged_once_and_works_when_it_is_back(world):
    board = board_with(world, "bme280")
    world.run(11)
    assert {reading["verdict"] for reading in board.events("reading")} == {"missing"}
    assert [error["cause"] for error in board.events("error")] == [
        "bme280: OSError: nothing answers at I2C address 0x76 or 0x77"
    ]
    board.i2c[21, 22, 0x76] = Bme280()
    assert next_reading(world, board)["verdict"] == "learning"


@pytest.mark.parametrize("celsius", [-10.125, 0, 85])
def test_ds18b20(world, celsius):
    board = board_with(world, "ds18b20")
    board.one_wire[4] = {ROM: Ds18b20(celsius)}
    assert next_reading(world, board)["values"] == {"temperature": celsius}


@pytest.mark.parametrize("fault", ["browns_out", "shorted"])
def test_a_ds18b20s_false_85_and_false_0_are_missing(world, fault):
    board = board_with(world, "ds18b20")
    board.one_wire[4] = {ROM: Ds18b20(21)}
    setattr(board.one_wire[4][ROM], fault, True)
    assert next_reading(world, board)["values"] == {"temperature": None}


def test_of_two_ds18b20s_one_must_be_chosen(world):
    unsure, sure = board_with(world, "ds18b20"), board_with(world, "ds18b20", rom=ROM.hex())
    unsure.one_wire[4] = sure.one_wire[4] = {b"\x28" + bytes(7): Ds18b20(5), ROM: Ds18b20(30)}
    assert next_reading(world, sure)["values"] == {"temperature": 30}
    assert ROM.hex() in unsure.last("error")["cause"]


@pytest.mark.parametrize(
    ("word", "celsius"),
    [(0x015F, 35.1), (0x8065, -10.1), (0x8190, -40), (0xFFDD, -3.5), (0xFE70, -40), (0x8000, 0)],
)
def test_a_dht22s_first_reading_is_right_in_either_way_of_sending_negatives(world, word, celsius):
    board = board_with(world, "dht22")
    board.dht[4] = Dht22(0x028C, word)
    world.run(7)
    assert board.events("reading")[0]["values"] == {"temperature": celsius, "humidity": 65.2}
    assert not board.events("error")


def test_a_dht22s_zeros_are_missing(world):
    board = board_with(world, "dht22")
    board.dht[4] = Dht22(0, 0)
    world.run(3)
    assert board.last("reading")["verdict"] == "missing"


@pytest.mark.parametrize(("platform", "pin"), [("esp32", 34), ("rp2", 26)])
def test_adc_with_calibration(world, platform, pin):
    trim = {"calibration": {"voltage": {"scale": 2, "offset": -0.5}}}
    board = board_with(world, "adc", platform, trim)
    board.volts[pin] = 1.25
    assert next_reading(world, board)["values"]["voltage"] == pytest.approx(2, abs=0.002)


@pytest.mark.parametrize(("platform", "celsius"), [("esp32", 50), ("rp2", 44.21)])
def test_chip_temperature(world, platform, celsius):
    board = board_with(world, "chip", platform)
    board.volts["core"] = 0.6764
    assert next_reading(world, board)["values"]["chip_temperature"] == pytest.approx(
        celsius, abs=0.3
    )


def test_features_come_from_renamed_outputs_a_position_and_a_function(world):
    features = [{"name": name, "low": 0, "high": 100} for name in ("mine", "x", "soil")]
    sensors = [
        {"kind": "function", "module": "probe"},
        {"kind": "adc", "pin": 34, "features": ["soil"]},
    ]
    device = {"sensors": sensors, "position": {"x": 12.5, "y": 1}}
    board = world.add(settings([], device, mode="alone", features=features))
    board.user_modules["probe"] = SimpleNamespace(read=lambda: 7)
    board.volts[34] = 2
    assert next_reading(world, board)["values"] == {"mine": 7, "x": 12.5, "soil": 2}


@pytest.mark.parametrize(
    "result", ["None", "[20]", "[20, None]", "[float('nan'), 5]", "[1e999, 5]", "['hot', 5]", "1/0"]
)
def test_whatever_a_users_function_does_wrong_is_missing_and_not_learned(world, result):
    main = f"from motewise.device.supervisor import run\nrun(lambda: {result})"
    board = world.add(settings([], {"checkpoint_ms": 1000}, mode="alone"), main=main)
    assert next_reading(world, board)["verdict"] == "missing"
    assert board.last("checkpoint")["weight"] == 0
    assert len(board.events("boot")) == 1
