"""BIRCH beside betula-cluster and scikit-learn: one thread each, the same budget, CPU time."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")

import resource
import subprocess
import sys
import tempfile
import time
from array import array
from pathlib import Path

import numpy as np
from betula_cluster import Betula
from sklearn.cluster import Birch as SklearnBirch
from sklearn.metrics import adjusted_rand_score

from motewise.base.config import Config
from motewise.mixture.summary import Summary
from motewise_host.text.terminal import print_table
from motewise_sim import Birch
from motewise_sim.birch.clustering import Clustering
from support import DATA


def seconds(*jobs, repeats=5):
    """The best time of each. They take turns, so that a busy machine slows them alike."""
    best = [np.inf] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            start = time.process_time()
            job()
            best[index] = min(best[index], time.process_time() - start)
    return best


def blobs(count, dims):
    rng = np.random.default_rng(dims)
    centres = rng.normal(0, 30 if dims == 2 else 10, (100, dims))
    return centres[rng.integers(100, size=count)] + rng.normal(size=(count, dims))


def ours():
    return Birch(n_clusters=100, max_entries=2000)


def betula(k=100):
    """With its fastest settings, which are also its best on these sets."""
    return Betula(k, feature="spherical", method="kmeans", max_leaves=2000)


def show(title, header, lines):
    print(f"\n{title}")
    print_table(header, lines, left=1)


def learning():
    lines = []
    for dims in (1, 4, 8):
        rng = np.random.default_rng(0)
        day = np.sin(np.arange(20_000)[:, None] / 46 + np.arange(dims))
        rows = np.rint(8000 + 2000 * day + rng.normal(0, 100, day.shape))
        points = array("i", rows.astype(np.int32).tobytes())
        config = Config({"features": [{"name": str(n), "low": 0, "high": 1} for n in range(dims)]})
        tree = Summary(config)
        tree.learn_many(points, len(rows))
        peer = SklearnBirch(threshold=tree.threshold**0.5, n_clusters=None, compute_labels=False)

        def one_by_one(tree=tree, point=points[:dims]):
            for _ in range(20_000):
                tree.learn(point)

        times = seconds(
            lambda config=config, points=points: Summary(config).learn_many(points, 20_000),
            one_by_one,
            lambda peer=peer, rows=rows: peer.fit(rows),
            repeats=3,
        )
        rates = [f"{20_000 / took:,.0f}" for took in times]
        lines.append([dims, *rates, f"{times[2] / times[0]:.0f}"])
    header = ["Features", "learn_many", "learn", "scikit-learn", "Times as fast"]
    show("A mote's tree, readings a second (scikit-learn is given its threshold)", header, lines)


def quality(sets):
    lines = []
    for name, (x, truth) in sets.items():
        k, scores = int(truth.max()), []
        for order in (truth.argsort(kind="stable"), np.random.default_rng(0).permutation(len(x))):
            for model in (Birch(k, memory="80k"), betula(k)):
                scores.append(adjusted_rand_score(truth[order], model.fit_predict(x[order])))
        lines.append([name, *(f"{score:.4f}" for score in scores)])
    header = ["Set", "Sorted", "betula", "Shuffled", "betula"]
    show("Adjusted Rand index, in 80 kB (betula has 2,000 leaves)", header, lines)


def phases(x):
    """Milliseconds in phase 1, phases 2 and 3, and phase 4."""
    summary = ours()._start(x.shape[1]).summary
    placed = summary.learn(x)
    clustering = Clustering(summary, 100, True, 6)
    times = seconds(
        lambda: ours()._start(x.shape[1]).summary.learn(x),
        lambda: Clustering(summary, 100, True, 6),
        lambda: clustering.fit(x, placed, 1),
        repeats=3,
    )
    return " + ".join(f"{took * 1e3:.1f}" for took in times)


def speed(sets):
    tables = {"birch1": sets["birch1"][0]} if sets else {}
    tables |= {f"{n:,} x {dims}": blobs(n, dims) for n in (1000, 100_000) for dims in (2, 8, 64)}
    lines = []
    for name, x in tables.items():
        mine, peer = seconds(lambda x=x: ours().fit_predict(x), lambda x=x: betula().fit_predict(x))
        lines.append(
            [name, f"{mine * 1e3:.1f}", phases(x), f"{peer * 1e3:.1f}", f"{peer / mine:.2f}"]
        )
    header = ["Rows", "Birch", "Phases 1, 2-3, 4", "betula", "Times as fast"]
    show("fit_predict into 100 clusters from 2,000 entries, ms", header, lines)
    name, x = next((name, x) for name, x in tables.items() if len(x) == 100_000)
    slow = SklearnBirch(threshold=ours().fit(x).threshold_, n_clusters=100)
    (took,) = seconds(lambda: slow.fit_predict(x), repeats=1)
    print(f"scikit-learn on {name}, given the threshold that Birch found: {took * 1e3:,.0f}")


def scale():
    everything, lines = blobs(10_000_000, 2), []
    for count in (1_000_000, 3_000_000, 10_000_000):
        x, model = everything[:count], ours()
        mine, peer = seconds(
            lambda x=x, model=model: model.fit(x), lambda x=x: betula().fit_predict(x), repeats=1
        )
        tree = [len(model.subcluster_centers_), f"{model.memory_:,}"]
        lines.append(
            [f"{count:,}", f"{mine:.2f}", f"{mine / count * 1e9:.0f}", *tree, f"{peer:.2f}"]
        )
    show("Two columns", ["Rows", "s", "ns a row", "Entries", "Bytes", "betula, s"], lines)


def far_groups():
    lines = []
    for count in (100_000, 1_000_000):
        near, far = blobs(count, 2), blobs(count, 2)
        far[::8, 0] = 4294967295
        times = seconds(lambda x=near: ours().fit(x), lambda x=far: ours().fit(x), repeats=2)
        lines.append([f"{count:,}", *(f"{took:.2f}" for took in times)])
    show("With every eighth row far away, s", ["Rows", "Without", "With"], lines)


def row_by_row():
    rows = list(blobs(100_000, 2)[:, None])

    def feed(model):
        for row in rows:
            model.partial_fit(row)

    mine, peer = seconds(lambda: feed(ours()), lambda: feed(betula()), repeats=3)
    line = [
        "partial_fit",
        f"{len(rows) / mine:,.0f}",
        f"{len(rows) / peer:,.0f}",
        f"{peer / mine:.2f}",
    ]
    show("One row at a time, rows a second", ["", "Birch", "betula", "Times as fast"], [line])


def command():
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for count in (1000, 100_000, 1_000_000):
            np.savetxt(f"{folder}/x.csv", blobs(count, 2), "%.4f", ",")
            line = [Path(sys.executable).with_name("motewise"), "birch", "x.csv", "-k", "100"]
            for _ in range(2):  # the first may compile
                before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
                subprocess.run(
                    [*line, "--labels", "out"], cwd=folder, capture_output=True, check=True
                )
                wall = time.perf_counter() - start
            cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
            lines.append([f"{count:,}", f"{cpu:.2f}", f"{wall:.2f}"])
    show("motewise birch from start to exit, s", ["Rows", "CPU", "Wall"], lines)


def main():
    sets = {
        name: [np.loadtxt(DATA / f"bench/{name}.{part}.gz") for part in ("data", "labels0")]
        for name in ("birch1", "s1", "unbalance", "hepta")
        if DATA.is_dir()
    }
    learning()
    if sets:
        quality(sets)
    else:
        print(f"\nNo data at {DATA}; set MOTEWISE_DATA to compare quality.")
    speed(sets)
    scale()
    far_groups()
    row_by_row()
    command()


if __name__ == "__main__":
    main()
