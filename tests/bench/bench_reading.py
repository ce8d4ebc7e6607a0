"""Reading a table of a million rows, beside pandas.read_csv, in CPU seconds."""

import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from motewise_host.tables.source import Source
from motewise_host.tables.table import read_table

ROWS = 1_000_000


def least(work):
    return min(timeit.repeat(work, timer=time.process_time, repeat=5, number=1))


def compare(label, frame, path, is_log):
    frame.to_csv(path, index=False)
    ours = least(lambda: read_table(Source([path]), motes=is_log, times=is_log))
    theirs = least(lambda: pd.read_csv(path, parse_dates=["time"] * is_log))
    print(f"{label:32}{ours:10.2f}{theirs:8.2f}{ours / theirs:7.1f}", flush=True)


def main():
    values = np.random.default_rng(0).normal(20, 5, (ROWS, 4)).round(2)
    points = pd.DataFrame(values, columns=list("abcd"))
    minutes, motes = np.divmod(np.arange(ROWS), 50)
    log = points.assign(time=np.datetime64("2025-01-01T00:00") + minutes, mote=motes)
    print(f"\n{'1,000,000 rows, CPU s':32}{'motewise':>10}{'pandas':>8}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        compare("4 features", points, path, False)
        compare("time, mote and 4 features", log[["time", "mote", *"abcd"]], path, True)


if __name__ == "__main__":
    main()
