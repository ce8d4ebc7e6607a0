"""The simulator beside SimPy passing empty messages, and its time and memory as motes grow."""

import json
import sys
import time

import simpy

from timing import MOTEWISE, measure


def simpy_rate(processes=10_000, messages=30):
    environment = simpy.Environment()
    inboxes = [simpy.Store(environment) for _ in range(processes)]

    def talk(index):
        for _ in range(messages):
            yield environment.timeout(1)
            inboxes[(index + 1) % processes].put(None)

    def listen(index):
        while True:
            yield inboxes[index].get()

    start = time.perf_counter()
    for index in range(processes):
        environment.process(talk(index))
        environment.process(listen(index))
    environment.run()
    return processes * messages / (time.perf_counter() - start)


def command(motes):
    """Seconds from start to exit, frames handed to motes, and peak resident bytes."""
    run = measure(MOTEWISE, "sim", "--motes", motes, "--topology", "geometric", "-k", 3, "--json")
    return run.wall_s, json.loads(run.output)["frames_received"], run.peak_mb * 2**20


def main(sizes):
    command(10)
    print(f"SimPy: {(peer := simpy_rate()):,.0f} messages a second")
    print("  motes  seconds  frames/s  x SimPy  peak MB  kB a further mote")
    first = None
    for motes in sizes:
        seconds, frames, peak = command(motes)
        further = (peak - first[1]) / (motes - first[0]) / 1000 if first else float("nan")
        first = first or (motes, peak)
        rate = frames / seconds
        print(
            f"{motes:7}{seconds:9.1f}{rate:10,.0f}{rate / peer:9.2f}"
            f"{peak / 1e6:9.0f}{further:19.1f}"
        )


if __name__ == "__main__":
    main([1000, 10_000] + ([100_000] if "--all" in sys.argv else []))
