"""No command destroys a user's file, loses one to a closed pipe, or lets a name misbehave."""

import base64
import gzip
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from motewise_host.text import kinds
from released.scenes import SAMPLES
from support import sized

REPLAY = "replay log.csv --interval 1m --tolerances none"
PENS = "pens log.csv --eps 2 --min-points 3 --peers 2"
SWEEP = "sweep sweep.toml --jobs 1"
WRITERS = {
    "sim log.csv --report out": kinds.PAGE,
    f"{REPLAY} --verdicts out": kinds.VERDICTS,
    f"{REPLAY} --report out": kinds.PAGE,
    "birch log.csv -k 2 --labels out": kinds.LABELS,
    "birch log.csv -k 2 --report out": kinds.PAGE,
    f"{PENS} --labels out": kinds.LABELS,
    f"{PENS} --report out": kinds.PAGE,
    "export fleet.db --out out": kinds.EXPORT,
    "report fleet.db --out out": kinds.PAGE,
    f"{SWEEP} --out out": kinds.SWEEP,
    f"{SWEEP} --out runs.csv --report out": kinds.PAGE,
}
KINDS = {*WRITERS.values(), kinds.PLOT}
CONTROLS = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u202e]")


def write_log(mote="m", features="t,h"):
    rows = np.random.default_rng(0).normal(size=(60, 2)).round(2) + np.arange(60)[:, None] % 2 * 20
    lines = [f"{mote}{n % 2},{t},{h}" for n, (t, h) in enumerate(rows)]
    Path("log.csv").write_text("\n".join([f"mote,{features}", *lines, ""]), "utf-8")


@pytest.fixture(autouse=True)
def inputs(run):
    write_log()
    Path("fleet.db").write_bytes(gzip.decompress((SAMPLES / "fleet.db.gz").read_bytes()))
    Path("sweep.toml").write_text("[grid]\nmotes = [3]\n")


@pytest.mark.parametrize("line", WRITERS)
def test_only_force_replaces_a_file_of_the_users(run, line):
    out = Path("out")
    out.write_text("time,t\n1,20.5\n")
    before = sorted(os.listdir())
    refused = run(*line.split())
    assert refused.status == 2 and re.match("out exists.*--force", refused.cause)
    assert out.read_text() == "time,t\n1,20.5\n" and sorted(os.listdir()) == before
    assert run(*line.split(), "--force").status == 0
    assert {kind for kind in KINDS if kind.is_of_kind(out)} == {WRITERS[line]}


def test_an_earlier_output_or_an_empty_file_is_replaced_but_not_another_kind(run):
    Path("out").touch()
    for _ in range(2):
        assert run(*REPLAY.split(), "--verdicts", "out").status == 0
    assert run("export", "fleet.db", "--out", "out").status == 2


@pytest.mark.parametrize(
    "content",
    [
        "0\n1\n0\n",
        "row,mote,class,verdict,score,alarm,time,reason,feature,value,expected,my notes\n",
        "<!doctype html>\n<title>On motewise</title>",
    ],
    ids=lambda content: content[:12],
)
def test_lookalikes_are_the_users(content):
    Path("mine").write_text(content)
    assert not any(kind.is_of_kind(Path("mine")) for kind in KINDS)


@pytest.mark.parametrize("line", [line for line in WRITERS if "--labels" in line])
def test_labels_are_replaced_until_the_user_corrects_them(run, line):
    assert run(*line.split()).status == run(*line.split()).status == 0
    Path("out").write_text(corrected := "1\n0\n" * 29 + "0\n1\n")
    assert run(*line.split()).status == 2 and Path("out").read_text() == corrected


def test_the_releases_tables_are_earlier_outputs():
    Path("out").write_text("row,mote,class,verdict,score,alarm\n1,a,,learning,0,0\n")
    assert kinds.VERDICTS.is_of_kind(Path("out")) and kinds.EXPORT.is_of_kind(
        SAMPLES / "export.csv"
    )


@pytest.mark.parametrize("name", ["mine.png", "mine.svg", "mine.pdf"])
def test_a_sweep_replaces_its_own_plot_and_no_other(run, name):
    line = [*SWEEP.split(), "--out", "mine.csv", *["--plot", name] * (name != "mine.png")]
    Figure().savefig(name)
    assert run(*line).cause.startswith(f"{name} exists") and not Path("mine.csv").exists()
    assert run(*line, "--force").status == run(*line).status == 0


def test_not_even_force_replaces_an_input(run):
    os.link("log.csv", "alias.csv")
    for line in f"{REPLAY} --verdicts alias.csv", "export fleet.db --out fleet.db-wal":
        assert "already reads" in run(*line.split(), "--force").cause


def test_a_forced_init_keeps_the_key(run):
    assert run("init", ".", "--board", "pico").status == 0
    key = Path("fleet.key").read_bytes()
    assert "--force" in run("init", ".", "--board", "esp32").cause
    assert run("init", ".", "--board", "esp32", "--force").status == 0
    assert '"esp32"' in Path("fleet.toml").read_text() and Path("fleet.key").read_bytes() == key


@pytest.mark.parametrize(
    "line",
    [
        *sized([], ["sim log.csv --json --report out", f"{PENS} --report out"]),
        f"{REPLAY} --report out",
        "birch log.csv -k 2 --labels /dev/stdout --report out",
    ],
)
def test_files_are_written_though_nobody_reads_what_is_said(line):
    reader, writer = os.pipe()
    os.close(reader)
    program = Path(sys.executable).with_name("motewise")
    with open(writer, "wb") as gone:
        assert subprocess.run([program, *line.split()], stdout=gone, stderr=gone).returncode == 0
    assert Path("out").read_text("utf-8").rstrip().endswith("</html>")


@pytest.mark.parametrize(
    "line", [line for line in WRITERS if "log.csv" in line and "labels" not in line]
)
def test_control_characters_in_names_stay_out(run, line):
    write_log("K\u00fc\x1b[2J\x07\x9b\u202e", "t\x1b]0;x\x08,h\x7f")
    assert run(*line.split()).status == 0
    text = Path("out").read_text("utf-8")
    drawn = [base64.b64decode(svg).decode() for svg in re.findall('xml;base64,(.*?)"', text)]
    data = [json.loads(each) for each in re.findall('id="series">(.*?)</script>', text)]
    names = [name for each in data for name in (*each["features"], each["motes"][0]["name"])]
    assert not CONTROLS.search("".join([text, *drawn, *names]))
    assert "\\x1b" in text + "".join(drawn)


def test_init_writes_such_names_so_that_they_load(run):
    write_log(features="t\x1b]0;x\x08,h\x7f")
    assert run("init", ".", "--board", "unix", "--from", "log.csv").status == 0
    text = Path("fleet.toml").read_text("utf-8")
    assert len(tomllib.loads(text)["features"]) == 2 and not CONTROLS.search(text)
