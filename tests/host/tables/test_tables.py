import gzip
import math
import os
import threading
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from motewise_host.tables import blocks, network_files
from motewise_host.tables.source import Source
from motewise_host.tables.table import TableStream, read_table
from motewise_sim.errors import InputError

NAN = math.nan
PLAIN = """time,mote,temp,light
2024-03-01 10:00:00,a,-1.5,1234.5
2024-03-15 10:00:05,b,21.25,1500.25
2024-03-16 22:00:10,a,22,1600
"""
HEADER, BODY = PLAIN.split("\n", 1)
VALUES = [[-1.5, 1234.5], [21.25, 1500.25], [22, 1600]]
MOMENTS = [datetime.fromisoformat(line[:19]).replace(tzinfo=UTC) for line in BODY.splitlines()]
SECONDS = [moment.timestamp() for moment in MOMENTS]


def dated(spell):
    rows = (spell(m) + line[19:] for m, line in zip(MOMENTS, BODY.splitlines(), strict=True))
    return "\n".join([HEADER, *rows])


SAVED_AS = {
    "plain": PLAIN,
    "gzip": gzip.compress(PLAIN.encode(), mtime=0),
    "byte-order mark": "\ufeff" + PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "mixed line ends": PLAIN.replace("\n", "\r\n", 2),
    "no last line end": PLAIN.rstrip(),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", " | "),
    "spaces": PLAIN.replace(",", " "),
    "aligned": "  date " + PLAIN.replace(",", " \t  "),
    "space after comma": PLAIN.replace(",", ", "),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "thousands": PLAIN.replace(",", ";").replace(".", ",").replace(";1", ";1."),
    "thousands spaces": PLAIN.replace(",", ";").replace(".", ",").replace(";1", ";1\u202f"),
    "quoted decimal commas": "".join(
        '"' + line.replace(",", '","').replace(".", ",") + '"\n' for line in PLAIN.splitlines()
    ),
    "upper case": HEADER.upper() + "\n" + BODY,
    "title": "Greenhouse 3\n\n" + PLAIN,
    "padded title": "Greenhouse 3,,,\n,,,\n" + PLAIN,
    "export details": "sep=,\nExported,2024-04-01\nRows,3\n" + PLAIN,
    "commented header": "# a, b, c and d\n# " + PLAIN + "# end\n",
    "group names": "When,Who,Air,\n" + PLAIN,
    "units row": HEADER + "\n,,degC,lx\n" + BODY,
    "units in cells": PLAIN.replace("5,1", "5 °C,1").replace("22,", "22 °C,"),
    "empty rows": PLAIN.replace("\n", "\n\n  \n,,,\n"),
    "trailing commas": PLAIN.replace("\n", ",\n"),
    "trailing commas in data": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "header again": PLAIN.replace("1234.5\n", "1234.5\n" + HEADER + "\n"),
    "totals": PLAIN + "Total,,41.75,4334.75\n",
    "minus sign": PLAIN.replace(",-", ",−"),
    "power cut": PLAIN + "\0" * 300,
    "day first": dated(lambda m: m.strftime("%d/%m/%Y %H:%M:%S")),
    "month first": dated(lambda m: m.strftime("%m/%d/%y %I:%M:%S %p")),
    "dots": dated(lambda m: m.strftime("%d.%m.%Y %H:%M:%S")),
    "month name": dated(lambda m: m.strftime("%d %b %Y %H:%M:%S")),
    "zone": dated(lambda m: pd.Timestamp(m).tz_convert("America/New_York").isoformat()),
    "spaced zone": dated(lambda m: f"{pd.Timestamp(m).tz_convert('Asia/Kolkata'):%F %T %z}"),
    "date and time": "date," + dated(lambda m: m.strftime("%Y/%m/%d,%H:%M:%S")),
    "unix": dated(lambda m: str(int(m.timestamp()))),
    "unix ms": dated(lambda m: str(int(m.timestamp() * 1000))),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_a_table_gives_the_same_table(read, way):
    table = read(SAVED_AS[way])
    assert [name.lower() for name in table.features] == ["temp", "light"]
    assert table.values.tolist() == VALUES
    assert (table.mote_names, table.motes.tolist()) == (["a", "b"], [0, 1, 0])
    assert table.seconds.tolist() == SECONDS


@settings(max_examples=40)
@given(
    rows=st.integers(1, 5).flatmap(
        lambda width: st.lists(
            st.lists(st.floats(-1e12, 1e12), min_size=width, max_size=width), min_size=1, max_size=8
        )
    ),
    separator=st.sampled_from(",;\t |"),
    header=st.booleans(),
)
def test_numbers_come_back_exactly(tmp_path_factory, rows, separator, header):
    names = [f"x{n}" for n in range(len(rows[0]))]
    lines = [names] * header + [map(repr, row) for row in rows]
    path = tmp_path_factory.mktemp("t") / "numbers.txt"
    path.write_text("\n".join(map(separator.join, lines)))
    assert read_table(Source([path])).values.tolist() == rows


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "log1.csv is empty"),
        ("a,b\n", {}, "log1.csv has no data rows"),
        (PLAIN, {"features": "temps"}, "no column 'temps'; did you mean 'temp'"),
        (PLAIN, {"mote_column": "node"}, "log1.csv has no column 'node'"),
        (PLAIN, {"features": "temp,TEMP"}, "names a column twice"),
        (PLAIN, {"features": "mote"}, "line 2: 'a' in mote is not a number"),
        (PLAIN, {"missing": ["wind=0"]}, "no column 'wind'"),
        (PLAIN, {"columns": "a,b"}, "gives 2 names, but .*log1.csv has 4"),
        (PLAIN, {"max_features": 1}, "pick some with --features from temp, light"),
        (PLAIN, {"encoding": "klingon"}, "unknown encoding"),
        (PLAIN, {"time_format": "soon"}, "--time-format takes"),
        (PLAIN, {"time_format": "%Q"}, "--time-format"),
        ("x\nwarm\n1\n2\n", {}, "line 2: 'warm' in x is not a number"),
        ("x,y\n1,2\n\n3,warm\n", {}, "line 4: 'warm' in y is not a number"),
        ("1,warm\n1,2\n3,4\n", {}, "line 1: 'warm' in column2 is not a number"),
        ('x,note\n1,"two\nlines"\n2,\nhot,\n', {}, "line 5: 'hot' in x is not a number"),
        ('x,note\n1,a\n2,"open\n3,b\n4,c\n', {}, "line 3: a quote is not closed"),
        ("x,y\n1,2\n3,4\n5,6,7\n8,9\n", {}, "line 4: more cells than the table's 2 columns"),
        ("x;y\n1,234;5\n2,345;6\n", {}, "line 2: .* give --decimal"),
        ("x;y\n1.5;1\n2.5;2\n3,5;3\n", {}, "line 4: '3,5' in x does not have the decimal mark"),
        ("a,b\nwarm,wet\n1,2\n3,4\n", {}, "line 2: 'warm' in a is not a number"),
        ("Title\n1,2\n3,4\n", {}, "--decimal comma or --separator ,"),
        ("x,y\n1,\n,2\n", {}, "no row of .*log1.csv has every feature"),
        ("id,label\n1,2\n", {}, "no column of readings"),
        (BODY, {}, "name its 4 columns with --columns"),
        (BODY, {"features": "temp"}, "has no header"),
        ("time,x\n01/02/2024,1\n02/02/2024,2\n", {}, "give --time-format day-first"),
        ("time,x\n13/02/2024,1\n02/13/2024,2\n", {}, "mixes day-first and month-first"),
        ("time,x\n45352.5,1\n45352.6,2\n", {}, "--time-format serial"),
        (PLAIN + "noon,a,1,2\n", {}, "line 5: cannot read 'noon' in time"),
        (b"\x7fELF\2\1\1\0\0\0", {}, "neither text nor a workbook"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-12], {}, "damaged gzip file"),
        ("<table>\n", {}, "looks like XML"),
        (",".join(["1.5"] * 2049), {}, "the limit is 2,048"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_is_named_in_one_line(read, content, options, message):
    with pytest.raises(InputError, match=message) as raised:
        read(content, **options)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ("x;y\n1,234;5\n", {"decimal": "comma"}, [[1.234, 5]]),
        ("x;y\n1,234;5\n", {"decimal": "point"}, [[1234, 5]]),
        ("x;y\n1.197;18,42\n", {}, [[1197, 18.42]]),
        ("temp\n18,5\n19\n20,25\n", {}, [[18.5], [19], [20.25]]),
        ("x,y\n1,n/a\n2,inf\n4,5\n6\n", {"features": "y"}, [[NAN], [NAN], [5], [NAN]]),
        ("x,y\n#N/A,1\n2,3\n", {}, [[NAN, 1], [2, 3]]),
        ("x,y\n9999.0,1\nERR,2\n3,4\n", {"missing": ["9999,err"]}, [[NAN, 1], [NAN, 2], [3, 4]]),
        ("x,y\n0,0\n3,0\n", {"missing": ["X=0"]}, [[NAN, 0], [3, 0]]),
        ("1 2 3\n4  6\n7 8 9\n", {}, [[1, 2, 3], [4, NAN, 6], [7, 8, 9]]),
        (PLAIN.encode("utf-16"), {"encoding": "utf-16"}, VALUES),
        ("Temp °C\n1\n".encode("cp1252"), {}, [[1]]),
        ("Temp [C],RH (%)\n1,2\n", {"features": "rh,TEMP"}, [[2, 1]]),
        (BODY, {"features": "3,4"}, VALUES),
        (BODY, {"columns": "time,node,temp,light"}, VALUES),
        (",0,1\n0,1.5,2.5\n1,3.5,4.5\n2,5.5,6.5\n", {}, [[1.5, 2.5], [3.5, 4.5], [5.5, 6.5]]),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n"3" 9 9\n', {}, [[5, 6], [7, 8], [9, 9]]),
        ("time,415,445\n2024-01-01,7,8\n2024-01-02,9,9\n", {}, [[7, 8], [9, 9]]),
        ("5.1,3.5,setosa\n4.9,3,virginica\n", {}, [[5.1, 3.5], [4.9, 3]]),
        ("mote,x\n#1,5\n#2,6\n", {}, [[5], [6]]),
        ("My two columns\n\n1,2\n3,4\n", {}, [[1, 2], [3, 4]]),
        ("Site one\nx y\nm m\n1 2\n3 4\n", {"features": "y"}, [[2], [4]]),
        ("Room temp\n1,5\n", {"features": "room temp", "decimal": "comma"}, [[1.5]]),
        ("response_time,x\n3,4\n", {}, [[3, 4]]),
        (
            '"TOA5","x","y","z"\n"RECORD","T"\n"RN","Deg C"\n"","Avg"\n0,1.5\n1,"NAN"\n',
            {},
            [[1.5], [NAN]],
        ),
        ("nan nan\n1.5 2\n3 4\n", {}, [[NAN, NAN], [1.5, 2], [3, 4]]),
        ("NaN\n1\n2\n", {}, [[NAN], [1], [2]]),
        ('x\n""\n1\n""\n\n2\n', {}, [[NAN], [1], [NAN], [2]]),
        ('""\n1\n2\n', {}, [[NAN], [1], [2]]),
        ("#,NO,%\n1,0.5,40\n2,1.5,47\n3,0.5,40\n", {}, [[0.5, 40], [1.5, 47], [0.5, 40]]),
        ("No.,packet_count,x\n9,1,5\n4,2,7\n6,3,5\n", {}, [[5], [7], [5]]),
        ("reading\n1\n2\n3\n", {}, [[1], [2], [3]]),
        ("t,x\n" + "".join(f"{5 * n},7\n" for n in range(20)), {}, [[7]] * 20),
        ("t,x\n" + "20.5,7\n21.5,7\n" * 10, {}, [[20.5, 7], [21.5, 7]] * 10),
        (
            "".join(f"{1e9 + n} 1e9 1e9\n" for n in range(12)),
            {},
            [[1e9 + n, 1e9, 1e9] for n in range(12)],
        ),
        ("lat,lon\n52.5,13.4\n", {}, [[52.5, 13.4]]),
        ("entry_id,lat,seq,x,empty,label\n1,52.5,1,7,,0\n", {}, [[7]]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_values(read, content, options, values):
    assert_array_equal(read(content, **options).values, values)


@pytest.mark.parametrize(
    ("content", "options", "seconds"),
    [
        ("time,x\n01/02/1970,1\n", {"time_format": "day-first"}, [31 * 86400]),
        ("time,x\n01/02/1970,1\n", {"time_format": "month-first"}, [86400]),
        ("time,x\n25570.5,1\n", {"time_format": "serial"}, [129600]),
        ("t,x\n19700102,1\n", {"time_column": "t", "time_format": "%Y%m%d"}, [86400]),
        ("time,x\n23:59:50,1\n00:00:10,2\n", {}, [86390, 86410]),
        ("time,x\n19700102000001,1\n", {}, [86401]),
        ("time,x\n10:00:01.125,1\n,2\n", {}, [36001.125, NAN]),
        ("millis,x\n1500,1\n,2\n3000,3\n", {}, [1.5, NAN, 3]),
        ("time,x\n" + "01/01/1970,1\n" * 9000 + "13/01/1970,1\n", {}, [0] * 9000 + [12 * 86400]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_times(read, content, options, seconds):
    assert_array_equal(read(content, **options).seconds, seconds)


def test_choices_and_gaps_are_reported(read, capsys):
    table = read("node,x,y\n1,1,2\n1,,2\n,3,4\n2,-9999,4\n")
    table.report()
    assert (table.rows, table.skipped) == (4, 2)
    assert capsys.readouterr().err.splitlines() == [
        "Features: x, y. Motes: node.",
        "2 of 4 rows lack a value: x in 1.",
    ]


def test_rows_that_might_have_been_data_are_not_left_out_in_silence(read):
    table = read("0,1\n0.5,1.5\n,\n\n2.5,3.5\n")
    assert table.rows == 2
    assert "taken for a header" in table.notes[0]
    assert table.notes[1].startswith("Left out 1 row of")


def test_files_may_differ_in_layout_and_order_of_columns(read):
    table = read("mote,x,y\n10,1,2\n2,3,4\n", "Y;X;Mote\n6,5;5;02\n8;7;10,0\n")
    assert {name: rows.tolist() for name, rows in table.by_mote().items()} == {
        "2": [[3, 4], [5, 6.5]],
        "10": [[1, 2], [7, 8]],
    }


def test_without_a_mote_column_rows_are_dealt_or_each_file_is_a_mote(read):
    table = read("1\n2\n3\n", "4\n5\n")
    assert [rows.ravel().tolist() for rows in table.by_mote(3).values()] == [[1, 2], [3, 4], [5]]
    assert {name: len(rows) for name, rows in table.by_mote().items()} == {"log1": 3, "log2": 2}
    with pytest.raises(InputError, match="from 1 to the 5 rows"):
        table.by_mote(10**10)


HISTORY = """entity_id,state,last_changed
sensor.temp,20,2024-01-01T00:00:00Z
sensor.temp,21,2024-01-01T00:02:00Z
sensor.temp,unavailable,2024-01-01T00:04:00Z
sensor.rh,50,2024-01-01T00:01:00Z
sensor.rh,51,2024-01-01T00:03:00Z
switch.fan,on,2024-01-01T00:03:30Z
"""


def test_a_row_per_sensor_becomes_the_latest_value_of_each(read):
    table = read(HISTORY, features="sensor.temp,SENSOR.RH")
    assert table.features == ["sensor.temp", "sensor.rh"]
    expected = [[20, NAN], [21, 50], [NAN, 51], [20, 50], [21, 51], [NAN, NAN]]
    assert_array_equal(table.values, expected)


def test_a_row_per_sensor_is_ambiguous_until_an_option_settles_it(read):
    with pytest.raises(InputError, match="--features.*--mote-column entity_id"):
        read(HISTORY)
    with pytest.raises(InputError, match="line 7: 'on' in state is not a number"):
        read(HISTORY, features="switch.fan")
    table = read(HISTORY, mote_column="entity_id", missing=["on"])
    assert {name: rows.ravel().tolist() for name, rows in table.by_mote().items()} == {
        "sensor.rh": [50, 51],
        "sensor.temp": [20, 21],
    }


def test_long_and_wide_forms_give_motes_the_same_readings(read):
    rng = np.random.default_rng(1)
    wide = pd.DataFrame(rng.normal(size=(60, 2)), columns=["rh", "temp"])
    wide["node"], wide["time"] = np.arange(60) % 3, np.arange(60) // 3
    long = wide.melt(["node", "time"], var_name="quantity")
    expected = read(wide.to_csv(index=False)).by_mote()
    found = read(long.to_csv(index=False)).by_mote()
    assert list(found) == ["0", "1", "2"]
    for name in expected:
        assert_array_equal(found[name], expected[name])


def test_a_wide_table_streams_twice_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 50_000)
    points = np.random.default_rng(2).normal(size=(200, 100))
    points[150, 7] = NAN
    path = tmp_path / "points [1]*.txt.gz"
    np.savetxt(path, points)
    stream = TableStream(Source([path]))
    for _ in range(2):
        batches = list(stream)
        assert len(batches) > 5
        assert_array_equal(np.concatenate(batches), points)
    assert (stream.rows, stream.skipped, len(stream.features)) == (200, 1, 100)


def test_lines_are_counted_across_blocks_that_end_within_quotes(read, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 101)
    rows = "x,note\n" + '1,"a\nb"\n' * 50
    assert read(rows).rows == 50
    with pytest.raises(InputError, match="line 102: 'hot'"):
        read(rows + "hot,\n")


def test_a_pipe_can_be_streamed_twice(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[PLAIN], daemon=True).start()
    stream = TableStream(Source([pipe]))
    assert [[batch.tolist() for batch in stream] for _ in range(2)] == [[VALUES]] * 2


INTEL = "date,time,epoch,mote_id,temperature,humidity,light,voltage"
TMOTE = "unix_ms,mote_id,seq,chip_temperature,voltage,humidity,temperature,par,tsr"


@pytest.mark.parametrize(
    ("name", "columns", "features", "pandas_options"),
    [
        ("exports/thingspeak_fhnw.csv", None, [f"field{n}" for n in range(1, 6)], {}),
        (
            "exports/sensorcommunity_bme280.csv",
            None,
            ["pressure", "temperature", "humidity"],
            {"sep": ";"},
        ),
        (
            "exports/tmote_decimal_commas.txt",
            TMOTE,
            TMOTE.split(",")[3:],
            {"sep": " ", "decimal": ",", "thousands": "."},
        ),
        ("intel/Node01.txt.gz", INTEL, INTEL.split(",")[4:], {"sep": " "}),
        ("intel/one_day_52_motes.csv.gz", None, ["temperature"], {}),
        ("telosb/singlehop.csv", None, ["humidity", "temperature"], {}),
    ],
)
def test_real_logs_read_as_pandas_reads_them_when_told_how(
    data, name, columns, features, pandas_options
):
    table = read_table(Source([data / name], columns=columns), motes=True, times=True)
    frame = pd.read_csv(data / name, names=columns and columns.split(","), **pandas_options)
    assert table.features == features
    assert_allclose(table.values, frame[features], rtol=1e-12)


def test_a_logger_with_a_title_and_too_few_names(data):
    path = data / "exports/glacier_logger_title_row.txt"
    options = Source([path], features="PresOB,TempOB,32", missing=["9999"])
    table = read_table(options, times=True)
    frame = pd.read_csv(path, skiprows=2, header=None, na_values=[9999])
    assert_allclose(table.values, frame[[1, 3, 31]])
    assert table.seconds[0] == datetime(2020, 2, 20, 19, 8, 19, tzinfo=UTC).timestamp()
    assert "31 names over 33 columns" in table.notes[0]


def test_too_many_links_are_refused_before_any_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(network_files, "MAX_LINES", 3)
    path = tmp_path / "links.txt"
    path.write_text("1 2 0.5\n" * 3)
    assert network_files.read_links(path) == [("1", "2", 0.5)] * 3
    path.write_text("1 2 7\n" * 4)
    with pytest.raises(InputError, match="more than 3 lines"):
        network_files.read_links(path)


def test_an_exports_verdict_columns_are_not_features(tmp_path, motewise):
    rows = [f"2027-01-01T00:0{n}:00Z,north,0,normal,{n * 7},0,{20 + n / 4}" for n in range(9)]
    (tmp_path / "export.csv").write_text(
        "\n".join(["time,mote,class,verdict,score,alarm,t", *rows])
    )
    assert '"features": ["t"]' in motewise("sim", "export.csv", "--json").stdout
