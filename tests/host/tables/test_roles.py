"""Which columns become the mote and the features, and what is said of the others."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from motewise_host.tables.source import FleetSource
from motewise_sim.errors import InputError

TIMES = [f"2025-03-10 {n // 2:02}:{n % 2 * 30:02}:00" for n in range(12)]


def lists(table):
    return {name: rows.tolist() for name, rows in table.by_mote().items()}


@pytest.mark.parametrize(
    "unit",
    [
        "℃",
        " ℉",
        "ºC",
        "˚C",
        "° C",
        " deg C",
        "%RH",
        "% wet",
        " µg/m³",
        " W/m2",
        "㎪",
        " m/s^2",
        "‰",
    ],
)
def test_any_unit_may_follow_a_number(read, unit):
    table = read("time,a,b\n" + "".join(f"{t},{n - 3.5}{unit},7%\n" for n, t in enumerate(TIMES)))
    assert table.values.tolist() == [[n - 3.5, 7] for n in range(12)]


def test_a_degree_sign_from_windows(read):
    assert read("a,b\n1.5°C,2\n2.5°C,3\n".encode("cp1252")).values.tolist() == [[1.5, 2], [2.5, 3]]


def test_a_change_of_unit_is_refused(read):
    with pytest.raises(InputError, match="line 4: '1.2 kW' in power"):
        read("power,x\n800 W,1\n900 W,2\n1.2 kW,3\n")


def radio_log(ids):
    rows = [
        f"{time},Shed-TH,{id},{c + 1},{int(n < 9)},{20 + c + n / 4},{60 - n}\n"
        for n, time in enumerate(TIMES)
        for c, id in enumerate(ids)
    ]
    return "time,model,id,channel,battery_ok,temperature_C,humidity\n" + "".join(rows)


def test_an_id_that_repeats_is_the_mote(read):
    table = read(radio_log([41, 187, 66]))
    assert table.mote_names == ["41", "66", "187"]
    assert table.features == ["temperature_C", "humidity"]
    assert "Not used: channel, battery_ok (about the device)." in table.notes
    assert read(radio_log([41, 187]), radio_log([5])).mote_names == ["5", "41", "187"]
    assert read(radio_log([5]), radio_log([5])).motes is None
    assert read(radio_log([5]), features="temperature").features == ["temperature_C"]


def test_spellings_of_a_mote_are_one_under_the_commonest(read):
    table = read("mote,x\nNorth.,1\nｎｏｒｔｈ,2\nnorth,3\nnorth,4\n")
    assert lists(table) == {"north": [[1], [2], [3], [4]]}


def test_an_id_that_numbers_the_rows_is_not(read):
    assert read("id,x\n" + "".join(f"{n},1.5\n" for n in range(20))).motes is None


def test_a_loggers_name_and_serial_number_are_neither_reading_nor_mote(read):
    rows = [f"{n + 1},2025-03-10 00:{n:02},4.5{'' if n else ',0100123'}\n" for n in range(30)]
    table = read("Fridge,Time,Celsius(°C),Serial Number\n" + "".join(rows))
    assert (table.features, table.motes) == (["Celsius(°C)"], None)


def test_commented_names_over_commented_units(read):
    table = read("#YY MM DD hh mm ATMP\n#yr mo dy hr mn degC\n" + "2025 03 10 00 50 4.5\n" * 3)
    assert table.features == ["ATMP"]


def test_a_room_is_the_mote_if_it_tells_rows_of_one_moment_apart(read):
    both = "".join(f"{time},{room},1.5\n" for time in TIMES for room in ("hall", "shed"))
    assert read("time,room,x\n" + both).mote_names == ["hall", "shed"]
    moved = "".join(f"{time},{'hall' if n < 6 else 'shed'},1.5\n" for n, time in enumerate(TIMES))
    assert read("time,room,x\n" + moved).motes is None


def test_every_column_that_might_hold_readings_is_used_or_named(read):
    rows = [f"{t},{n},1.5,52.5,{'' if n else 4},,ca. 18.{n},dry,0\n" for n, t in enumerate(TIMES)]
    table = read("time,seq,x,lat,rain,co2,soil,weather,label\n" + "".join(rows))
    assert table.features == ["x"]
    assert table.notes[-1] == (
        "Not used: seq (an id or a counter); lat (a place); rain (mostly empty); co2 (empty);"
        " soil (text); label (a label)."
    )


def rooms(entities):
    rows = [
        f"{entity},{10 * e + n},{time.replace(' ', 'T')}.000Z\n"
        for e, entity in enumerate(entities)
        for n, time in enumerate(TIMES[:3])
    ]
    return "entity_id,state,last_changed\n" + "".join(rows)


@pytest.mark.parametrize(
    ("pattern", "kinds"),
    [
        ("sensor.{room}_{kind}", ["temperature", "humidity"]),
        ("sensor.{kind}_{room}", ["temperature", "humidity"]),
        ("sensor.{room}_{kind}", ["soil_temperature", "carbon_dioxide"]),
        ("sensor.{room}_{kind}", ["varme", "fukt"]),
        ("{room}/{kind}", ["temp", "pm2_5"]),
    ],
)
def test_rooms_become_motes_and_kinds_features(read, pattern, kinds):
    names = ["g1", "living_room", "power_shed"]
    table = read(rooms(pattern.format(room=r, kind=k) for r in names for k in kinds))
    order = [table.features.index(kind) for kind in kinds]
    assert len(table.features) == 2
    assert {name: rows[:, order].tolist() for name, rows in table.by_mote().items()} == {
        name: [[20 * r + n, 20 * r + 10 + n] for n in range(3)] for r, name in enumerate(names)
    }


def test_rooms_may_have_unlike_sensors_and_switches(read):
    text = rooms(["sensor.a_humidity", "sensor.a_temperature", "sensor.b_temperature"])
    text += "switch.b_fan,on,2025-03-10T00:10:00Z\n"
    table = read(text, kind=FleetSource)
    assert_array_equal(table.by_mote()["b"], [[np.nan, 20], [np.nan, 21], [np.nan, 22]])
    assert "Left out, having no numbers: switch.b_fan." in table.notes
    picked = {"a": [[10], [11], [12]], "b": [[20], [21], [22]]}
    assert lists(read(text, features="temperature")) == picked
    assert lists(read(text, kind=FleetSource, configured=["temperature", "co2"])) == picked
    whole = read(text, features="sensor.a_humidity,sensor.b_temperature")
    assert lists(whole) == {"log1": [[0, 20], [1, 21], [2, 22]]}


def test_a_room_is_not_judged_until_each_of_its_sensors_has_reported(read):
    text = rooms(["sensor.a_humidity", "sensor.a_temp", "sensor.b_humidity", "sensor.b_temp"])
    table = read(text.replace("sensor.b_temp,30,2025-03-10T00:00:00.000Z\n", ""))
    assert np.flatnonzero(np.isnan(table.seconds)).tolist() == [6]


def test_unlike_quantities_are_not_pooled_as_motes(read):
    with pytest.raises(InputError, match="humidity, temperature"):
        read(rooms(["sensor.a_humidity", "sensor.a_temperature"]), mote_column="entity_id")
    alike = read(rooms(["sensor.a_temperature", "sensor.b_temperature"]), mote_column="entity_id")
    assert len(alike.mote_names) == 2


def test_whole_numbers_that_each_moment_has_once_are_the_motes(read):
    rows = [f"{t},{kit},{20 + n % 3}" for n, t in enumerate(TIMES) for kit in (3, 7, 12)]
    table = read("time,kit,warmth\n" + "\n".join(rows))
    assert lists(table) == {kit: [[20 + n % 3] for n in range(12)] for kit in ("3", "7", "12")}


def test_whole_readings_under_a_coarse_clock_stay_readings(read):
    light = np.random.default_rng(0).permutation(36)
    rows = [f"{TIMES[n // 3]},{light[n]},{n % 2}.5" for n in range(36)]
    assert read("time,light,warmth\n" + "\n".join(rows)).values[:, 0].tolist() == light.tolist()


def test_the_hours_of_a_day_under_an_unknown_name_are_no_motes(read):
    rows = [f"2025-03-{day},{hour},20.5" for day in range(10, 20) for hour in range(6)]
    assert len(read("date,godzina,warmth\n" + "\n".join(rows)).by_mote()) == 1
