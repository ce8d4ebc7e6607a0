"""Asking a neighbour until it answers: the proof that it is alive, in range both ways, and now.

An ask carries the asker's clock, which the answer echoes. So a recorded answer proves nothing,
and a fresh one tells the earliest time at which it can have been written.
"""

from __future__ import annotations

from collections.abc import Callable
from struct import pack, unpack
from typing import TypeAlias

from motewise.base.clock import Timer
from motewise.base.kernel import const
from motewise.wire.kinds import ASK
from motewise.wire.station import RETRY, Station

# (epoch's birth on our clock, depth, repairs in a row, model's weight, settled)
Answer: TypeAlias = tuple[int, int, int, int, int]

ASK_FORMAT = ">B8sIB"  # kind, epoch, clock, purpose
ANSWER_FORMAT = ">B8sIIHBIB"  # kind, epoch, echo, epoch's age, depth, repairs, weight, settled
CLOCK_MASK = 0xFFFFFFFF

# Purposes
JOINING = const(0)
HOLDING = const(1)
WATCHING = const(2)


class Call:
    """`done(answer)` follows enough answers; `done(None)`, `patience` tries in a row without."""

    def __init__(self, station: Station, done: Callable[[Answer | None], object]) -> None:
        self.to = self.epoch = b""
        self.open = False
        self._station = station
        self._done = done
        self._timer = Timer(station.clock, self._ask)

    def begin(self, to: bytes, epoch: bytes, purpose: int, answers: int, patience: int) -> None:
        self.to = to
        self.epoch = epoch
        self.open = True
        self._purpose = purpose
        self._wanted = answers
        self._tries_left = self._patience = patience
        self._since = self._station.clock.now
        self._timer.after(0, 2 * RETRY)

    def cancel(self) -> None:
        self.open = False
        self._timer.cancel()

    def end(self, answer: Answer | None) -> None:
        self.cancel()
        self._done(answer)

    def _ask(self) -> None:
        station = self._station
        if not self._tries_left:
            self.end(None)
        elif station.may_ask(self._timer):
            self._tries_left -= 1
            now = station.clock.now & CLOCK_MASK
            station.send(self.to, pack(ASK_FORMAT, ASK, self.epoch, now, self._purpose))

    def on_answer(self, sender: bytes, message: bytes) -> None:
        if not self.open or sender != self.to:
            return
        _, epoch, echo, age, depth, repairs, weight, settled = unpack(ANSWER_FORMAT, message[:25])
        now = self._station.clock.now
        asked = now - ((now - echo) & CLOCK_MASK)
        if epoch != self.epoch or asked < self._since:
            return
        self._station.replies += 1
        self._since = asked + 1  # a duplicate is not a second answer
        self._tries_left = self._patience
        self._wanted -= 1
        if self._wanted:
            self._timer.after(1)
        else:
            self.end((asked - age, depth, repairs, weight, settled))
