"""Joining clusters across cuts: expansion sets go up the tree of zones, and labels come down.

    set     name, number of entries        the entries of all sets follow in a table of their own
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
from motewise.pens.packing import pack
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

    def __init__(self, mail: Mail, overlay: Overlay, finish: Callable[..., Iterator[None]]) -> None:
        self._mail = mail
        self._overlay = overlay
        self._finish = finish
        self._senders = [0, 0]
        self._halves: list[tuple[array[int], ...] | None] = [None, None]
        self._fates = [words(), words()]  # for each set that came: its label, or _SENT_UP + place
        self._waiting = False  # for the labels of what it sent up
        mail.handlers[SETS] = self._on_sets
        mail.handlers[LABELS] = self._on_labels

    def send_up(
        self, depth: int, totals: array[int], sets: array[int], entries: array[int]
    ) -> None:
        """Send the sets of our region of this depth to the arbiter above it."""
        zone = self._overlay.zone
        if depth:
            totals[0] = zone.side(depth - 1)
            tables = pack(sets, 2) + pack(entries, 1)
            self._mail.send(zone.arbiter(depth - 1), SETS, totals, 0, tables)
        else:  # the whole space: all is finished
            self._on_labels(self._mail.number, totals[1:], words())

    def _on_sets(self, sender: int, *tables: array[int]) -> None:
        side = tables[0][0]
        self._senders[side] = sender
        self._halves[side] = tables
        low, high = self._halves
        if low and high:
            self._halves = [None, None]
            self._mail.jobs.append(self._merge(low, high))

    def _on_labels(self, _: int, totals: array[int], found: array[int]) -> None:
        # An arbiter's zone lies below its cut, so its first labels are for it as an arbiter.
        if not self._waiting:
            self._mail.jobs.append(self._finish(totals, found))
            return
        self._waiting = False
        for sender, fates in zip(self._senders, self._fates):
            labels = [fate if fate < _SENT_UP else found[fate - _SENT_UP] for fate in fates]
            self._mail.send(sender, LABELS, totals, 0, pack(words(*labels), 1))

    def _merge(self, low: tuple[array[int], ...], high: tuple[array[int], ...]) -> Iterator[None]:
        level = self._overlay.zone.code().rfind("1")
        pause = 16 * self._overlay.space.stride  # sets in a step

        names: list[int] = []
        sets: list[array[int]] = []
        holders: dict[int, int] = {}  # a present point's id: its set
        for _, heads, all_entries in (low, high):
            low_sets = len(sets)
            at = 0
            for head in range(0, len(heads), 2):
                end = at + heads[head + 1]
                entries = all_entries[at:end]
                member = len(sets)
                for word in entries:
                    if word & 1:
                        holders[word >> _ID_SHIFT] = member
                names.append(heads[head])
                sets.append(entries)
                at = end
                if not len(sets) % pause:
                    yield

        parents = array("i", range(len(sets)))
        across = level << 1  # how the entry of an expandable point across our cut ends
        for member, entries in enumerate(sets):
            for word in entries:
                if word & _LEVEL_AND_PRESENT == across and word >> _ID_SHIFT in holders:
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
            near_edge = [word for word in entries if word & _LEVEL_AND_PRESENT < across]
            if near_edge:
                kept.setdefault(root_of(parents, member), set()).update(near_edge)
            if not (member + 1) % pause:
                yield

        heads = words()
        entries = words()
        for place, root in enumerate(sorted(kept)):
            heads.extend(words(names[root], len(kept[root])))
            entries.extend(words(*sorted(kept[root])))
            names[root] = _SENT_UP + place
        fates = [names[root_of(parents, member)] for member in range(len(sets))]
        finished = low[0][1] + high[0][1] + len({fate for fate in fates if fate < NONE})
        self._fates = [words(*fates[:low_sets]), words(*fates[low_sets:])]
        self._waiting = True
        self.send_up(level, words(0, finished, low[0][2] + high[0][2]), heads, entries)
