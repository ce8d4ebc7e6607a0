"""Each log is written from known moments, which the reader must give back."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from motewise_host.tables import blocks
from motewise_host.tables.source import FleetSource
from motewise_sim.errors import InputError

BERLIN = ZoneInfo("Europe/Berlin")


def moments(start="2025-03-10", count=100, minutes=30):
    first = datetime.fromisoformat(start).replace(tzinfo=UTC)
    return [first + timedelta(minutes=minutes * n) for n in range(count)]


def seconds(times):
    return [moment.timestamp() for moment in times]


def log(header, cells):
    return f"{header},x\n" + "".join(f"{cell},{n % 7}.5\n" for n, cell in enumerate(cells))


def serial(moment):
    return moment.timestamp() / 86400 + 25569


SPELLINGS = [
    *(("time", f"%y{mark}%m{mark}%d %H:%M:%S") for mark in "./-"),
    *(("time", f"%d{mark}%m{mark}%{year} %H:%M") for mark in "./-" for year in "yY"),
    *(("time", f"%m{mark}%d{mark}%{year} %H:%M") for mark in "./-" for year in "yY"),
    ("time", "%-m/%-d/%y %-I:%M:%S %p"),
    ("time", "%m/%d/%Y %I:%M\u202f%p"),
    ("time", "%Y-%m-%d %-I:%M%P"),
    ("time", "%Y/%-m/%-d %-H:%-M:%-S"),
    ("time", "%H:%M:%S %-d/%-m/%Y"),
    ("time", "%Y-%m-%d_%H-%M-%S"),
    ("time", "%Y%m%dT%H%M%SZ"),
    ("time", "%Y%m%d_%H%M"),
    ("time", "%-d.%-m.%Y %H.%M.%S"),
    ("time", "%Y. %m. %d. %H:%M"),
    ("time", "%Y年%-m月%-d日 %H:%M"),
    ("time", "%d-%b-%y %H:%M"),
    ("time", "%d%b%Y:%H:%M:%S"),
    ("time", "%a %b %e %H:%M:%S UTC %Y"),
    ("time", '"%A, %B %-d, %Y %-I:%M %p"'),
    ("time", '"%a, %d %b %Y %H:%M:%S GMT"'),
    ("time", "%y/%m/%d %H:%M:%S.000"),
    ("time,date", "%-H:%-M:%-S,%Y-%m-%d"),
    ("date,time", "%d/%m/%y,%-H:%-M"),
    ("date,time", "%m/%d/%y,%I:%M %p"),
    ("date,time,half", "%m/%d/%y,%I:%M,%p"),
    ("date,time", "%Y-%m-%d 00:00:00,%H:%M"),
    ("date,time", "%Y%m%d,%H%M%S"),
    ("date,time", "%Y%m%d,%H:%M"),
    ("date,time", "%Y-%m-%d,%-H%M"),
    ("date,time", "%Y-%m-%d,%H.%M.%S"),
    ("date,time", "%Y-%m-%d,%Hh%M"),
    ("date,hour,minute", "%Y-%m-%d,%-H,%-M"),
    ("Year,Month,Day,Hour,Minute,Second", "%Y,%-m,%-d,%-H,%-M,%-S"),
    ("min,hr,day,month,year", "%M,%H,%d,%b,%y"),
    ("YY,MM,DD,hh,mm", "%Y,%m,%d,%H,%M"),
    ("year,month,day,time", "%Y.0,%-m.0,%-d.0,%H:%M"),
    ("date,time", "%y%m%d,%H%M%S"),
    ("MESS_DATUM", "%Y%m%d%H%M"),
    ("year,doy,hhmm", "%Y,%-j,%-H%M"),
]


@pytest.mark.parametrize(("header", "pattern"), SPELLINGS)
def test_spellings(read, header, pattern):
    table = read(log(header, [moment.strftime(pattern) for moment in moments()]))
    assert table.seconds.tolist() == seconds(moments())
    assert table.features == ["x"]


def end_of_day(moment):
    if moment.hour or moment.minute:
        return f"{moment:%F %R}"
    return f"{moment - timedelta(1):%F} 24:00"


@pytest.mark.parametrize(
    ("header", "spell"),
    [
        ("time", end_of_day),
        ("time", lambda m: f"{m:%F %T}".removesuffix(" 00:00:00")),
        ("time", lambda m: m.strftime("%d/%m/%y %R" if m.day % 2 else "%d/%m/%Y %T")),
        ("time", lambda m: f"{m.astimezone(BERLIN):%F %T %Z}"),
        ("time", lambda m: f"{m.astimezone(BERLIN):%F %T} Europe/Berlin"),
        ("time", lambda m: f"{m + timedelta(hours=2):%F %T} GMT+2"),
        ("time", lambda m: f"{m:%F %-I:%M %P}"[:-1]),
        ("time", lambda m: f"{m:%F %-I:%M %P}"[:-1] + ". m."),
        ("time", serial),
        ("date,time", lambda m: f"{int(serial(m))},{m:%T}"),
        ("date,time", lambda m: f"{int(serial(m))},{serial(m) % 1}"),
        ("date,time", lambda m: f"{m:%F},{m.timestamp()}"),
    ],
)
def test_uneven_spellings_over_a_change_to_summer_time(read, header, spell, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 1500)
    times = moments("2025-03-29")
    assert_allclose(read(log(header, map(spell, times))).seconds, seconds(times), 0, 0.01)


def test_any_order_of_any_days_is_read_rightly_or_refused(read):
    rng, refused = random.Random(19), 0
    for _ in range(60):
        start = f"{rng.randint(2005, 2026)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
        step = rng.choice([180, 720, 1440])
        times = moments(start, rng.randint(3, 15) * 1440 // step, step)[:: rng.choice([1, -1])]
        pattern = rng.choice("./-").join(rng.choice(["dmy", "mdy", "ymd", "dmY", "mdY"]))
        pattern = "".join(c if c in "./-" else f"%{c}" for c in pattern) + " %R" * (step < 1440)
        try:
            table = read(log("time", [moment.strftime(pattern) for moment in times]))
        except InputError:
            refused += 1
            assert step == 1440, (start, pattern)
            continue
        assert table.seconds.tolist() == seconds(times), (start, pattern)
    assert refused <= 2


@pytest.mark.parametrize(
    ("cells", "hint"),
    [
        (["25.03.10 08:00", "25.03.10 09:00"], "year-first"),
        (["03/04/2025 08:00", "03/04/2025 09:00"], "month-first"),
        ([f"01/{month:02}/2024" for month in range(1, 13)], "month-first"),
        (["10/03/2025 08:00", "04/07/2025 09:00"], "month-first"),
    ],
)
def test_dates_with_two_readings_are_refused(read, cells, hint):
    with pytest.raises(InputError, match=f"--time-format day-first or --time-format {hint}"):
        read(log("time", cells))
    first = [read(log("time", cells), time_format=f).seconds[-1] for f in ("day-first", hint)]
    assert first[0] != first[1]


def test_one_day_with_dots_and_months_over_years_have_one_reading(read):
    assert read(log("time", ["15.03.25 00:00"])).seconds[0] == seconds(moments("2025-03-15"))[0]
    months = [datetime(2023 + n // 12, n % 12 + 1, 1, tzinfo=UTC) for n in range(24)]
    assert read(log("time", [f"{m:%d/%m/%Y}" for m in months])).seconds.tolist() == seconds(months)


def test_a_file_a_day_settles_the_order_together(read):
    times = moments("2025-03-04", 144)
    days = [log("time", [f"{m:%m/%d/%y %R}" for m in times[n : n + 48]]) for n in (0, 48, 96)]
    assert read(*days).seconds.tolist() == seconds(times)


@pytest.mark.parametrize("pattern", ["%F %I:%M", "%I:%M"])
def test_a_12_hour_clock_needs_am_and_pm(read, pattern):
    with pytest.raises(InputError, match="12-hour clock without AM and PM"):
        read(log("time", [moment.strftime(pattern) for moment in moments()]))


@pytest.mark.parametrize(("thousands", "mark"), [(",", "."), (".", ","), ("\u00a0", ",")])
def test_times_may_have_thousands_marks(read, thousands, mark):
    rows = [f"{n:,}".replace(",", thousands) + f";1{mark}5\n" for n in (500, 45_500, 90_500)]
    assert read("millis;x\n" + "".join(rows)).seconds.tolist() == [0.5, 45.5, 90.5]


def test_a_morning_for_each_mote_is_no_12_hour_clock(read):
    times = moments("2025-03-10 01:00", 24)
    table = read(log("time,mote", [f"{m:%F %R},{mote}" for mote in "ab" for m in times]))
    assert table.seconds.tolist() == seconds(times) * 2


def test_whole_day_numbers_are_days(read):
    table = read(log("time,mote", [f"{45352 + n // 3},m{n % 3}" for n in range(36)]))
    assert table.seconds[::3].tolist() == seconds(moments("2024-03-01", 12, 1440))
    assert read(log("time", [45000, 45060, 45120])).seconds.tolist() == [45000, 45060, 45120]
    with pytest.raises(InputError, match="--time-format serial"):
        read(log("time", [45000, 45007, 45014]))


@pytest.mark.parametrize("reset", ["1970-01-01", "2000-01-01", "2021-01-01", "2106-02-07"])
@pytest.mark.parametrize("pattern", ["%F %T", "%d/%m/%Y %R", "unix", "unix ms"])
@pytest.mark.parametrize("rows", [slice(0, 5), slice(40, 70)])
def test_rows_of_a_reset_clock_are_counted_and_the_rest_are_read(read, reset, pattern, rows):
    times, expected = moments(), np.array(seconds(moments()))
    count = rows.stop - rows.start
    times[rows], expected[rows] = moments(reset, count), np.nan
    scale = {"unix": 1, "unix ms": 1000}.get(pattern)
    cells = [int(m.timestamp() * scale) if scale else m.strftime(pattern) for m in times]
    table = read(log("time", cells))
    assert_array_equal(table.seconds, expected)
    assert f"not set in {count} rows, first in row {rows.start + 1} " in " ".join(table.notes)


def test_a_clock_that_is_never_set_counts_from_each_boot(read):
    table = read(log("time", moments("2000-01-01", 60) + moments("2000-01-01", 40)))
    assert table.seconds.tolist() == seconds(moments("2000-01-01"))


def test_dates_alone(read):
    times = moments(minutes=60)
    assert read(log("date", [f"{m:%Y%m%d%H}" for m in times])).seconds.tolist() == seconds(times)
    assert "has no time of day" in read(log("date", [f"{m:%F}" for m in times])).notes[0]
    counted = read(log("date,millis", [f"{m:%F},{n}000" for n, m in enumerate(times)]))
    assert counted.seconds.tolist() == list(range(100))


def test_beside_a_split_date_rain_is_no_minute_and_totals_are_no_hour(read):
    times = moments(minutes=60)
    text = log("year,month,day,hour,mm", [f"{m:%Y,%m,%d,%H},{m.hour % 3}" for m in times])
    table = read(text + "Total,300,1200,1130,99,350\n")
    assert (table.features, table.seconds.tolist()) == (["mm", "x"], seconds(times))


def test_a_dead_clock_chip_gives_no_time(read):
    cells = ["2025/3/10 1:0:0", "2165/165/165 165:165:85", "0000-00-00 00:00:00", "2025/3/10 2:0:0"]
    table = read(log("time", cells))
    assert np.isnan(table.seconds).tolist() == [False, True, True, False]
    assert "2 of 4 rows have no time." in table.notes


def test_campaigns_years_apart_are_all_read(read):
    times = moments("2019-01-01") + moments("2024-06-01", 200)
    assert read(log("time", times)).seconds.tolist() == seconds(times)


@pytest.mark.parametrize(
    "counts",
    [
        [2000 + 60_000 * (n % 70) for n in range(100)],
        [2000 + 60_000 * (n % 9) for n in range(100)],
        [(2**32 - 3_000_000 + 60_000 * n) % 2**32 for n in range(100)],
        [2000 + 60_000 * (n % 99) for n in range(100)],
    ],
    ids=["restart", "many restarts", "wrap", "last row"],
)
def test_a_counter_runs_on_over_restarts(read, counts):
    table = read(log("millis", counts))
    assert_allclose(np.diff(table.seconds), 60)
    assert "starts again" in table.notes[0]
    assert_allclose(np.diff(read(log("millis", counts[::-1])).seconds), -60)


@pytest.mark.parametrize(
    "order",
    [
        random.Random(1).sample(range(60), 60),
        [*range(30, 60), *range(30)],
        [*range(5), *range(6, 40), 5, *range(40, 60)],
    ],
    ids=["shuffled", "halves swapped", "late row"],
)
def test_rows_out_of_order_are_no_restart(read, order):
    assert read(log("seconds", order)).seconds.tolist() == order


def test_motes_restart_each_on_its_own(read):
    rows = [(n, mote) for n in range(60) for mote in "abc" if mote != "b" or not 20 <= n < 30]
    boots = {"a": 100, "b": 30, "c": 45}
    cells = {(n, m): f"{(n - boots[m] * (n >= boots[m])) * 10},{m}" for n, m in rows}
    assert read(log("uptime,mote", cells.values())).seconds.tolist() == [n * 10 for n, _ in rows]
    blocked = sorted((row for row in rows if row[1] != "b"), key=lambda row: row[1])
    expected = [n * 10 for n, _ in blocked]
    assert read(log("uptime,mote", map(cells.get, blocked))).seconds.tolist() == expected
    dealt = log("uptime", expected)
    assert read(dealt, kind=FleetSource, motes=False, dealt=2).seconds.tolist() == expected


def test_a_time_of_day_passes_midnight_for_each_mote(read):
    times = moments("1970-01-01")
    rows = [(m, mote) for mote in "ab" for m in times]
    for order in rows, rows[::-1], sorted(rows[:100] + rows[160:]):
        table = read(log("time,mote", [f"{m:%R},{mote}" for m, mote in order]))
        assert table.seconds.tolist() == seconds(m for m, _ in order)
    assert read(log("time", ["23:00:00", "25:30:00"])).seconds.tolist() == [82800, 91800]
    assert read(log("hour,minute", ["23,50", "0,10"])).seconds.tolist() == [85800, 87000]


def test_replay_raises_the_same_alarm_across_a_restart(tmp_path, motewise):
    rng = np.random.default_rng(3)
    values = 20 + rng.normal(0, 0.1, 144) + 12 * (np.arange(144) >= 123)
    alarms = []
    for period in 144, 110:
        rows = (f"{2000 + n % period * 1_800_000},{value:.2f}\n" for n, value in enumerate(values))
        (tmp_path / "log.csv").write_text("millis,temperature\n" + "".join(rows))
        motewise("replay", "log.csv", "--verdicts", f"{period}.csv")
        alarms.append((tmp_path / f"{period}.csv").read_text())
    assert alarms[0] == alarms[1]
    assert ",step,temperature," in alarms[0]


@pytest.mark.parametrize("pattern", ["%b %d %H:%M:%S", "%d %b %H:%M:%S", "%m/%d %H:%M"])
def test_dates_without_a_year_need_a_pattern_and_run_on_through_new_year(read, pattern):
    hours = [datetime(2026, 12, 30) + timedelta(hours=n) for n in range(96)]
    text = "time,t\n" + "".join(f"{hour:{pattern}},20.5\n" for hour in hours)
    with pytest.raises(InputError, match="has no year"):
        read(text)
    assert set(np.diff(read(text, time_format=pattern).seconds)) == {3600}
