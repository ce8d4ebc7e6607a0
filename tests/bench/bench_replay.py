"""Verdicts beside river's HalfSpaceTrees: how good they are, and how fast, in CPU time."""

import csv
import gzip
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
from river.anomaly import HalfSpaceTrees
from sklearn.metrics import average_precision_score, roc_auc_score

from motewise_sim import replay
from motewise_sim.greenhouse import Greenhouse
from support import DATA
from timing import MOTEWISE, measure

PEER_PROGRAM = """
import csv
from collections import defaultdict
from river.anomaly import HalfSpaceTrees

forests = defaultdict(lambda: HalfSpaceTrees(limits={0: (-10, 40)}, seed=1))
with open("log.csv") as log, open("theirs.csv", "w") as out:
    for row in csv.DictReader(log):
        forest, reading = forests[row["mote"]], {0: float(row["temperature"])}
        print(row["time"], row["mote"], forest.score_one(reading), sep=",", file=out)
        forest.learn_one(reading)
"""


def timed(job):
    began = time.process_time()
    return job(), time.process_time() - began


def half_space_trees(rows, motes):
    """A forest per mote. It is spared the scaling to 0..1 that it needs."""
    scaled = (rows - rows.min(axis=0)) / np.ptp(rows, axis=0)
    readings = [dict(enumerate(row)) for row in scaled.tolist()]
    forests = {mote: HalfSpaceTrees(seed=1) for mote in set(motes.tolist())}
    owners = [forests[mote] for mote in motes.tolist()]

    def run():
        scores = []
        for forest, reading in zip(owners, readings, strict=True):
            scores.append(forest.score_one(reading))
            forest.learn_one(reading)
        return np.array(scores)

    scores, seconds = timed(run)
    return scores, len(rows) / seconds


def speed(name, rate, peer_rate):
    print(f"  {name:<34}{rate:>9,.0f} readings/s, {rate / peer_rate:.2f} x HalfSpaceTrees")


def telosb():
    table = np.loadtxt(DATA / "telosb" / "singlehop.csv", delimiter=",", skiprows=1)
    rows, motes, scored = table[:, 3:5], table[:, 1], table[:, 0] > 360
    events = table[scored, 5] == 1
    runs = [timed(lambda: replay(rows, motes=motes, interval=5, epoch=600)) for _ in range(3)]
    peers = [half_space_trees(rows, motes) for _ in range(3)]
    result = runs[0][0]
    print("TelosB, 4 motes")
    for name, scores in ("motewise", result.scores), ("HalfSpaceTrees", peers[0][0]):
        area = roc_auc_score(events, scores[scored])
        precision = average_precision_score(events, scores[scored])
        print(f"  {name:<16}ROC AUC {area:.3f}, average precision {precision:.3f}")
    alarms = result.alarms[scored]
    print(
        f"  alarms on {alarms[events].mean():.0%} of events, {alarms[~events].mean():.2%} of rest"
    )
    speed("--epoch 10m", len(rows) / min(s for _, s in runs), max(rate for _, rate in peers))


def intel():
    cells = []
    for path in sorted((DATA / "intel").glob("Node*.txt.gz")):
        with gzip.open(path, "rt") as lines:
            cells += [line.split() for line in lines]
    times = np.array([f"{row[0]}T{row[1]}" for row in cells], "datetime64[ms]")
    table = np.array([row[3:] for row in cells], float)
    motes, healthy = table[:, 0], times < np.datetime64("2004-03-18")
    for dims in 2, 4:
        rows = table[:, 1 : 1 + dims]
        result, seconds = timed(lambda rows=rows: replay(rows, motes=motes, times=times))
        hours, degrees, held = [], [], []
        for own in result.rows_by_mote().values():
            if (rows[own, 0] > 120).any():
                first = np.flatnonzero(~result.alarms[own])[-1] + 1  # of the alarm that never ends
                top = np.flatnonzero(rows[own, 0] > 120)[0]
                hours.append((times[own[top]] - times[own[first]]) / np.timedelta64(1, "h"))
                degrees.append(rows[own[first], 0])
                held.append(result.alarms[own][rows[own, 0] > 60].mean())
        print(f"Intel lab, 9 motes, {dims} features")
        print(
            f"  {len(hours)} fail, alarmed for good {min(hours):.1f} to {max(hours):.0f} h"
            f" (median {np.median(hours):.0f}) before 120 °C, at a median of"
            f" {np.median(degrees):.0f} °C; on at least {min(held):.2%} of readings over 60 °C"
        )
        print(f"  alarms on {result.alarms[healthy].mean():.2%} of the healthy weeks' readings")
        speed(
            "default epochs", len(rows) / seconds, half_space_trees(rows[:20000], motes[:20000])[1]
        )


def house():
    """Ten-minute means: every reading is a tick, and is told to the neighbours."""
    with gzip.open(DATA / "healthy" / "house.csv.gz", "rt") as lines:
        (_, *motes), *days = islice(csv.reader(lines), 8557)
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "log.csv").open("w") as log:
            rows = [(row[0], *cell) for row in days for cell in zip(motes, row[1:], strict=True)]
            csv.writer(log).writerows([("time", "mote", "temperature"), *rows])
        command = MOTEWISE, "replay", "log.csv", "--verdicts", "ours.csv"
        ours = measure(*command, repeats=3, cwd=folder).cpu_s
        theirs = measure(sys.executable, "-c", PEER_PROGRAM, repeats=3, cwd=folder).cpu_s
    print(f"A house, 9 motes, {len(rows):,} readings of one feature")
    speed(f"start to exit, {ours:.1f} s", len(rows) / ours, len(rows) / theirs)


def greenhouse():
    print("Greenhouse, 12 motes, a reading every 5 minutes")
    week = Greenhouse(12, 7).values.reshape(-1, 2)
    peer_rate = half_space_trees(week, np.arange(len(week)) // (7 * 288))[1]
    for name, days, epoch in ("2 days, --epoch 10m", 2, 600), ("90 days, default epochs", 90, None):
        values = Greenhouse(12, days, seasons=True).values
        result, seconds = timed(lambda v=values, e=epoch: replay(v, interval=300, epoch=e))
        speed(name, len(result.scores) / seconds, peer_rate)
    print(f"  alarms on {result.alarms.mean():.3%} of 90 healthy days' readings")


replay(Greenhouse(3, 1.2).values, interval=300, epoch=7200)  # loads the kernels
if DATA.is_dir():
    telosb()
    intel()
    house()
else:
    print(f"Skipping the public logs: no data at {DATA}; set MOTEWISE_DATA")
greenhouse()
