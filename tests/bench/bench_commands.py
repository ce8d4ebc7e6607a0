"""Each table command and Python call from start to exit: cold, and warm at three sizes.

The first run has no compiled kernels, as after an install. The second follows at once, while they
may still be compiling.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from motewise_sim.greenhouse import Greenhouse
from timing import MOTEWISE, measure

SIZES = (5_000, 50_000, 500_000)
MOTES = 10
LOAD = "import sys, numpy, motewise_sim as m; x = numpy.load(sys.argv[1] + '.npy'); "


def call(code):
    return lambda table, eps: [sys.executable, "-c", LOAD + code.format(eps=eps), table]


def command(line):
    return lambda table, eps: [MOTEWISE, *line.format(table=f"{table}.csv", eps=eps).split()]


JOBS = {
    "sim": command("sim {table}"),
    "sim --report": command("sim {table} --report out.html"),
    "replay": command("replay {table} --verdicts out.csv"),
    "birch": command("birch {table} -k 10 --labels out.txt"),
    "pens": command("pens {table} --eps {eps} --min-points 10 --peers 16 --labels out.txt"),
    "init --from": command("init {table}.fleet --board esp32 --sensor sht3x --from {table}"),
    "simulate()": call("m.simulate(x)"),
    "replay()": call("m.replay(x, interval=30)"),
    "Birch().fit()": call("m.Birch(n_clusters=10).fit(x.reshape(-1, 2))"),
    "pens()": call("m.pens(x.reshape(-1, 2), eps={eps}, min_points=10, peers=16)"),
}


def write_table(path, rows):
    house = Greenhouse(MOTES, rows / MOTES / 2880, interval_s=30)
    values = house.values.round(2)
    np.save(path, values)
    table = pd.DataFrame(values.reshape(-1, 2), columns=house.names)
    table["mote"] = np.arange(MOTES).repeat(len(house.seconds))
    table["time"] = pd.Timestamp("2027-01-01") + pd.to_timedelta(np.tile(house.seconds, MOTES), "s")
    table.to_csv(f"{path}.csv", index=False)


def timed(job, rows, cache):
    eps = round(30 / rows**0.5, 3)  # about as many neighbours at every size
    variables = {"NUMBA_CACHE_DIR": str(cache), "MOTEWISE_COMPILE": ""}
    run = measure(*job(rows, eps), cwd=cache.parent, env=os.environ | variables)
    for file in cache.parent.glob("*.fleet/*"):
        file.unlink()
    return f"{run.wall_s:.1f} ({run.peak_mb:.0f})"


def wait_for_compiler(folder):
    running = psutil.process_iter(["cwd"])
    psutil.wait_procs([each for each in running if each.info["cwd"] == str(folder.resolve())])


def main(folder):
    for rows in SIZES:
        write_table(folder / str(rows), rows)
    titles = "first", "second", *(f"{n:,} rows" for n in SIZES), f"first, {SIZES[-1]:,}"
    print(f"{'seconds (peak MB)':18}" + "".join(f"{title:>15}" for title in titles))
    for number, (title, job) in enumerate(JOBS.items()):
        small, large = folder / f"kernels{number}", folder / f"kernels{number}large"
        cells = [timed(job, SIZES[0], small), timed(job, SIZES[0], small)]
        wait_for_compiler(folder)
        for rows in SIZES:
            timed(job, rows, small)  # a larger table may need more kernels
            wait_for_compiler(folder)
            cells.append(timed(job, rows, small))
        cells.append(timed(job, SIZES[-1], large))
        wait_for_compiler(folder)
        print(f"{title:18}" + "".join(f"{cell:>15}" for cell in cells), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
