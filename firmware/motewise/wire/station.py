"""All that a service may touch of its mote: the clock, the air, the log and the jobs.

A *service* is one part of the protocol. It is built with the station and its collaborators, and

- `listen`s for the messages of a kind, and `send`s its own;
- sets `Timer`s on the `clock`, and asks `may_ask` and `may_answer` before it loads the air;
- appends generators to `jobs` for long work, of which each step of the mote does one piece;
- `log`s events.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from motewise.base.clock import Clock, Timer
from motewise.base.config import Config
from motewise.base.kernel import const
from motewise.base.rng import Rng
from motewise.wire.crowd import CROWD_WORDS, HEARD, HEARD_BEFORE, WINDOW, count_frame
from motewise.wire.frames import EVERYONE, MALFORMED, Cipher, Framer
from motewise.wire.kinds import PUSH
from motewise.wire.roster import MAX_NAMES, Roster

# Takes the sender's address and the message. It may return False if it needs no step to follow.
Handler: TypeAlias = Callable[[bytes, bytes], object]

RETRY = const(125)  # plus up to twice as much, so four tries a round
_MAX_BACK_OFF = const(9000)
_MAX_OUTBOX = const(32)  # past it, frames are dropped as the air might drop them
_MAX_EVENTS = const(32)  # past it, the oldest goes
_MAX_ANSWERS = const(32)  # in about a quarter round, however much is replayed at us
_CROWD = const(25)  # frames heard in 256 ms, from which requests wait


class Station:
    def __init__(
        self, config: Config, mote_id: bytes, boot: bytes, cipher: Cipher, ticks_ms: int
    ) -> None:
        self.config = config
        self.id = mote_id
        self.framer = Framer(config.fingerprint, mote_id, boot, cipher)
        self.address = self.framer.address
        self.clock = Clock(ticks_ms, config.round_ms, Rng(int.from_bytes(boot[4:], "big")))
        self.outbox: list[bytes] = []
        self.events: list[tuple[str, dict[str, Any]]] = []
        self.jobs: list[Iterator[object]] = []
        self.is_cramped = False  # jobs wait, as an update's code leaves the heap no room for theirs
        self.roster = Roster()
        self.last_frame = b""
        self.crowd = array("i", bytes(4 * CROWD_WORDS))
        self.crowd_at = 0
        self.battery_mv = 0
        self.snooze_ms = 0  # that is left
        self.back_off = self.tries = self.replies = 0  # of our requests
        self.on_new_kind: Callable[[int], object] | None = None  # may start a service to listen
        self.runs = bytes(6)  # two bytes each for the settings, the files and the firmware
        self.update: Handler | None = None  # while one is under way, it hears every message
        self.on_push: Handler | None = None  # may start one
        self._handlers: dict[int, tuple[int, Handler]] = {}
        self._answer_window = self._answers = 0

    def listen(self, kind: int, least_size: int, handler: Handler) -> None:
        self._handlers[kind] = least_size, handler

    def send(self, to: bytes, message: bytes) -> None:
        if len(self.outbox) < _MAX_OUTBOX:
            self.outbox.append(self.framer.wrap(to, message))

    def log(self, event: str, **fields: object) -> None:
        if len(self.events) == _MAX_EVENTS:
            self.events.pop(0)
        self.events.append((event, fields))

    def receive(self, frame: bytes, ticks_ms: int) -> bool:
        """Take any bytes from a link. If this returns False, the mote needs no step."""
        count_frame(self.crowd, self.crowd_at, ticks_ms >> 8)
        self.last_frame = frame
        to = frame[3:7]
        if to != EVERYONE and to != self.address:
            return False  # most frames end here, before any decryption

        message = self.framer.unwrap(frame)
        if message is None:
            return self._refuse(frame[7:11], self.framer.refusal)
        return self.take_message(frame[11:15], frame[7:11], message, ticks_ms)

    def take_message(self, sender: bytes, name: bytes, message: bytes, ticks_ms: int) -> bool:
        """The rest of `receive`, for a frame that has been counted and opened."""
        kind = message[0]
        if (self.update or kind == PUSH) and self.hear_push(sender, message, ticks_ms):
            return True
        handlers = self._handlers
        if kind not in handlers and self.on_new_kind:
            self.on_new_kind(kind)
        if kind not in handlers or sender == self.address:  # some links echo our own broadcasts
            return False
        least_size, handler = handlers[kind]
        if len(message) < least_size:
            return self._refuse(name, MALFORMED)
        clock = self.clock
        clock.advance(ticks_ms)
        heard_ms = self.roster.heard_ms
        if name in heard_ms or len(heard_ms) < MAX_NAMES:
            heard_ms[name] = clock.uptime_ms
        return handler(sender, message) is not False

    def hear_push(self, sender: bytes, message: bytes, ticks_ms: int) -> object:
        """Whether it was an update's message. A sender that is empty is the cable."""
        self.clock.advance(ticks_ms)
        handler = self.update or (None if self.jobs else self.on_push)  # a job's code is large too
        return handler and handler(sender, message)

    def _refuse(self, name: bytes, reason: str) -> bool:
        if not self.roster.refuse(name, reason):
            return False
        self.log("stranger", mote=name.hex(), reason=reason)
        return True

    # Sharing the air

    def crowded(self, crowd: int = _CROWD) -> bool:
        """Whether more than about 100 frames a second, or four times `crowd`, are on the air."""
        w, at = self.crowd, self.crowd_at
        age = (self.clock.ticks_ms >> 8) - w[at + WINDOW]
        return 0 <= age <= 1 and (w[at + HEARD] > crowd or not age and w[at + HEARD_BEFORE] > crowd)

    def may_ask(self, timer: Timer) -> bool:
        """Set the timer for a request's next try, and say whether one may go now."""
        if self.crowded():
            # The larger the crowd, the oftener it is found busy, and the longer each must wait.
            self.back_off = min(2 * self.back_off + 4 * RETRY, _MAX_BACK_OFF)
            timer.after(RETRY, self.back_off)
            return False
        self.back_off -= self.back_off >> 2
        timer.after(RETRY, 2 * RETRY)
        self.count_try()
        return True

    def count_try(self) -> None:
        self.tries += 1
        if self.tries == 64:  # so that old tries fade
            self.tries = 32
            self.replies >>= 1

    def may_answer(self) -> bool:
        window = self.clock.now >> 8
        self._answers = self._answers + 1 if window == self._answer_window else 1
        self._answer_window = window
        return self._answers <= _MAX_ANSWERS
