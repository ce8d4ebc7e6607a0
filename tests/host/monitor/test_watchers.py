"""When nobody hears the fleet, and when two monitors do."""

import json
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from motewise_host.log.writer import LogWriter
from motewise_host.monitor import patience
from motewise_host.monitor.site import Site
from motewise_host.serial import lines, sharing
from virtual_fleet import line, query, reading_line, running, status_line, wait_for

A, B, C = "aaaaaaaa", "bbbbbbbb", "cccccccc"
FROST = {"reason": "below_limit", "feature": "t", "value": 1, "expected": 2}


def told(file="events"):
    lines = Path(file).read_text().splitlines() if Path(file).exists() else []
    return [(event["event"], event["id"]) for event in map(json.loads, lines)]


@pytest.fixture
def impatient_monitor(monkeypatch):
    monkeypatch.setattr(patience, "ANSWER_S", 2)
    monkeypatch.setattr(patience, "RETURN_S", 0)
    monkeypatch.setattr(patience, "_LATE_S", 2)


def test_a_board_that_hangs_or_goes_blinds_the_monitor_until_it_is_back(
    watch, wire, impatient_monitor
):
    def scene():
        port = wire("tty")
        port.greet(A)
        port.send(status_line(A, B, 1))
        port.expect("#hello\n")  # it is asked before it is given up
        wait_for(lambda: len(told()) == 1)
        port.send(reading_line(A, 1))
        wait_for(lambda: len(told()) == 2)
        port.close()
        wait_for(lambda: len(told()) == 3)

    watch(scene, "--port", "tty*", "--on-event", "cat >> events")
    assert told() == [("blind", None), ("back", None), ("blind", None)]

    def next_day():
        port.greet(A)
        wait_for(lambda: len(told()) == 4)

    port = wire("tty")
    watch(next_day, "--port", "tty", "--on-event", "cat >> events")
    assert told()[3:] == [("back", None)]


@pytest.mark.parametrize("port", ["tty", None], ids=["asleep", "on another monitor's cable"])
def test_a_mote_that_has_not_said_who_it_is_gets_the_time_that_its_readings_take(port):
    site, vigil, found = Site(0), patience.Vigil(0), []
    for now in range(3000):
        if now in (0, 300, 600, 900):
            text = reading_line(A, 11 + now // 300, up=3000 + now)
            site.hear(port, *lines.parse(text), None, now)
        found += [(now, each.kind) for each in vigil.look(site.motes.values(), [], False, now)]
    assert found == [(900 + 3 * 300 + 15, "blind")]


def test_another_monitors_blind_is_ended_by_a_fresh_line_and_not_by_an_old_one():
    site, vigil = Site(0), patience.Vigil(0)

    def look(now, is_logged_blind, is_heard):
        if is_heard:
            site.hear(None, *lines.parse(line("memory", A, free=1)), None, now)
        return [each.kind for each in vigil.look(site.motes.values(), [], is_logged_blind, now)]

    assert look(1, False, True) == look(50, False, False) == look(51, True, False) == []
    assert look(52, True, True) == ["back"]


def test_a_second_monitor_that_finds_the_port_taken_does_not_call_the_fleet_unwatched(run, wire):
    port, command = wire("tty"), ("monitor", "--port", "tty", "--on-event", "cat >> events")
    with running(*command):
        port.greet(A, interval_ms=60_000)
        wait_for(lambda: Path("fleet.db").resolve() in sharing.monitors())
        second = run(*command, "--duration", "1s")
        assert second.status == 1 and "in use" in second.cause
        port.send(reading_line(A, 1, alarm=1))
        wait_for(lambda: ("alarm", A) in told())
    assert told() == [("alarm", A)]


def test_a_monitor_that_stops_on_an_error_says_so_once(run, wire, monkeypatch):
    def fail(*_):
        raise RuntimeError("out of order")

    monkeypatch.setattr(LogWriter, "lines_after", fail)
    for _ in range(2):
        with pytest.raises(RuntimeError):
            run("monitor", "--port", wire(f"tty{_}").path, "--on-event", "cat >> events")
    assert told() == [("blind", None)] and "out of order" in Path("events").read_text()


def test_a_silent_mote_is_told_of_once_and_its_return_too_across_monitors(watch, wire):
    port = wire("tty")

    def scene(is_back):
        port.greet(A, epoch_ms=300)
        until = time.monotonic() + 2.5
        port.send(status_line(A, B, 1))  # only the first monitor takes this for news
        wait_for(
            lambda: port.send(line("memory", A, free=1)) or time.monotonic() > until and told()
        )
        if is_back:
            port.send(status_line(A, B, 2))
            wait_for(lambda: ("back", B) in told())

    for is_back in False, True:
        watch(lambda b=is_back: scene(b), "--port", "tty", "--on-event", "cat >> events")
    assert [kind for kind, mote in told() if mote == B][:2] == ["silence", "back"]


def test_two_monitors_on_one_log_store_and_send_nothing_twice(run, wire):
    ports = {A: wire("left"), B: wire("right")}
    with ExitStack() as stack:
        for mote, port in ports.items():
            stack.enter_context(
                running("monitor", "--port", port.path, "--on-event", "cat >> events")
            )
            port.greet(mote, journal=32)
            port.expect(f"#resend {mote}\n")
        began = FROST | {"change": "alarm", "id": "1" * 16}
        ended = FROST | {"change": "clear", "id": "2" * 16}
        # The far mote's way moves from one cable to the other, and back.
        ports[A].send(status_line(A, C, 1, why="alarm", cause=began, unconfirmed=1))
        ports[A].expect(f"#stored {C} {began['id']}\n")
        ports[B].send(status_line(B, C, 2, why="alarm", cause=began, unconfirmed=1))
        ports[B].send(status_line(B, C, 3, causes=[FROST], alarm=1))
        ports[B].send(status_line(B, C, 4, why="alarm", cause=ended, unconfirmed=1))
        ports[B].expect(f"#stored {C} {ended['id']}\n")
        ports[A].send(status_line(A, C, 4, why="alarm", cause=ended) + status_line(A, C, 5))
        ports[A].send(reading_line(A, 20, alarm=1))
        wait_for(lambda: ("alarm", A) in told())
    expected = [("alarm", C), ("clear", C), ("alarm", A)]
    assert told() == expected
    assert query("fleet.db", "SELECT kind, mote FROM incidents WHERE kind != 'port'") == expected
    assert query("fleet.db", "SELECT count(*) FROM lines WHERE mote = ?", C) == [(5,)]
