"""A main.py that runs the firmware's loop for one epoch, and prints its heap and its times."""

import gc
import json
import sys
from array import array
from random import getrandbits
from time import ticks_diff, ticks_us

from micropython import heap_lock, heap_unlock

READINGS = 400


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
        self.longest = self.total = 0
        setattr(owner, name, self)

    def __call__(self, *arguments):
        start = ticks_us()
        result = self.call(*arguments)
        took = ticks_diff(ticks_us(), start)
        self.longest = max(self.longest, took)
        self.total += took
        return result


def time_readings(mote, now):
    point = array("i", bytes(16))
    times = array("i", bytes(4 * READINGS))
    observe = mote.observe
    for index in range(READINGS):
        while mote.tree.busy or mote.judge().busy:  # as the loop does before the next reading
            mote.step(mote.station.clock.ticks_ms)
        mote.config.grid.place(read(), point)
        heap_lock()  # any allocation now raises
        start = ticks_us()
        observe(point, now)
        times[index] = ticks_diff(ticks_us(), start)
        heap_unlock()
        now += 60000
    times = sorted(times)
    return {
        "median_us": times[READINGS // 2],
        "p99_us": times[READINGS * 99 // 100],
        "longest_us": times[-1],
        "count": len(times),
    }


def measure(figures):
    from motewise.device.supervisor import start
    from motewise.device.watchdog import Watchdog

    watchdog = Watchdog()
    node = start(watchdog, None, True, "")
    mote = node.mote
    places = {
        "step": (mote, "step"),
        "receive": (mote, "receive"),
        "seal": (mote.station.framer, "wrap"),
        "open": (mote.station.framer, "unwrap"),
        "task": (node, "run_task"),
        "turn": (node, "turn"),
    }
    for _ in range(READINGS):
        mote.sense(read(), node.now())
    watches = {name: Stopwatch(*places[name]) for name in places}
    node.save()
    while not mote.site.model or node.shown_model is not mote.site.model:
        node.wait(node.turn())
    until = node.readings + 2  # for the other Pico to get the model
    while node.readings < until:
        node.wait(node.turn())
    figures["longest_us"] = {name: watches[name].longest for name in places}
    figures["epoch_us"] = {name: watches[name].total for name in places}
    figures["motes"] = mote.site.info()["motes"]
    figures["sink"] = mote.member.epochs.depth == 0
    watchdog.stop()
    figures["reading"] = time_readings(mote, node.now())
    for place in places.values():
        delattr(*place)
    watches.clear()
    places.clear()
    figures["heap"] = used()
    for link in node.links:
        link.stop()


figures = {}
empty = used()
measure(figures)
figures["heap"] -= empty
figures["modules"] = [name for name in sys.modules if name.startswith("motewise")]
print("figures", json.dumps(figures))
