"""How near a network's classes come to central EM's, the robust mean, and what pooling costs.

`bench_quality.py 64` gives each mote's tree 64 entries.
"""

import sys
import time
import warnings

import numpy as np

import deployments
from mixture_checks import finish, grid_config, hand_over, pool_of, tree_of
from motewise.mixture.pool import Pool
from support import DATA

FLOORS = (0.01, 0.03)
REG_COVARS = (0.001, 0.01, 0.1)
SYNTHETIC = {
    "1 feature": (1, 4, 30, 200, {}),
    "2, one reading a mote": (2, 3, 1000, 1, {}),
    "2 features": (2, 8, 50, 200, {}),
    "3, one of whole numbers": (3, 4, 40, 200, {"discrete": True}),
    "4 features": (4, 5, 40, 300, {}),
    "6 features": (6, 3, 40, 200, {}),
    "8 features": (8, 8, 40, 300, {}),
    "3, heavy overlap": (3, 4, 40, 200, {"apart": 0.7}),
    "8, heavy overlap": (8, 4, 30, 300, {"apart": 0.5}),
}


def likelihood(settings):
    print("Nats a reading short of GaussianMixture (median of 5 seeds; below 0 is better than it),")
    print("with a floor of 1% / 3% of each feature's deviation on both sides")

    def cell(by_mote, k, floors=FLOORS, reg_covars=()):
        gaps = deployments.shortfalls(by_mote, k, floors, reg_covars, settings=settings)
        return f"  k={k} " + " / ".join(f"{gap:+.2f}" for gap in gaps)

    if DATA.is_dir():
        for name, load in deployments.REAL.items():
            by_mote = load()
            print(f"  {name:24}" + "".join(cell(by_mote, k) for k in (3, 5)), flush=True)
    else:
        print(f"  no real deployments: there is no data at {DATA}")
    for seed, (name, (dims, k, motes, readings, options)) in enumerate(SYNTHETIC.items()):
        by_mote = deployments.synthetic(dims, k, motes, readings, seed, **options)
        print(f"  {name:24}{cell(by_mote, k)}", flush=True)
    by_mote = deployments.greenhouse(4, 12, 4000, seed=0)
    print(f"  {'4, flat classes':24}{cell(by_mote, 3)}{cell(by_mote, 5)}", flush=True)
    if DATA.is_dir():
        print("The same in raw units, with reg_covar 0.001 / 0.01 / 0.1")
        for dims in 2, 3, 4:
            cells = (cell(deployments.intel(dims), k, (), REG_COVARS) for k in (3, 5, 8))
            print(f"  intel {dims}" + "".join(cells), flush=True)


def robust_mean():
    print("Error of the mean: 1,000 motes, 5% of them outliers\n  distance   plain     k=2     k=3")
    for distance in 0, 3, 5, 6, 25, 1000:
        (two, plain), (three, _) = (deployments.robust_errors(distance, k, 1) for k in (2, 3))
        print(f"  {distance:8} {plain:7.3f} {two:7.3f} {three:7.3f}", flush=True)


def speed():
    print("Microseconds of CPU a call\n  features  k   Pool()  add_tree  take+pour  read_out")
    for dims, k in (2, 3), (4, 3), (8, 8):
        config = grid_config(dims, k)
        rows = np.concatenate(deployments.synthetic(dims, k, 4, 200, seed=0))
        points = (rows - rows.min(0)) / np.ptp(rows, axis=0) * 16000
        tree = tree_of(points, dims)
        pools = [pool_of(config, half) for half in np.split(points, 2)]

        def add_tree(config=config, tree=tree):
            finish(Pool(config).add_tree(tree))

        def exchange(pools=pools):
            pools.reverse()
            hand_over(*pools, half=True)

        def read_out(pools=pools):
            finish(pools[0].read_out(None))

        times = [_timed(job) for job in (lambda c=config: Pool(c), add_tree, exchange, read_out)]
        print("  {:8} {:2} {:8.0f} {:9.0f} {:10.0f} {:9.0f}".format(dims, k, *times))


def _timed(job, repeats=50):
    job()
    start = time.process_time()
    for _ in range(repeats):
        job()
    return (time.process_time() - start) / repeats * 1e6


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # GaussianMixture's, where it does not converge
    speed()
    likelihood({"entries": int(sys.argv[1])} if sys.argv[1:] else None)
    robust_mean()
