"""A mote's history, against sums made in Python from the same readings."""

import json
import random
from collections import defaultdict
from statistics import fmean

import pytest

from motewise_host.log import database
from motewise_host.log.writer import LogWriter
from motewise_host.web import history, hours

NOW = 1_800_000_000
A, B, C = "aaaaaaaa", "bbbbbbbb", "cccccccc"
ODD = 'é."x'
FEATURE_SETS = [["t", ODD], [ODD, "t"], ["t"]]


class Log:
    def __init__(self, db, path):
        self.db, self.hours, self.rows = db, hours.Hours(path), []
        self.writer = LogWriter(db)
        for mote, name in (A, "shed"), (B, "shed"), (C, "door"):  # B has replaced A
            self.writer.mote(mote, name=name)

    def add(self, start, end, count, seed=0):
        draw = random.Random(seed)
        with self.writer.transaction():
            for time in sorted(draw.uniform(start, end) for _ in range(count)):
                mote = draw.choice([A if time < NOW - 40 * 86400 else B, C])
                names = draw.choice(FEATURE_SETS)
                values = {n: draw.gauss(20, 5) if draw.random() < 0.9 else None for n in names}
                bands = {n: [draw.random(), 30 + draw.random()] for n in names[draw.randrange(2) :]}
                line = self.writer.line(time, "tty", mote, "reading", "")
                self.db.execute(
                    "INSERT INTO readings (line, time, mote, verdict, score, alarm, feature_set,"
                    " bands, v0, v1) VALUES (?,?,?,'normal',0,0,?,?,?,?)",
                    (line, time, mote, self.writer.feature_set(tuple(names)))
                    + (json.dumps(bands) if bands else None, *[*values.values(), None][:2]),
                )
                self.rows.append((time, mote, values, bands))

    def sum_up(self):
        while self.hours.grow() < 1:
            pass

    def history(self, span):
        return history.of_mote(self.db, self.hours, "shed", span, NOW)

    def check(self, span):
        length, step = history.SPANS[span]
        for feature in "t", ODD:
            steps = defaultdict(list)
            for time, mote, values, bands in self.rows:
                is_within = time // step >= (NOW - length) // step
                if mote != C and is_within and values.get(feature) is not None:
                    steps[time // step].append((values[feature], bands.get(feature)))
            series = self.history(span)["features"][feature]
            assert [time // step for time in series["time"]] == sorted(steps)
            for index, at in enumerate(sorted(steps)):
                values, bands = [v for v, _ in steps[at]], [b for _, b in steps[at] if b]
                assert series["mean"][index] == pytest.approx(fmean(values))
                assert (series["least"][index], series["most"][index]) == (min(values), max(values))
                low, high = (
                    min(b[0] for b in bands or [[None]]),
                    max(b[-1] for b in bands or [[None]]),
                )
                assert (series["low"][index], series["high"][index]) == pytest.approx((low, high))


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(hours, "SLICE_LINES", 333)
    with database.opened(tmp_path / "fleet.db", "rwc") as db:
        yield Log(db, tmp_path / "fleet.db")


def test_each_span_has_the_mean_extremes_and_band_of_each_step(log):
    assert log.hours.grow() == 1 and log.history("year")["features"] == {}
    log.add(NOW - 400 * 86400, NOW - 86400, 1500)
    log.sum_up()
    log.add(NOW - 86400, NOW - 4000, 1000)
    log.add(NOW - 4000, NOW, 500)
    log.sum_up()
    for span in history.SPANS:
        log.check(span)


def test_a_young_log_fills_the_chart_in_finer_steps(log):
    log.add(NOW - 7200, NOW, 100)
    year = log.history("year")
    assert (year["start"], year["step"]) == (pytest.approx(log.rows[0][0], abs=1e-3), 180)
    assert year["features"] == log.history("day")["features"] != {}


def test_an_old_log_is_summed_up_from_its_end_while_it_grows(log):
    log.add(NOW - 300 * 86400, NOW - 3600, 3000)
    assert log.hours.grow() == pytest.approx(333 / 3000)
    log.check("week")
    log.add(NOW - 3600, NOW, 500)
    log.sum_up()
    log.check("year")


def test_what_is_deleted_from_the_log_leaves_the_history(log):
    log.add(NOW - 300 * 86400, NOW - 200 * 86400, 500)
    log.rows.clear()
    log.add(NOW - 100 * 86400, NOW, 500)
    log.sum_up()
    log.db.executescript(
        "DELETE FROM lines WHERE id <= 500; DELETE FROM readings WHERE line <= 500"
    )
    log.sum_up()
    log.check("year")


def test_the_sums_of_another_log_are_not_used(log):
    log.add(NOW - 5 * 86400, NOW, 500)
    log.sum_up()
    log.db.executescript("DELETE FROM lines; DELETE FROM readings")
    log.rows.clear()
    log.add(NOW - 5 * 86400, NOW, 600, seed=1)
    log.sum_up()
    log.check("week")


def test_damaged_sums_are_made_again(log):
    log.add(NOW - 5 * 86400, NOW, 100)
    log.hours.path.write_bytes(b"rubbish" * 1000)
    with pytest.raises(OSError, match="fleet.db-hours"):
        log.hours.grow()
    log.sum_up()
    log.check("week")


def test_alarms_are_those_on_within_the_span_by_when_they_happened(log):
    def incident(hours_ago, kind, reason, mote=B, **known):
        known |= {"reason": reason, "feature": "t"}
        log.writer.incident(NOW - 3600 * hours_ago, mote, kind, f"{kind} {reason}", known)

    incident(50, "alarm", "step")
    incident(49, "clear", "step")
    incident(40, "alarm", "history")
    incident(30, "alarm", "history", start=NOW - 3600 * 40)  # told again after a snooze
    incident(3, "adopted", "history")
    incident(2, "alarm", "noisy")
    incident(1, "alarm", "step", mote=C)
    incident(9, "alarm", "below_limit", approximate=True)  # logged late
    incident(8, "clear", "below_limit")
    found = [
        (a["reason"], (NOW - a["start"]) / 3600, a["end"] and (NOW - a["end"]) / 3600, a["how"])
        for a in log.history("day")["alarms"]
    ]
    assert found == [
        ("noisy", 2, None, None),
        ("below_limit", 9, 8, "clear"),
        ("history", 40, 3, "adopted"),
    ]
    latest = [(e["mote"], e["detail"], e["approximate"]) for e in history.latest_events(log.db)]
    assert latest[:5] == [
        ("door", "alarm step", False),
        ("shed", "alarm noisy", False),
        ("shed", "adopted history", False),
        ("shed", "clear below_limit", False),
        ("shed", "alarm below_limit", True),
    ]
