"""How near a network is to one model of all its motes."""

from __future__ import annotations

from typing import Any

from motewise.mixture.pool import QUANTA

from .world import World

# Under diffuse, models never become the same bytes. They agree within:
SHARE_TOLERANCE = 10  # thousandths in each class's share; halving's rounding alone makes up to 8
MEAN_TOLERANCE = 32  # grid steps (0.2% of a feature's range), in each class's mean


def largest_group(world: World, both_ways: bool) -> list[int]:
    """The most live motes that can reach each other. `both_ways` says that all links are."""
    live = [index for index in range(world.size) if world.motes[index]]
    neighbours = world.air.neighbours
    unseen = set(live)
    largest: list[int] = []
    for first in live:
        if first not in unseen or world.motes[first].leaf:
            continue
        unseen.remove(first)
        group = [first]
        at = 0
        while at < len(group) and unseen:
            index = group[at]
            at += 1
            for other in () if world.motes[index].leaf else neighbours(index):
                if other in unseen and (both_ways or index in neighbours(other)):
                    unseen.remove(other)
                    group.append(other)
        if len(group) > len(largest):
            largest = group
    # A battery mote that also hears another group may lodge with either.
    inside = set(largest)
    others = [i for i in live if i not in inside and not world.motes[i].leaf]
    torn = {i for other in others for i in neighbours(other) if i in inside and world.motes[i].leaf}
    return sorted(inside - torn)


def _classes(mote: Any) -> list[tuple[int, list[int]]]:
    """Each class's share in millionths, and its mean in 256ths of a step."""
    total = mote.site.model.weight
    return [(weight * 1000000 // total, mean) for _, weight, mean, _ in mote.site.model.classes()]


def gaps(motes: list[Any]) -> tuple[int, int]:
    """The largest differences between two motes in a class's share (millionths) and mean (steps).

    Classes are matched by their nearest mean to those of the first mote, not by their ids.
    """
    distinct = list({mote.site.model.data: mote for mote in motes if mote.site.model}.values())
    if not all(mote.site.model for mote in motes):
        return (1000000, 0) if distinct else (0, 0)
    anchors = [mean for _, mean in _classes(motes[0])]
    shares: list[list[int]] = [[] for _ in anchors]
    means: list[list[list[int]]] = [[] for _ in anchors]
    for mote in distinct:
        for column in shares:
            column.append(0)
        for share, mean in _classes(mote):
            distances = [sum([(a - b) ** 2 for a, b in zip(mean, anchor)]) for anchor in anchors]
            nearest = distances.index(min(distances))
            shares[nearest][-1] += share
            means[nearest].append(mean)
    axes = [axis for column in means for axis in zip(*column)]
    return (
        max([max(column) - min(column) for column in shares]),
        max([max(axis) - min(axis) for axis in axes]) >> 8,
    )


class Agreement:
    """The state of one group of live motes, as of the last `update`."""

    def __init__(self, world: World, group: list[int]) -> None:
        self._world = world
        self._group = group
        # Battery motes count in the model, but fetch it only when they next wake.
        self.awake = [index for index in group if not world.motes[index].leaf]
        self.motes = [world.motes[index] for index in self.awake]
        self.update()

    def update(self) -> None:
        audit = self._world.audit  # its flat lists are much quicker to scan than the motes
        epochs = [audit.epochs[index] for index in self.awake]
        stamps = [audit.stamps[index] for index in self.awake]
        self.epoch = max(epochs)
        self.joined = epochs.count(self.epoch)
        newest = max(stamps)
        self.best = self.motes[stamps.index(newest)]
        self.holders = stamps.count(newest) if self.best.site.model else 0

    def coverage(self) -> tuple[int, int]:
        """How much of the group's weight is in the model, and how much there is."""
        audit = self._world.audit
        counting = [index for index in self._group if self._world.motes[index].tree.count]
        whole = len(counting) * QUANTA
        if not self.best.site.model:
            return 0, whole
        if self._world.config.schedule == "funnel":
            covered = set(audit.covers.get(self.best.site.stamp, ()))
            return QUANTA * sum([index in covered for index in counting]), whole
        counted = audit.counted(self.epoch)
        missing = QUANTA * sum([index not in counted for index in counting])
        held = sum([m.pool.weight for m in self.motes if m.member.epochs.current == self.epoch])
        return min(whole - missing, held + audit.in_flight(self.epoch)), whole

    def is_complete(self) -> bool:
        """Under funnel: one model on every mote, and every mote in it."""
        if self.holders < len(self.motes):
            return False
        covered, whole = self.coverage()
        return covered == whole
