"""Oracles for PENS, and fleets that run it, for its tests and benchmark."""

from array import array

import numpy as np
from sklearn.cluster import DBSCAN

from motewise.base.config import Config
from motewise_sim import topology
from motewise_sim.engine.air import CERTAIN
from motewise_sim.engine.world import World


def assert_matches_scikit_learn(result, x, eps, min_points, weights=None):
    """The same core points, clusters of them and noise. Border points may go either way."""
    theirs = DBSCAN(eps=eps, min_samples=min_points).fit(x, sample_weight=weights)
    core = theirs.core_sample_indices_
    assert np.array_equal(np.flatnonzero(result.core), core)
    assert np.array_equal(result.labels[core], theirs.labels_[core])
    assert np.array_equal(result.labels < 0, theirs.labels_ < 0)


def by_definition(points, eps_squared, min_points, weights=None):
    """Every label, from all pairs of whole-number points, in Python's exact integers."""
    points = [tuple(map(int, point)) for point in points]
    weights = [1] * len(points) if weights is None else weights
    near = []
    for point in points:
        gaps = [sum((a - b) ** 2 for a, b in zip(point, other, strict=True)) for other in points]
        near.append(sorted((g, points[j], j) for j, g in enumerate(gaps) if g <= eps_squared))
    core = [sum(weights[j] for *_, j in others) >= min_points for others in near]
    labels, clusters = [-1] * len(points), 0
    for first in range(len(points)):
        if core[first] and labels[first] < 0:
            labels[first], frontier = clusters, [first]
            while frontier:
                for *_, j in near[frontier.pop()]:
                    if core[j] and labels[j] < 0:
                        labels[j] = clusters
                        frontier.append(j)
            clusters += 1
    return [next((labels[j] for *_, j in others if core[j]), -1) for others in near]


def ring_and_centre(motes, dims=2, seed=0):
    """Readings from 0 to 100: two motes in three on arcs of a ring, the others at its centre."""
    rng = np.random.default_rng(seed)
    on_ring = np.arange(motes) % 3 > 0
    readings = rng.normal(50, 1, (motes, 200, dims))
    arcs = (np.arange(on_ring.sum())[:, None] + rng.random((on_ring.sum(), 200))) / on_ring.sum()
    readings[on_ring, :, 0] += 35 * np.cos(2 * np.pi * arcs)
    readings[on_ring, :, 1] += 35 * np.sin(2 * np.pi * arcs)
    return readings, on_ring


class PensFleet:
    """Real motes in `mode = "pens"` on the simulator's radio, and what they have logged."""

    def __init__(self, readings, network="geometric", seed=0, loss=0, duplicate=0, **settings):
        features = [
            {"name": f"f{n}", "low": 0, "high": 100} for n in range(np.shape(readings[0])[1])
        ]
        defaults = {"features": features, "mode": "pens", "pens": {"eps": 8, "min_points": 30}}
        self.config = Config(defaults | settings)
        radio = {"loss": int(loss * CERTAIN), "duplicate": int(duplicate * CERTAIN)}
        tables = topology.build(network, len(readings), seed).tables()
        self.world = World(self.config, tables["spans"], tables["links"], radio, seed)
        self.events = []
        self.world.on_event = lambda *event: self.events.append(event)
        for index, rows in enumerate(readings):
            self.boot(index, rows)

    def boot(self, index, rows, config=None):
        steps = np.rint(np.asarray(rows) / 100 * 16383).astype(int).ravel().tolist()
        self.world.boot(index, config=config).tree.learn_many(array("i", steps), len(rows))
        self.world.serve(index)

    def logged(self, name):
        """Each mote's last event of this name."""
        return {index: fields for index, event, fields in self.events if event == name}

    def run_until(self, done, seconds=590):
        end = self.world.now + 1000 * seconds
        while not done():
            assert self.world.now < end, (self.world.seed, self.logged("clusters_failed"))
            self.world.run(self.world.now + 500)

    def results(self, seconds=590):
        """Run until every live mote has logged a new result."""
        self.events.clear()
        live = sum(mote is not None for mote in self.world.motes)
        self.run_until(lambda: len(self.logged("clusters")) == live, seconds)
        return self.logged("clusters")
