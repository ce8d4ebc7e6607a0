"""Runs of the tree and its phases in MicroPython's subset, to compare between runtimes."""

import json
from array import array

from motewise.base.arithmetic import mul_div
from motewise.base.rng import Rng
from motewise.birch import feature
from motewise.birch.clusters import Clusters
from motewise.birch.entries import ENTRY_WORDS, PROBE, THRESHOLD
from motewise.birch.outliers import OutlierTree
from motewise.birch.tree import CFTree

TOP = 16383
BIG = (1 << 30) - 1


def blobs(dims, count, seed=1):
    """Three clouds, in turn, as a flat array."""
    rng = Rng(seed)
    noise = [rng.below(600) + rng.below(600) for _ in range(count * dims)]
    return array("i", [(i // dims + i % dims) % 3 * 6000 + n for i, n in enumerate(noise)])


def corners(dims, count):
    rng = Rng(dims)
    return array("i", [TOP * rng.below(2) for _ in range(count * dims)])


def heavy_row(tree, point, weight):
    """The feature of `weight` copies of a point."""
    probe = tree.words[PROBE]
    row = tree.words[probe : probe + tree.words[ENTRY_WORDS]]
    row[0] = weight
    for axis, value in enumerate(point):
        row[feature.CENTRE + axis] = value
    return row


def products():
    edges = [0, 1, 2, 3, 32767, 32768, 65535, 46341, 1 << 28, (1 << 29) + 1, BIG - 1, BIG]
    return [
        [value, times, over, mul_div(value, times, over)]
        for value in edges + [-edge for edge in edges]
        for times in edges
        for over in edges[1:]
        if abs(value * times // over) <= BIG
    ]


def life(dims, points, **settings):
    """Learning with few steps, fading, queries and an export."""
    tree = CFTree(dims, 12, **settings)
    near = array("i", [0] * (1 + 2 * dims))
    seen = []
    for index in range(len(points) // dims):
        point = points[index * dims : (index + 1) * dims]
        seen.append(tree.nearest(point, near) + sum(near))
        tree.learn(point)
        tree.step()
        if index % 100 == 99:
            tree.fade(20000)
    out = array("i", [0] * (13 * 45))
    tree.export(out)
    return [seen, list(tree.words), list(out)]


def lives():
    runs = [life(dims, make(dims, 400)) for dims in (1, 2, 4, 8) for make in (blobs, corners)]
    settings = {"branching": 3, "leaf_size": 4, "refine": True}
    return runs + [
        life(8, corners(8, 200), distance=kind, on_diameter=kind % 2 == 1, **settings)
        for kind in range(5)
    ]


def extreme_points():
    """Opposite corners and their weights, which add up to just under the limit of 2**29."""
    points = [[0, TOP] * 4, [TOP, 0] * 4, [0] * 8, [TOP] * 8, [TOP - 1] * 8]
    for weights in (
        [(1 << 28) - 20, (1 << 28) - 20, 1, 1, 1],
        [1, (1 << 29) - 50, 1, 2, 3],
        [(1 << 29) - 50, 1, 1, 1, 1],
        [1, 1, 1, 1, (1 << 29) - 50],
        [107374170, 107374171, 107374173, 107374179, 107374181],
    ):
        yield list(zip(points + points, weights + [1] * 5))  # noqa: B905


def extremes():
    """All of them in one entry, where each sum is at its widest."""
    runs = []
    for weighted in extreme_points():
        tree = OutlierTree(8, 4)
        tree.words[THRESHOLD] = tree.words[feature.FAR]
        for point, weight in weighted:
            tree.learn_row(heavy_row(tree, point, weight), 0)
        out = array("i", [0] * 45)
        tree.export(out)
        full = list(tree.words)
        tree.learn_many(corners(8, 100), 100)  # which passes the limit
        runs.append([full, list(out), list(tree.words)])
    return runs


def phases():
    runs = []
    for dims, make, k_means in ((2, blobs, True), (8, blobs, False), (8, corners, True)):
        points = make(dims, 600)
        tree, other = OutlierTree(dims, 24, 4), CFTree(dims, 16)
        tree.learn_many(points, 300)
        other.learn_many(points[300 * dims :], 300)
        for _ in tree.merge(other):
            pass
        clusters = Clusters(tree)
        for _ in clusters.find(3, k_means):
            pass
        labels = array("i", [0] * 600)
        clusters.refine(points, labels, 600)
        for _ in clusters.update():
            pass
        clusters.label(points, labels, 600)
        runs.append([list(labels), list(clusters.words), list(tree.aside)])
    return runs


SCENARIOS = {"products": products, "lives": lives, "extremes": extremes, "phases": phases}


def run_on(interpreter, name):
    from pathlib import Path

    from motewise_sim import unix_port

    code = f"{Path(__file__).read_text()}\nprint(json.dumps(SCENARIOS[{name!r}]()))"
    return json.loads(unix_port.run(code, interpreter=interpreter))
