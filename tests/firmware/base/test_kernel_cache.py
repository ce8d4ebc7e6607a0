"""Compiled kernels are kept between runs, and never outlive what they were made from."""

import os
import subprocess
import sys

import pytest

HEAD = "from motewise.base.kernel import const, routine\n"
SOURCES = {
    "limits": "STEP = const(1)\n",
    "inner": "from limits import STEP\n@routine\ndef bump(x): return x + STEP\n",
    "outer": "from inner import bump\n@routine\ndef twice(x): return 2 * bump(x)\n",
}
PROGRAM = "from outer import twice as f; print(f(10), sum(f.dispatcher.stats.cache_hits.values()))"


@pytest.fixture
def folder(tmp_path):
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(HEAD + source)
    return tmp_path


def start(folder, **variables):
    variables = {"NUMBA_DISABLE_JIT": "0", "NUMBA_CACHE_DIR": str(folder / "kept")} | variables
    command = [sys.executable, "-B", "-c", PROGRAM]
    return subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=subprocess.PIPE)


def result_and_hits(process):
    return tuple(map(int, process.communicate()[0].split()))


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_a_kernel_is_compiled_again_when_its_callee_or_an_imported_constant_changes(folder):
    assert result_and_hits(start(folder)) == (22, 0)
    assert result_and_hits(start(folder)) == (22, 1)
    edit(folder / "limits.py", "const(1)", "const(2)")
    assert result_and_hits(start(folder)) == (24, 0)
    edit(folder / "inner.py", "x + STEP", "x - STEP")
    assert result_and_hits(start(folder)) == (16, 0)


def test_processes_that_start_together_leave_a_sound_cache(folder):
    together = [start(folder) for _ in range(3)]
    assert [result_and_hits(process)[0] for process in together] == [22] * 3
    assert result_and_hits(start(folder)) == (22, 1)


def test_kernels_run_with_nowhere_to_write(folder):
    blocked = folder / "__pycache__"
    blocked.touch()
    nowhere = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(blocked))
    assert result_and_hits(start(folder, **nowhere)) == (22, 0)
    assert not list(folder.rglob("*.nbi"))
