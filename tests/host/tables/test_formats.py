"""Workbooks, JSON, `name:value` lines and UTF-16 give what the same table gives as CSV."""

import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, datetime, timedelta

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from motewise_host.tables import records
from motewise_host.tables.source import Source
from motewise_host.tables.table import TableStream
from motewise_sim.errors import InputError

MOMENTS = [datetime(2025, 3, 20) + timedelta(minutes=30 * n) for n in range(12)]
SECONDS = [moment.replace(tzinfo=UTC).timestamp() for moment in MOMENTS]
VALUES = [[18 + n / 4, 60 - n] for n in range(12)]
ROWS = [["time", "temp", "rh"], *([m, *v] for m, v in zip(MOMENTS, VALUES, strict=True))]


def lines(spell, *above):
    rows = (spell(m, t, h) for m, (t, h) in zip(MOMENTS, VALUES, strict=True))
    return "\n".join([*above, *rows]) + "\n"


def book(change=None, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(workbook)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def repacked(content, write_sheet):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            with new.open(name, "w") as part:
                write_sheet(part, old.read(name)) if "sheet1" in name else part.write(
                    old.read(name)
                )
    return file.getvalue()


ORDINARY = {
    "commas and spaces": (
        lines(lambda m, t, h: f"{m:%T %-d/%-m/%Y},{t}℃,{h}% wet,{m:%T %-d/%-m/%Y},12 sec,1 mode"),
        {"features": "2,3"},
        ["column2", "column3"],
    ),
    "unit after comma": (
        lines(
            lambda m, t, h: f"{m.hour * 2 + m.minute // 30 + 1},{m},{t},{h}",
            '"Plot Title: barn"',
            '"#","Date Time, GMT+00:00","Temp, °C (LGR S/N: 7, SEN S/N: 7)","RH, % (LGR S/N: 7)"',
        ),
        {"features": "temp,rh"},
        ["Temp, °C (LGR S/N: 7, SEN S/N: 7)", "RH, % (LGR S/N: 7)"],
    ),
    "split date": (
        lines(
            lambda m, t, h: f"{m:%Y,%-m,%-d,%-H,%-M,%-S},{t},{h}",
            "Year,Month,Day,Hour,Minute,Second,soil,wet",
        ),
        {},
        ["soil", "wet"],
    ),
    "same name twice": (
        lines(lambda m, t, h: f"{m},{t},{h}", "time,Temp,Temp"),
        {},
        ["Temp", "Temp_2"],
    ),
    "labelled": (lines(lambda m, t, h: f"{m:%F %T},Temp:{t},Hum:{h}"), {}, ["Temp", "Hum"]),
    "json": (
        lines(lambda m, t, h: json.dumps({"time": str(m), "t": t, "rh": h})),
        {},
        ["t", "rh"],
    ),
}
SAVED_AS = {
    "utf-8": str.encode,
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "gzipped utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "xlsx": lambda text: book(
        Data=[[line] for line in text.splitlines()]
        if text[0] == "{"
        else csv.reader(text.splitlines())
    ),
}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_files(read, kind, way):
    text, options, features = ORDINARY[kind]
    table = read(SAVED_AS[way](text), **options)
    assert table.features == features
    assert table.values.tolist() == VALUES
    assert table.seconds.tolist() == SECONDS


@pytest.mark.parametrize(
    ("spell", "features"),
    [
        ("Temp:{t},Hum:{h}", ["Temp", "Hum"]),
        ("Temp:{t} Hum:{h}", ["Temp", "Hum"]),
        ("Temp:{t}\tHum:{h}\t", ["Temp", "Hum"]),
        ("t={t}; rh={h}", ["t", "rh"]),
        ("Temp: {t} C Hum: {h} %", ["Temp", "Hum"]),
        ("Air temp (C): {t}  Soil moisture = {h}%", ["Air temp (C)", "Soil moisture"]),
        ("Temperature: {t} *C, Humidity: {h} %", ["Temperature", "Humidity"]),
        ("{m:%T}.000 -> Temp:{t},Hum:{h}", ["Temp", "Hum"]),
        ("{m:%F,%T},Temp:{t},Hum:{h}", ["Temp", "Hum"]),
        ("{m:%FT%T} Temp:{t} Hum:{h}", ["Temp", "Hum"]),
        ("time={m:%FT%T} mac=aa:bb:cc:dd:ee:0f Temp={t} Hum={h}", ["Temp", "Hum"]),
        ("Temp = {t} °C\nHum = {h} %\n", ["Temp", "Hum"]),
        (">Temp:{t}\n>Hum:{h}", ["Temp", "Hum"]),
    ],
)
def test_name_value_lines(read, spell, features):
    table = read(lines(lambda m, t, h: spell.format(m=m, t=t, h=h), "DHT22 test!"))
    assert (table.features, table.values.tolist()) == (features, VALUES)
    assert "Left out 1 line of" in table.notes[0]
    if "{m" in spell:
        assert_array_equal(np.diff(table.seconds), 1800)


def test_name_value_lines_may_lack_values_and_change_their_order(read):
    table = read("rst:0x1 (POWERON),boot:0x13\na:1,b:2\nB:4,a:3\na:5\nb:6,a:nan\na:7,b:8\n")
    assert_array_equal(table.values, [[1, 2], [3, 4], [5, np.nan], [np.nan, 6], [7, 8]])
    with pytest.raises(InputError, match="line 3: 'hot' in a"):
        read("a:1,b:2\n\na:hot,b:2\na:1,b:2\na:1,b:2\n")


def test_a_table_with_a_labelled_cell_is_still_a_table(read):
    assert read("x,y,note\n1,2,gain=4\n3,4,gain=4\n").values.tolist() == [[1, 2], [3, 4]]
    assert read("x,note\n1,gain=4\n3,gain=4\n").values.tolist() == [[1], [3]]
    assert read("note,x\ngain=4,2.5\ngain=4,3.5\n").values.tolist() == [[2.5], [3.5]]


OBJECTS = [
    {"time": str(m), "id": [5, 9][n % 2], "ok": True, "air": {"temp": t, "rh": str(h)}}
    for n, (m, t, h) in enumerate(ROWS[1:])
]
JSON_LINES = "".join(json.dumps(each) + "\n" for each in OBJECTS)


@pytest.mark.parametrize(
    "text",
    [
        JSON_LINES,
        "rtl_433 version 25\n" + JSON_LINES + '{"time": "2025-03-10 06:',
        JSON_LINES.replace('{"time', 'tele/shed {"time'),
        "[\n" + JSON_LINES.replace("\n", ",\n", 11) + "]",
        json.dumps(OBJECTS),
        json.dumps({"channel": {"id": 1}, "feeds": OBJECTS}, indent=2),
        "".join(json.dumps(each, indent=2) + "\n" for each in OBJECTS),
    ],
    ids=["lines", "banner and cut", "topics", "array of lines", "array", "wrapped", "indented"],
)
def test_json(read, text):
    table = read(text)
    assert (table.features, table.values.tolist()) == (["air.temp", "air.rh"], VALUES)
    assert (table.mote_names, table.seconds.tolist()) == (["5", "9"], SECONDS)
    assert read(text, features="rh").features == ["air.rh"]


def test_json_keys_may_come_late_and_faults_name_their_line(read, tmp_path):
    text = '{"a": 1}\n' * 300 + '{"b": 2, "a": 3}\n'
    assert read(text, features="a,b").values[-1].tolist() == [3, 2]
    assert len(np.concatenate(list(TableStream(Source([tmp_path / "log1.csv"]))))) == 301
    with pytest.raises(InputError, match="line 303: 'hot' in a"):
        read(text + '\n{"a": "hot"}\n')


def test_json_keeps_its_line_numbers_across_blocks(read, monkeypatch):
    monkeypatch.setattr(records, "BLOCK_CHARACTERS", 100)
    assert read(JSON_LINES).values.tolist() == VALUES
    with pytest.raises(InputError, match="line 12: 'hot' in air.rh"):
        read(JSON_LINES.replace('"49"', '"hot"'))


def test_limits_of_json(read, monkeypatch):
    with pytest.raises(InputError, match="2,048 names"):
        read("".join(f'{{"k{n}": 1}}\n' for n in range(2049)))
    with pytest.raises(InputError, match="not valid JSON"):
        read('[{"a":' * 9000)
    monkeypatch.setattr(records, "MAX_LINES", 11)
    with pytest.raises(InputError, match="more than 11 lines"):
        read(JSON_LINES)


def use_1904(workbook):
    workbook.epoch = CALENDAR_MAC_1904


NOTES = [["Exported", datetime(2025, 4, 1)], ["Rows", 12]]
SPLIT = [["date", "time", "temp", "rh"], *([m.date(), m.time(), *v] for m, *v in ROWS[1:])]


@pytest.mark.parametrize(
    "content",
    [
        lambda: book(Data=ROWS),
        lambda: book(use_1904, Data=ROWS),
        lambda: book(Data=SPLIT),
        lambda: book(Data=[["Barn, north"], [], *NOTES, [], *([None, *row] for row in ROWS)]),
        lambda: book(Notes=NOTES, Data=ROWS, Empty=[]),
        lambda: repacked(
            book(Data=ROWS), lambda part, xml: part.write(xml.replace(b"A1:C13", b"A1:XFD1048576"))
        ),
    ],
    ids=["date cells", "1904", "time cells", "title", "other sheets", "huge declared size"],
)
def test_workbooks(read, content):
    table = read(content())
    assert (table.features, table.values.tolist()) == (["temp", "rh"], VALUES)
    assert table.seconds.tolist() == SECONDS


def test_sheets_of_data_must_be_named_and_are_then_as_files(read):
    content = book(North=ROWS, South=ROWS[:3])
    with pytest.raises(InputError, match="'North', 'South'.* --sheet"):
        read(content)
    table = read(content, sheet=["North", "South"])
    assert {name: len(rows) for name, rows in table.by_mote().items()} == {"North": 12, "South": 2}
    with pytest.raises(InputError, match="no sheet 'East'; it has 'North', 'South'"):
        read(content, sheet=["East"])


def test_a_workbooks_faults_are_named(read):
    with pytest.raises(InputError, match="line 17: 'hot' in temp"):
        read(book(Data=[[], ["two\nlines"], [], *ROWS, [MOMENTS[0], "hot", 1]]))
    with pytest.raises(InputError, match="is not a workbook that can be read"):
        read(book(Data=ROWS)[:-200])
    with pytest.raises(InputError, match="is empty"):
        read(book(Data=[]))


@pytest.mark.parametrize("cell", ["XFD1048576", "CA1000000"])
def test_a_far_cell_is_refused_within_the_memory_limit(read, cell):
    content = book(lambda workbook: workbook.active.__setitem__(cell, 1), Data=ROWS)
    with pytest.raises(InputError, match="stray cell"):
        read(content)


def test_a_workbook_that_unpacks_past_the_limit_is_refused_whatever_size_it_claims(read):
    def pad(part, xml):
        part.write(xml)
        for _ in range(513):
            part.write(b" " * 2**20)

    content = repacked(book(Data=ROWS), pad)
    with pytest.raises(InputError, match="512 MB unpacked"):
        read(content)
    size = zipfile.ZipFile(io.BytesIO(content)).getinfo("xl/worksheets/sheet1.xml").file_size
    with pytest.raises(InputError, match="is damaged"):
        read(content.replace(size.to_bytes(4, "little"), (5000).to_bytes(4, "little")))
