"""With nothing in numba's cache, kernels are interpreted, and compiled by a second process."""

import os
import pickle
import subprocess
import sys
from array import array

import numpy as np
import pytest

from motewise.base._cpython_plain import GaveUp, attempt

KERNELS = """
from motewise.base.kernel import ptr8, routine

@routine
def count(w, times):
    for _ in range(times):
        w[0] += 1
    return w[0]

@routine
def count_squared(w, times):
    for _ in range(times):
        count(w, times)
    return w[0]

@routine
def overfill(w, data):
    w[0] += 1
    ptr8(data)[0] = 0x1234
    return 7 // (w[0] - 1)
"""
HEAD = "import sys; from array import array; from motewise_kernels import *; w = array('q', [0])\n"
JOBS = """
import numpy as np
from motewise_sim import Birch, pens, replay, simulate

points = np.random.default_rng(0).normal(size=(400, 2)) + np.arange(400)[:, None] % 3 * 6
by_mote = np.split(points, 4)
birch = Birch(n_clusters=3, max_entries=50).fit(points)
results = [
    simulate(by_mote).summary(),
    replay(by_mote, interval=300, epoch=4 * 3600).summary(),
    [birch.labels_, birch.cluster_centers_, birch.subcluster_radii_],
    pens(points, eps=0.8, min_points=5, peers=4).labels,
]
"""
NEVER_COMPILE = """
import pickle, sys
from motewise.base._cpython_kernels import Kernel
Kernel._should_stop = lambda *_: False
"""


@pytest.fixture
def run(tmp_path):
    """Runs a program, and waits until all that it has started is gone too."""
    (tmp_path / "motewise_kernels.py").write_text(KERNELS)
    variables = {"MOTEWISE_COMPILE": "", "NUMBA_CACHE_DIR": str(tmp_path / "kept")}

    def run(program):
        # Its children inherit the pipe, whose end thus comes with that of the last.
        reader, writer = os.pipe()
        keep_open = (
            "import functools, subprocess\n"
            f"subprocess.Popen = functools.partial(subprocess.Popen, pass_fds=[{writer}])\n"
        )
        command = [sys.executable, "-c", keep_open * ("motewise_kernels" in program) + program]
        options = {"cwd": tmp_path, "env": os.environ | variables, "pass_fds": [writer]}
        printed = subprocess.check_output(command, timeout=300, **options)
        os.close(writer)
        with open(reader, "rb") as pipe:
            pipe.read()
        return printed

    return run


def test_interpreted_jobs_give_the_results_of_compiled_ones_and_need_no_numba(run):
    end = "sys.stdout.buffer.write(pickle.dumps((results, 'numba' in sys.modules)))"
    interpreted, has_numba = pickle.loads(run(NEVER_COMPILE + JOBS + end))
    compiled = {}
    exec(JOBS, compiled)
    np.testing.assert_equal(interpreted, compiled["results"])
    assert not has_numba


def test_a_kernel_that_took_time_is_compiled_for_the_next_run_and_a_brief_one_is_not(run, tmp_path):
    brief = HEAD + "print(count(w, 10), 'numba' in sys.modules)"
    assert run(brief) == b"10 False\n" and not (tmp_path / "kept").exists()
    run(HEAD + "while count.spent < 0.03: count(w, 1000)")
    hits = "print(count(w, 10), sum(count.dispatcher.stats.cache_hits.values()))"
    assert run(HEAD + hits) == b"10 1\n"


def test_a_call_that_would_take_minutes_starts_over_as_machine_code(run):
    assert run(HEAD + "print(count_squared(w, 50_000))") == b"2500000000\n"


def test_a_long_job_goes_on_with_a_draft_until_the_other_process_has_compiled(run):
    program = """
count(array('q', [0] * 10**6), 1)  # too large to interpret
print(count._draft is not None)
calls = 0
while not count.dispatcher.overloads:
    calls += 1
    count(w, 1000)
print(w[0] == 1000 * calls, sum(count.dispatcher.stats.cache_hits.values()))
"""
    assert run(HEAD + program) == b"True\nTrue 1\n"


ASK = """
import signal, time
from motewise.base import _cpython_background as background
def ask():
    background.request(count, (w, 1))
    return background._process
"""


def test_the_other_process_waits_for_that_of_another_job(run, tmp_path):
    program = """
from filelock import FileLock
with FileLock('kept/compiling.lock'):
    process = ask()
    time.sleep(3)
    print(process.poll(), count._may_be_cached())
"""
    assert run(HEAD + ASK + program) == b"None False\n"
    assert list((tmp_path / "kept").rglob("*.count-*.nbi"))


def test_ctrl_c_ends_the_other_process_without_a_core_dump(run):
    program = """
import os
signal.signal(signal.SIGINT, signal.default_int_handler)
process = ask()
while not os.path.exists('kept/compiling.lock'):
    time.sleep(0.01)
while process.poll() is None:  # it is lost if it lands in an import's clean-up
    process.send_signal(signal.SIGINT)
    time.sleep(0.5)
print(process.returncode)
"""
    assert run(HEAD + ASK + program) == b"1\n"


def test_leaving_the_other_process_behind_raises_no_warning(run):
    warn = "import warnings; warnings.simplefilter('error'); sys.stderr = sys.stdout\n"
    assert run(HEAD + ASK + warn + "ask()") == b""


def test_what_python_refuses_is_done_once_as_machine_code_does_it(run):
    assert run(HEAD + "data = bytearray(1); print(overfill(w, data), w[0], data[0])") == b"0 1 52\n"


def test_an_interrupted_attempt_leaves_its_buffers_as_they_were():
    def fill(words, table):
        words[0] = table[1, 1] = 5
        for _ in range(1):
            pass

    def interrupt():
        raise KeyboardInterrupt

    words, table = array("i", [1]), np.ones((2, 2))
    with pytest.raises(KeyboardInterrupt):
        attempt(fill, (words, table), 0, interrupt)
    assert words[0] == 1 and (table == 1).all()


def test_numpys_narrow_words_are_widened_and_its_unsigned_ones_left_to_numba():
    def square(words, by):
        return words[0] * by

    big = np.full(1, 2**30, np.int32)
    assert attempt(square, (big, big[0]), np.inf, None) == 2**60
    with pytest.raises(GaveUp):
        attempt(square, (big.astype(np.uint64), 1), np.inf, None)
