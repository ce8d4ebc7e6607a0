"""The compiled bundle in real processes, over real UDP on loopback."""

import json
import os
import signal
import subprocess
import time

import pytest

from boards.fleet import config_files
from motewise_host.boards import bundle
from motewise_sim import unix_port


class Process:
    def __init__(self, folder):
        self.folder = folder
        self.start()

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.running = subprocess.Popen(
                [unix_port.executable(), "-X", "heapsize=400K", "main.py"],
                cwd=self.folder,
                env={"MICROPYPATH": "lib"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def events(self, name):
        lines = (self.folder / "log").read_text().split("\n")[:-1]
        found = (line.partition(" ") for line in lines if line.endswith("}"))
        return [json.loads(body) for event, _, body in found if event == name]

    def stop(self, how=signal.SIGKILL):
        self.running.send_signal(how)
        self.running.wait()


@pytest.fixture
def fleet(tmp_path):
    started = []

    def start(count):
        key = os.urandom(16).hex()  # the port follows from it
        for number in range(len(started), len(started) + count):
            periods = {"round_ms": 100, "epoch_ms": 8000, "interval_ms": 100}
            files = config_files("unix", number, {"checkpoint_ms": 2000}, key, **periods)
            bundle.write(bundle.build("host") | files, tmp_path / str(number))
            started.append(Process(tmp_path / str(number)))
        return started[-count:]

    yield start
    for process in started:
        process.stop()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return result


def shared_epochs(processes, after=0):
    whole = [
        {(m["epoch"], m["digest"]) for m in p.events("model") if m["motes"] == len(processes)}
        for p in processes
    ]
    return [epoch for epoch, _ in set.intersection(*whole) if epoch > after]


def test_eight_processes_agree_and_one_comes_back_with_its_summary(fleet):
    eight, others = fleet(8), fleet(2)
    epoch = max(wait_for(lambda: shared_epochs(eight)))
    wait_for(lambda: eight[5].events("checkpoint"))
    eight[5].stop()
    saved = eight[5].events("checkpoint")[-1]["weight"]
    eight[5].start()
    wait_for(lambda: shared_epochs(eight, epoch + 1))
    first, second = eight[5].events("boot")
    assert second["restored"] >= saved > 0
    assert first["mote"] == second["mote"] and first["boot"] != second["boot"]
    assert max(model["motes"] for process in eight for model in process.events("model")) == 8
    assert shared_epochs(others) and not any(p.events("error") for p in eight)

    eight[0].stop(signal.SIGINT)
    assert eight[0].events("stopped") and eight[0].running.returncode == 0
