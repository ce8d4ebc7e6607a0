import errno
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from motewise_host import cli
from motewise_host.text import kinds, terminal, units, writing
from motewise_sim.errors import InputError


@pytest.mark.parametrize("arguments", [["--help"], ["sim", "--help"], ["sweep", "-h"], []])
def test_help_has_an_example_and_imports_nothing_heavy(motewise, arguments):
    done = motewise(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "Example" in done.stdout, "typer" in imported) == (0, True, True)
    assert not imported & {"numba", "numpy", "duckdb", "matplotlib", "pydantic", "rich", "scipy"}


def test_version(motewise):
    assert motewise("--version").stdout.startswith("motewise 0.")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["simulate"], "No such command"),
        (["sim", "--los", "1"], "--loss"),
        (["sim", "-k", "many"], "-k"),
        (["sim", "--topology", "star\x1b[2J"], "small-world"),
        (["sweep"], "SWEEP.toml"),
    ],
)
def test_a_usage_error_is_one_line(motewise, arguments, cause):
    done = motewise(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and done.stderr.removesuffix("\n").isprintable()


def wrapped_interrupt():
    error = RuntimeError("Query interrupted")
    error.__cause__ = KeyboardInterrupt()
    return error


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (OSError(errno.ENOSPC, "No space left", "out.csv"), (1, "out.csv: No space left")),
        (MemoryError(), (1, "out of memory")),
        (KeyboardInterrupt(), (130, "interrupted")),
        (wrapped_interrupt(), (130, "interrupted")),
    ],
)
def test_failures_become_a_status_and_a_cause(monkeypatch, error, outcome):
    def fail(*paths, **inputs):
        raise error

    monkeypatch.setattr(writing, "check_writable", fail)
    assert cli.run(["sim"]) == outcome


def test_durations_sizes_and_ranges():
    spellings = ["500ms", "5s", "10m", "2H", "1d", "1h 30min", "2.5"]
    assert [units.duration(s) for s in spellings] == [0.5, 5, 600, 7200, 86400, 5400, 2.5]
    assert [units.size(s) for s in ["4096", "80k", "80 kB", "1.5MiB"]] == [
        *(4096, 81920, 81920, 1572864)
    ]
    assert units.ranges(["a=b=-40:8.5e1"]) == {"a=b": (-40, 85)}


@pytest.mark.parametrize("text", ["", "0", "-5s", "soon", "nan", "5x", "1e999", "9" * 400])
def test_bad_amounts_are_refused(text):
    for parse in (units.duration, units.size):
        with pytest.raises(InputError):
            parse(text)


@pytest.mark.parametrize("text", ["t", "t=1", "=1:2", "t=2:1", "t=0:inf", "t=a:b"])
def test_bad_ranges_are_refused(text):
    with pytest.raises(InputError, match="--range"):
        units.ranges([text])


def test_users_text_stays_text():
    assert terminal.harmless("Küche\x1b[2J\n\u202e") == "Küche\\x1b[2J\\n\\u202e"
    cells = ["=1+1", "@a", "-2+3", "-2.5", "north"]
    assert [*map(terminal.spreadsheet_text, cells)] == ["'=1+1", "'@a", "'-2+3", "-2.5", "north"]


def test_json_is_strict(capsys):
    terminal.print_json({"a": np.array([1.5, np.nan]), "b": np.int32(2), "c": Path("x")})
    assert json.loads(capsys.readouterr().out) == {"a": [1.5, None], "b": 2, "c": "x"}


def test_an_output_appears_whole_or_not_at_all(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), writing.output_file(path) as file:
        file.write("half")
        raise KeyboardInterrupt
    assert (os.listdir(tmp_path), path.read_text()) == (["out.csv"], "old")
    (link := tmp_path / "link").symlink_to(path)
    with writing.output_file(link) as file:
        file.write("new")
    assert (link.is_symlink(), path.read_text()) == (True, "new")


def test_outputs_are_checked_before_the_work(tmp_path):
    log = tmp_path / "log.csv"
    for path, cause in (tmp_path, "folder"), (tmp_path / "no/out", "No such"), (log, "reads"):
        with pytest.raises(InputError, match=cause):
            writing.check_writable((path, kinds.PAGE), inputs=[log])
    assert not os.listdir(tmp_path)


def test_progress_shows_on_a_terminal_only():
    code = "from motewise_host.text.terminal import progress\n"
    code += "with progress('[/]Work', 4) as u: u(3)"
    command = [sys.executable, "-c", code]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    screen, line = pty.openpty()
    subprocess.run(command, stderr=line, env=os.environ | {"TERM": "xterm"}, check=True)
    shown = os.read(screen, 65536)
    os.close(screen), os.close(line)
    assert b"[/]Work" in shown and b"75%" in shown


def test_compiling_is_announced_once_and_only_when_it_happens(tmp_path):
    (script := tmp_path / "kernels.py").write_text(
        "from motewise.base.kernel import routine\n"
        "from motewise_host.text import terminal\nterminal.announce_compiling()\n"
        "@routine\ndef twice(x): return 2 * x\ntwice(1), twice(1.5)\n"
    )
    runs = [subprocess.run([sys.executable, script], capture_output=True) for _ in range(2)]
    assert [run.stderr.count(b"Compiling") for run in runs] == [1, 0]
