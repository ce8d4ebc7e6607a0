"""Alarms on their way to a host: 200 motes, geometric, 30% loss."""

from array import array

import numpy as np
from scipy.sparse.csgraph import connected_components

from fleets import FEATURES, Fleet

LIMITED = [FEATURES[0] | {"alarm_above": 90}, FEATURES[1]]
HOT = array("i", [16000, 5000])
ALARMS = 40


def measure(seed, kill):
    fleet = Fleet(
        200, "geometric", seed, faults={"loss": 0.3}, features=LIMITED, epoch_ms=3_600_000
    )
    fleet.wait(200)
    fleet.attach_host(0)
    fleet.wait(200)
    frames = fleet.record()
    fleet.wait(3600)
    routine = sum(16 <= frame[24] < 24 for _, frame in frames) / 200
    frames.clear()
    delays = []
    for index in np.random.default_rng(seed).permutation(np.arange(1, 200))[:ALARMS].tolist():
        way = fleet.motes[index].member.relay.route.next_hop()
        relay = [mote.station.address for mote in fleet.motes].index(way)
        rest = np.setdiff1d(np.arange(200), [relay])
        if kill and relay and connected_components(fleet.network.chances[rest][:, rest])[0] == 1:
            fleet.move(relay, 2)
        since = fleet.now
        while not fleet.observe(index, HOT).alarm:
            fleet.wait(0.001)
        fleet.wait(90)
        times = [
            t
            for t, _, f in fleet.events("status", since)
            if int(f["from"], 16) == index and f["alarm"]
        ]
        delays.append((times[0] - since) / 1000 if times else np.inf)
        fleet.move(relay, 1)
    return delays, routine, sum(17 <= frame[24] < 24 for _, frame in frames) / ALARMS


def main():
    print(f"{'':24}within 60 rounds  median  slowest  frames/mote/hour  frames/alarm")
    for title, kill in ("all motes alive", False), ("the next hop has died", True):
        runs = [measure(seed, kill) for seed in range(5)]
        delays = np.concatenate([each[0] for each in runs])
        routine, per_alarm = np.mean([each[1:] for each in runs], axis=0)
        print(
            f"{title:24}{(delays <= 60).mean():16.1%}{np.median(delays):8.1f}{delays.max():9.1f}"
            f"{routine:18.1f}{per_alarm:14.0f}"
        )


if __name__ == "__main__":
    main()
