"""`export` and `report`."""

import csv
import html
import re
import shutil
import sqlite3
import subprocess
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

from motewise_host.log import database, reader
from motewise_host.log.overview import ALARM, survey
from motewise_host.log.writer import LogWriter
from motewise_sim.errors import JobError
from virtual_fleet import boot_line, line, model_line, reading_line, status_line, write_log

A, B, C = "aaaaaaaa", "bbbbbbbb", "cccccccc"
MARKUP = "<script>document.title='owned'</script>"


def small_log(name="shed", features=("t", "h")):
    values = dict(zip(features, (-1.5, None), strict=True))
    texts = [
        boot_line(A, name, features=features),
        "noise",
        reading_line(A, 1, values=values, verdict="missing", **{"class": None}),
        status_line(A, B, 1, values=dict(zip(features[::-1], (2, 1), strict=True)), alarm=1),
        line("error", A, where="sensor", cause=MARKUP),
        model_line(A),
    ]
    write_log(Path("fleet.db"), [("tty", text) for text in texts])


def exported(run, *options):
    assert run("export", "fleet.db", "--out", "out.csv", *options).status == 0
    return Path("out.csv").read_text().splitlines()


def test_the_export_has_a_line_for_each_reading(run):
    small_log()
    assert exported(run) == [
        "time,mote,class,verdict,score,alarm,t,h,why",
        "2027-01-15T08:00:02.000Z,shed,,missing,7,0,-1.5,,",
        '2027-01-15T08:00:03.000Z,bbbbbbbb,1,normal,7,1,1.0,2.0,"unusual readings: h 2, t 1"',
    ]
    assert exported(run, "--mote", "shed")[1:] == exported(run)[1:2]
    assert exported(run, "--last", "2.5s")[1:] == exported(run)[2:]
    assert "did you mean shed?" in run("export", "fleet.db", "--out", "x", "--mote", "shde").cause


def test_features_that_change_get_columns_of_their_own(run):
    readings = [{"t": 1, "h": 2}, {"h": 3, "score": 4}]
    write_log(Path("fleet.db"), [("tty", reading_line(A, 1, values=each)) for each in readings])
    rows = [row.split(",")[6:-1] for row in exported(run)]
    assert rows == [["t", "h", "score_value"], ["1.0", "2.0", ""], ["", "3.0", "4.0"]]


def test_a_boards_text_stays_text_in_a_spreadsheet(run):
    small_log('=HYPERLINK("x"),\n', ("@t", "+h"))
    header, first, _ = csv.reader(exported(run))
    assert header[6:8] == ["'@t", "'+h"] and first[1] == '\'=HYPERLINK("x"),\\n'


def test_replay_takes_an_export(run):
    texts = [reading_line(mote, seq) for seq in range(1, 40) for mote in (A, B)]
    write_log(Path("fleet.db"), [("tty", text) for text in texts], seconds_apart=30)
    exported(run)
    Path("fleet.toml").write_text("[features]\nt = {low = 0, high = 50}\nh = {low = 0, high = 99}")
    result = run("replay", "out.csv", "--verdicts", "again.csv", "--config", "fleet.toml", "--json")
    assert result.status == 0, result
    assert (result.json["motes"], result.json["features"]) == (2, ["t", "h"])
    assert len(Path("again.csv").read_text().splitlines()) == 1 + len(texts)
    assert run("replay", "out.csv", "--json").json["features"] == ["t", "h"]


def test_both_work_while_a_writer_holds_the_log(run):
    small_log()
    with closing(sqlite3.connect("fleet.db", isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        writer.execute("DELETE FROM readings")
        assert len(exported(run)) == 3
        assert run("report", "fleet.db", "--out", "page.html", "--json").json["readings"] == 2


@pytest.mark.parametrize("texts", [[], ["noise"], [boot_line(A)], [reading_line(A, 1, values={})]])
def test_a_log_with_next_to_nothing_still_reports(run, texts):
    write_log(Path("fleet.db"), [("tty", text) for text in texts])
    assert run("report", "fleet.db", "--out", "page.html").status == 0
    assert exported(run)[0].startswith("time,mote,class,verdict,score,alarm")


@pytest.mark.parametrize("command", ["export", "report"])
def test_what_is_not_our_log_is_refused_and_no_log_is_overwritten(run, command):
    small_log()
    Path("text.db").write_text("time,mote\n" * 100)
    shutil.copy("fleet.db", "newer.db")
    for name, sql in (("other.db", "CREATE TABLE t (x)"), ("newer.db", "PRAGMA user_version = 4")):
        with closing(sqlite3.connect(name)) as db:
            db.execute(sql)
    causes = {
        "none.db": "no log",
        "text.db": "not a log",
        "other.db": "not a log",
        "newer.db": "version 4",
    }
    for name, cause in causes.items():
        result = run(command, name, "--out", "out")
        assert result.status == 2 and cause in result.cause
    assert not Path("none.db").exists() and not Path("out").exists()
    assert run(command, "fleet.db", "--out", "fleet.db").status == 2
    assert len(exported(run)) == 3


def test_sqlites_word_for_a_full_disk_is_explained(run):
    small_log()
    with (
        pytest.raises(JobError, match="the disk is full"),
        database.opened(Path("fleet.db"), "rw") as db,
    ):
        db.execute("PRAGMA max_page_count = 1")
        LogWriter(db).line(0, "tty", None, None, "x" * 100_000)
    assert len(exported(run)) == 3


def test_the_overview_counts_right_and_its_memory_does_not_follow_the_log(run, monkeypatch):
    monkeypatch.setattr(reader, "SLICE_LINES", 500)
    peaks = []
    for count in (2_000, 12_000):
        path = Path(f"{count}.db")
        texts = (reading_line((A, B)[n % 2], n, alarm=int(n == count - 1)) for n in range(count))
        write_log(path, (("tty", text) for text in texts))
        tracemalloc.start()
        assert run("export", path, "--out", "out.csv").status == 0
        with database.opened(path) as db:
            overview = survey(reader.Readings(db, None, []))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        history = overview.motes[B]
        assert overview.readings == count and history.in_alarm == 1
        assert list(history.worst == ALARM) == [False] * (overview.spans - 1) + [True]
        assert history.sums[:, 0].sum() == pytest.approx(
            sum(20 + n / 4 for n in range(1, count, 2))
        )
    assert peaks[1] < 1.3 * peaks[0]


def test_the_page_stands_alone_and_runs_no_text_in_a_browser(run, tmp_path):
    small_log(MARKUP, (f"$x$ {MARKUP}", "\x1b&h"))
    assert run("report", "fleet.db", "--out", "page.html").status == 0
    page = Path("page.html").read_text()
    assert "<script" not in page and not re.search(r'(src|href)="(?!data:)', page)
    assert page.count("<img") == 3 and MARKUP in html.unescape(page)

    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("no Chromium")
    options = (
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        f"--user-data-dir={tmp_path / 'browser'}",
    )
    offline = "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"
    command = [browser, *options, *offline, "--dump-dom", (tmp_path / "page.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "<title>fleet.db · motewise</title>" in shown and "&lt;script&gt;" in shown
