"""On either runtime: six motes judge readings and gossip. Prints their digest.

Argument: the number of epochs, of 20 readings each.
"""

import sys
from array import array

from engine.world import World

from motewise.base.config import Config
from motewise.base.grid import GRID_TOP, MISSING, TOO_HIGH
from motewise.base.rng import Rng

MOTES = 6
EPOCH_MS = 60000
INTERVAL_MS = 3000


def reading(rng, mote, number, epochs):
    """Three zones at the grid's corners and middle, that drift; some motes go wrong on the way."""
    moved = mote == 3 and 15 * epochs < number < 16 * epochs
    point = []
    for axis in range(4):
        centre = (300, 8000, 16000)[(mote + moved + axis) % 3] + number // 8 + rng.below(200)
        point.append(min(centre + rng.below(200), GRID_TOP))
    if mote == 0 and 6 * epochs < number < 8 * epochs:
        point = [GRID_TOP * rng.below(2) for _ in point]
    elif mote == 1 and 9 * epochs < number < 14 * epochs:
        point = [5000] * 4
    elif mote == 2 and number % 37 == 0:
        point[1] = TOO_HIGH if number % 2 else MISSING
    elif mote == 4 and number % 4 == 0:  # a rare class
        point[0] += 4000
    return array("i", point)


def main(epochs):
    features = [{"name": name, "low": -1, "high": 1} for name in "abcd"]
    settings = {"features": features, "epoch_ms": EPOCH_MS, "interval_ms": INTERVAL_MS}
    config = Config(dict(settings, classes=4, verdict={"learning_readings": 3 * epochs}))
    links = array("i", [mote << 12 | 2048 for mote in range(MOTES)])
    radio = {"loss": 3000, "duplicate": 1000, "wrap_ms": 5000, "seal": 1}
    world = World(config, array("i", [0, MOTES] * MOTES), links, radio, 7)
    for mote in range(MOTES):
        world.boot(mote)
        world.serve(mote)
    rng = Rng(7)
    verdicts = [0] * 8
    number = scores = 0
    while world.motes[0].site.info()["epoch"] < epochs:
        number += 1
        for mote in range(MOTES):
            judge = world.observe(mote, reading(rng, mote, number, epochs))
            verdicts[judge.verdict] += 1
            scores = (scores * 31 + judge.score + judge.class_id + judge.alarm) % 1000003
        world.run(number * INTERVAL_MS)
    print(world.digest(), scores, world.motes[0].site.info()["motes"], *verdicts)


main(int(sys.argv[1]))
