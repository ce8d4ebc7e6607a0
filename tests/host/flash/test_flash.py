import errno
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path

import pytest
import serial

from motewise_host.boards import bundle
from motewise_host.flash import agent, job, payload, sync, target
from motewise_host.serial import discover, port
from motewise_host.serial.conversation import Conversation
from pushing import older_bundle
from support import ROOT
from virtual_fleet import Server, cable, running, wait_for


def motes():
    return tomllib.loads(Path("fleet.toml").read_text()).get("motes", {})


def edit(old, new):
    text = Path("fleet.toml").read_text()
    assert old in text
    Path("fleet.toml").write_text(text.replace(old, new, 1))


def info(name):
    with Conversation(name) as conversation:
        return conversation.greet()


def let_it_learn(name):
    with Conversation(name) as conversation:
        readings = (line for line in conversation.listen(60) if line.startswith("reading"))
        assert any('"verdict":"normal"' in line for line in readings)


def has_the_firmware(folder):
    return all((folder / name).read_bytes() == code for name, code in bundle.build("x64").items())


def names_in(folder):
    return {path.name for path in folder.iterdir()} - {"chip.id"}


def test_boards_are_flashed_named_and_then_given_only_what_changed(run, rack):
    boards = rack(2)
    (boards.files(0) / "notes.txt").write_text("mine")
    first = run("flash", "--port", "boards/tty*", "--json")
    assert first.status == 0, first
    assert has_the_firmware(boards.files(0)) and has_the_firmware(boards.files(1))
    chips = [(boards.files(number) / "chip.id").read_text() for number in range(2)]
    assert motes() == {"mote-1": {"chip": chips[0]}, "mote-2": {"chip": chips[1]}}
    assert "# between readings" in Path("fleet.toml").read_text()
    secrets = [json.loads((boards.files(n) / "motewise.key").read_text()) for n in range(2)]
    assert secrets[0]["key"] == secrets[1]["key"] and secrets[0]["seed"] != secrets[1]["seed"]
    assert secrets[0]["key"] not in first.out + first.err

    let_it_learn(boards.ports[1])
    edit("[motes.mote-2]", "[motes.shed]")
    second = run("flash", "--port", *boards.ports, "--json")
    assert [board["copied"] for board in second.json["boards"]] == [[], ["motewise.json"]]
    shed = info(boards.ports[1])
    assert shed.name == "shed" and shed.restored > 0
    assert (boards.files(0) / "notes.txt").read_text() == "mine"
    assert run("devices", "--ask", "--json").json["devices"][1]["name"] == "shed"


def test_other_entries_and_ranges_keep_the_summary_and_a_loss_needs_consent(run, rack):
    boards = rack(1)
    flash = partial(run, "flash", "--port", *boards.ports)
    assert flash().status == 0
    let_it_learn(boards.ports[0])
    edit("entries = 40", "entries = 8")
    edit("high = 50", "high = 80")
    assert flash().status == 0 and info(boards.ports[0]).restored >= 20

    edit("\nlight =", "\nlux =")
    before = (boards.files(0) / "motewise.json").read_bytes()
    refused = flash()
    assert refused.status == 1 and "its history of light and its summary" in refused.cause
    assert (boards.files(0) / "motewise.json").read_bytes() == before
    assert flash(answers="y\n").status == 0 and info(boards.ports[0]).restored == 0


@pytest.mark.parametrize("knows_its_config", [True, False])
def test_a_released_checkpoint_is_converted_by_the_boards_old_config(run, rack, knows_its_config):
    boards = rack(1)
    samples = ROOT / "tests/released"
    old = json.loads((samples / "alone/motewise.json").read_text())
    for name in ("motewise.state0", "motewise.state1", "motewise.json")[: 2 + knows_its_config]:
        shutil.copy(samples / "alone" / name, boards.files(0))
    features = "".join(
        f"{each['name']} = {{ low = {each['low'] - 10}, high = {each['high'] + 30} }}\n"
        for each in old["features"]
    )
    Path("fleet.toml").write_text(f'board = "unix"\n[features]\n{features}')
    flashed = run("flash", "--port", *boards.ports, answers="y\n" * knows_its_config)
    if knows_its_config:
        weight = json.loads((samples / "alone.json").read_text())["newer"]["weight"]
        assert flashed.status == 0 and info(boards.ports[0]).restored == weight
        assert "loses" not in flashed.err
    else:
        assert flashed.status == 1 and "all that it has learned" in flashed.cause


def test_an_earlier_bundle_is_removed_with_its_folders(run, rack):
    folder = rack(1).files(0)
    paths = ["lib/motewise/mote.mpy", "lib/motewise/gossip/call.mpy", "lib/motewise_0badcafe.pack"]
    ledger = {"version": 1, "files": dict.fromkeys(paths, [payload.digest(b"old")])}
    bundle.write(dict.fromkeys(paths, b"old") | {sync.LEDGER: json.dumps(ledger).encode()}, folder)
    assert run("flash", "-y").status == 0
    code = [*folder.rglob("*.mpy"), *folder.rglob("*.pack")]
    found = {path.relative_to(folder).as_posix() for path in code}
    assert found == (bundle.build("x64") | bundle.guard("x64")).keys() - {"main.py"}
    assert not (folder / "lib/motewise/gossip").exists()


def test_this_version_goes_ahead_of_another_that_is_frozen_in(run, rack, monkeypatch):
    folder = rack(1).files(0)
    monkeypatch.setattr(agent.Files, "frozen", lambda *_: ["motewise"])
    flashed = run("flash", "-y", "--json")
    assert flashed.status == 0 and "another version frozen in" in flashed.out
    assert (folder / "motewise/__init__.mpy").exists() and not (folder / "lib").exists()


def test_with_no_port_it_lists_the_boards_and_asks(run, rack):
    boards = rack(1)
    for answers in ("", "n\n"):
        refused = run("flash", answers=answers)
        assert refused.status == 1 and "boards/tty0" in refused.err
        assert not names_in(boards.files(0))
    assert run("flash", answers="y\n").status == 0


def test_the_users_main_is_replaced_only_with_consent_and_kept(run, rack):
    boards = rack(2)
    (boards.files(0) / "main.py").write_text("print('my own')\n")
    refused = run("flash", "--port", *boards.ports, "--json")
    assert [board["ok"] for board in refused.json["boards"]] == [False, True]
    assert refused.status == 1 and "main.py" in refused.cause
    assert names_in(boards.files(0)) == {"main.py"}

    assert run("flash", "--port", boards.ports[0], answers="y\n").status == 0
    assert (boards.files(0) / "main.py.old").read_text() == "print('my own')\n"

    (boards.files(0) / "main.py").write_text("# edited on the board\n")
    assert run("flash", "--port", boards.ports[0]).status == 1
    assert run("flash", "--port", boards.ports[0], "--yes").status == 0
    assert (boards.files(0) / "main.py.old").read_text() == "print('my own')\n"
    assert (boards.files(0) / "main.py.old~").read_text() == "# edited on the board\n"


def test_own_files_are_copied_and_removed_when_unlisted(run, rack):
    boards = rack(1)
    content = os.urandom(3 * agent.CHUNK_BYTES)
    Path("tables").mkdir()
    Path("tables/a b'.bin").write_bytes(content)
    edit('# files = ["main.py"]', 'files = ["tables/a b\'.bin"]')
    assert run("flash", "-y").status == 0
    assert (boards.files(0) / "tables/a b'.bin").read_bytes() == content
    edit("files = [", "# files = [")
    assert run("flash", "-y").status == 0
    assert not (boards.files(0) / "tables/a b'.bin").exists()


def test_a_main_that_fails_is_reported_with_its_last_words(run, rack):
    rack(1)
    Path("main.py").write_text("1 / 0\n")
    edit("# files", "files")
    failed = run("flash", "-y")
    assert failed.status == 1 and "ZeroDivisionError" in failed.cause


@pytest.mark.parametrize("power", ["mains", "battery"])
def test_a_link_and_a_sensor_that_do_not_start_are_named(run, rack, power):
    boards = rack(1)
    Path("probe.py").write_text("def read():\n    raise OSError('no probe')\n")
    with socket.socket(type=socket.SOCK_DGRAM) as squatter:
        squatter.bind(("127.255.255.255", 0))
        with open("fleet.toml", "a") as file:
            file.write(f'[motes.a]\npower = "{power}"\n')
            file.write(f'links = [{{ kind = "loopback", port = {squatter.getsockname()[1]} }}]\n')
            file.write('sensors = [{ kind = "function", module = "probe" }]\n')
        edit('# files = ["main.py"]', 'files = ["probe.py"]')
        failed = run("flash", "-y", "--json")
    assert failed.status == 1 and not failed.json["boards"][0]["ok"]
    assert "link loopback: OSError" in failed.cause and "EADDRINUSE" in failed.cause
    assert "sensor function: OSError: no probe" in failed.cause
    assert info(boards.ports[0]).name == "a"

    Path("probe.py").write_text("def read():\n    return 20, 50, 1000, None\n")
    mended = run("flash", "-y")
    assert mended.status == 0 and "no value for light" in mended.out


def test_a_main_that_catches_ctrl_c_is_broken_into(run, rack, tmp_path):
    (tmp_path / "boards/board0").mkdir(parents=True)
    (tmp_path / "boards/board0/main.py").write_text(
        "import time\nwhile True:\n try:\n  time.sleep(9)\n except:\n  time.sleep(0.2)\n"
    )
    rack(1)
    assert run("flash", "-y").status == 0


def test_a_program_that_ignores_ctrl_c_is_quoted(run, impatient, monkeypatch):
    def chatter(connection):
        while connection.recv(4096):
            connection.sendall(b"retrying the modem\r\n")

    run("init", ".", "--board", "pico")
    monkeypatch.setattr(target.esp, "probe", lambda *_: None)
    with Server(chatter) as board:
        cause = run("flash", "--port", board.url).cause
    assert "does not stop at Ctrl-C (it last said retrying the modem)" in cause


@pytest.mark.parametrize("breaks_after", [700, 2_500, 30_000])
def test_a_broken_cable_is_mended_by_flashing_again(run, rack, breaks_after):
    boards = rack(1)
    with Server(partial(cable, boards.ports[0], breaks_after=breaks_after)) as broken:
        assert run("flash", "--port", broken.url).status == 1
    again = run("flash", "--port", boards.ports[0])
    assert again.status == 0 and "?" not in again.err
    assert has_the_firmware(boards.files(0)) and list(motes()) == ["mote-1"]
    assert agent.DRAFT not in names_in(boards.files(0))


def test_ctrl_c_stops_a_flash_and_the_next_one_finishes(run, rack):
    boards = rack(1)
    with running("flash", "--port", boards.ports[0]) as flash:
        wait_for((boards.files(0) / "lib").exists)
        flash.send_signal(signal.SIGINT)
        flash.wait(30)
    assert "Traceback" not in flash.said[1]
    assert run("flash", "--port", boards.ports[0]).status == 0


def test_a_file_damaged_on_the_way_never_replaces_a_good_one(run, rack):
    boards = rack(1)
    (boards.files(0) / "boot.py").write_text("import sys; sys.modules['deflate'] = None\n")

    def tamper(data):
        return data.replace(b"b'eyJ2ZXJzaW9uIjox", b"b'eyJ2ZXJzaW9uIjoy")  # {"version":1

    with Server(partial(cable, boards.ports[0], tamper=tamper)) as noisy:
        failed = run("flash", "--port", noisy.url)
    assert failed.status == 1 and "did not read back" in failed.cause
    assert "motewise.json" not in names_in(boards.files(0))


def test_a_deaf_board_is_retried_and_bad_ones_do_not_stop_it(run, rack, tmp_path):
    boards = rack(1)
    (tmp_path / "file").write_text("not a port")
    with Server(partial(cable, boards.ports[0], deaf_s=2)) as deaf:
        result = run("flash", "--port", "gone", "file", deaf.url, "--json")
    assert result.status == 1
    assert [board["ok"] for board in result.json["boards"]] == [False, False, True]
    assert "there is no port gone" in result.cause
    assert (tmp_path / "file").read_text() == "not a port"


def test_a_silent_port_fails_in_bounded_time(run, wire, impatient):
    run("init", ".", "--board", "esp32")
    result = run("flash", "--port", wire("silent").path)
    assert result.status == 1 and "neither MicroPython nor a loader" in result.cause


def test_one_usb_serial_number_is_two_boards_and_one_chip_id_is_one(run, rack, monkeypatch):
    boards = rack(3)
    for number, chip in enumerate(["aa" * 8, "bb" * 8, "aa" * 8]):
        (boards.files(number) / "chip.id").write_text(chip)
    clones = [discover.Attached(name, "CP210x bridge", 0x10C4, "0001") for name in boards.ports]
    monkeypatch.setattr(discover, "attached", lambda: clones)
    result = run("flash", "--yes", "--json")
    assert [board["name"] for board in result.json["boards"]] == ["mote-1", "mote-2", None]
    assert f"same chip id as {boards.ports[0]}" in result.cause
    assert not names_in(boards.files(2))


@pytest.mark.parametrize("mpy", [6 | 2 << 8 | 2 << 10, 5 | 2 << 10, 6 | 3 << 8])
def test_another_mpy_version_is_refused_before_anything_is_written(run, rack, monkeypatch, mpy):
    boards = rack(1)
    monkeypatch.setattr(
        agent, "_IDENTIFY", agent._IDENTIFY.replace("getattr(i, '_mpy', 0)", str(mpy))
    )
    result = run("flash", "-y")
    assert result.status == 1 and "--reinstall" in result.cause
    assert not names_in(boards.files(0)) and not motes()


def test_a_board_of_another_kind_or_a_full_one_is_refused(run, rack, monkeypatch):
    boards = rack(1)
    run("init", "real", "--board", "esp32")
    assert "unix port" in run("flash", "-y", "--config", "real/fleet.toml").cause
    monkeypatch.setattr(agent.Files, "free_bytes", lambda _: (20480, 4096))
    assert "20 kB of flash free" in run("flash", "-y").cause
    assert not names_in(boards.files(0))


def test_the_old_firmware_stays_until_the_new_one_is_whole(run, rack, monkeypatch):
    lib = rack(1).files(0) / "lib"
    older = older_bundle("x64")
    with monkeypatch.context() as earlier:
        earlier.setattr(bundle, "build", lambda _: older)
        assert run("flash", "-y").status == 0
    (old,) = lib.glob("*.pack")
    write, beside_the_old = agent.Files.write, []

    def watched(self, path, *rest):
        write(self, path, *rest)
        beside_the_old.extend([path] if path.startswith("lib/") and old.exists() else [])

    monkeypatch.setattr(agent.Files, "write", watched)
    monkeypatch.setattr(agent.Files, "free_bytes", lambda _: (old.stat().st_size + 16384, 4096))
    assert run("flash", "-y").status == 0
    assert beside_the_old == list(bundle.build("x64"))[:2] and not old.exists()


def test_a_config_that_cannot_fit_opens_no_port(run, monkeypatch):
    run(
        "init",
        ".",
        "--board",
        "esp32_c3",
        "--sensor",
        "synthetic",
        *(f"--range=f{n}=0:1" for n in range(4)),
    )
    edit("entries = 40", "entries = 256")
    monkeypatch.setattr(job, "Job", None)
    result = run("flash", "--port", "any")
    assert result.status == 2 and "kB of heap" in result.cause and "entries" in result.cause


def test_a_new_board_takes_over_a_name_and_its_settings(run, rack):
    boards = rack(2)
    with open("fleet.toml", "a") as file:
        file.write('[motes.dead]\nchip = "0011223344556677"  # by the door\n')
        file.write("calibration = { light = { offset = -3 } }\n[motes.waiting]\n")
    assert run("flash", "--port", boards.ports[0], "--name", "dead").status == 1
    assert motes()["dead"]["chip"] == "0011223344556677"
    assert run("flash", "--port", boards.ports[0], "--name", "dead", "-y").status == 0
    assert motes()["dead"]["chip"] == (boards.files(0) / "chip.id").read_text()
    device = json.loads((boards.files(0) / "motewise.json").read_text())["device"]
    assert device["calibration"] == {"light": {"scale": 1, "offset": -3}}
    assert run("flash", "--port", boards.ports[1], "--json").json["boards"][0]["name"] == "waiting"
    assert run("flash", "--port", *boards.ports, "--name", "both").status == 2


def test_rekey_keeps_summaries_and_names_the_boards_that_are_left(run, rack, impatient):
    boards = rack(2)
    assert run("flash", "-y").status == 0
    let_it_learn(boards.ports[0])
    old = Path("fleet.key").read_text()
    assert run("rekey", "--port", "gone").status == 1
    assert Path("fleet.key").read_text() == old

    result = run("rekey", "--by-cable", "--port", boards.ports[0], "--json")
    new = tomllib.loads(Path("fleet.key").read_text())["key"]
    assert result.status == 0 and result.json["remaining"] == ["mote-2"]
    assert result.json["boards"][0]["copied"] == ["motewise.key"]
    assert new not in old and new not in result.out + result.err
    assert new in (boards.files(0) / "motewise.key").read_text()
    assert Path("fleet.key").stat().st_mode & 0o777 == 0o600
    assert info(boards.ports[0]).restored > 0


def test_rekey_by_cable_gives_nothing_to_an_attached_board_that_is_left_out(run, rack):
    boards = rack(2)
    assert run("flash", "-y").status == 0
    before = (boards.files(1) / "motewise.key").read_text()
    result = run("rekey", "--by-cable", "--leave-out", "mote-2", "-y", "--json")
    assert [board["name"] for board in result.json["boards"]] == ["mote-1"]
    assert result.status == 0 and (boards.files(1) / "motewise.key").read_text() == before


def test_a_forbidden_port_gets_the_fix(tmp_path, monkeypatch):
    def forbid(*_, **__):
        raise serial.SerialException(errno.EACCES, "Permission denied")

    monkeypatch.setattr(serial, "serial_for_url", forbid)
    monkeypatch.setattr(Path, "group", lambda _: "dialout")
    with pytest.raises(port.PortError, match=re.escape("sudo usermod -aG dialout $USER")):
        port.Port(str(tmp_path))


def test_a_busy_port_is_said_to_be_in_use(wire):
    name = str(wire("busy").path)
    held = port.Port(name)
    with pytest.raises(port.PortError, match="in use by another program"):
        port.Port(name)
    held.close()


def test_mpremote_works_with_virtual_boards_and_nothing_outlives_them(run, rack):
    boards = rack(1)
    mpremote = shutil.which("mpremote", path=Path(sys.executable).parent)
    said = subprocess.check_output([mpremote, "connect", boards.ports[0], "eval", "6 * 7"])
    assert said.strip() == b"42"
    assert "already running" in run("virtual", "--dir", "boards").cause
    boards.unplug(0)
    wait_for(lambda: not os.path.lexists(boards.ports[0]))
    assert run("devices", "--json").json == {"devices": []}
