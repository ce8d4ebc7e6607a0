"""The manual's examples print what it shows (see manual.py), and all that it names exists."""

import contextlib
import gzip
import io
import pkgutil
import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomlkit

from manual import DOCS, PAGES, Block, Terminal, blocks
from motewise_host.cli import program
from motewise_sim.greenhouse import Greenhouse
from support import ROOT
from virtual_fleet import query, virtual_boards, wait_for

TUTORIAL = DOCS / "tutorial.md"
# tests/host/test_whole_path.py follows this one, with an installed wheel.
WALK_THROUGH = DOCS / "how-to/virtual-fleet.md"
# The file that a page's first `toml` block stands for.
SHOWN_FILES = {
    "reference/sweeps.md": "loss.toml",
    "reference/fleet.md": "fleet.toml",
    "how-to/groups.md": "fleet.toml",
}

VIRTUAL_PORTS = " --port 'boards/tty*'"
# An SHT3x on a desk, which is warm while the board has a file called `held`.
DESK_SENSOR = """
import os
from random import random

def read():
    return (33 if "held" in os.listdir() else 22) + random() / 5, 45 + random()
"""


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def host_python(page):
    """A board's main.py runs on fake hardware instead, in tests/firmware/device."""
    return [block for block in blocks(page, "python") if "motewise.device" not in block.code]


def run_here(line):
    """What a command prints. Running motewise in this process saves importing numba each time."""
    name, *arguments = shlex.split(line)
    if name != "motewise":
        return Terminal(Path.cwd()).type(line)
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        status, cause = program.run(arguments)
    assert status == 0, f"{line}\n{cause}"
    return printed.getvalue()


def write_samples(folder):
    house = Greenhouse(motes=6, days=2)
    house.offset(mote=3, day=1.5, by=12.0)
    times = pd.Timestamp("2027-01-01") + pd.to_timedelta(np.tile(house.seconds, 6), unit="s")
    log = pd.DataFrame({"time": times, "mote": np.arange(6).repeat(len(house.seconds))})
    log[house.names] = house.values.reshape(-1, 2).round(2)
    log.to_csv(folder / "log.csv", index=False)
    for name, rows in ("a.txt.gz", log[log.mote < 3]), ("b.txt.gz", log[log.mote >= 3]):
        bare = rows.to_csv(sep=" ", header=False, index=False).replace('"', "")
        (folder / name).write_bytes(gzip.compress(bare.encode()))
    station = log.drop(columns="mote").set_axis(["time", "TempOB", "RH_OB"], axis=1)
    station.loc[::500, "RH_OB"] = 9999
    station.to_csv(folder / "station.txt", index=False)
    blobs = np.random.default_rng(0).normal([[0, 0], [20, 0], [10, 20]], 2, (500, 3, 2))
    pd.DataFrame(blobs.reshape(-1, 2).round(3), columns=["x", "y"]).to_csv(
        folder / "data.csv", index=False
    )


def edit(path, changes):
    settings = tomllib.loads(path.read_text())
    for key, value in changes.items():
        settings[key] = settings[key] | value if isinstance(value, dict) else value
    path.write_text(tomlkit.dumps(settings))


def test_the_tutorial_ends_in_an_alarm(tmp_path):
    terminal = Terminal(tmp_path)
    init, check, flash, watch, provoke, events = blocks(TUTORIAL, "sh")
    (changes,) = blocks(TUTORIAL, "toml")
    init.check(terminal.type(init.code))
    desk = terminal.folder
    edit(desk / "fleet.toml", tomllib.loads(changes.code))
    check.check(terminal.type(check.code))

    # From here, hurried virtual boards stand in for the Picos.
    (desk / "desk_sensor.py").write_text(DESK_SENSOR)
    stand_ins = {"board": "unix", "links": [{"kind": "loopback"}], "files": ["desk_sensor.py"]}
    stand_ins |= {"sensors": [{"kind": "function", "module": "desk_sensor"}]}
    hurried = {"interval": "200ms", "epoch": "4s", "round": "50ms"}
    # However slow the machine is, they are still learning, as the reader's are.
    edit(desk / "fleet.toml", stand_ins | hurried | {"verdict": {"learning_readings": 30_000}})

    def agree():
        shared = "SELECT count(DISTINCT mote) FROM models WHERE motes = 2 GROUP BY digest"
        wait_for(lambda: (2,) in query(desk / "fleet.db", shared))

    def hold_a_sensor():
        (boards.files(1) / "held").touch()
        wait_for((desk / "alarms.jsonl").exists)

    def clear():
        latest = "SELECT alarm, max(line) FROM readings GROUP BY mote"
        wait_for(lambda: not any(alarm for alarm, _ in query(desk / "fleet.db", latest)))

    with virtual_boards(desk / "boards", 2) as boards:
        flash.check(terminal.type(flash.code.strip() + VIRTUAL_PORTS).replace("unix", "pico"))
        watch.check(terminal.watch(watch.code.strip() + VIRTUAL_PORTS, agree))
        provoke.check(terminal.watch(provoke.code.strip() + VIRTUAL_PORTS, hold_a_sensor))
        (boards.files(1) / "held").unlink()
        terminal.watch("motewise monitor" + VIRTUAL_PORTS, clear)
    events.check(terminal.type(events.code))


@each([page for page in PAGES if blocks(page, "sh") and page not in (TUTORIAL, WALK_THROUGH)])
def test_commands_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_samples(tmp_path)
    if name := SHOWN_FILES.get(str(page.relative_to(DOCS))):
        (tmp_path / name).write_text(blocks(page, "toml")[0].code)
    for block in blocks(page, "sh"):
        block.check("".join(map(run_here, block.code.splitlines())))


@each([page for page in PAGES if host_python(page)])
def test_python_prints_what_is_shown(page, capsys):
    for block in host_python(page):
        exec(compile(block.code, page.name, "exec"), {})
        block.check(capsys.readouterr().out)


@pytest.mark.parametrize("shown", ["", "3 motes\n", "... 2 motes\n", "4 motes\n"])
def test_other_output_than_is_shown_fails(shown):
    with pytest.raises(AssertionError, match="but the manual shows"):
        Block("sh", "motewise sim", shown).check("4 motes\nagree\n")


@each(PAGES)
def test_no_output_stands_without_its_example(page):
    examples = [block for block in blocks(page, "sh", "python") if block.shown]
    assert len(examples) == page.read_text().count("```output")
    assert all(block.shown.strip(". \n") for block in examples)


@each(PAGES)
def test_commands_that_are_not_run_have_their_options(page):
    for command, rest in re.findall(r"(?:^    |`)motewise (\w+)([^`\n]*)", page.read_text(), re.M):
        for option in re.findall(r" (--[\w-]+)", rest):
            assert f" {option} " in run_here(f"motewise {command} --help"), (command, option)


def links(page):
    found = re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text())
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@each(PAGES)
def test_links_resolve(page):
    for target, anchor in links(page):
        assert target.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]


def test_the_readme_links_to_every_page():
    assert set(DOCS.rglob("*.md")) <= {target for target, _ in links(ROOT / "README.md")}


# A page may leave out the package's own folder.
SOURCE_ROOTS = [
    ROOT / top for top in ("", "firmware/motewise", "sim/motewise_sim", "host/motewise_host")
]
USERS_PATHS = {"boot.py", "main.py", "my_sensor.py", "boards/board3/"}
SOURCE_PATH = re.compile(r"[` ]([\w/]+\.py|[\w/]+/(?=`)|(?:boards|sweeps)/[\w/]+\.(?:toml|js))[` ]")


@each(PAGES)
def test_source_paths_and_python_names_exist(page):
    text = page.read_text()
    for path in set(SOURCE_PATH.findall(text)) - USERS_PATHS:
        assert any((root / path).exists() for root in SOURCE_ROOTS), path
    for name in re.findall(r"`(motewise_(?:host|sim)\.[\w.]+)`", text):
        pkgutil.resolve_name(name)


def test_pages_that_the_source_names_exist():
    folders = "firmware", "sim", "host", "boards"
    sources = [path.read_text() for top in folders for path in (ROOT / top).rglob("*.py")]
    named = set(re.findall(r"docs/[\w/-]+\.md", "".join(sources)))
    assert named and not [page for page in named if not (ROOT / page).exists()]
