"""Fleets whose true class shares are known, for the protocol's tests and benchmark."""

import numpy as np

from motewise_sim import simulate
from support import DATA

SHARES = (0.6, 0.3, 0.1)
ROUGH = {"loss": 0.3, "duplicate": 0.1}


def three_zones(size, dims=2, seed=0, readings=40):
    """Readings for `size` motes in three zones far apart, and each zone's true share."""
    rng = np.random.default_rng(seed)
    zones = rng.permutation(np.searchsorted(np.cumsum(SHARES), (np.arange(size) + 0.5) / size))
    rows = rng.normal(20.0 * zones[:, None, None], 1, (size, readings, dims))
    return list(rows), np.bincount(zones, minlength=3) / size


def share_error(result, truth):
    found = [each.share for each in sorted(result.classes, key=lambda each: each.mean[0])]
    return np.abs(np.array(found) - truth).max() if len(found) == len(truth) else 1.0


def intel_links():
    return [(int(a), int(b), p) for a, b, p in np.loadtxt(DATA / "intel" / "links.txt")]


def run(network, size, seed, dims=2, **options):
    """Simulate a topology, or "intel"; return the result and its worst error in a share."""
    readings, truth = three_zones(size, dims, seed)
    if network == "intel":
        names = [mote for mote in range(1, 55) if mote != 5]
        readings, options = (
            dict(zip(names, readings, strict=True)),
            options | {"links": intel_links()},
        )
    else:
        options = options | {"topology": network}
    result = simulate(readings, k=3, seed=seed, **options)
    return result, share_error(result, truth)
