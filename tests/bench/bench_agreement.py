"""Whether diffuse agrees, on 200 seeded runs whose classes overlap.

`bench_agreement.py 40 60` runs only those seeds.
"""

import sys

import numpy as np
import pandas as pd

import deployments
from motewise_sim import simulate
from support import DATA


def fleet(seed):
    if seed % 20 == 1 and DATA.is_dir():
        table = pd.read_csv(DATA / "faults/overlap.csv.gz")
        return table.groupby("mote")[["a", "b"]], {"seed": seed}
    return deployments.overlapping(seed)


def main(first=0, end=200):
    rounds = []
    for seed in range(first, end):
        readings, options = fleet(seed)
        run = simulate(readings, schedule="diffuse", max_rounds=2000, **options)
        if run.converged:
            rounds.append(run.rounds)
        else:
            print(f"seed {seed} is still {run.disagreement} apart", flush=True)
        if seed % 10 == 9 or seed == end - 1:
            print(
                f"{len(rounds)} of {seed + 1 - first} agreed,"
                f" in {np.median(rounds):.0f} rounds (median) and {max(rounds)} at most",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
