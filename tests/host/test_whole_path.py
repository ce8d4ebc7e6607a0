"""Virtual fleets from end to end, with the commands that a user types."""

import csv
import json
import os
import site
import subprocess
import sys
from pathlib import Path

from support import ROOT
from virtual_fleet import query, running, virtual_boards, wait_for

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
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return folder / "bin/motewise"


def test_an_installed_wheel_takes_four_blank_boards_to_a_report(tmp_path):
    program = install_wheel(tmp_path / "environment")
    outside = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    home = tmp_path / "site"

    def motewise(*arguments, cwd=home):
        done = subprocess.run(
            [program, *arguments], cwd=cwd, env=outside, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    where = [program.with_name("python"), "-c", "import motewise; print(motewise.__file__)"]
    assert subprocess.check_output(where, cwd=tmp_path, env=outside, text=True).startswith(
        str(tmp_path)
    )
    motewise("init", "site", "--board", "unix", cwd=tmp_path)
    with virtual_boards(home / "boards", 4, program=program, env=outside):
        motewise("flash", "--port", "boards/tty*")
        motewise("monitor", "--port", "boards/tty*", "--duration", "40s")
    motewise("export", "fleet.db", "--out", "readings.csv")
    motewise("report", "fleet.db", "--out", "report.html")

    rows = readings(home / "readings.csv")
    assert {row["mote"] for row in rows if row["class"] and row["verdict"] == "normal"} == NAMES
    shared = "SELECT 1 FROM models WHERE motes = 4 GROUP BY digest HAVING count(DISTINCT mote) = 4"
    assert query(home / "fleet.db", shared)
    assert "From 4 motes" in (home / "report.html").read_text()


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

        relearned = run("relearn", "mote-3", "--json")
        assert relearned.status == 0 and "monitor" in relearned.json["through"]
        latest = "SELECT verdict FROM readings WHERE mote = ? ORDER BY line DESC LIMIT 1"
        assert query("fleet.db", latest, relearned.json["id"]) == [("learning",)]

        # The monitor lends its port to flash, and takes it back.
        assert run("flash", "--port", "boards/tty0").status == 0
        boards.unplug(3)
        wait_for(lambda: events.exists() and "mote-4" in events.read_text())
    told = [(event["event"], event["mote"]) for event in map(json.loads, events.open())]
    assert ("silence", "mote-4") in told
