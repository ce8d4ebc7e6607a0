"""Leaving the overlay, one peer at a time and while nothing else is under way.

Zones must stay leaves of the tree, so the leaver seeks two that are buddies, starting from its
own. The upper one's peer, the *mover*, gives its zone to the lower one's, and takes over the
leaver's zone and its place as an arbiter. Either of the two may be the leaver itself. Any peer
may have a shortcut to those that moved, so all are told.
"""

from __future__ import annotations

from array import array

from motewise.pens.mail import Mail
from motewise.pens.overlay import Overlay
from motewise.pens.polls import Polls
from motewise.pens.topics import MERGE, MOVED, SEEK, VACANT, WELCOME, words


class Leaving:
    def __init__(self, mail: Mail, overlay: Overlay, polls: Polls) -> None:
        self._mail = mail
        self._overlay = overlay
        self._polls = polls
        mail.handlers[SEEK] = self._on_seek
        mail.handlers[MERGE] = self._on_merge
        mail.handlers[VACANT] = self._on_vacant
        mail.handlers[MOVED] = self._on_moved

    def leave(self) -> None:
        self._on_seek(self._mail.number, words(self._mail.number, 0))

    def _on_seek(self, sender: int, message: array[int]) -> None:
        leaver, their_depth = message
        zone = self._overlay.zone
        last = zone.depth - 1
        if zone.depth == their_depth and zone.side(last):
            self._hand_over(sender, MERGE, words(leaver))
        else:
            self._mail.send(zone.shortcut(last), SEEK, words(leaver, zone.depth))

    def _hand_over(self, to: int, topic: int, head: array[int]) -> None:
        overlay = self._overlay
        overlay.hand_over(to, topic, head, overlay.entries(), overlay.own, overlay.halo)
        overlay.own = words()
        overlay.halo = words()

    def _on_merge(self, mover: int, *tables: array[int]) -> None:
        (leaver,), entries, own, halo = tables
        overlay = self._overlay
        space = overlay.space
        unknown = space.sift(halo, overlay.zone.box, space.reach)[1]
        overlay.zone = zone = overlay.zone.parent()
        overlay.halo = space.sift(overlay.halo, zone.box, 0)[1] + unknown
        overlay.own.extend(own)
        overlay.check_room()
        overlay.replace_neighbours(overlay.entries() + entries)
        self._mail.send(
            leaver, VACANT, words(leaver, mover, self._mail.number, zone.depth) + zone.box
        )

    def _on_vacant(self, _: int, message: array[int]) -> None:
        mover = message[1]
        if self._mail.number == mover:
            self._mail.send(0, MOVED, message)
        else:  # the news must not overtake the zone
            self._hand_over(mover, WELCOME, self._overlay.zone.cuts)
            self._mail.send(mover, VACANT, message)

    def _on_moved(self, _: int, message: array[int]) -> None:
        leaver, mover = message[:2]
        if self._mail.number != leaver:
            self._polls.pass_down(MOVED, message)
            self._overlay.note_move(leaver, mover, message[2:])
