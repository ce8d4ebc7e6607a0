"""The fleet commands against emulated Picos that run the real MicroPython."""

import csv
import json

import pytest

from motewise_host.boards import heap
from motewise_host.config import fleet_file, hardware
from support import only_in_full, sized
from virtual_fleet import query, running, wait_for

pytestmark = pytest.mark.boards


def start_fleet(motewise, folder, *replacements):
    assert motewise("init", ".", "--board", "pico", "--sensor", "synthetic").returncode == 0
    text = (folder / "fleet.toml").read_text()
    for old, new in (('interval = "1m"', 'interval = "500ms"'), *replacements):
        assert old in text
        text = text.replace(old, new)
    (folder / "fleet.toml").write_text(text)


@only_in_full  # the next test flashes and watches one
def test_two_picos_are_flashed_and_watched_by_one_cable(picos, motewise, tmp_path):
    urls = [pico.url for pico in picos(2, ring=True)]
    quick = ('epoch = "10m"', 'epoch = "20s"'), ('round = "1s"', 'round = "250ms"')
    start_fleet(motewise, tmp_path, *quick)
    flashed = motewise("flash", "--port", *urls, "--json")
    assert flashed.returncode == 0, flashed.stderr
    boards = json.loads(flashed.stdout)["boards"]
    assert [(b["name"], b["board"]) for b in boards] == [("mote-1", "pico"), ("mote-2", "pico")]

    log = tmp_path / "fleet.db"
    with running("monitor", "--port", urls[0], cwd=tmp_path):
        wait_for(lambda: query(log, "SELECT 1 FROM models WHERE motes = 2"), 600)
        judged = "SELECT DISTINCT mote FROM readings WHERE class IS NOT NULL"
        wait_for(lambda: len(query(log, judged)) == 2, 600)
        blinked = motewise("identify", "mote-2", "--wait", "5m")
        assert blinked.returncode == 0, blinked.stderr
    assert motewise("export", log, "--out", "out.csv").returncode == 0
    with open(tmp_path / "out.csv") as file:
        assert {row["mote"] for row in csv.DictReader(file)} == {"mote-1", "mote-2"}


@pytest.mark.parametrize(("entries", "classes"), [(40, 3)] + sized([], [(128, 8)]))
def test_a_flashed_pico_uses_the_memory_estimated(picos, motewise, tmp_path, entries, classes):
    url = picos(1)[0].url
    quick = ('epoch = "10m"', 'epoch = "10s"'), ('round = "1s"', 'round = "100ms"')
    sizes = ("entries = 40", f"entries = {entries}"), ("classes = 3", f"classes = {classes}")
    start_fleet(motewise, tmp_path, ("board =", 'report = "1s"\nboard ='), *quick, *sizes)
    flashed = motewise("flash", "--port", url)
    assert flashed.returncode == 0, flashed.stderr

    log = tmp_path / "fleet.db"
    after_a_model = """SELECT text FROM lines
        WHERE event = 'memory' AND id > (SELECT min(line) FROM models)"""
    with running("monitor", "--port", url, cwd=tmp_path):
        wait_for(lambda: len(query(log, after_a_model)) >= 3, 600)

    # The watchdog is running now, and must not bite during the upload.
    again = json.loads(motewise("flash", "--port", url, "--json").stdout)["boards"]
    assert [(board["ok"], board["copied"]) for board in again] == [(True, [])]

    used_kb = max(json.loads(text[7:])["used"] for (text,) in query(log, after_a_model)) / 1024
    estimate = heap.estimate(hardware.setup(fleet_file.load(tmp_path / "fleet.toml")))
    print(f"used {used_kb:.1f} kB; {estimate}")
    assert 0.95 * used_kb <= estimate.needed_kb <= 1.3 * used_kb  # it allows for peaks
