"""A mote with no neighbours, that reads every five minutes."""

from collections import namedtuple

import numpy as np

from motewise.base.config import Config
from motewise.mote import Mote
from motewise.verdict.causes import EVENTS, REASONS
from motewise.verdict.judge import VERDICTS
from motewise_sim.engine.world import Unsealed
from motewise_sim.greenhouse import Greenhouse

DAY = 288
HOUR = 12
Change = namedtuple("Change", "reading event reason feature value expected low high")
FEATURES = [
    {"name": "temperature", "low": -40, "high": 125},
    {"name": "humidity", "low": 0, "high": 100},
]


class Lone:
    def __init__(self, features=FEATURES, interval_s=300, ticks_ms=0, **verdict):
        self.interval_ms = 1000 * interval_s
        settings = {"features": features, "verdict": verdict, "interval_ms": self.interval_ms}
        self.config = Config(settings)
        self.ticks_ms = ticks_ms
        self.readings = 0
        self.changes = []
        self._boot()

    def _boot(self):
        self.mote = Mote(self.config, b"lone", bytes(9), Unsealed(), self.ticks_ms)
        self.mote.judge().on_change = self._note

    def _note(self, event, cause):
        reason, axis, *places = cause
        values = [self.config.grid.value(axis, place) for place in places]
        what = EVENTS[event], REASONS[reason], self.config.names[axis]
        self.changes.append(Change(self.readings, *what, *values))

    def told(self, feature):
        return [(each.event, each.reason) for each in self.changes if each.feature == feature]

    def usual(self):
        """The first feature's, at this time of day."""
        return self.config.grid.value(0, self.mote.judge().describe(REASONS.index("history"), 0)[3])

    def feed(self, readings):
        found = []
        for reading in readings:
            self.ticks_ms = (self.ticks_ms + self.interval_ms) % 2**30
            judge = self.mote.sense(reading, self.ticks_ms)
            judge.step()
            self.readings += 1
            found.append((VERDICTS[judge.verdict], judge.score, judge.alarm))
        return np.rec.fromrecords(found, names="verdict,score,alarm")

    def reboot(self, checkpoint=None, slept=True):
        """Through a deep sleep, the ticks go on."""
        checkpoint = checkpoint or self.mote.save()
        self._boot()
        assert self.mote.restore(checkpoint, self.ticks_ms)
        if slept:
            self.mote.judge().resume()

    def summary(self):
        """The weight and the mean temperature of each of the tree's entries."""
        tree, config = self.mote.tree, self.mote.config
        tree.settle()
        rows = np.zeros((tree.count, 1 + config.dims * (config.dims + 3) // 2), np.int32)
        tree.export(rows.ravel())
        return rows[:, 0], config.grid.value(0, rows[:, 1] / 256)


def healthy(days, seed=0, **options):
    return Greenhouse(1, days, zones=1, seed=seed, **options).values[0]
