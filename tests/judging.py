"""Runs of the judge that CPython, the unix port and an emulated Pico can all do."""

import gc
import sys
import time
from array import array
from binascii import crc32

from motewise.base.config import Config
from motewise.base.rng import Rng
from motewise.mixture.summary import Summary
from motewise.verdict.classes import site_table
from motewise.verdict.gaussians import nearest
from motewise.verdict.judge import Judge

if sys.implementation.name != "micropython":
    with open(__file__) as file:
        SOURCE = file.read()


class Classes:
    """Stands for a model: (mean, variance, covariance) per class, the same on every axis."""

    def __init__(self, dims, *classes):
        self.data = repr(classes).encode()
        self.weight = len(classes) << 24
        self._rows = []
        for number, (mean, variance, covariance) in enumerate(classes):
            cells = [(i, j) for i in range(dims) for j in range(i + 1)]
            triangle = [variance if i == j else covariance * (-1) ** (i + j) for i, j in cells]
            self._rows.append((65535 - number, 1 << 24, [mean << 8] * dims, triangle))

    def classes(self):
        return self._rows


def make(dims, **settings):
    features = [{"name": str(axis), "low": -40, "high": 125} for axis in range(dims)]
    config = Config(dict(settings, features=features))
    tree = Summary(config)
    return Judge(config, tree), tree


def extremes(spells=120):
    """A checksum of what the kernels give at the edges of their bounds."""
    rng = Rng(1)
    check = 0
    harshest = {"half_life_hours": 1, "tolerance_percent": 25, "learning_readings": 16}
    mildest = {"half_life_hours": 17520, "tolerance_percent": 1000, "persistence": 1}
    for dims in 1, 2, 8:
        point = array("i", [0] * dims)
        work = array("i", [0] * 9)
        widest = 1 << 28
        for shape in (0, 0), (widest, widest), (widest, 0), (9000, 9000), (1 << 20, 1 << 20):
            for mean in 0, 16383:
                table = site_table(Classes(dims, (mean,) + shape), dims)
                for corner in range(1 << dims):
                    for axis in range(dims):
                        point[axis] = 16383 * (corner >> axis & 1)
                    found = nearest(table, work, point, dims, 18680), work[8]
                    check = crc32(repr(found).encode(), check)
        for verdict, interval_ms in (harshest, 1), (mildest, 86400000), ({}, 60000):
            judge, _ = make(dims, verdict=verdict, interval_ms=interval_ms)
            judge.adopt(Classes(dims, (0, 0, 0), (16383, widest, widest), (8000, 9000, 9000)))
            ticks_ms = 0
            for spell in range(spells):
                kind = 0 if spell < spells // 12 else rng.below(6)
                wait_ms = (0, 1, interval_ms, 86400000, 0x3FFFFFFF)[rng.below(5)]
                base = (0, 8000, 16380)[rng.below(3) if kind else 1]
                for count in range(40):
                    for axis in range(dims):
                        point[axis] = (
                            base + rng.below(3),
                            base + rng.below(3),
                            base,
                            16383 * rng.below(2),
                            16383 * (count + axis & 1),
                            16380 + rng.below(6),
                        )[kind]
                    ticks_ms = (ticks_ms + wait_ms) & 0x3FFFFFFF
                    judge.observe(point, ticks_ms)
                    found = judge.verdict, judge.score, judge.alarm, judge.class_id
                    check = crc32(repr(found).encode(), check)
                for piece in judge.pieces():
                    check = crc32(piece, check)
    return check


def costs(healthy):
    """On MicroPython: the mean and the longest µs, and the bytes, for a 4-feature reading.

    Readings come every 30 minutes. After the `healthy` ones, each kind of fault has a turn.
    """
    judge, tree = make(4, interval_ms=1800000, verdict={"learning_readings": 48})
    judge.adopt(Classes(4, (4000, 300000, 9000), (5000, 300000, 9000), (6000, 300000, 9000)))
    rng = Rng(1)
    point = array("i", [0] * 4)
    verdicts = total = longest = ticks_ms = 0
    count = healthy + 120
    allocated = 0
    for number in range(count):
        fault = (number - healthy) // 20
        for axis in range(4):
            if fault != 2:
                point[axis] = 4000 + abs((number + 9 * axis) % 48 - 24) * 80 + rng.below(100)
        point[0] += 9000 if fault == 0 else 0
        point[1] = 16384 if fault == 4 else point[1]
        ticks_ms = ticks_ms - 0x3FFFFFFF + 1799999 & 0x3FFFFFFF
        gc.disable()
        before = gc.mem_alloc()
        began = time.ticks_us()
        judge.observe(point, ticks_ms)
        took = time.ticks_diff(time.ticks_us(), began)
        allocated += gc.mem_alloc() - before
        gc.enable()
        total += took
        longest = max(longest, took)
        verdicts |= 1 << judge.verdict
        judge.step()
        tree.settle()
    return {"mean": total // count, "longest": longest, "bytes": allocated, "verdicts": verdicts}
