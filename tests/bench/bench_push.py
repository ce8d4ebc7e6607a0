"""`push` to 200 simulated motes: geometric, 30% loss, one cable at 115,200 baud."""

import sys
import tempfile
from array import array
from pathlib import Path

import numpy as np

from motewise_host.boards import bundle
from pushing import FLEET, Owner, Site, older_bundle

MOTES = 200
DEFAULT_PERIODS = FLEET.replace('epoch = "1m"\nround = "250ms"\n', "")
FROST = array("i", [0, 5000])


def settled_site(folder, seed, code=None):
    site = Site(Owner(folder, MOTES, DEFAULT_PERIODS), "geometric", seed, {"loss": 0.3}, code)
    site.run(100_000)
    return site


def limit(folder, seed):
    site = settled_site(folder, seed)
    site.owner.edit("alarm_below = -5", "alarm_below = 2")
    start = site.now
    rounds = site.push()
    assert len(site.owner.outcome["updated"]) == MOTES, site.owner.outcome["pending"]
    running = (max(site.started.values()) - start) / 1000
    hops = site.network.hops_from(0).max()
    print(
        f"A limit, seed {seed}, {hops} hops: all run it after {running:.0f} rounds, "
        f"and the host knows that all keep it after {rounds:.0f}"
    )


def firmware(folder, seed):
    site = settled_site(folder, seed, older_bundle("xtensawin"))
    size = sum(len(code) for path, code in bundle.build("xtensawin").items() if path != "main.py")
    start, raised = site.now, {}
    victims = np.random.default_rng(seed).permutation(np.arange(1, MOTES)).tolist()

    def alarm():
        if site.now - start in range(60_000, 200_001, 10_000):
            index = victims.pop()
            while not site.observe(index, FROST).alarm:
                pass
            site.serve(index)
            raised[site.motes[index].station.id.hex()] = site.now

    rounds = site.push(alarm, firmware=True)
    assert len(site.owner.outcome["updated"]) == MOTES, site.owner.outcome["pending"]
    sent = np.array([site.sent[index] for index in range(MOTES)]) / size
    heard = {fields["from"]: at for at, fields in reversed(site.statuses) if fields["alarm"]}
    delays = [(heard.get(mote, np.inf) - at) / 1000 for mote, at in raised.items()]
    print(
        f"A firmware of {size:,} bytes, seed {seed}: {rounds:.0f} rounds; a mote sends "
        f"{sent.mean():.2f} times its size on average, and {sent.max():.2f} at most; "
        f"alarms meanwhile take {np.median(delays):.0f} rounds, and {max(delays):.0f} at most"
    )


def main(seeds):
    for measure in limit, firmware:
        for seed in seeds:
            with tempfile.TemporaryDirectory() as folder:
                measure(Path(folder), seed)


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or range(3))
