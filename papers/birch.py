"""Zhang, Ramakrishnan and Livny's examples and claims."""

from collections.abc import Iterator

import numpy as np

from motewise_sim.birch import Birch
from papers.lab import Finding, Lab

PAPER = "BIRCH (Zhang, Ramakrishnan and Livny, SIGMOD 1996)"


def findings(lab: Lab) -> Iterator[Finding]:
    for experiment in additivity, linear_time, order:
        yield experiment(lab)


def _feature(model: Birch) -> list[float]:
    """N, LS and SS of a tree's entries together."""
    counts, centres = model.subcluster_weights_, model.subcluster_centers_
    squares = (centres**2).sum(axis=1) + model.subcluster_radii_**2
    return [counts.sum(), *(counts @ centres), counts @ squares]


def additivity(lab: Lab) -> Finding:
    halves = np.random.default_rng(1).uniform(0, 10, (2, 5000, 2))
    first, second = (Birch(1, max_entries=50).fit(half) for half in halves)
    trees = {
        "the point (3, 4)": (Birch(1).fit([[3, 4]]), np.array([[3, 4]])),
        "two trees, merged": (first.merge(second), np.concatenate(halves)),
    }
    rows, worst = [], 0.0
    for name, (model, points) in trees.items():
        ours, exact = _feature(model), [len(points), *points.sum(axis=0), (points**2).sum()]
        worst = max(worst, np.abs(np.divide(ours, exact) - 1).max())
        rows += [[name, "the tree", *(f"{x:,.7g}" for x in ours)]]
        rows += [["", "the points", *(f"{x:,.7g}" for x in exact)]]
    return Finding(
        "Clustering features add",
        "points are summed up by their count N, linear sum LS and square sum SS, and these add.",
        "one point; and 10,000 in two trees of 50 entries, merged into one. It holds if the"
        " entries' sums are within a millionth of the points' own.",
        f"The largest relative error is {worst:.1g}.",
        worst <= 1e-6,
        lambda page: page.table(["Of", "From", "N", "LS x", "LS y", "SS"], rows, left=2),
    )


def linear_time(lab: Lab) -> Finding:
    sweep = lab.sweep("birch_time", grid={"points": [5000, 20_000]})
    points, seconds = sweep.medians("cpu_time", "points")
    power, memory = sweep.growth("cpu_time", "points"), sweep["memory"].max() / 1024
    return Finding(
        "Linear time in fixed memory",
        "one scan builds the tree, within the memory given, in time that is linear in the points.",
        "100 clusters, and 80 kB for the tree. The time is the whole command's on the CPU, reading"
        " included. It holds if, over the three largest tables, that grows with a power of at most"
        " 1.1, and the tree fits.",
        f"From {points[0]:,.0f} points to {points[-1]:,.0f}, the time goes from {seconds[0]:.2f} s"
        f" to {seconds[-1]:.2f} s, at the end with a power of {power:.2f}."
        f" The tree takes {memory:.1f} kB at most.",
        power <= 1.1 and memory <= 80,
        sweep.show,
    )


def order(lab: Lab) -> Finding:
    sweep = lab.sweep("birch_order", synthetic={"kind": "blobs", "blobs": 100, "points": 5000})
    scores, seeds = sweep["labels.ari"], sweep["seed"]
    widest = max(np.ptp(scores[seeds == seed]) for seed in set(seeds))
    return Finding(
        "Indifference to order",
        "the order of the input makes little difference to the clusters.",
        "the same points of 100 clusters: shuffled, cluster by cluster, and sorted by x. The score"
        " is the adjusted Rand index against the true clusters, where 1 is best. It holds if the"
        " order never moves that by over 0.02.",
        f"The scores run from {scores.min():.3f} to {scores.max():.3f}. The order moves one by at"
        f" most {widest:.3f}.",
        widest <= 0.02,
        sweep.show,
    )
