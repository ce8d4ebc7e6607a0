"""Joining clusters across cuts: expansion sets go up the tree of zones, and labels come down.

    set     name, number of entries, entries
    entry   point id (23 bits), level (6), present (1)

A cluster's *present* coverage is its core points with a neighbour outside; such an entry's level
is that of the highest cut with a neighbour across it. Its *expandable* coverage is the outside
points that it reaches, each with the level of the cut between. So an arbiter needs no geometry:
it joins the sets in which an expandable point is present, and drops the entries of its own level,
which are those no longer near the joint region's edge. A set with none left is a finished cluster.

A point that is not core may be a border point of a cluster outside. Its peer asks with a nameless
set of one expandable point, which gets that point's label if it is core, and can bridge nothing.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator

from motewise.base.kernel import const, micropython, ptr32
from motewise.pens.mail import Mail
from motewise.pens.overlay import Overlay
from motewise.pens.space import NONE
from motewise.pens.topics import LABELS, SETS, words

_ID_SHIFT = const(7)
_LEVEL_AND_PRESENT = const(127)
_SENT_UP = const(0x800000)  # plus a set's place in our message: its label is still to come


def entry(point_id: int, level: int, present: int) -> int:
    return point_id << _ID_SHIFT | level << 1 | present


@micropython.viper
def root_of(parents: object, member: int) -> int:
    parent = ptr32(parents)
    while parent[member] != member:
        parent[member] = parent[parent[member]]
        member = parent[member]
    return member


class Arbiter:
    """The arbiter of one cut. It gets two messages and sends one up, then two down.

    `finish` makes the job that takes the labels for the peer's own zone.
    """

    def __init__(
        self, mail: Mail, overlay: Overlay, finish: Callable[[array[int]], Iterator[None]]
    ) -> None:
        self._mail = mail
        self._overlay = overlay
        self._finish = finish
        self._senders = [0, 0]
        self._halves: list[array[int] | None] = [None, None]
        self._fates = [words(), words()]  # for each set that came: its label, or _SENT_UP + place
        self._waiting = False  # for the labels of what it sent up
        mail.handlers[SETS] = self._on_sets
        mail.handlers[LABELS] = self._on_labels

    def send_up(self, depth: int, message: array[int]) -> None:
        """Send the sets of our region of this depth to the arbiter above it."""
        if depth:
            message[0] = self._overlay.zone.side(depth - 1)
            self._mail.send(self._overlay.zone.arbiter(depth - 1), SETS, message)
        else:  # the whole space: all is finished
            self._on_labels(self._mail.number, message[1:3])

    def _on_sets(self, sender: int, message: array[int]) -> None:
        self._senders[message[0]] = sender
        self._halves[message[0]] = message
        low, high = self._halves
        if low and high:
            self._halves = [None, None]
            self._mail.jobs.append(self._merge(low, high))

    def _on_labels(self, _: int, message: array[int]) -> None:
        # An arbiter's zone lies below its cut, so its first labels are for it as an arbiter.
        if not self._waiting:
            self._mail.jobs.append(self._finish(message))
            return
        self._waiting = False
        for sender, fates in zip(self._senders, self._fates):
            labels = [fate if fate < _SENT_UP else message[2 + fate - _SENT_UP] for fate in fates]
            self._mail.send(sender, LABELS, message[:2] + words(*labels))

    def _merge(self, low: array[int], high: array[int]) -> Iterator[None]:
        level = self._overlay.zone.code().rfind("1")
        pause = 16 * self._overlay.space.stride  # sets in a step

        names: list[int] = []
        sets: list[array[int]] = []
        holders: dict[int, int] = {}  # a present point's id: its set
        for half in (low, high):
            low_sets = len(sets)
            at = 3
            while at < len(half):
                end = at + 2 + max(0, half[at + 1])
                entries = half[at + 2 : end]
                member = len(sets)
                for word in entries:
                    if word & 1:
                        holders[word >> _ID_SHIFT] = member
                names.append(half[at])
                sets.append(entries)
                at = end
                if not len(sets) % pause:
                    yield

        parents = array("i", range(len(sets)))
        for member, entries in enumerate(sets):
            for word in entries:
                if word & _LEVEL_AND_PRESENT == level << 1 and word >> _ID_SHIFT in holders:
                    ours = root_of(parents, member)
                    theirs = root_of(parents, holders[word >> _ID_SHIFT])
                    if names[theirs] < names[ours]:
                        parents[ours] = theirs
                    else:
                        parents[theirs] = ours
            if not (member + 1) % pause:
                yield

        kept: dict[int, set[int]] = {}
        for member, entries in enumerate(sets):
            near_edge = [word for word in entries if word & _LEVEL_AND_PRESENT < level << 1]
            if near_edge:
                kept.setdefault(root_of(parents, member), set()).update(near_edge)
            if not (member + 1) % pause:
                yield

        message = words(0, low[1] + high[1], low[2] + high[2])
        for place, root in enumerate(sorted(kept)):
            message.extend(words(names[root], len(kept[root]), *sorted(kept[root])))
            names[root] = _SENT_UP + place
        fates = [names[root_of(parents, member)] for member in range(len(sets))]
        message[1] += len({fate for fate in fates if fate < NONE})
        self._fates = [words(*fates[:low_sets]), words(*fates[low_sets:])]
        self._waiting = True
        self.send_up(level, message)
