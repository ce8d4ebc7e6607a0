"""Events reach each destination in order and at least once, whatever fails on the way."""

import json
import random
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from motewise_host.deliver import courier, hook
from motewise_host.deliver.destination import Destination, Undelivered
from motewise_host.deliver.hook import Hook
from motewise_host.log import database
from virtual_fleet import query, reading_line, running, wait_for


class Mailbox(Destination):
    name = "notify"

    def __init__(self, address="a", is_up=lambda: True):
        super().__init__(address)
        self.got, self.tries, self.is_up = [], 0, is_up

    def send(self, events):
        self.tries += 1
        if not self.is_up():
            raise Undelivered("is down")
        self.got += events


def received():
    lines = Path("events").read_text().split("\n")[:-1] if Path("events").exists() else []
    return list(map(json.loads, lines))


def waiting():
    return query("fleet.db", "SELECT count(*) FROM outbox WHERE done IS NULL")[0][0]


@pytest.mark.parametrize("seed", range(3))
def test_flaky_destinations_get_all_in_order_across_restarts(monitor, event, seed):
    chance = random.Random(seed)
    told = [event(detail=str(number)) for number in range(40)]
    got = {"a": [], "b": []}
    for start in range(0, 40, 5):
        boxes = {name: Mailbox(name, lambda: chance.random() < 0.6) for name in got}
        with monitor(*boxes.values()) as tell:
            tell(*told[start : start + 5])
            if start == 35:
                wait_for(lambda: not waiting())
        for name, box in boxes.items():
            got[name] += box.got
    assert got == {"a": told, "b": told}


def test_a_dead_or_hanging_destination_holds_up_no_other(monitor, event):
    release = threading.Event()
    dead, hanging, good = Mailbox("a", bool), Mailbox("b", release.wait), Mailbox("c")
    told = [event(), event("clear")]
    with monitor(dead, hanging, good) as tell:
        tell(*told)
        wait_for(lambda: good.got == told and dead.tries > 5)
        release.set()
    assert list(dead.remarks) == ["is down", "2 events left for the next run"]


def test_the_gaps_between_tries_double_up_to_a_limit(monitor, event, monkeypatch):
    gaps = []
    monkeypatch.setattr(courier, "FIRST_GAP_S", 1)
    monkeypatch.setattr(courier, "LONGEST_GAP_S", 300)
    monkeypatch.setattr(courier.Courier, "_pause", lambda _, seconds, *__: gaps.append(seconds))
    box = Mailbox(is_up=lambda: len(gaps) >= 11)
    with monitor(box) as tell:
        tell(event())
        wait_for(lambda: box.got)
    assert gaps == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert list(box.remarks) == ["is down", "works again; 0 events to go"]


def test_a_program_that_was_down_gets_everything_in_order(monitor, event):
    told = [event(detail=str(number)) for number in range(4)]
    with monitor(Hook("test -e up && cat >> events")) as tell:
        tell(*told)
        wait_for(lambda: query("fleet.db", "SELECT min(tries) FROM outbox")[0][0])
    Path("up").touch()
    with monitor(Hook("test -e up && cat >> events")):
        pass
    assert received() == told


def test_events_that_a_program_always_fails_on_hold_up_nothing_and_are_given_up(
    monitor, event, monkeypatch
):
    monkeypatch.setattr(courier, "OVERTAKEN_GAPS_S", (0, 0))
    program = Hook("""grep '"event": "alarm"' >> events""")
    told = [event("clear"), event("silence"), event(), event("back"), event()]
    with monitor(program) as tell:
        tell(*told)
        wait_for(lambda: not waiting())
    assert received() == [told[2], told[4]]
    assert query("fleet.db", "SELECT given_up FROM outbox") == [(1,), (1,), (0,), (1,), (0,)]
    assert any(f"gave up on clear {told[0]['event_id']}" in said for said in program.remarks)


def test_a_program_that_hangs_is_killed_and_tried_again(monitor, event, monkeypatch):
    monkeypatch.setattr(hook, "TIME_LIMIT_S", 1)
    program = Hook("test -e once || { touch once; sleep 500; }; cat >> events")
    with monitor(program) as tell:
        tell(alarm := event())
        wait_for(lambda: alarm in received())
    assert program.remarks[0] == "was stopped after 1 s on alarm"


def test_a_command_that_is_put_right_gets_what_the_wrong_one_did_not(monitor, event):
    box = Mailbox()
    with monitor(Hook("cta >> events")) as tell:
        tell(alarm := event())
    with monitor(box):
        pass
    with monitor(Hook("cat >> events")):
        pass
    assert (received(), box.got) == ([alarm], [])


def test_a_destination_that_is_left_out_gives_another_nothing_twice(monitor, event):
    with monitor(Mailbox("a"), Mailbox("b", bool)) as tell:
        tell(alarm := event())
    a, b = Mailbox("a"), Mailbox("b")
    for box in a, b:
        with monitor(box):
            pass
    assert (a.got, b.got) == ([], [alarm])


def test_a_new_monitor_repeats_an_alarm_to_a_program_and_to_a_phone_that_missed_it(monitor, event):
    alarm, old, new = event(), Mailbox("old"), Mailbox("new")
    with monitor(Hook("cat >> events"), old) as tell:
        tell(alarm)
    with monitor(Hook("cat >> events"), old, new) as tell:
        for _ in range(2):
            tell(alarm, is_repeat=True)
            wait_for(lambda: not waiting())
    assert (received(), old.got, new.got) == ([alarm, alarm], [alarm], [alarm])


def test_of_two_monitors_one_sends_what_either_hears_until_it_stops(monitor, event):
    told, first, second = [event() for _ in range(4)], Mailbox(), Mailbox()
    one = monitor(first)
    tell_one = one.__enter__()
    with monitor(second) as tell_other, monitor() as tell_plain:
        tell_one(told[0])
        tell_other(told[0], is_repeat=True)
        tell_other(told[1])
        tell_plain(told[2])
        one.__exit__(None, None, None)
        tell_other(told[3])
    assert (first.got, second.got) == (told[:3], told[3:])


def test_an_event_whose_transaction_fails_is_not_sent(monitor, event):
    with monitor(box := Mailbox()) as tell, pytest.raises(KeyError):
        tell(event(), {})
    assert box.got == []


def test_the_last_word_gets_out_when_the_log_has_failed(monitor, event):
    with monitor(Hook("cat >> events"), box := Mailbox()) as tell:
        with closing(sqlite3.connect("fleet.db")) as db:
            db.execute("DROP TABLE outbox")
        tell.unlogged(blind := event("blind", None, "the disk is full"))
    assert received() == box.got == [blind]


def test_what_cannot_be_marked_as_sent_waits_for_a_log_that_can_be_written(
    monitor, event, monkeypatch
):
    with monitor(Mailbox(is_up=bool)) as tell:
        tell(alarm := event())
    box, opened = Mailbox(), database.opened
    with monkeypatch.context() as broken:
        broken.setattr(
            database, "opened", lambda at, mode: opened(at, "ro" if mode == "rw" else mode)
        )
        for _ in range(3):
            with monitor(box):
                pass
    with monitor(box):
        pass
    assert box.got == [alarm]


def test_an_alarm_outlasts_a_failing_program_and_a_killed_monitor(run, wire):
    port = wire("tty")
    command = "monitor", "--port", "tty", "--on-event", "test -e up && cat >> events"
    with running(*command) as killed:
        port.greet("aaaaaaaa", "shed")
        port.send(reading_line("aaaaaaaa", 1, alarm=1) + reading_line("aaaaaaaa", 2))
        wait_for(lambda: query("fleet.db", "SELECT 1 FROM outbox WHERE tries") and waiting() == 2)
        killed.kill()
    Path("up").touch()
    with running(*command):
        wait_for(lambda: not waiting())
    kinds = {each["event_id"]: each["event"] for each in received()}
    assert list(kinds.values())[:2] == ["alarm", "clear"]


def test_a_monitor_that_finds_no_board_says_so_once_however_often_it_is_started(run):
    for _ in range(2):
        assert run("monitor", "--on-event", "cat >> events", "--duration", "0.1s").status == 1
    assert [each["event"] for each in received()] == ["blind"]
