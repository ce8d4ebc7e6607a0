"""A main.py that runs the firmware's loop for some models, and prints its heap and its times."""

import gc
import json
import sys
from array import array
from random import getrandbits
from time import ticks_diff, ticks_us

MODELS = 1


def used():
    gc.collect()
    return gc.mem_alloc()


def read():
    """Three broad zones, so that the tree fills."""
    zone = getrandbits(8) % 3
    return [
        low + (high - low) * (0.2 + 0.2 * ((zone + axis) % 3) + getrandbits(10) / 8192)
        for axis, (low, high) in enumerate(((-10, 50), (0, 100), (300, 1100), (0, 2000)))
    ]


class Stopwatch:
    """Stands in for a method, and keeps its longest and total time."""

    def __init__(self, owner, name):
        self.call = getattr(owner, name)
        self.longest = self.total = self.calls = 0
        setattr(owner, name, self)

    def __call__(self, *arguments):
        start = ticks_us()
        result = self.call(*arguments)
        took = ticks_diff(ticks_us(), start)
        self.longest = max(self.longest, took)
        self.total += took
        self.calls += 1
        return result


def run_models(node, count):
    seen = node.mote.model
    while count:
        node.wait(node.turn())
        if node.mote.model is not seen:
            seen = node.mote.model
            count -= 1


def time_readings(mote, now):
    points = [array("i", bytes(16)) for _ in range(200)]
    for point in points:
        mote.config.grid.place(read(), point)
    times = array("i", bytes(4 * len(points)))
    observe = mote.observe
    gc.collect()
    gc.disable()
    allocated = 0
    for index in range(len(points)):
        point = points[index]
        before = gc.mem_alloc()
        start = ticks_us()
        observe(point, now)
        times[index] = ticks_diff(ticks_us(), start)
        allocated += gc.mem_alloc() - before
        now += 500
        while mote.tree.busy:
            mote.tree.step()
    gc.enable()
    times = sorted(times)
    return {"median_us": times[len(times) // 2], "longest_us": times[-1], "allocated": allocated}


def measure(figures):
    from motewise.device.supervisor import start
    from motewise.device.watchdog import Watchdog

    watchdog = Watchdog()
    node = start(watchdog, None, True, "")
    mote = node.mote
    for _ in range(200):
        mote.sense(read(), node.now())
        watchdog.feed()
    run_models(node, 1)
    for _ in node.save():
        pass
    figures["heap"] = used()

    watches = {name: Stopwatch(mote, name) for name in ("step", "receive", "sense")}
    watches["seal"] = Stopwatch(mote.framer, "wrap")
    watches["open"] = Stopwatch(mote.framer, "unwrap")
    watches["task"] = Stopwatch(node, "run_task")
    watches["turn"] = Stopwatch(node, "turn")
    node.save()
    run_models(node, MODELS)
    figures["longest_us"] = {name: watch.longest for name, watch in watches.items()}
    figures["per_epoch_us"] = {name: watch.total // MODELS for name, watch in watches.items()}
    figures["motes"] = mote.model_info()["motes"]
    figures["sink"] = mote.epochs.depth == 0
    watchdog.stop()
    figures["reading"] = time_readings(mote, node.now())
    for link in node.links:
        link.stop()


figures = {}
empty = used()
measure(figures)
figures["heap"] -= empty
figures["modules"] = [name for name in sys.modules if name.startswith("motewise")]
print("figures", json.dumps(figures))
