"""What an epoch costs, as `motewise sim --json` reports it: the median of 5 seeds, with k = 3.

With --all, also the slow cases: 1,000 motes all in range, and both schedules side by side.
"""

import sys

import numpy as np

from networks import ROUGH, run
from support import DATA


def row(title, network, size, dims=2, seeds=5, **options):
    runs = [run(network, size, seed, dims, **options) for seed in range(seeds)]
    rounds, frames, sent = np.median(
        [(each.rounds, each.frames_per_mote, each.bytes_per_mote) for each, _ in runs], axis=0
    )
    whole = sum(each.converged and each.coverage == 1 for each, _ in runs)
    error = max(error for _, error in runs)
    print(
        f"{title:52}{rounds:7.0f}{frames:8.1f}{sent:9.0f}{error:8.4f}{whole:4}/{seeds}", flush=True
    )


def main(everything):
    print(f"{'':52} rounds  frames    bytes   share  whole")
    sizes = {"geometric": 1000, "grid": 1024} | ({"complete": 1000} if everything else {})
    for network, size in sizes.items():
        row(f"{size} {network}", network, size)
        row(f"{size} {network}, 30% loss, 10% duplicates", network, size, **ROUGH)
    row("1000 geometric, 30% loss, 5% crash", "geometric", 1000, loss=0.3, crash=0.05)
    if DATA.is_dir():
        row("Intel lab's links", "intel", 53)
    for dims in (2, 4, 8) if everything else ():
        for schedule in "funnel", "diffuse":
            for loss in 0, 0.3:
                title = f"50 geometric, {dims} features, {schedule}, {loss:.0%} loss"
                row(title, "geometric", 50, dims, schedule=schedule, loss=loss)


if __name__ == "__main__":
    main("--all" in sys.argv)
