import io
import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from motewise_host import cli
from motewise_host.flash import target
from motewise_host.serial import discover
from virtual_fleet import Wire, virtual_boards


@dataclass
class Result:
    status: int
    cause: str
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def no_real_boards(monkeypatch):
    """Whatever is plugged into this machine is not the tests' to touch."""
    monkeypatch.setattr(discover.list_ports, "comports", list)
    monkeypatch.setattr(discover, "boot_drives", list)
    monkeypatch.setenv("MOTEWISE_IMAGES", "file:///nowhere")


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command in this process, which saves starting Python, with `answers` on stdin."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, answers=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(answers))
        return Result(*cli.run(list(map(str, arguments))), *capfd.readouterr())

    return run


@pytest.fixture
def rack(tmp_path, run):
    """`rack(3)` starts a virtual fleet's folder and that many blank boards."""
    with ExitStack() as stack:

        def start(count=1):
            assert run("init", ".", "--board", "unix").status == 0
            fleet = tmp_path / "fleet.toml"
            fleet.write_text(fleet.read_text().replace('interval = "250ms"', 'interval = "50ms"'))
            return stack.enter_context(virtual_boards(tmp_path / "boards", count))

        yield start


@pytest.fixture
def wire(tmp_path):
    wires = []

    def make(name):
        wires.append(Wire(tmp_path / name))
        return wires[-1]

    yield make
    for each in wires:
        each.close()


@pytest.fixture
def watch(run):
    """Runs `monitor` while `scene` plays in another thread, and then presses Ctrl-C."""

    def watch(scene, *arguments):
        def play():
            try:
                scene()
            finally:
                os.kill(os.getpid(), signal.SIGINT)

        with ThreadPoolExecutor() as pool:
            playing = pool.submit(play)
            result = run("monitor", *arguments)
            playing.result()
        assert result.status == 0, result
        return result

    return watch


@pytest.fixture
def impatient(monkeypatch):
    """For tests that wait for a prompt that never comes."""
    monkeypatch.setattr(target, "PROMPT_PATIENCE_S", 1)
    monkeypatch.setattr(target, "OPEN_PATIENCE_S", 0.2)
