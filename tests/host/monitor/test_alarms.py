"""From the lines that motes say to the events that a person gets."""

import csv
import html
import json
import random
from pathlib import Path

import pytest

from motewise_host.config import fleet_file
from motewise_host.config.units import units_of
from motewise_host.log import database
from motewise_host.log.writer import LogWriter
from motewise_host.monitor import events, picture, sheets
from motewise_host.monitor.listener import Heard
from motewise_host.monitor.recorder import Recorder
from motewise_host.monitor.site import Site
from virtual_fleet import boot_line, line, query, reading_line, status_line

A, B, C, D = "aaaaaaaa", "bbbbbbbb", "cccccccc", "dddddddd"
GRID = {"step": 125 / 16383}
FROST = {"reason": "below_limit", "feature": "t", "value": 0.9029, "expected": 2.0017} | GRID
DRY = {"reason": "history", "feature": "h", "value": 50.2, "expected": 85, "low": 82, "high": 88}
SHARED = {"reason": "site", "feature": "t", "value": 12, "expected": 20, "low": 18, "high": 22}


class Monitor:
    """One run, with mote A on its cable. `told` is what --on-event would get."""

    def __init__(self, db):
        self.log, self.site = LogWriter(db), Site(0)
        self.recorder = Recorder(self.log, self.site, lambda *_: None)
        self.told, self.time = [], 1_800_000_000 + len(query("fleet.db", "SELECT 1 FROM lines"))
        self.hear(boot_line(A, "shed", "info", epoch_ms=10_000))

    def hear(self, *texts):
        """Returns the events that they led to."""
        before = len(self.told)
        for text in texts:
            self.time += 1
            self.recorder.take(Heard(self.time, "tty", "lines", [text.strip()]), 1)
            for incident in self.site.incidents:
                at = incident.time or self.time
                self.recorder.save_incident(at, incident)
                if events.is_for_people(incident):
                    self.told.append(events.as_json(incident, at))
            self.site.incidents.clear()
            self.recorder.save_motes()
        return [(event["event"], event["reason"]) for event in self.told[before:]]


@pytest.fixture
def start(run):
    with database.opened(Path("fleet.db"), "rwc") as db:
        yield lambda: Monitor(db)


def entry(number, kind, cause, after=None):
    return cause | {"change": kind, "id": f"{number:016x}", "after": after and f"{after:016x}"}


def own_change(number, kind, cause, after=None, **fields):
    return line("cause", A, **entry(number, kind, cause, after), **fields)


def change(seq, kind, cause, sender=B, after=None, number=None, **fields):
    cause = entry(number or seq, kind, cause, after)
    return status_line(A, sender, seq, why="alarm", cause=cause, **{"alarm": 1} | fields)


def routine(seq, *causes, **fields):
    return status_line(A, B, seq, alarm=int(bool(causes)), causes=causes, **fields)


def test_an_event_has_the_released_keys_and_its_cause(start):
    monitor = start()
    monitor.site.alarms.units = {"shed": {"t": "°C"}}
    monitor.hear(reading_line(A, 50, values={"t": 0.9}), own_change(1, "alarm", FROST))
    (event,) = monitor.told
    assert len(event.pop("event_id")) == 32
    assert event == {
        "event": "alarm",
        "time": "2027-01-15T08:00:03.000Z",
        "approximate": False,
        "mote": "shed",
        "id": A,
        "detail": "t 0.9 °C is below its limit of 2",
        "verdict": "normal",
        "score": 7,
        "values": {"t": 0.9},
        "battery_mv": None,
        "reason": "below_limit",
        "feature": "t",
        "value": 0.9,
        "expected": 2,
        "low": None,
        "high": None,
        "neighbours": [],
        "start": "2027-01-15T08:00:03.000Z",
        "end": None,
        "motes": None,
    }


def test_predictors_are_named(start):
    monitor = start()
    monitor.hear(change(1, "alarm", DRY | {"reason": "neighbours", "neighbours": [A, C]}))
    assert monitor.told[0]["detail"] == "h 50, but the readings of shed, cccccccc suggest 85"


@pytest.mark.parametrize("seed", range(20))
def test_records_in_any_order_tell_of_each_cause_once_and_leave_the_true_state(start, seed):
    journal = [("alarm", DRY), ("alarm", FROST), ("clear", FROST)]

    def changes(seq):
        return [
            change(seq + at, *each, number=at + 1, after=at or None)
            for at, each in enumerate(journal)
        ]

    first = changes(2)
    records = [routine(1), *first, first[2], routine(5, DRY, unconfirmed=3)]
    random.Random(seed).shuffle(records)
    monitor = start()
    told = monitor.hear(*records, *changes(6), routine(9, DRY))
    assert [kind for kind, reason in told if reason == "history"] == ["alarm"]
    assert [kind for kind, reason in told if reason == "below_limit"] == ["alarm", "clear"]


@pytest.mark.parametrize(("value", "kind"), [(84, "clear"), (50, "adopted")])
def test_an_end_that_was_missed_is_clear_only_if_the_value_is_back(start, value, kind):
    monitor = start()
    assert monitor.hear(routine(1, FROST, DRY)) == [("alarm", "below_limit"), ("alarm", "history")]
    assert monitor.hear(routine(2, FROST, values={"h": value})) == [(kind, "history")]


def test_a_mote_that_lost_its_memory_in_a_frost_does_not_clear_it(start):
    monitor = start()
    monitor.hear(routine(9, FROST))
    fresh = {"boot": "again", "uptime_s": 1}
    assert monitor.hear(routine(1, **fresh), change(2, "alarm", FROST, **fresh)) == []


def test_a_late_change_has_the_time_at_which_it_happened(start):
    monitor = start()
    monitor.hear(own_change(1, "alarm", FROST, ago_ms=7_200_000, approximate=1, dropped=4))
    monitor.hear(own_change(2, "clear", FROST, 1, ago_ms=3_600_500))
    assert [(e["event"], e["time"][11:], e["approximate"]) for e in monitor.told] == [
        ("dropped", "06:00:02.000Z", True),
        ("alarm", "06:00:02.000Z", True),
        ("clear", "07:00:02.500Z", False),
    ]
    assert monitor.told[0]["detail"].startswith("4 beginnings and ends")
    assert monitor.told[0]["value"] == 4


def test_what_only_a_list_of_causes_tells_may_have_happened_earlier(start):
    first = start()
    first.hear(routine(1, FROST), change(2, "alarm", DRY))
    second = start()
    second.hear(routine(3, FROST, DRY), routine(4, DRY))
    assert [event["approximate"] for event in first.told] == [True, False]
    assert [event["approximate"] for event in second.told] == [True, False, True]


def test_an_outage_after_one_question_does_not_make_a_mote_deaf(start):
    monitor = start()
    monitor.hear(routine(1, unconfirmed=1))
    monitor.time += 3600
    assert monitor.hear(routine(2, FROST, unconfirmed=1)) == []
    monitor.hear(change(3, "alarm", FROST | {"ago_ms": 1_800_000}))
    assert [event["time"][11:] for event in monitor.told] == ["08:30:04.000Z"]


def test_a_mote_that_no_word_reaches_is_still_heard(start):
    monitor, told = start(), []
    for seq in 1, 2, 3:
        monitor.time += 100
        told.append(monitor.hear(routine(seq, FROST, unconfirmed=1)))
    assert told == [[], [], [("alarm", "below_limit")]]


def test_a_journal_that_is_full_of_what_the_log_has_drops_nothing(start):
    monitor = start()
    live = own_change(1, "alarm", FROST), own_change(2, "clear", FROST, 1, ago_ms=200, dropped=2)
    assert [kind for kind, _ in monitor.hear(*live)] == ["alarm", "clear"]
    late = own_change(7, "alarm", FROST, ago_ms=90_000)
    later = own_change(8, "clear", FROST, 7, ago_ms=60_000, dropped=2)
    assert [kind for kind, _ in monitor.hear(late, later)] == ["alarm", "dropped", "clear"]


def test_a_record_that_an_alarm_overtook_does_not_clear_it_for_the_next_monitor(start):
    start().hear(change(2, "alarm", FROST, uptime_s=999))
    assert start().hear(routine(1, uptime_s=990)) == []


def test_a_record_from_before_a_reboot_does_not_clear_an_alarm_for_the_next_monitor(start):
    start().hear(routine(1))
    monitor, again = start(), {"boot": "again", "uptime_s": 999}
    assert monitor.hear(change(1, "alarm", FROST, **again)) == [("alarm", "below_limit")]
    assert monitor.hear(routine(2), *[routine(seq, FROST, **again) for seq in (2, 3, 4)]) == []
    assert not monitor.site.motes[B].twin


def test_two_boards_with_one_id_still_tell_of_frost(start):
    monitor = start()
    monitor.hear(*[routine(seq, boot=boot) for seq in range(1, 6) for boot in ("one", "other")])
    assert monitor.site.motes[B].twin
    assert monitor.hear(change(6, "alarm", FROST, boot="one")) == [("alarm", "below_limit")]


def test_a_gap_is_asked_for_and_nothing_after_it_is_confirmed(start):
    monitor = start()
    replies = monitor.recorder.confirmer.replies
    assert monitor.hear(change(1, "alarm", DRY)) == [("alarm", "history")]
    assert replies() == [("tty", f"stored {B} {1:016x}")]
    assert monitor.hear(change(3, "clear", FROST, after=2), routine(4, unconfirmed=2)) == []
    assert replies() == [("tty", f"resend {B} {1:016x}")]
    again = change(5, "alarm", FROST, number=2), change(6, "clear", FROST, number=3, after=2)
    assert monitor.hear(*again) == [("alarm", "below_limit"), ("clear", "below_limit")]
    assert replies() == [("tty", f"stored {B} {3:016x}")]


def test_a_mote_that_cannot_hear_its_cable_is_still_heard(start):
    monitor = start()
    waiting = [reading_line(A, seq, alarm=1, causes=[DRY], unconfirmed=1) for seq in range(20, 32)]
    assert monitor.hear(*waiting) == [("alarm", "history")]
    assert monitor.hear(own_change(2, "alarm", FROST, 1)) == [("alarm", "below_limit")]
    assert monitor.recorder.confirmer.replies() == [("tty", f"resend {A}")]


def test_lines_that_waited_in_a_ports_buffer_do_not_date_an_alarm(start):
    monitor = start()
    monitor.recorder.take(Heard(monitor.time + 1.5, "tty", "opened", [""]), 1)
    assert monitor.hear(own_change(1, "alarm", FROST)) == []
    monitor.hear(boot_line(A, "shed", "info", journal=32))
    assert monitor.recorder.confirmer.replies() == [("tty", f"resend {A}")]
    monitor.hear(own_change(1, "alarm", FROST, ago_ms=60_000))
    assert monitor.told[0]["time"][11:] == "07:59:04.000Z"


def test_a_new_monitor_tells_what_is_on_and_what_has_ended_and_stores_nothing_twice(start):
    first = start()
    first.hear(routine(1, FROST, DRY))
    second = start()
    assert second.hear(routine(2, DRY)) == [("clear", "below_limit"), ("alarm", "history")]
    for key in "event_id", "time":
        assert second.told[1][key] == first.told[1][key]
    kinds = query("fleet.db", "SELECT kind FROM incidents ORDER BY id")
    assert kinds == [("alarm",), ("alarm",), ("clear",)]


def test_a_snooze_holds_back_only_learned_alarms_and_tells_those_that_outlast_it(start):
    monitor, jump, stuck = start(), DRY | {"reason": "step"}, DRY | {"reason": "frozen"}
    changes = [("alarm", DRY), ("alarm", jump), ("alarm", FROST), ("alarm", stuck), ("clear", jump)]
    lines = [change(seq, *each, snooze_s=60) for seq, each in enumerate(changes, 1)]
    assert monitor.hear(*lines) == [("alarm", "below_limit"), ("alarm", "frozen")]
    assert query("fleet.db", "SELECT count(*) FROM incidents WHERE snoozed") == [(3,)]
    assert sheets.state(monitor.site.motes[B]) == "ALARM snoozed"
    ended = [routine(seq, FROST, stuck, DRY) for seq in (6, 7)]
    assert monitor.hear(*ended, change(8, "clear", DRY)) == [
        ("alarm", "history"),
        ("clear", "history"),
    ]


def test_an_alarm_first_heard_of_as_its_snooze_ends_is_told_once(start):
    assert start().hear(routine(1, snooze_s=5), routine(2, DRY)) == [("alarm", "history")]


def test_a_shared_change_is_one_event_with_an_end_even_across_a_restart(start):
    monitor = start()
    parts = [change(1, "alarm", SHARED, mote, alarm=0) for mote in (B, C, D)]
    assert monitor.hear(*parts) == [("site", "site")]
    assert not any(mote.alarm for mote in monitor.site.motes.values())
    assert picture.take(monitor.site, 2)["site_events"][0]["motes"] == (B, C, D)

    again = start()
    assert again.hear(*[change(2, "clear", SHARED, mote, alarm=0) for mote in (B, C)]) == []
    assert again.hear(change(2, "clear", SHARED, D, alarm=0)) == [("site_end", "site")]
    (end,) = again.told
    assert end["motes"] == (B, C, D) and monitor.told[0]["time"] == end["start"] < end["end"]


def test_shared_changes_that_came_and_went_in_an_outage_are_each_told_once(start):
    monitor = start()
    hours_ago = {B: (30, 28, 6, 4), C: (30.5, 27, 5.5, 4.2), D: (29, 28.5, 15, 14)}
    for mote, ages in hours_ago.items():
        for seq, hours in enumerate(ages, 1):
            part = SHARED | {"ago_ms": int(hours * 3_600_000)}
            monitor.hear(change(seq, "alarm" if seq % 2 else "clear", part, mote, alarm=0))
    assert [event["event"] for event in monitor.told] == ["site", "site_end"] * 3
    assert [event["motes"] for event in monitor.told[::2]] == [(B,), (B,), (D,)]
    assert not monitor.site.alarms.site_events
    monitor.hear(change(5, "alarm", SHARED | {"ago_ms": 5 * 3_600_000}, D, alarm=0))
    assert monitor.hear(change(5, "alarm", SHARED, B, alarm=0)) == [("site", "site")]


def test_a_silent_mote_holds_no_site_event_open(start):
    monitor = start()
    monitor.hear(change(1, "alarm", SHARED, alarm=0))
    monitor.site.find_silent(100, {A})
    assert ("site_end", "site") in monitor.hear("noise")


def test_a_board_with_the_released_firmware_is_still_watched_and_may_be_upgraded_in_alarm(start):
    monitor = start()
    readings = [reading_line(A, seq, alarm=seq % 2, verdict="frozen") for seq in (1, 2, 3)]
    assert monitor.hear(*readings) == [("alarm", None), ("clear", None), ("alarm", None)]
    assert monitor.told[0]["detail"] == "the sensor repeats one value: t 20.25, h 50.5"
    assert monitor.hear(reading_line(A, 4, alarm=1, causes=[DRY])) == [("alarm", "history")]


def test_unlike_motes_and_their_alarms_are_shown_exported_and_reported(start, run):
    monitor = start()
    soil = {"values": {"soil": 31.5, "t": 0.9}}
    monitor.hear(reading_line(A, 50, alarm=1, causes=[]), own_change(1, "alarm", DRY))
    monitor.hear(change(1, "alarm", FROST, **soil), own_change(2, "adopted", DRY))
    sheet = sheets.motes_sheet(monitor.site, sheets.ordered(monitor.site), 2)
    assert [row[4:7] for row in (sheet.header, *sheet.rows)] == [
        ["t", "h", "soil"],
        ["0.9", "-", "31.5"],
        ["32.5", "50.5", "-"],
    ]
    (wrong,) = sheets.what_is_wrong(monitor.site)
    assert wrong.endswith("bbbbbbbb: t 0.9 is below its limit of 2")
    assert "below its limit" in json.dumps(picture.take(monitor.site, 2))

    assert run("export", "fleet.db", "--out", "out.csv").status == 0
    assert [row[6:] for row in csv.reader(Path("out.csv").read_text().splitlines())] == [
        ["t", "h", "soil", "why"],
        ["32.5", "50.5", "", "h 50, usually 82 to 88"],
        ["0.9", "", "31.5", "t 0.9 is below its limit of 2"],
    ]
    assert run("report", "fleet.db", "--out", "page.html").status == 0
    page = html.unescape(Path("page.html").read_text())
    assert page.index("still on") < page.index("usually 82") < page.index("new normal after 2 s")


def test_units_come_from_the_sensors_unless_a_value_is_scaled(run):
    Path("fleet.toml").write_text("""
        sensors = [{ kind = "sht3x", features = ["air", "rh"] }]
        features = { air = { low = -40, high = 200 }, rh = { low = 0, high = 100 } }
        motes.texas.calibration.air = { scale = 1.8, offset = 32 }
    """)
    fleet = fleet_file.read(Path("fleet.toml"))
    assert units_of(fleet, "any") == {"air": "°C", "rh": "%"}
    assert units_of(fleet, "texas") == {"rh": "%"}


@pytest.mark.parametrize("length", ["0", "8d", "soon"])
def test_a_snooze_of_no_sensible_length_is_refused(run, length):
    result = run("snooze", "shed", "--for", length)
    assert result.status == 2 and "--for" in result.cause
