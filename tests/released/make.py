"""Makes the samples. It imports the release, not today's code: see README.md."""

import gzip
import json
import subprocess
import tempfile
from pathlib import Path

import scenes
from motewise_host.flashing import payload
from motewise_host.fleet import config, hardware, key
from scenes import BOARDS, NEWER, READINGS_BEFORE, SAMPLES

from fakes.world import World
from virtual_fleet import MOTEWISE, Wire, query, running, virtual_boards, wait_for

KEY = "00112233445566778899aabbccddeeff"


def make_key():
    path = SAMPLES / "fleet.key"
    path.unlink(missing_ok=True)
    key.write(path, KEY)
    path.write_text(path.read_text() + 'wifi_password = "made up"\n')


def flashed(folder, mode, name):
    (folder / "fleet.toml").write_text(scenes.fleet_text(mode), "utf-8")
    setup = hardware.setup(config.load(folder / "fleet.toml"), name)
    seed = name.encode().hex().zfill(64)
    return payload.settings_files(setup, key.read(SAMPLES / "fleet.key"), seed)


def live(folder, mode, *names):
    """Boards that learn until their second checkpoint. The first of them ends in an alarm."""
    world = World()
    for zone, name in enumerate(names):
        readings = [scenes.weather(zone, number) for number in range(READINGS_BEFORE + 2)]
        if zone == 0:
            readings[-8:] = map(scenes.overheated, readings[-8:])
        scenes.add_board(world, flashed(folder, mode, name), readings)
    for _ in range(READINGS_BEFORE + 1):
        world.boards[0].type(b"#host\n")
        world.run(scenes.INTERVAL_S)
    world.close()
    return world.boards


def carry_on(folder, name, files):
    world = World()
    said = scenes.carry_on(world, name, files, flashed(folder, BOARDS[name][1], "door"))
    world.close()
    return said


def make_boards(folder):
    """Returns what the first gossiping board printed."""
    gossip, battery, _ = live(folder, "gossip", "north-bench", "pond", "door")
    (alone,) = live(folder, "alone", "north-bench")
    pens, _ = live(folder, "pens", "north-bench", "door")
    for name, board in zip(BOARDS, (gossip, battery, alone, pens), strict=True):
        files = board.flash.files
        (SAMPLES / name).mkdir(exist_ok=True)
        for file, content in files.items():
            (SAMPLES / name / file).write_bytes(content)
        said = {"newer": carry_on(folder, name, files)}
        said["older"] = carry_on(folder, name, files | {NEWER: b""})
        store(f"{name}.json", said)
    motes = config.load(SAMPLES / "fleet.toml").file.motes
    written = {name: flashed(folder, "gossip", name) for name in motes}
    store("flashed.json", {n: {f: json.loads(written[n][f]) for f in written[n]} for n in motes})
    return gossip.output


def make_log(folder, printed):
    """Two virtual boards on one cable, and on another the last of what a fake board printed."""

    def motewise(*arguments):
        return subprocess.check_output([MOTEWISE, *arguments], cwd=folder, text=True)

    folder.mkdir()
    log = folder / "fleet.db"
    motewise("init", ".", "--board", "unix")
    lines = printed.splitlines()
    rare = [line for line in lines if not line.startswith("reading")]
    with virtual_boards(folder / "boards", 2):
        motewise("flash", "--port", "boards/tty*")
        wire = Wire(folder / "cable")
        with running("monitor", "--port", "boards/tty0", "cable", cwd=folder):
            wire.expect("#hello\n")
            wire.send("\n".join([*rare, *lines[-20:], ""]).encode() + b"noise \xff\n")
            wait_for(lambda: query(log, "SELECT 1 FROM models WHERE motes = 2"))
            motewise("identify", "mote-2")
        wire.close()
    motewise("export", "fleet.db", "--out", SAMPLES / "export.csv")
    store("report.json", json.loads(motewise("report", "fleet.db", "--out", "a.html", "--json")))
    (SAMPLES / "fleet.db.gz").write_bytes(gzip.compress(log.read_bytes(), mtime=0))


def store(name, value):
    (SAMPLES / name).write_text(json.dumps(value, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        make_key()
        make_log(Path(temporary, "site"), make_boards(Path(temporary)))
