"""Real firmware, a real monitor and a real broker, with each struck down at random moments."""

import json
import os
import random
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from brokers import Mosquitto, Subscriber
from support import sized
from virtual_fleet import MOTEWISE, Server, cable, query, wait_for

INTERVAL_S = 0.5
FLEET = """
board = "unix"
files = ["main.py"]
interval = "500ms"
epoch = "20s"
round = "100ms"
verdict = { persistence = 1, learning_readings = 10000 }

[features]
temperature = { low = -40, high = 85, alarm_below = 2 }

[motes.cabled]
[motes.near]
[motes.asleep]
power = "battery"
"""
# The witness knows nothing of journals: it writes down each reading's alarm, by the wall clock.
MAIN = """
import random, time
from motewise.device.supervisor import run

def read():
    with open("dial") as file:
        return [float(file.read()) + random.random() / 5]

def witness(verdict, class_id, alarm):
    with open("witness", "a") as file:
        file.write("%d %d\\n" % (time.time_ns(), alarm))

run(read, witness)
"""


class Board:
    def __init__(self, rack, number):
        self.folder, self._pid = rack.files(number), rack.folder / f"board{number}.pid"
        self.is_cold, self.power_cuts = False, []
        self.turn_dial(False)

    def turn_dial(self, is_cold):
        self.is_cold = is_cold
        Path("next").write_text("0" if is_cold else "10")
        Path("next").replace(self.folder / "dial")

    def readings(self):
        lines = (self.folder / "witness").read_text().split("\n")[:-1]
        return [(int(ns) / 1e9, alarm == "1") for ns, alarm in map(str.split, lines)]

    def has_settled(self):
        """Two readings agree with the dial, so the first is no longer being dealt with."""
        last = self.readings()[-2:]
        since = self.power_cuts[-1] if self.power_cuts else 0
        return [at > since and alarm == self.is_cold for at, alarm in last] == [True, True]

    def cut_power(self):
        """Any other signal that kills at once would count as being unplugged for good."""
        self.power_cuts.append(time.time())
        os.kill(int(self._pid.read_text()), signal.SIGUSR1)

    def changes(self):
        readings = [(0, False), *self.readings()]
        return [
            ("alarm" if alarm else "clear", at)
            for (_, before), (at, alarm) in zip(readings, readings[1:], strict=False)
            if alarm != before
        ]


class Cable:
    def __init__(self, port):
        self.is_in, self._port, self._connection = True, port, None

    def serve(self, connection):
        if self.is_in:
            self._connection = connection
            cable(self._port, connection)

    def start(self):
        self.is_in = True

    def stop(self):
        self.is_in = False
        with suppress(OSError, AttributeError):
            self._connection.shutdown(socket.SHUT_RDWR)


class Monitor:
    def __init__(self, *arguments):
        self._command = [MOTEWISE, "monitor", *arguments]

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)

    def stop(self):
        self._process.kill()
        assert self._process.wait() == -signal.SIGKILL


@pytest.mark.parametrize("seed", range(sized(1, 10)))
def test_every_alarm_is_logged_once_on_time_and_reaches_each_destination(run, rack, tmp_path, seed):
    rng, virtual = random.Random(seed), rack(3)
    Path("fleet.toml").write_text(FLEET)
    Path("main.py").write_text(MAIN)
    boards = dict(
        zip(("cabled", "near", "asleep"), (Board(virtual, n) for n in range(3)), strict=True)
    )
    assert run("flash", "--port", "boards/tty*").status == 0

    with ExitStack() as stack:
        wire = Cable("boards/tty0")
        url = stack.enter_context(Server(wire.serve)).url
        broker = stack.enter_context(Mosquitto(tmp_path, persistent=True))
        heard = stack.enter_context(Subscriber(broker))
        monitor = Monitor("--port", url, "--mqtt", broker.url, "--on-event", "cat >> events")
        monitor.start()
        stack.callback(monitor.stop)
        wait_for(lambda: len(query("fleet.db", "SELECT DISTINCT mote FROM readings")) == 3)

        down, parts = [], [monitor, wire, broker]
        for _ in range(14):
            for board in boards.values():
                if rng.random() < 0.6:
                    board.turn_dial(not board.is_cold)
            time.sleep(rng.random() * 2 * INTERVAL_S)
            part = rng.choice(parts)
            if part in down:
                down.remove(part)
                part.start()
            else:
                down.append(part)
                part.stop()
            wait_for(lambda: all(board.has_settled() for board in boards.values()))
            if rng.random() < 0.4:
                rng.choice(list(boards.values())).cut_power()
        for part in down:
            part.start()

        def logged(name):
            columns = "SELECT kind, time, approximate, event_id FROM incidents"
            chosen = "reason = 'below_limit' AND mote = (SELECT id FROM motes WHERE name = ?)"
            return query("fleet.db", f"{columns} WHERE {chosen} ORDER BY id", name)

        def has_all(events):
            ids = {row[3] for name in boards for row in logged(name)}
            return ids <= {event["event_id"] for event in events}

        wait_for(lambda: all(len(logged(n)) >= len(b.changes()) for n, b in boards.items()), 120)
        wait_for(lambda: has_all(heard.events()), 120)
        wait_for(lambda: has_all(map(json.loads, Path("events").read_text().split("\n")[:-1])))

    for name, board in boards.items():
        raised = board.changes()
        assert raised and [row[0] for row in logged(name)] == [kind for kind, _ in raised], seed
        for (_, at, approximate, _), (_, true_time) in zip(logged(name), raised, strict=True):
            if approximate:
                assert true_time < min(board.power_cuts[-1], at + 2 * INTERVAL_S), seed
            else:
                assert abs(at - true_time) <= 2 * INTERVAL_S, seed
