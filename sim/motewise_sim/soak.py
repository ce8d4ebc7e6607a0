"""Random mixes of faults, each from one seed: `python -m motewise_sim.soak --minutes 5`.

The engine's audit watches every step for weight that is counted twice. Once the faults stop, the
motes must agree on one model of them all.
"""

import argparse
import random
import sys
import time
from typing import Any

import numpy as np

from motewise_sim import topology
from motewise_sim.classes import to_grid
from motewise_sim.engine.audit import Violation
from motewise_sim.engine.scenario import Scenario
from motewise_sim.errors import InputError
from motewise_sim.faults import Faults
from motewise_sim.simulation import make_config, make_plan

_MOST_ROUNDS = 8000


def _choose_faults(rng: random.Random) -> Faults:
    def sometimes(most: float) -> float:
        return rng.uniform(0, most) if rng.random() < 0.5 else 0

    return Faults(
        loss=sometimes(0.6),
        burst=sometimes(8),
        duplicate=sometimes(0.3),
        delay=sometimes(0.3),
        queue=rng.choice([2, 4, 4, 8]),
        collisions=rng.random() < 0.3,
        crash=sometimes(0.2),
        reboot=sometimes(0.5),
        late=sometimes(0.2),
        partition=rng.random() < 0.3,
        drift=sometimes(0.05),
        wrap=rng.random() < 0.3,
    )


def _replay_recordings(scenario: Scenario, rng: random.Random, until_ms: int) -> None:
    """Someone nearby records frames, and plays them to any mote up to 200 rounds later."""
    world = scenario.world

    def record(sender: int, frame: bytes) -> None:
        if rng.random() < 0.2 and world.now < scenario.began + until_ms:
            hearer = rng.choice(world.air.neighbours(sender))
            world.at(world.now + rng.randrange(200_000), world.deliver, hearer, frame)

    world.on_frame = record


def run_mix(seed: int) -> dict[str, Any]:
    """Run one mix; raise Violation, which names the seed, if it ends badly."""
    rng = random.Random(seed)
    schedule = "diffuse" if rng.random() < 0.15 else "funnel"
    size = rng.randint(2, 12 if schedule == "diffuse" else 30)
    network = topology.build(rng.choice(topology.TOPOLOGIES), size, seed)
    dims = rng.choice([1, 2, 2, 4, 8])
    zones = np.arange(size).repeat(12)[:, None] % 2
    rows = np.random.default_rng(seed).normal(30 * zones, 1, (len(zones), dims))
    config = make_config(rows, None, None, None, k=2, schedule=schedule)
    faults, cold = _choose_faults(rng), rng.random() < 0.3
    battery = rng.uniform(0, 0.5) if rng.random() < 0.3 else 0
    try:
        plan = make_plan(config, network, faults, seed, cold, False, _MOST_ROUNDS, battery)
    except InputError:  # a line, say, has no motes to spare
        plan = make_plan(config, network, faults, seed, cold, False, _MOST_ROUNDS)
    calm_ms = max([fault[0] for fault in plan["faults"]], default=0) + rng.randrange(150_000)
    plan["faults"].append((calm_ms, "calm", []))
    tables = network.tables()
    tables["points"] = topology.to_words(to_grid(rows, config))
    tables["rows"] = topology.to_words(np.arange(size + 1) * 12)

    scenario = Scenario(plan, tables)
    scenario.start()
    if rng.random() < 0.3:
        _replay_recordings(scenario, rng, calm_ms)
    result = scenario.run()
    if result and not result["converged"]:
        raise Violation(f"no agreement after the faults stopped; replay with seed {seed}")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seed", type=int, help="run this mix alone")
    options = parser.parse_args()
    end = time.monotonic() + 60 * options.minutes
    first = seed = random.randrange(10**9) if options.seed is None else options.seed
    while seed == first or (options.seed is None and time.monotonic() < end):
        try:
            run_mix(seed)
        except Exception:
            print(f"FAILED. Replay it with: make soak SEED={seed}", file=sys.stderr)
            raise
        seed += 1
    print(f"{seed - first} fault mixes from seed {first}: none counted weight twice; all agreed")


if __name__ == "__main__":
    main()
