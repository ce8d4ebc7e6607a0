"""What users stored with release 0.1.0 opens whole. The samples never change: see README.md."""

import csv
import gzip
import json
import shutil

import numpy as np
import pytest

from fakes.world import World
from motewise_host.config import fleet_file, hardware, key
from motewise_host.flash import payload
from released import scenes
from released.scenes import BOARDS, NEWER, SAMPLES
from virtual_fleet import Wire, query, reading_line, running, wait_for


def recorded(name):
    return json.loads((SAMPLES / f"{name}.json").read_text("utf-8"))


def cut_to(found, wanted):
    """`found` without the keys that the release did not have."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        return {name: cut_to(found[name], wanted[name]) for name in wanted if name in found}
    if isinstance(found, list) and isinstance(wanted, list) and len(found) == len(wanted):
        return list(map(cut_to, found, wanted))
    return found


@pytest.fixture
def fleet(tmp_path):
    for name in ("fleet.toml", "fleet.key", "probe.py"):
        shutil.copy(SAMPLES / name, tmp_path)
    (tmp_path / "fleet.key").chmod(0o600)
    return tmp_path / "fleet.toml"


def flashed(fleet, name, seed=None):
    """The files that today's `flash` gives that mote."""
    loaded = fleet_file.load(fleet)
    return payload.settings_files(hardware.setup(loaded, name), key.read(loaded.key_path), seed)


def test_check_accepts_the_fleet(motewise, fleet):
    done = motewise("check", "--json")
    assert done.returncode == 0, done.stderr
    kinds = {mote: kind for kind in json.loads(done.stdout)["boards"] for mote in kind["motes"]}
    assert kinds.keys() == recorded("flashed").keys()
    assert kinds["pond"]["battery"]["capacity_mah"] == 3000
    assert (kinds["shed.2"]["board"], kinds["virtual"]["board"]) == ("pico_w", "unix")


@pytest.mark.parametrize("name", recorded("flashed"))
def test_every_setting_and_secret_still_reaches_its_board(fleet, name):
    wanted = recorded("flashed")[name]
    files = flashed(fleet, name, wanted["motewise.key"]["seed"])
    assert cut_to({file: json.loads(files[file]) for file in wanted}, wanted) == wanted
    assert list(payload.user_files(fleet_file.load(fleet))) == ["probe.py"]


def columns(model):
    return (
        np.array([c[name] for c in model["classes"]]) for name in ("share", "mean", "covariance")
    )


def mean_and_covariance(model):
    """Of all the readings that it stands for, however it splits them into classes."""
    shares, means, covariances = columns(model)
    within = np.average(covariances, 0, shares)
    return np.average(means, 0, shares), within + np.cov(means.T, aweights=shares, ddof=0)


@pytest.mark.parametrize("start", ["as it was", "flashed again", "newer checkpoint torn"])
@pytest.mark.parametrize("name", BOARDS)
def test_a_board_carries_on_as_the_release_did(fleet, name, start):
    mote, mode, _ = BOARDS[name]
    fleet.write_text(scenes.fleet_text(mode), "utf-8")
    files = scenes.stored_files(name)
    wanted = recorded(name)["older" if start == "newer checkpoint torn" else "newer"]
    if start == "flashed again":
        files |= flashed(fleet, mote)
    elif start == "newer checkpoint torn":
        files[NEWER] = files[NEWER][:2000]

    world = World()
    try:
        said = scenes.carry_on(world, name, files, flashed(fleet, "door"))
    finally:
        world.close()

    assert (said["errors"], said["weight"]) == ([], wanted["weight"])
    # The judge's arithmetic has changed, so scores are near the release's, and the rest is equal.
    for ours, theirs in zip(said["readings"], wanted["readings"], strict=True):
        assert ours == [*theirs[:2], pytest.approx(theirs[2], rel=0.1, abs=5), theirs[3]]

    model, stored = said["model"], wanted["model"]
    for field in ("mote", "epoch", "motes", "age_s", "state"):
        assert model[field] == stored[field]
    assert [c["id"] for c in model["classes"]] == [c["id"] for c in stored["classes"]]
    for ours, theirs in zip(columns(model), columns(stored), strict=True):
        assert ours == pytest.approx(theirs, rel=1e-5)

    # The next model comes from the stored summary alone.
    assert said["next_model"]["epoch"] > stored["epoch"] or name == "battery"
    mean, covariance = mean_and_covariance(said["next_model"])
    their_mean, their_covariance = mean_and_covariance(wanted["next_model"])
    assert mean == pytest.approx(their_mean, abs=0.02)
    assert covariance == pytest.approx(their_covariance, rel=0.01, abs=0.001)
    # A neighbour that is flashed today has the same key and rules.
    assert world.boards[1].events("model") or name == "alone"


def unpack_log(path):
    path.write_bytes(gzip.decompress((SAMPLES / "fleet.db.gz").read_bytes()))
    return path


def rows(path):
    with open(path, encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_export_and_report_give_what_the_release_gave(motewise, tmp_path):
    log = unpack_log(tmp_path / "fleet.db")
    assert motewise("export", log, "--out", "out.csv").returncode == 0
    wanted = rows(SAMPLES / "export.csv")
    assert cut_to(rows(tmp_path / "out.csv"), wanted) == wanted
    report = json.loads(motewise("report", log, "--out", "a.html", "--json").stdout)
    assert cut_to(report, recorded("report")) == recorded("report")
    assert query(log, "PRAGMA user_version") == [(1,)]  # only the monitor changes a log


def test_monitor_adds_to_the_log_and_every_table_keeps_its_rows(tmp_path):
    log, original = unpack_log(tmp_path / "fleet.db"), unpack_log(tmp_path / "original.db")
    wire = Wire(tmp_path / "cable")
    with running("monitor", "--port", "cable", cwd=tmp_path):
        wire.greet("0000000a")
        wire.send(reading_line("0000000a", 1))
        wait_for(lambda: query(log, "SELECT 1 FROM readings WHERE mote = '0000000a'"))
    wire.close()

    assert query(log, "PRAGMA user_version") == [(3,)]
    tables = query(original, "SELECT name FROM sqlite_master WHERE type = 'table'")
    assert len(tables) == 8
    for (table,) in tables:
        names = query(original, "SELECT name FROM pragma_table_info(?)", table)
        select = f"SELECT {', '.join(name for (name,) in names)} FROM {table}"
        stored = set(query(original, select))
        assert stored and stored <= set(query(log, select)), table
