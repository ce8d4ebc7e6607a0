"""Small simulated fleets that a test can reach into."""

from array import array

import numpy as np

from motewise.base.config import Config
from motewise_sim import topology
from motewise_sim.engine.world import World
from motewise_sim.faults import Faults

FEATURES = [{"name": "a", "low": 0, "high": 100}, {"name": "b", "low": 0, "high": 100}]


def settings(**changes):
    return {"features": FEATURES, "classes": 2, "epoch_ms": 200_000, **changes}


def fill(mote, zone, seed=0, count=30):
    points = np.random.default_rng(seed).normal(3000 + 4000 * zone, 100, (count, mote.config.dims))
    mote.tree.learn_many(array("i", points.astype(np.int32).tobytes()), count)


class Fleet(World):
    """Powered up cold, with mote i in zone i % 2. Keeps every event, and frames on request."""

    def __init__(
        self, size, shape="complete", seed=0, leaves=(), seal=False, faults=None, **changes
    ):
        self.network = topology.build(shape, size, seed)
        tables = self.network.tables()
        radio = Faults(**(faults or {})).radio(0, seal)
        super().__init__(Config(settings(**changes)), tables["spans"], tables["links"], radio, seed)
        self.leaves = self.network.sleepers(leaves, seed) if isinstance(leaves, float) else leaves
        self.log = []
        self.on_event = lambda index, name, fields: self.log.append((self.now, index, name, fields))
        for index in range(size):
            self.power_up(index)

    def power_up(self, index, checkpoint=None, zone=None, mote_id=-1, **changes):
        if index in self.leaves:
            changes["power"] = "battery"
        config = Config(self.config.settings | changes)
        mote = self.boot(index, mote_id, config)
        if checkpoint is None:
            fill(mote, index % 2 if zone is None else zone, index)
        else:
            assert mote.restore(checkpoint, self.ticks(index))
        self.serve(index)
        return mote

    def wait(self, seconds):
        self.run(self.now + int(seconds * 1000))

    def record(self):
        frames = []
        self.on_frame = lambda sender, frame: frames.append((sender, frame))
        return frames

    def attach_host(self, index):
        """Until `self.hosts.remove(index)`."""
        self.hosts = getattr(self, "hosts", set()) | {index}

        def attend():
            if index in self.hosts and self.motes[index]:
                self.motes[index].attend(self.ticks(index))
                self.serve(index)
                self.at(self.now + 10_000, attend)

        attend()

    def events(self, name, since=0):
        return [(t, i, fields) for t, i, event, fields in self.log if event == name and t >= since]

    def live(self):
        return [mote for mote in self.motes if mote]

    def counts(self):
        """The number of motes in the one model that all awake motes hold, or None."""
        awake = [mote for mote in self.live() if not mote.leaf]
        models = {mote.site.model and mote.site.model.data for mote in awake}
        return awake[0].site.info()["motes"] if len(models) == 1 else None

    def sink(self):
        return next(
            i for i, m in enumerate(self.motes) if m and not m.leaf and not m.member.epochs.parent
        )

    def zone_ids(self, index=0):
        return {
            round((mean[0] / 256 - 3000) / 4000): id
            for id, _, mean, _ in self.motes[index].site.model.classes()
        }
