"""`--keep` deletes what is old, and nothing that is still needed."""

import time
from pathlib import Path

import pytest

from motewise_host.log import database
from motewise_host.log.outbox import Outbox
from motewise_host.log.writer import LogWriter
from motewise_host.monitor import retention
from virtual_fleet import (
    boot_line,
    model_line,
    query,
    reading_line,
    running,
    status_line,
    wait_for,
    write_log,
)

A, B = "aaaaaaaa", "bbbbbbbb"
DAY, START = 86400, 1_800_000_000
LOG = Path("fleet.db")
TIMED = ("lines", "readings", "models", "statuses", "incidents")


@pytest.fixture
def year(run):
    """A line a day. A's alarm is on throughout, and B's comes and goes. Gives the last moment."""
    texts = [boot_line(A, "shed")]
    for seq in range(1, 121):
        status = status_line(A, B, seq, alarm=seq % 2, boot=str(seq // 50))
        texts += [reading_line(A, seq, alarm=1), status, model_line(A)]
    write_log(LOG, [("tty", text) for text in texts], DAY)
    return START + 360 * DAY


def rows(table, where="1"):
    return query(LOG, f"SELECT * FROM {table} WHERE {where}")


def sweep(now, keep_s):
    """Returns the most rows that one batch deleted."""
    with database.opened(LOG, "rw") as db:
        totals = [0, *(db.total_changes for _ in retention.Retention(db, keep_s).sweep(now))]
    return max(after - before for before, after in zip(totals, totals[1:], strict=False))


def test_old_rows_go_in_small_batches_but_for_what_is_on_or_on_its_way(year, run, monkeypatch):
    monkeypatch.setattr(retention, "BATCH_ROWS", 10)
    ids = query(LOG, "SELECT event_id FROM incidents WHERE kind = 'alarm' ORDER BY id")
    (on,), (waiting,), (sent,) = ids[:3]
    with database.opened(LOG, "rw") as db:
        outbox = Outbox(db, "phone")
        for event_id in on, sent, waiting:
            outbox.add(START, {"event_id": event_id})
        outbox.finish(outbox.first(START, 2), START)
    young = f"time >= {year - 30 * DAY} "
    needed = {"incidents": f"OR event_id IN ('{on}', '{waiting}')"}
    expected = {table: rows(table, young + needed.get(table, "")) for table in TIMED}

    assert sweep(year, 30 * DAY) <= 20
    assert {table: rows(table) for table in TIMED} == expected and all(expected.values())
    assert set(query(LOG, "SELECT event_id FROM outbox")) == {(on,), (waiting,)}
    assert run("export", LOG, "--out", "out.csv", "--json").json["readings"] == 20
    assert run("report", LOG, "--out", "out.html").status == 0


def test_the_last_word_on_whether_a_mote_or_the_fleet_is_heard_stays(run):
    told = [(A, "silence"), (None, "blind"), (A, "back"), (B, "silence"), (A, "boot")]
    with database.opened(LOG, "rwc") as db:
        for number, (mote, kind) in enumerate(told):
            LogWriter(db).incident(START, mote, kind, "", {"event_id": str(number)})
    sweep(START + 2 * DAY, DAY)
    assert query(LOG, "SELECT mote, kind FROM incidents ORDER BY id") == told[1:4]


def test_rows_that_a_wrong_clock_dated_ahead_stop_nothing(year, monkeypatch):
    monkeypatch.setattr(retention, "BATCH_ROWS", 10)
    with database.opened(LOG, "rw") as db:
        db.execute("UPDATE lines SET time = 4e9 WHERE id <= 25")
    sweep(year, 30 * DAY)
    assert len(rows("lines")) == 25 + 31


def test_the_last_line_stays_so_that_no_id_is_used_twice(year):
    sweep(year + 100 * DAY, DAY)
    assert query(LOG, "SELECT id FROM lines") == [(361,)]


def test_the_monitor_deletes_only_when_asked(year, run, wire):
    port = wire("tty")
    with database.opened(LOG, "rw") as db:
        for table in TIMED:
            db.execute(f"UPDATE {table} SET time = time + ?", (time.time() - year - 3600,))
    assert run("monitor", "--port", port.path, "--duration", "0.5s").status == 0
    assert "a month is 30d" in run("monitor", "--port", port.path, "--keep", "6m").cause
    assert len(rows("lines")) == 361
    Path("fleet.toml").write_text('[features]\nt = { low = 0, high = 1 }\n[monitor]\nkeep = "30d"')
    with running("monitor", "--port", port.path):
        wait_for(lambda: len(rows("statuses")) == 10)
    assert len(rows("lines")) == 30
