"""Nine faults in healthy logs, through real motes at 30% frame loss, beside three peers.

`TRIALS` is the number of times that each fault is put into each log. A peer alarms on four scores
in a row above a threshold, which is set for each log, in hindsight, to give no more false episodes
than motewise has there, or than 0.4 a mote-month.
"""

import copy
import os
import sys

import numpy as np
import pandas as pd
from river.anomaly import HalfSpaceTrees

import detection
from detection import DAY, WEEK, WINDOWS, around, episodes, is_alarm, outcome
from motewise.verdict.causes import SITE_REASON
from support import DATA

TRIALS = int(os.environ.get("TRIALS", 18))


def rolling_z(table, mote, start, memory=None):
    """A peer gives one mote's scores from `start`. It may keep the clean run in `memory`."""
    column = pd.Series(table[:, mote])
    past = column.shift().rolling(WEEK, DAY)
    return ((column - past.mean()) / past.std()).abs().to_numpy()[start:]


def central_regression(table, mote, start, memory=None):
    """On all other motes, fitted each day to the four weeks before."""
    others = np.ma.masked_invalid(np.delete(table, mote, 1))
    others = np.where(others.mask, others.mean(axis=1).filled(0)[:, None], others.data)
    others = np.column_stack([others, np.ones(len(table))])
    column, scores = table[:, mote], np.full(len(table), np.nan)
    for day in range(max(start // DAY, 2) * DAY, len(table), DAY):
        rows = np.arange(max(day - 4 * WEEK, 0), day)
        rows = rows[~np.isnan(column[rows])]
        if len(rows) > DAY:
            weights = np.linalg.lstsq(others[rows], column[rows])[0]
            errors = column - others @ weights
            scores[day : day + DAY] = np.abs(errors[day : day + DAY]) / errors[rows].std()
    return scores[start:]


def half_space_trees(table, mote, start, memory):
    """It is told the range of the mote's first week, with room on both sides."""
    column = table[:, mote]
    first = column[~np.isnan(column)][:WEEK]
    scaled = (column - first.mean()) / (4 * np.ptp(first)) + 0.5
    forest = copy.deepcopy(memory[mote, start]) if start else HalfSpaceTrees(seed=1)
    scores = np.full(len(table), np.nan)
    for row in range(start, len(table)):
        if not start and (mote, row) in memory:
            memory[mote, row] = copy.deepcopy(forest)
        if not np.isnan(scaled[row]):
            scores[row] = forest.score_one({0: scaled[row]})
            forest.learn_one({0: scaled[row]})
    return scores[start:]


def run_peer(peer, site, allowed):
    def lasting(scores):
        return pd.DataFrame(scores).rolling(4).min().fillna(0).to_numpy()

    trials = [site.trial(number) for number in range(TRIALS)]
    memory = dict.fromkeys(trials)
    motes = range(site.table.shape[1])
    scores = lasting(np.column_stack([peer(site.table, mote, 0, memory) for mote in motes]))
    threshold = scores[site.judged].max()
    for lower in np.quantile(scores[site.judged], 1 - np.geomspace(1e-5, 0.2, 120)):
        if site.false_episodes(scores > lower)[0] > allowed:
            break
        threshold = lower
    near = around(scores > threshold)
    outcomes = np.zeros((TRIALS, len(WINDOWS), 2))
    for number, (mote, onset) in enumerate(trials):
        for kind, fault in enumerate(WINDOWS):
            table = np.vstack([site.table[:onset], site.faulty(fault, mote, onset)])
            alarms = lasting(peer(table, mote, onset, memory)) > threshold
            outcomes[number, kind] = outcome(alarms, near[onset : len(table), [mote]], 0)
    return scores > threshold, outcomes


def show(title, sites, columns):
    """`columns` has, for each detector and site, its healthy alarms and its outcomes."""

    def row(name, cells):
        print(f"{name:32}" + "".join(f"{cell:>20}" for cell in cells))

    row(f"\n{title}", columns)
    healthy = [
        np.array(
            [site.false_episodes(alarms) for site, (alarms, _) in zip(sites, runs, strict=True)]
        )
        for runs in columns.values()
    ]
    row("False episodes a mote-month", [f"{h[:, 0].sum() / h[:, 1].sum():.2f}" for h in healthy])
    row("Healthy time in alarm", [f"{np.average(h[:, 2], weights=h[:, 1]):.2%}" for h in healthy])
    outcomes = [np.concatenate([each for _, each in runs]) for runs in columns.values()]
    for kind, fault in enumerate(WINDOWS):
        caught = [pd.Series(each[:, kind, 0]).dropna() for each in outcomes]
        row(fault, [f"{len(c) / len(outcomes[0]):.0%} {c.median():6.1f} h" for c in caught])
    row("Mean caught", [f"{np.isfinite(each[..., 0]).mean():.0%}" for each in outcomes])
    row("A healthy mote blamed", [f"{outcomes[0][..., 1].mean():.1%}"])
    sys.stdout.flush()


def compare(title, sites):
    peers = {
        "Rolling z-score": rolling_z,
        "HalfSpaceTrees": half_space_trees,
        "Central regression": central_regression,
    }
    columns = {name: [] for name in ["motewise", *peers]}
    events = []
    for site in sites:
        reasons, outcomes = detection.run_faults(site, TRIALS)
        columns["motewise"].append((is_alarm(reasons), outcomes))
        count, months, time = site.false_episodes(is_alarm(reasons))
        caught, blamed = np.isfinite(outcomes[..., 0]).mean(), outcomes[..., 1].mean()
        print(
            f"{site.name}: {caught:.0%} caught, {count} false episodes in {months:.0f} mote-months,"
            f" {time:.2%} of the time; {blamed:.1%} blamed",
            flush=True,
        )
        events.append(episodes(((reasons >> SITE_REASON > 0) & site.judged).any(axis=1)))
        for name, peer in peers.items():
            columns[name].append(run_peer(peer, site, max(count, 0.4 * months)))
    show(title, sites, columns)
    months = sum(site.judged.any(axis=1).sum() for site in sites) / (30 * DAY)
    print(f"Site events on healthy data: {sum(events)} in {months:.1f} months")


if not DATA.is_dir():
    sys.exit(print(f"Detection: not measured; no data at {DATA}; set MOTEWISE_DATA"))
compare("Temperature", [detection.temperatures(name) for name in ("house", "bernard", "intel")])
compare("Humidity", [detection.intel_humidity()])
