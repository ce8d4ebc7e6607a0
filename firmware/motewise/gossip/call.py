"""Asking a neighbour until it answers: the proof that it is alive, in range both ways, and now.

An ask carries the asker's clock, which the answer echoes. So a recorded answer proves nothing,
and a fresh one tells the earliest time at which it can have been written.
"""

from __future__ import annotations

from collections.abc import Callable
from struct import pack, unpack
from typing import TYPE_CHECKING, TypeAlias

from motewise.base.clock import Timer
from motewise.base.kernel import const

if TYPE_CHECKING:
    from motewise.mote import Mote

# (epoch's birth on our clock, depth, repairs in a row, model's weight, settled)
Answer: TypeAlias = tuple[int, int, int, int, int]

ASK = const(3)
ASK_FORMAT = ">B8sIB"  # kind, epoch, clock, purpose
ANSWER = const(4)
ANSWER_FORMAT = ">B8sIIHBIB"  # kind, epoch, echo, epoch's age, depth, repairs, weight, settled
CLOCK_MASK = 0xFFFFFFFF

# Purposes
JOINING = const(0)
HOLDING = const(1)
WATCHING = const(2)

_RETRY = const(125)  # plus up to twice as much, so four tries a round
_MAX_BACK_OFF = const(9000)


class Pacer:
    """Spaces a mote's requests out, and keeps count of how many are answered."""

    def __init__(self, mote: Mote) -> None:
        self.back_off = self.tries = self.replies = 0
        self._mote = mote

    def allows(self, timer: Timer) -> bool:
        """Set the timer for the next try, and say whether one may go now."""
        if self._mote.crowded():
            # The larger the crowd, the oftener it is found busy, and the longer each must wait.
            self.back_off = min(2 * self.back_off + 4 * _RETRY, _MAX_BACK_OFF)
            timer.after(_RETRY, self.back_off)
            return False
        self.back_off -= self.back_off >> 2
        timer.after(_RETRY, 2 * _RETRY)
        self.count_try()
        return True

    def count_try(self) -> None:
        self.tries += 1
        if self.tries == 64:  # so that old tries fade
            self.tries = 32
            self.replies >>= 1


class Call:
    """`done(answer)` follows enough answers; `done(None)`, `patience` tries in a row without."""

    def __init__(self, mote: Mote, done: Callable[[Answer | None], object]) -> None:
        self.to = self.epoch = b""
        self.open = False
        self._mote = mote
        self._done = done
        self._timer = Timer(mote.clock, self._ask)

    def begin(self, to: bytes, epoch: bytes, purpose: int, answers: int, patience: int) -> None:
        self.to = to
        self.epoch = epoch
        self.open = True
        self._purpose = purpose
        self._wanted = answers
        self._tries_left = self._patience = patience
        self._since = self._mote.clock.now
        self._timer.after(0, 2 * _RETRY)

    def cancel(self) -> None:
        self.open = False
        self._timer.cancel()

    def end(self, answer: Answer | None) -> None:
        self.cancel()
        self._done(answer)

    def _ask(self) -> None:
        mote = self._mote
        if not self._tries_left:
            self.end(None)
        elif mote.pacer.allows(self._timer):
            self._tries_left -= 1
            now = mote.clock.now & CLOCK_MASK
            mote.send(self.to, pack(ASK_FORMAT, ASK, self.epoch, now, self._purpose))

    def on_answer(self, sender: bytes, message: bytes) -> None:
        if not self.open or sender != self.to:
            return
        _, epoch, echo, age, depth, repairs, weight, settled = unpack(ANSWER_FORMAT, message[:25])
        now = self._mote.clock.now
        asked = now - ((now - echo) & CLOCK_MASK)
        if epoch != self.epoch or asked < self._since:
            return
        self._mote.pacer.replies += 1
        self._since = asked + 1  # a duplicate is not a second answer
        self._tries_left = self._patience
        self._wanted -= 1
        if self._wanted:
            self._timer.after(1)
        else:
            self.end((asked - age, depth, repairs, weight, settled))
