"""Virtual fleets from end to end, with the commands that a user types."""

import csv
import json
import subprocess
import sys
from pathlib import Path

from manual import DOCS, Terminal, blocks
from support import ROOT
from virtual_fleet import query, running, wait_for

NAMES = {f"mote-{number}" for number in range(1, 5)}


def readings(path):
    with open(path) as file:
        return list(csv.DictReader(file))


def install_wheel(folder):
    """A new environment with only our wheel in it, which borrows this one's dependencies."""
    python, pip = folder / "bin/python", (sys.executable, "-m", "pip", "-q")
    build = (sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder / "dist")
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (wheel,) = (folder / "dist").glob("*.whl")
    subprocess.run(
        [*pip, "--python", python, "install", "--no-deps", "--no-index", wheel], check=True
    )
    # A path in a .pth file is added as it is: the editable install that it holds is not followed.
    (packages,) = folder.glob("lib/*/site-packages")
    borrowed = [path for path in sys.path if path.endswith("site-packages")]
    (packages / "borrowed.pth").write_text("\n".join(borrowed))
    return folder / "bin"


def test_an_installed_wheel_takes_four_blank_boards_to_a_report(tmp_path):
    terminal = Terminal(tmp_path, programs=install_wheel(tmp_path / "environment"))
    assert terminal.type("python -c 'import motewise; print(motewise.__file__)'").startswith(
        str(tmp_path)
    )
    init, virtual, flash, monitor, export = blocks(DOCS / "how-to/virtual-fleet.md", "sh")
    init.check(terminal.type(init.code))
    with terminal.background(virtual.code, ready="Ctrl-C") as printed:
        virtual.check(printed)
        flash.check(terminal.type(flash.code))
        monitor.check(terminal.watch(monitor.code))
        export.check(terminal.type(export.code))

    home = terminal.folder
    rows = readings(home / "readings.csv")
    assert {row["mote"] for row in rows if row["class"] and row["verdict"] == "normal"} == NAMES
    shared = "SELECT 1 FROM models WHERE motes = 4 GROUP BY digest HAVING count(DISTINCT mote) = 4"
    assert query(home / "fleet.db", shared)
    assert "From 4 motes" in (home / "report.html").read_text()


UNLIKE_FLEET = """
board = "unix"
files = ["dial.py"]
interval = "100ms"
epoch = "5s"
round = "100ms"
sensors = [{ kind = "function", module = "dial", features = ["temperature", "humidity"] }]

[features]
temperature = { low = -40, high = 85, alarm_below = 2 }
humidity = { low = 0, high = 100 }
soil = { low = 0, high = 60 }

[motes.office]

[motes.bench]
sensors = [{ kind = "function", module = "dial", features = ["temperature", "humidity", "soil"] }]
"""
DIAL = """
import random

def read():
    with open("dial") as file:
        return [float(value) + random.random() / 5 for value in file.read().split()]
"""


def test_frost_on_a_mote_that_is_in_another_alarm_is_its_own_event_through_one_cable(run, rack):
    boards, events = rack(2), Path("events")

    def turn_dial(number, values):
        Path("next").write_text(values)
        Path("next").replace(boards.files(number) / "dial")

    def told(event, feature):
        lines = events.read_text().splitlines() if events.exists() else []
        wanted = event, "bench", feature
        return [
            e for e in map(json.loads, lines) if (e["event"], e["mote"], e["feature"]) == wanted
        ]

    Path("fleet.toml").write_text(UNLIKE_FLEET + "[verdict]\nlearning_readings = 30\n")
    Path("dial.py").write_text(DIAL)
    turn_dial(0, "20 85")
    turn_dial(1, "3 85 30")
    assert run("flash", "--port", "boards/tty*").status == 0
    with running("monitor", "--port", "boards/tty0", "--on-event", "cat >> events"):
        judged = "SELECT DISTINCT mote FROM readings WHERE verdict != 'learning'"
        wait_for(lambda: len(query("fleet.db", judged)) == 2)
        turn_dial(1, "3 50 30")
        wait_for(lambda: told("alarm", "humidity"))
        assert run("snooze", "bench", "--for", "1h").status == 0

        turn_dial(1, "0.9 50 30")
        (frost,) = wait_for(lambda: told("alarm", "temperature"))
        assert (frost["reason"], frost["expected"]) == ("below_limit", 2)
        assert frost["detail"].endswith("is below its limit of 2") and "soil" in frost["values"]
        assert not told("clear", "humidity")

        assert run("accept", "bench").status == 0
        wait_for(lambda: told("adopted", "humidity"))
        assert not told("adopted", "temperature")
        turn_dial(1, "3 50 30")
        assert wait_for(lambda: told("clear", "temperature"))[0]["start"] == frost["time"]


def test_one_cable_shows_four_motes_takes_commands_and_names_the_one_that_stops(run, rack):
    boards = rack(4)
    fleet = Path("fleet.toml")
    fleet.write_text(fleet.read_text().replace('epoch = "5s"', 'epoch = "3s"'))
    assert run("flash", "--port", "boards/tty*").status == 0
    assert run("identify", "mote-2", "--port", "boards/tty0").status == 0
    assert "did you mean mote-" in run("identify", "mote-22").cause

    events = Path("events")
    with running("monitor", "--port", "boards/tty0", "--on-event", "cat >> events"):
        judged = "SELECT DISTINCT mote FROM readings WHERE verdict = 'normal' AND class IS NOT NULL"
        wait_for(lambda: len(query("fleet.db", judged)) == 4)
        assert run("export", "fleet.db", "--out", "readings.csv").status == 0
        assert {row["mote"] for row in readings("readings.csv")} == NAMES

        ((before,),) = query("fleet.db", "SELECT max(id) FROM lines")
        relearned = run("relearn", "mote-3", "--json")
        assert relearned.status == 0 and "monitor" in relearned.json["through"]
        since = "SELECT DISTINCT verdict FROM readings WHERE mote = ? AND line > ?"
        assert ("learning",) in query("fleet.db", since, relearned.json["id"], before)

        # The monitor lends its port to flash, and takes it back.
        assert run("flash", "--port", "boards/tty0").status == 0
        boards.unplug(3)
        wait_for(lambda: events.exists() and "mote-4" in events.read_text())
    told = [(event["event"], event["mote"]) for event in map(json.loads, events.open())]
    assert ("silence", "mote-4") in told
