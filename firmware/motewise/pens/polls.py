"""How peers learn that a stage is over, with no view of the whole.

Peer 0 polls the others along a tree of their numbers. A poll names the stage, which a peer starts
on first hearing of it, and the answers sum the messages sent, less those received. When that is 0,
nothing is in flight (mail.py says why one poll is enough). A peer answers only when it has nothing
to do, so polls do not crowd out the work.

The overlay grows in waves that double it, so zones are cut where the points so far have fallen
and no peer ever holds much more than its final share. Only the last wave has to settle.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable

from motewise.base.kernel import const
from motewise.pens.mail import Mail
from motewise.pens.topics import POLL, TALLY, words

# Stages
GROWING = const(0)  # the members that have no zone join and publish
LEAVING = const(1)  # the last member leaves
EXCHANGING = const(2)  # halos
CLUSTERING = const(3)

_FAN_OUT = const(4)


class Polls:
    """Calls `begin` with each stage. An `indexed` overlay needs no EXCHANGING."""

    def __init__(
        self, mail: Mail, count: int, leavers: int, indexed: bool, begin: Callable[[int], None]
    ) -> None:
        self.stage = GROWING
        self.members = 0
        self.awaited = -1  # answers before ours is due; -1 between polls
        self._mail = mail
        self._indexed = indexed
        self._begin = begin
        self._count = count
        self._staying = count - leavers
        self._sum = 0
        self._parting = 0  # the last tally of a child that is leaving
        mail.handlers[POLL] = self._on_poll
        mail.handlers[TALLY] = self._on_tally
        if mail.number == 0:
            mail.send(0, POLL, words(GROWING, 1, 0))

    def pass_down(self, topic: int, message: array[int]) -> int:
        first = _FAN_OUT * self._mail.number + 1
        children = range(first, min(first + _FAN_OUT, self.members))
        for child in children:
            self._mail.send(child, topic, message)
        return len(children)

    def answer(self) -> None:
        self.awaited = -1
        mail = self._mail
        unsettled = self._sum + mail.tally()
        if mail.number:
            mail.send((mail.number - 1) // _FAN_OUT, TALLY, words(abs(unsettled), unsettled < 0))
        else:
            mail.send(0, POLL, words(*self._next_poll(unsettled) + (mail.poll,)))

    def _on_poll(self, _: int, message: array[int]) -> None:
        stage, members, self._mail.poll = message
        fresh = stage != self.stage or members != self.members
        self.stage = stage
        self.members = members
        self._sum = 0
        children = self.pass_down(POLL, message)
        self.awaited = -1 if stage == CLUSTERING else children
        if fresh:
            self._mail.unsettled += self._parting
            self._parting = 0
            self._begin(stage)

    def _on_tally(self, child: int, message: array[int]) -> None:
        unsettled = -message[0] if message[1] else message[0]
        if self.stage == LEAVING and child == self.members - 1:
            self._parting = unsettled
        self._sum += unsettled
        self.awaited -= 1

    def _next_poll(self, unsettled: int) -> tuple[int, int]:
        stage = self.stage
        members = self.members
        if stage == GROWING and members < self._count:
            return GROWING, min(2 * members, self._count)
        if unsettled:
            return stage, members
        if stage == LEAVING:
            members -= 1
        if members > self._staying:
            return LEAVING, members
        if stage == EXCHANGING or self._indexed:
            return CLUSTERING, members
        return EXCHANGING, members
