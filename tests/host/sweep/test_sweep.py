import contextlib
import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from motewise_host import cli
from motewise_host.cli import program
from motewise_host.sweep import plan as planning
from motewise_host.sweep import synthetic
from motewise_host.sweep.measures import summarise
from motewise_host.sweep.run import perform
from motewise_sim.simulation import simulate
from support import ROOT

MOTEWISE = Path(sys.executable).with_name("motewise")
SWEEP = """
data = "log.csv"
seeds = 8
[options]
k = 2
mote_column = "node"
[grid]
topology = ["ring", "grid"]
loss = [0, 0.3]
"""
RUNS = 32
READINGS = {mote: [mote % 2 * 10 + n / 8 for n in range(4)] for mote in range(16)}


def read_plan(path):
    return planning.read_plan(path, program.app, program.run)


def write_sweep(folder, text=SWEEP):
    rows = "".join(f"{mote},{x}\n" for mote, values in READINGS.items() for x in values)
    (folder / "log.csv").write_text("node,x\n" + rows)
    (folder / "sweep.toml").write_text(text)
    return folder / "sweep.toml"


def start(folder, *more, **options):
    command = [MOTEWISE, "sweep", "sweep.toml", "--out", "out.csv", "--json", *more]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=folder, **pipes, **options)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    write_sweep(folder)
    out, err = start(folder, "--jobs", "2", "--report", "out.html").communicate()
    assert json.loads(out)["runs"] == RUNS, err
    return folder


def test_a_row_for_each_run_in_the_grids_order_and_a_plot(finished):
    with open(finished / "out.csv") as file:
        rows = list(csv.DictReader(file))
    assert [(row["topology"], row["loss"], row["seed"]) for row in rows] == [
        (topology, loss, str(seed))
        for topology in ("ring", "grid")
        for loss in ("0", "0.3")
        for seed in range(1, 9)
    ]
    same = simulate(READINGS, k=2, features=["x"], topology="grid", loss=0.3, seed=8)
    assert (rows[-1]["digest"], rows[-1]["rounds"]) == (same.digest, str(same.rounds))
    assert (finished / "out.png").read_bytes().startswith(b"\x89PNG")
    assert "frames_per_mote" in (finished / "out.html").read_text(encoding="utf-8")


def test_ctrl_c_leaves_no_process_and_the_sweep_resumes_to_the_same_rows(finished, tmp_path):
    write_sweep(tmp_path)
    sweep = start(tmp_path, "--jobs", "1", start_new_session=True)
    wait_for((tmp_path / "out.csv.partial").exists)
    children = psutil.Process(sweep.pid).children(recursive=True)
    os.killpg(sweep.pid, signal.SIGINT)
    _, err = sweep.communicate()
    assert (sweep.returncode, "Traceback" in err) == (130, False)
    assert sorted(os.listdir(tmp_path)) == ["log.csv", "out.csv.partial", "sweep.toml"]
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            wait_for(lambda child=child: child.status() == psutil.STATUS_ZOMBIE)

    out, _ = start(tmp_path, "--jobs", "1").communicate()
    assert 0 < json.loads(out)["reused"] < RUNS
    assert (tmp_path / "out.csv").read_text() == (finished / "out.csv").read_text()
    assert not (tmp_path / "out.csv.partial").exists()


def test_a_cluster_that_loses_a_worker_gives_the_same_rows(finished, tmp_path):
    pytest.importorskip("distributed")
    write_sweep(tmp_path)
    contact = tmp_path / "scheduler.json"
    common = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    processes = []

    def launch(role, *more):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *common, *more]
        command += ["--scheduler-file", contact]
        (home := tmp_path / f"home{len(processes)}").mkdir()
        environment = os.environ | {"TMPDIR": str(home)}
        processes.append(
            subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.DEVNULL)
        )
        return home

    try:
        launch("scheduler", "--port", "0")
        homes = [launch("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        wait_for(lambda: contact.exists() and contact.read_text().strip().endswith("}"))
        processes.append(start(tmp_path, "--scheduler", json.loads(contact.read_text())["address"]))
        wait_for(lambda: list(homes[0].glob("motewise-*")))  # it is in the middle of a run
        processes[1].kill()
        _, err = processes[-1].communicate()
        assert processes[-1].returncode == 0, err
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert (tmp_path / "out.csv").read_text() == (finished / "out.csv").read_text()


def test_a_run_is_repeated_only_if_its_settings_or_data_change(tmp_path):
    def keys(text=SWEEP, more_data=""):
        path = write_sweep(tmp_path, text)
        with open(tmp_path / "log.csv", "a") as log:
            log.write(more_data)
        return {run.key for run in read_plan(path).runs}

    assert keys() < keys(SWEEP.replace("0.3]", "0.3, 0.5]"))
    assert not keys() & keys(SWEEP.replace("k = 2", "k = 3"))
    assert not keys() & keys(more_data="1,1\n")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("k = 2", "k = ", "not valid TOML"),
        ("k = 2", "lose = 2", "no option 'lose'; did you mean 'loss'"),
        ("k = 2", 'k = "two"', "-k"),
        ("k = 2", "cold = 1", "cold must be true or false"),
        ("k = 2", 'report = "r.html"', "set by the sweep itself"),
        ('"grid"]', '"star"]', "small-world"),
        ("[0, 0.3]", "0.3", "grid.loss"),
        ("[0, 0.3]", "[7]", "loss = 7, seed = 1: --loss must be from 0 to 1"),
        ("log.csv", "absent.csv", "cannot read"),
        ("seeds = 8", "seeds = 0", "seeds must be"),
        ("seeds = 8", "seeds = 50000", "200,000 runs; the limit"),
        ("seeds = 8", "version = 2", "version"),
        ("seeds = 8", "motes = 2", "motes: no such key"),
        ("seeds = 8", 'command = "flash"', "command"),
        ('data = "log.csv"', 'synthetic = {kind = "moons"}', "synthetic.kind"),
    ],
)
def test_a_bad_sweep_gets_one_line(tmp_path, old, new, cause):
    path = write_sweep(tmp_path, SWEEP.replace(old, new))
    status, said = cli.run(["sweep", str(path), "--out", str(tmp_path / "out.csv"), "--jobs", "1"])
    assert status == 2 and cause in said and "\n" not in said
    assert sorted(os.listdir(tmp_path)) == ["log.csv", "sweep.toml"]


def test_a_run_that_does_not_converge_is_a_row(tmp_path):
    plan = read_plan(write_sweep(tmp_path, SWEEP.replace("k = 2", "max_rounds = 1")))
    row, has_result = perform(plan.runs[0], plan.inputs)
    assert (has_result, row["converged"], "did not agree" in row["error"]) == (True, "false", True)


def test_a_replay_gets_the_file_it_must_write_from_the_sweep(tmp_path):
    text = 'command = "replay"\ndata = "log.csv"\n[grid]\ninterval = ["1m"]\n'
    plan = read_plan(write_sweep(tmp_path, text))
    row, _ = perform(plan.runs[0], plan.inputs)
    assert (row["interval"], row["motes"], row["readings"]) == ("1m", "16", "64")
    assert "alarmed" in summarise(plan.file, [row]).measures
    assert sorted(os.listdir(tmp_path)) == ["log.csv", "sweep.toml"]


def test_outliers_pull_the_plain_mean_off_in_proportion():
    recipe = synthetic.recipe({"kind": "outliers", "delta": 20})
    points, labels = recipe.make(1)
    errors = recipe.measure(
        points, labels, {"robust_mean": points[points[:, 1] < 10].mean(axis=0).tolist()}
    )
    assert errors == {"robust_error": 0, "plain_error": pytest.approx(1, abs=0.01)}


@pytest.mark.parametrize("path", sorted(ROOT.glob("sweeps/*.toml")), ids=lambda path: path.stem)
def test_a_shipped_sweeps_first_run_gives_what_it_plots(path):
    plan = read_plan(path)
    row, _ = perform(plan.runs[0], plan.inputs)
    measures = plan.file.plot.y
    assert not row["error"]
    assert all(float(row[y]) >= 0 for y in ([measures] if isinstance(measures, str) else measures))
