"""Faults put into healthy logs, played through real motes and frames, and the scoring of alarms.

A table has a column for each mote and a row for each ten minutes, with NaN for no reading.
"""

import multiprocessing
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deployments import intel_log
from motewise.base.config import Config
from motewise.verdict.causes import SITE_REASON
from motewise_sim import topology
from motewise_sim.engine.world import World
from motewise_sim.faults import Faults
from support import DATA

HOUR = 6
DAY = 24 * HOUR
WEEK = 7 * DAY
# A fault counts as caught only within so many rows.
WINDOWS = {
    "drift 0.25": 10 * DAY,
    "drift 1": 5 * DAY,
    "step 2": 2 * DAY,
    "step 4": 2 * DAY,
    "gain": 3 * DAY,
    "ramp": 12 * HOUR,
    "stuck": 2 * DAY,
    "noise": 2 * DAY,
    "shift": 3 * DAY,
}


@dataclass
class Site:
    name: str
    table: np.ndarray
    low: float = -20
    high: float = 50
    degree: float = 1  # what stands for 1 °C in the size of a fault

    @property
    def judged(self):
        """Readings from a week after each mote's first."""
        present = ~np.isnan(self.table)
        return present & (np.arange(len(present))[:, None] >= present.argmax(0) + WEEK)

    def trial(self, number):
        """A mote and a row, from which it has most of two days' readings."""
        mote = number % self.table.shape[1]
        judged = self.judged[:, mote]
        starts = np.flatnonzero(judged[: -max(WINDOWS.values())])
        counts = np.cumsum(judged)[starts + 2 * DAY] - np.cumsum(judged)[starts]
        return mote, int(np.random.default_rng(number).choice(starts[counts >= 0.7 * counts.max()]))

    def faulty(self, fault, mote, onset):
        """The rows of the fault's window."""
        column = self.table[:, mote]
        whole = pd.Series(column).interpolate(limit_direction="both").to_numpy()
        window = slice(onset, onset + WINDOWS[fault])
        true, before = whole[window], whole[onset - WEEK : onset]
        hours = np.arange(1, len(true) + 1) / HOUR
        noise = np.random.default_rng([mote, onset]).normal(size=len(true))
        error = {
            "drift 0.25": self.degree * hours / 96,
            "drift 1": self.degree * hours / 24,
            "step 2": self.degree * 2,
            "step 4": self.degree * 4,
            "gain": (true - before.mean()) / 2,
            "ramp": self.degree * np.minimum(hours, 6),
            "stuck": true[0] - true,
            "noise": 2 * np.diff(before, 2).std() * noise,  # five times as much in all
            "shift": whole[window.start - DAY // 2 : window.stop - DAY // 2] - true,
        }[fault]
        rows = self.table[window].copy()
        rows[:, mote] = np.where(np.isnan(rows[:, mote]), np.nan, (true + error).round(2))
        return rows

    def false_episodes(self, alarms):
        """Their number, the mote-months that they fell in, and the share of time in alarm."""
        judged = self.judged
        alarms = alarms & judged
        months = around(judged, HOUR).sum() / (30 * DAY)
        return sum(map(episodes, alarms.T)), months, alarms.sum() / judged.sum()


def temperatures(name):
    return Site(name, pd.read_csv(DATA / f"healthy/{name}.csv.gz", index_col=0).to_numpy())


def intel_humidity():
    """Humidity there moves 2.5 points for each degree."""
    log = intel_log()
    log["slot"] = pd.to_datetime(log.date + " " + log.time, format="mixed").dt.floor("10min")
    log = log[(log.slot < "2004-03-18") & (log.humidity > 0)]
    table = log.pivot_table("humidity", "slot", "mote").asfreq("10min").round(2)
    return Site("intel, humidity", table.to_numpy(), 0, 100, 2.5)


def around(flags, reach=3 * HOUR):
    return pd.DataFrame(flags).rolling(2 * reach + 1, 1, center=True).max().to_numpy() > 0


def episodes(alarms):
    """Alarms under six hours apart are one."""
    return int((np.diff(np.flatnonzero(alarms), prepend=-WEEK) > 6 * HOUR).sum())


def outcome(alarms, clean, mote):
    """The hours until the mote is caught, or NaN; and whether a healthy mote is blamed.

    `clean` says where the same motes alarm without the fault, give or take three hours.
    """
    new = alarms & ~clean
    hours = (new[:, mote].argmax() + 1) / HOUR if new[:, mote].any() else np.nan
    return hours, bool(np.delete(new, mote, 1).any())


class Network(World):
    """Motes that all hear each other, with default settings but for longer epochs."""

    def __init__(self, site, loss=0.3, seed=0):
        size = site.table.shape[1]
        features = [{"name": "x", "low": site.low, "high": site.high}]
        times = {"interval_ms": 600_000, "epoch_ms": 6 * 3600_000, "round_ms": 10_000}
        tables = topology.build("complete", size, seed).tables()
        radio = Faults(loss=loss).radio(0, False)
        config = Config({"features": features} | times)
        super().__init__(config, tables["spans"], tables["links"], radio, seed)
        for index in range(size):
            self.boot(index)
            self.serve(index)

    def play(self, rows):
        """For each reading, a bit for each reason that is on."""
        reasons = np.zeros(rows.shape, int)
        for row, readings in enumerate(rows.tolist()):
            for index, reading in enumerate(readings):
                if reading == reading:
                    judge = self.motes[index].sense([reading], self.ticks(index))
                    self.serve(index)
                    reasons[row, index] = sum(1 << cause[0] for cause in judge.causes)
            self.run(self.now + 600_000)
        return reasons

    def suppose(self, futures):
        """Play each of several tables from here, in a copy of this process."""
        global _supposed
        _supposed = self
        with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
            return pool.map(_play_supposed, futures, 1)


def _play_supposed(rows):
    return _supposed.play(rows)


def is_alarm(reasons):
    return reasons & ((1 << SITE_REASON) - 1) > 0


def branches(site, trials, futures):
    """The reasons of the clean run; and for each trial, those of each table of `futures(trial)`."""
    network, clean, results = Network(site), [], {}
    for trial in sorted(trials, key=lambda trial: trial[1]):
        clean.append(network.play(site.table[sum(map(len, clean)) : trial[1]]))
        results[trial] = network.suppose(futures(*trial))
    clean.append(network.play(site.table[sum(map(len, clean)) :]))
    return np.concatenate(clean), results


def run_faults(site, count):
    """The clean run's reasons, and outcomes as [trial, fault]."""
    trials = [site.trial(number) for number in range(count)]
    clean, results = branches(site, trials, lambda *t: [site.faulty(f, *t) for f in WINDOWS])
    near = around(is_alarm(clean))
    outcomes = [
        [outcome(is_alarm(each), near[onset:][: len(each)], mote) for each in results[mote, onset]]
        for mote, onset in trials
    ]
    return clean, np.array(outcomes)
