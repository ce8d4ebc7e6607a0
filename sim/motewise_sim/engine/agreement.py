"""How near a network is to one model of all its motes."""

from __future__ import annotations

from motewise.mixture.pool import quanta

from .world import World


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
        each = quanta(self._world.config)
        whole = len(counting) * each
        if not self.best.site.model:
            return 0, whole
        if self._world.config.schedule == "funnel":
            covered = set(audit.covers.get(self.best.site.stamp, ()))
            return each * sum([index in covered for index in counting]), whole
        counted = audit.counted(self.epoch)
        missing = each * sum([index not in counted for index in counting])
        held = sum([m.pool.weight for m in self.motes if m.member.epochs.current == self.epoch])
        return min(whole - missing, held + audit.in_flight(self.epoch)), whole

    def is_complete(self) -> bool:
        """Under funnel: one model on every mote, and every mote in it."""
        if self.holders < len(self.motes):
            return False
        covered, whole = self.coverage()
        return covered == whole
