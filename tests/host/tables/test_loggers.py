"""One known log, as various loggers write it."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from motewise_host.tables.source import FleetSource

START = datetime(2025, 3, 10, tzinfo=UTC)
TIMES = [START + timedelta(minutes=30 * n) for n in range(120)]
SECONDS = np.array([moment.timestamp() for moment in TIMES])
VALUES = np.array([(18.25 + n % 7, 60.5 - n % 5) for n in range(120)])


def log(header, line, motes=(0,), times=TIMES):
    rows = enumerate(zip(times, VALUES, strict=False))
    lines = [
        line.format(t=t, a=a, b=b, m=m, up=n % 50 * 1800) for n, (t, (a, b)) in rows for m in motes
    ]
    return "\n".join([header, *lines, ""])


@pytest.mark.parametrize(
    "names, spelling",
    [
        ("time", "%y%m%d%H%M%S"),
        ("time", "%y%m%d %H%M%S"),
        ("time", '"%y/%m/%d,%H:%M:%S+00"'),
        ("time", "%Y:%m:%d %H:%M:%S"),
        ("time", "[%F %T]"),
        ("time", "%F %T +0000 UTC"),
        ("time", "%F %H: %M Uhr"),
        ("time", "%Y/%m/%d (%A) %T"),
        ("time", "%a %b %d %Y %T GMT+0000 (Coordinated Universal Time)"),
        ("TIMESTAMP_START", "%Y%m%d%H%M"),
        ("Y,M,D,h,m,s", "%Y,%m,%d,%H,%M,%S"),
        ("anno,mese,giorno,ora,minuto", "%Y,%m,%d,%H,%M"),
    ],
)
def test_times(read, names, spelling):
    table = read(log(f"{names},t,rh", f"{{t:{spelling}}},{{a}},{{b}}"))
    assert_array_equal(table.seconds, SECONDS)
    assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize("name, zeros", [("t_ms", "000"), ("msec", "000"), ("uptime_sec", "")])
def test_a_counter_is_known_by_its_rising(read, name, zeros):
    table = read(log(f"{name},t,rh", f"{{up}}{zeros},{{a}},{{b}}"))
    assert_array_equal(table.seconds, SECONDS - SECONDS[0])
    assert read(log(f"{name},rh", "{a},{b}")).seconds is None


@pytest.mark.parametrize("step", [1, -1])
def test_dates_alone_are_spread_over_their_days(read, step):
    times = TIMES[10:][::step]
    table = read(log("date,mote,t", "{t:%F},{m},{a}", "ab", times))
    assert_array_equal(table.seconds, np.repeat(SECONDS[10:][::step], 2))


def test_the_repeated_hour_keeps_its_order_and_moves_no_other(read):
    start = datetime(2025, 10, 25, 23, tzinfo=UTC)
    zone = ZoneInfo("Europe/Berlin")
    times = [(start + timedelta(minutes=10 * n)).astimezone(zone) for n in range(24)]
    seconds = read(log("time,mote,t", "{t:%F %T},{m},{a}", "ab", times)).seconds
    minutes = [*range(60, 120, 10), *range(120, 180, 5), *range(180, 240, 10)]
    assert_array_equal(seconds % 86400 / 60, np.repeat(minutes, 2))


@pytest.mark.parametrize("seed", range(4))
def test_a_shuffled_autumn_night_keeps_its_times(read, seed):
    start = datetime(2025, 10, 26, tzinfo=UTC)
    times = [
        start + timedelta(minutes=2 * int(n)) for n in np.random.default_rng(seed).permutation(120)
    ]
    seconds = read(log("time,t", "{t:%F %T},{a}", times=times)).seconds
    assert_array_equal(seconds, [moment.timestamp() for moment in times])


def test_two_hobo_loggers_in_unlike_zones(read):
    header = '"Date Time, GMT{}","Temp, °C (LGR S/N: {})"'
    later = [moment + timedelta(hours=7.5) for moment in TIMES]
    table = read(
        log(header.format("-02:00", 7), "{t:%F %T},{a}"),
        log(header.format("+05:30", 8), "{t:%F %T},{a}", times=later),
    )
    assert_array_equal(table.seconds, np.tile(SECONDS, 2))


@pytest.mark.parametrize("line", ["SD card initialized.", "2025-03-1", "2025-0"])
def test_a_banner_or_a_cut_line_has_no_time(read, line):
    table = read(log("time,t,rh", "{t:%F %T},{a},{b}") + line)
    assert_array_equal(table.seconds, [*SECONDS, np.nan])


@pytest.mark.parametrize(
    "line, sign",
    [
        ("({a}),{b}-", -1),
        ("–{a},- {b}", -1),
        ("{a}'C,{b}％", 1),
        ("{a} µmol/m²/s,{b} dB(A)", 1),
    ],
)
def test_numbers(read, line, sign):
    assert_array_equal(read(log("t,rh", line)).values, sign * VALUES)


def test_two_spellings_of_one_unit(read):
    assert read("t,n\n1.5℃,1\n2.5°C,2\n3.5℃,4\n", features="t").values.T.tolist() == [
        [1.5, 2.5, 3.5]
    ]


@pytest.mark.parametrize(
    "line",
    [
        "Temp C: {a}, Hum %: {b}",
        "sensor 1: {a}, sensor 2: {b}",
        "Temp-1:{a},Temp-2:{b}",
        "Temp°C:{a},RH%:{b}",
        "Probes: {a}, {b}",
    ],
)
def test_serial_lines(read, line):
    assert_array_equal(read(log("", line)).values, VALUES)


def test_json_with_an_array_for_each_column(read):
    columns = {"time": [*SECONDS], "t": [*VALUES[:, 0]], "rh": [*VALUES[:, 1]]}
    table = read(json.dumps({"latitude": 52.5, "hourly": columns}))
    assert_array_equal(table.values, VALUES)
    assert_array_equal(table.seconds, SECONDS)


def test_the_radios_details_are_no_features(read):
    line = '{{"model":"A","temperature_C":{a},"mod":"ASK","freq":433.9,"rssi":-{b}}}'
    assert read(log("", line)).features == ["temperature_C"]


@pytest.mark.parametrize(
    "name, motes, time",
    [
        ("hive", "abc", "{t:%F %T}"),
        ("probe", "137", "{t:%F %T}"),
        ("room", "137", "{t:%F %R}:0{m}"),
    ],
)
def test_motes(read, name, motes, time):
    table = read(log(f"time,{name},t,rh", time + ",{m},{a},{b}", motes))
    assert (table.mote_names, table.features) == ([*motes], ["t", "rh"])


def test_a_remark_is_no_mote(read):
    assert read(log("time,status,t", "{t:%F %T},at {b},{a}")).motes is None


@pytest.mark.parametrize(
    "header, first, second",
    [
        ("node,type,value", "{m},a", "{m},b"),
        ("sensor,measurement,value", "{m},a", "{m},b"),
        ("unit,room,metric,value", "C,{m},a", "%,{m},b"),
        ("name,value", "{m}_temp", "{m}_rh"),
        ("entity_id,state", "sensor.{m}_air_temperature", "sensor.{m}_relative_humidity"),
    ],
)
def test_unlike_sensors_are_never_pooled(read, header, first, second):
    line = f"{{t:%F %T}},{first},{{a}}\n{{t:%F %T}},{second},{{b}}"
    table = read(log(f"time,{header}", line, "xyz"), kind=FleetSource)
    assert table.mote_names == [*"xyz"]
    assert_allclose(np.sort(table.by_mote()["y"]), VALUES)
