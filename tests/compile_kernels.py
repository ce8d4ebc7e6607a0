"""Fills numba's cache before the tests, whose workers would each compile the same kernels."""

import os

os.environ.update(MOTEWISE_COMPILE="now")

import numpy as np

from motewise_sim import Birch, pens, replay, simulate

points = np.random.default_rng(0).normal(size=(400, 2))
by_mote = np.split(points, 4)
simulate(by_mote)
replay(by_mote, interval=300)
Birch(n_clusters=3, max_entries=50).fit(points).predict(points)
pens(points, eps=0.3, min_points=5, peers=4)
