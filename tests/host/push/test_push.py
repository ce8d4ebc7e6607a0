"""`push` and `rekey` as a user runs them, on virtual boards."""

import json
from pathlib import Path

from motewise_host.boards import bundle, linked
from motewise_host.config import key
from motewise_host.flash import guarding
from pushing import OLD_BUNDLE, PROBE, older_bundle
from virtual_fleet import query, running, wait_for

ALL = ["mote-1", "mote-2", "mote-3", "mote-4"]
SENSOR = PROBE.replace("50 + random()", "50 + random(), 900 + random(), 70 + random()")
LIMIT = "high = 50 }", "high = 50, alarm_below = 25 }"


def edit(old, new):
    text = Path("fleet.toml").read_text()
    assert old in text
    Path("fleet.toml").write_text(text.replace(old, new, 1))


def heard(condition):
    """How many motes have a record or a reading in the log that meets it."""
    lines = f"SELECT DISTINCT mote FROM lines WHERE event IN ('status', 'reading') AND {condition}"
    return len(query("fleet.db", lines))


def test_a_limit_a_file_a_firmware_and_a_key_reach_four_boards_by_one_cable(run, rack, monkeypatch):
    boards = rack(4)
    edit('kind = "synthetic"', 'kind = "function"\nmodule = "probe"')
    edit('board = "unix"', 'board = "unix"\nfiles = ["probe.py"]')
    edit('interval = "50ms"', 'interval = "500ms"')
    Path("probe.py").write_text(SENSOR)
    older = older_bundle("x64")
    with monkeypatch.context() as earlier:
        earlier.setattr(bundle, "build", lambda _: older)
        assert run("flash", "-y").status == 0
    cable = "--port", boards.ports[0], "--json"

    with running("monitor", *cable[:2]):
        wait_for(lambda: heard("1") == 4)
        edit(*LIMIT)
        pushed = run("push", *cable)
        assert (pushed.status, pushed.json["updated"], pushed.json["pending"]) == (0, ALL, [])
        assert "Stale firmware on mote-1, mote-2, mote-3, mote-4" in pushed.err
        wait_for(lambda: heard("text LIKE '%below_limit%'") == 4)

        Path("probe.py").write_text(SENSOR.replace("20 +", "31 +"))
        pushed = run("push", "--firmware", *cable)
        assert [mote["changed"] for mote in pushed.json["motes"]] == [["files", "firmware"]] * 4
        wait_for(lambda: heard("""text LIKE '%"temperature":31.%'""") == 4)
        assert not query("fleet.db", "SELECT 1 FROM lines WHERE event = 'push'")

    old_key = key.read(Path("fleet.key")).key
    rekeyed = run("rekey", *cable)
    new_key = key.read(Path("fleet.key")).key
    assert rekeyed.json["updated"] == ALL and rekeyed.json["changed"] and new_key != old_key
    assert new_key not in rekeyed.out + rekeyed.err
    for folder in map(boards.files, range(4)):
        assert json.loads((folder / "motewise.key").read_text())["key"] == new_key
        bundles = [path.name for path in folder.glob("lib/motewise_*")]
        assert bundles == [bundle.pack_name(linked.bundle_id())] != [bundle.pack_name(OLD_BUNDLE)]

    again = run("flash", "--port", boards.ports[1], "--json")  # it asks about no file
    assert again.status == 0 and again.json["boards"][0]["copied"] == ["motewise.key"]


def test_stale_motes_are_named_and_a_bad_main_goes_back_and_one_is_left_out(run, rack):
    boards = rack(2)
    edit('interval = "50ms"', 'interval = "500ms"')
    (boards.files(0) / "boot.py").write_text("MINE = 1\n")
    assert run("flash", "-y", "--json").json["stale"] == {}
    edit(*LIMIT)
    flashed = run("flash", "--port", boards.ports[0], "--json")
    assert flashed.json["stale"] == {"mote-2": ["settings"]}
    assert "Stale settings on mote-2" in flashed.err
    assert (boards.files(0) / "boot.py").read_bytes() == guarding.BOOT_LINE + b"MINE = 1\n"

    def watched():
        motes = run("monitor", "--port", boards.ports[0], "--duration", "4s", "--json").json[
            "motes"
        ]
        return {mote["name"]: mote["stale"] for mote in motes if mote["values"]}

    wait_for(lambda: watched() == {"mote-1": [], "mote-2": ["settings"]})

    edit('board = "unix"', 'board = "unix"\nfiles = ["main.py"]')
    Path("main.py").write_text("def (")
    pushed = run("push", "--json")
    assert pushed.status == 1 and pushed.json["failed"] == pushed.json["pending"] == ALL[:2]
    assert "it went back: SyntaxError" in pushed.cause

    before = key.read(Path("fleet.key"))
    assert run("rekey", "--leave-out", "nobody").status == 2
    assert run("rekey", "--leave-out", "mote-2", "--json").json["updated"] == ["mote-1"]
    after, stolen = key.read(Path("fleet.key")), (boards.files(1) / "motewise.key").read_text()
    chip = (boards.files(1) / "chip.id").read_text()
    assert before.key in stolen and before.of_board(chip) in stolen
    assert after.key not in stolen and after.of_board(chip) not in stolen


def test_a_released_fleet_gets_its_secrets_with_one_flash(run, rack):
    boards = rack(1)
    Path("fleet.key").write_text(f'version = 1\nkey = "{"ab" * 16}"\n')
    refused = run("push")
    assert refused.status == 2 and "motewise flash" in refused.cause
    assert "back it up" in run("flash", "-y").err
    assert key.read(Path("fleet.key")).key == "ab" * 16
    assert run("push", "--port", boards.ports[0], "--json").json["current"] == ["mote-1"]
