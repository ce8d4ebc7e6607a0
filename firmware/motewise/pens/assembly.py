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

from motewise.base.kernel import const, micropython, routine
from motewise.base.kernel import word_pointer as ptr32
from motewise.pens.mail import Mail
from motewise.pens.overlay import Overlay
from motewise.pens.packing import pack
from motewise.pens.space import NONE, group
from motewise.pens.topics import LABELS, SETS, words, zeros

_ID_SHIFT = const(7)
_LEVEL_AND_PRESENT = const(127)
_SENT_UP = const(0x800000)  # plus a set's place in our message: its label is still to come

# An arbiter's passes over the entries
_NOTING = const(0)
_JOINING = const(1)
_PRUNING = const(2)


@routine
def entry(point_id: int, level: int, present: int) -> int:
    return point_id << _ID_SHIFT | level << 1 | present


@micropython.viper
def root_of(parents: object, member: int) -> int:
    parent = ptr32(parents)
    while parent[member] != member:
        parent[member] = parent[parent[member]]
        member = parent[member]
    return member


@routine
def _list_owners(heads: array[int], owners: array[int]) -> int:
    end = 0
    for member in range(len(heads) >> 1):
        for _ in range(heads[2 * member + 1]):
            owners[end] = member
            end += 1
    return 0


@routine
def _slot(slots: array[int], entries: array[int], owners: array[int], word: int, root: int) -> int:
    """The slot of the entry `word` of this set, or with a root of -1 of its point's present entry.

    `slots` is a hash table of the entries' places, counted from 1. Failing that, a free slot.
    """
    point = word >> _ID_SHIFT
    slot = (point << _ID_SHIFT) % len(slots)
    while slots[slot]:
        held = entries[slots[slot] - 1]
        if root < 0 and held & 1 and held >> _ID_SHIFT == point:
            break
        if held == word and owners[slots[slot] - 1] == root:
            break
        slot = (slot + 1) % len(slots)
    return slot


@routine
def _arbitrate(
    heads: array[int],
    entries: array[int],
    owners: array[int],
    slots: array[int],
    parents: array[int],
    across: int,
    task: int,
    first: int,
    end: int,
) -> int:
    """Pruning leaves in `owners` each entry's root, or one past the last set if it is dropped."""
    for at in range(first, end):
        word = entries[at]
        if task == _NOTING and word & 1:
            slots[_slot(slots, entries, owners, word, -1)] = at + 1
        elif task == _JOINING and word & _LEVEL_AND_PRESENT == across:
            holder = slots[_slot(slots, entries, owners, word, -1)]
            if holder:
                ours = root_of(parents, owners[at])
                theirs = root_of(parents, owners[holder - 1])
                if heads[2 * theirs] < heads[2 * ours]:
                    parents[ours] = theirs
                else:
                    parents[theirs] = ours
        elif task == _PRUNING:
            root = len(parents)
            if word & _LEVEL_AND_PRESENT < across:
                root = root_of(parents, owners[at])
                if not word & 1:  # sets that have been joined may reach the same point
                    slot = _slot(slots, entries, owners, word, root)
                    if slots[slot]:
                        root = len(parents)
                    else:
                        slots[slot] = at + 1
            owners[at] = root
    return 0


@routine
def _decide(heads: array[int], parents: array[int], ends: array[int], fates: array[int]) -> int:
    """Write the fates, and over `heads` those of the sets that go up. Returns the end of these."""
    start = sent = 0
    for member in range(len(parents)):
        fates[member] = heads[2 * member]
        if ends[member] > start:
            heads[2 * sent] = fates[member]
            heads[2 * sent + 1] = ends[member] - start
            fates[member] = _SENT_UP + sent
            start = ends[member]
            sent += 1
    for member in range(len(parents)):
        fates[member] = fates[root_of(parents, member)]
    return 2 * sent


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
        pace = 128 * self._overlay.space.stride  # entries in a step
        heads, entries = low[1] + high[1], low[2] + high[2]
        count, size = len(heads) // 2, len(entries)
        owners = zeros(size)
        _list_owners(heads, owners)
        slots = zeros(size + size // 2 + 1 | 1)
        parents = array("i", range(count))
        across = level << 1  # how the entry of an expandable point across our cut ends
        for task in _NOTING, _JOINING, _PRUNING:
            for first in range(0, size, pace):
                end = min(first + pace, size)
                _arbitrate(heads, entries, owners, slots, parents, across, task, first, end)
                yield
        del slots

        entries, ends = group(entries, 1, owners, count + 1)
        fates = zeros(count)
        heads = heads[: _decide(heads, parents, ends, fates)]
        finished = low[0][1] + high[0][1] + len({fate for fate in fates if fate < NONE})
        low_sets = len(low[1]) // 2
        self._fates = [fates[:low_sets], fates[low_sets:]]
        self._waiting = True
        totals = words(0, finished, low[0][2] + high[0][2])
        self.send_up(level, totals, heads, entries[: count and ends[count - 1]])
