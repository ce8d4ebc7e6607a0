"""A process from start to exit, for the benchmarks."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

MOTEWISE = Path(sys.executable).with_name("motewise")


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    output: bytes


def measure(*command, repeats=1, **options):
    """The quickest of a few runs."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **options
        )
        output = child.stdout.read()
        _, child.returncode, used = os.wait4(child.pid, 0)
        assert child.returncode == 0, command
        wall = time.perf_counter() - start
        runs.append(Timing(wall, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, output))
    return min(runs, key=lambda run: run.cpu_s)
