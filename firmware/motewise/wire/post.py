"""Messages of any length between numbered peers: exactly once and in order, over lossy hops.

    data   kind, run tag[4], sequence number[4], fragments
    ack    kind, run tag[4], next number expected[4], how many more may follow,
           and then perhaps a sequence number[4] and fragments that go the same way

Each hop is a go-back-N channel. A relay passes fragments on as they come, and gives no more
credit while the queue that they joined is long. Routes in a tree never turn back, so the waits
cannot form a circle. Numbers never wrap and the tag names the run: a replayed frame is a duplicate.

An ack alone weighs as much as most messages, so it waits for half of the retry time: for more to
acknowledge, or for a frame that it can share. A full window or a stray number is answered at once.
"""

from __future__ import annotations

from collections.abc import Callable
from struct import pack, unpack_from
from typing import Protocol

from motewise.base.kernel import const
from motewise.wire.fragments import FRAGMENT_HEADER, ROOM, Joiner, cut, destination, unbundle
from motewise.wire.frames import MAX_MESSAGE
from motewise.wire.kinds import POST, POST_ACK


class Routes(Protocol):
    number: int

    def next_hop(self, to: int) -> bytes: ...
    def on_note(self, address: bytes, note: bytes) -> None: ...


DATA_HEADER = const(9)
ACK_BYTES = const(10)
BOTH_HEADER = const(14)
WINDOW = const(4)  # what a Pico W's receive queue holds
NOTE = const(0)  # the topic of a message to a radio neighbour, which needs no number
_NEIGHBOUR = const(0xFFFF)

# When an ack is due, if not a time
_NEVER = const(-1)
_SOON = const(-2)  # the next flush sets the time

_LONG_QUEUE = const(8)
_SLOWEST = const(8)  # the wait before a retry doubles with every second try, up to this many
_PATIENCE = const(80)  # unanswered tries before a neighbour counts as dead


class Failure(Exception):
    """The run cannot be finished. The message says why, in a user's words."""


class _Channel:
    def __init__(self, address: bytes) -> None:
        self.address = address
        self.active = False
        # Outwards
        self.queue: list[bytes] = []  # what each frame is to carry
        self.first = 0  # the sequence number of queue[0]
        self.unsent = 0  # ... of the first that is not in flight
        self.never_sent = 0  # ... of the first that may still be added to
        self.limit = WINDOW  # ... of the first without credit
        self.tries = self.due = 0
        # Inwards
        self.expected = 0
        self.allowed = WINDOW
        self.ack_due = _NEVER
        self.waits_for: _Channel | None = None


class Post:
    """Set `routes`, then `send`, `receive` and `flush`; whole messages appear in `inbox`.

    `retry` is the first wait for an ack, in the units of `flush`'s `now`. More than `room` bytes
    waiting to be sent or read is a Failure.
    """

    routes: Routes

    def __init__(
        self, tag: bytes, transmit: Callable[[bytes, bytes], object], retry: int, room: int
    ) -> None:
        self.inbox: list[tuple[int, int, bytes]] = []  # (source, topic, message)
        self.queued = 0  # frames not yet acknowledged
        self.held = 0  # bytes of those, and of what has come and not been taken
        self._tag = tag
        self._transmit = transmit
        self._retry = retry
        self._room = room
        self._channels: dict[bytes, _Channel] = {}
        self._active: list[_Channel] = []
        self._joiner = Joiner()

    def send(self, to: int, topic: int, message: bytes) -> None:
        routes = self.routes
        if to == routes.number:
            self.hold(len(message))
            self.inbox.append((to, topic, message))
        else:
            self._queue(routes.next_hop(to), cut(to, routes.number, topic, message), len(message))

    def send_note(self, address: bytes, note: bytes) -> None:
        self._queue(address, cut(_NEIGHBOUR, _NEIGHBOUR, NOTE, note), len(note))

    def take(self) -> tuple[int, int, bytes]:
        letter = self.inbox.pop(0)
        self.held -= len(letter[2])
        return letter

    def receive(self, address: bytes, message: bytes) -> None:
        """Take an unsealed POST or POST_ACK message from a neighbour."""
        if message[1:5] != self._tag or len(message) < ACK_BYTES:
            return
        number = unpack_from("<I", message, 5)[0]
        at = DATA_HEADER
        if message[0] == POST_ACK:
            if address in self._channels:
                self._on_ack(self._channels[address], number, message[9])
            at = BOTH_HEADER
            if len(message) <= at:
                return
            number = unpack_from("<I", message, ACK_BYTES)[0]
        channel = self._wake(address)
        if number == channel.expected < channel.allowed:
            channel.expected += 1
            if channel.expected == channel.allowed:
                channel.ack_due = 0
            elif channel.ack_due == _NEVER:
                channel.ack_due = _SOON
            for fragment in unbundle(message, at):
                self._accept(channel, fragment)
        else:
            channel.ack_due = 0

    def flush(self, now: int, budget: int) -> int:
        """Transmit up to `budget` frames. Returns when to flush again, or -1 for no need."""
        busy = []
        skipped = []
        soonest = -1
        for channel in self._active:
            if budget <= 0:
                skipped.append(channel)
                continue
            if channel.waits_for and len(channel.waits_for.queue) <= _LONG_QUEUE:
                channel.waits_for = None
                channel.ack_due = 0
            if channel.ack_due == _SOON:
                channel.ack_due = now + self._retry // 2
            if channel.queue:
                if channel.due <= now or channel.unsent < channel.first + len(channel.queue):
                    budget -= self._emit(channel, now, budget)
                if soonest < 0 or channel.due < soonest:
                    soonest = channel.due
            if channel.ack_due > now:
                if soonest < 0 or channel.ack_due < soonest:
                    soonest = channel.ack_due
            elif channel.ack_due != _NEVER and budget > 0:
                budget -= 1
                self._transmit(channel.address, self._ack(channel))
            if channel.queue or channel.waits_for or channel.ack_due != _NEVER:
                busy.append(channel)
            else:
                channel.active = False
        self._active = skipped + busy  # so that each gets its turn
        return now if budget <= 0 else soonest

    def _wake(self, address: bytes) -> _Channel:
        channel = self._channels.get(address)
        if channel is None:
            channel = self._channels[address] = _Channel(address)
        if not channel.active:
            channel.active = True
            self._active.append(channel)
        return channel

    def hold(self, size: int) -> None:
        """Count bytes against the room; a negative size gives them back."""
        self.held += size
        if self.held > self._room:
            raise Failure("more than %d bytes of messages are waiting" % self._room)

    def _queue(self, address: bytes, fragments: list[bytes], size: int) -> _Channel:
        self.hold(size + FRAGMENT_HEADER * len(fragments))
        channel = self._wake(address)
        queue = channel.queue
        last_is_new = queue and channel.first + len(queue) > channel.never_sent
        if last_is_new and len(queue[-1]) + len(fragments[0]) <= FRAGMENT_HEADER + ROOM:
            queue[-1] += fragments.pop(0)
        queue += fragments
        self.queued += len(fragments)
        return channel

    def _accept(self, channel: _Channel, fragment: bytes) -> None:
        to = destination(fragment)
        size = len(fragment) - FRAGMENT_HEADER
        if to == _NEIGHBOUR:
            self.routes.on_note(channel.address, fragment[FRAGMENT_HEADER:])
        elif to == self.routes.number:
            self.hold(size)
            letter = self._joiner.add(fragment)
            if letter:
                self.inbox.append(letter)
        else:
            onward = self._queue(self.routes.next_hop(to), [fragment], size)
            longest = len(channel.waits_for.queue) if channel.waits_for else _LONG_QUEUE
            if len(onward.queue) > longest:
                channel.waits_for = onward

    def _on_ack(self, channel: _Channel, expected: int, credit: int) -> None:
        arrived = expected - channel.first
        if not 0 <= arrived <= len(channel.queue):
            return
        channel.limit = max(channel.limit, expected + credit)
        if not arrived:  # alive, though not taking any
            channel.tries = min(channel.tries, _SLOWEST)
            if credit and channel.unsent == expected:
                channel.tries = 0
            return
        self.held -= sum(map(len, channel.queue[:arrived]))
        self.queued -= arrived
        del channel.queue[:arrived]
        channel.first = expected
        if channel.tries or channel.unsent < expected:
            channel.unsent = expected
        channel.tries = channel.due = 0

    def _ack(self, channel: _Channel) -> bytes:
        channel.ack_due = _NEVER
        if not channel.waits_for:
            channel.allowed = channel.expected + WINDOW
        credit = channel.allowed - channel.expected
        return pack("<B4sIB", POST_ACK, self._tag, channel.expected, credit)

    def _emit(self, channel: _Channel, now: int, budget: int) -> int:
        first = channel.first
        start = channel.unsent
        if 0 < channel.due <= now:  # one frame finds out what became of the rest
            channel.tries += 1
            if channel.tries > _PATIENCE:
                raise Failure("a neighbour has stopped answering")
            start = channel.unsent = first
            end = first + 1
        elif channel.tries:
            return 0
        else:
            end = max(start, min(channel.limit, first + len(channel.queue), start + budget))
            channel.unsent = end
        channel.never_sent = max(channel.never_sent, end)
        for number in range(start, end):
            load = channel.queue[number - first]
            if channel.ack_due != _NEVER and BOTH_HEADER + len(load) <= MAX_MESSAGE:
                header = self._ack(channel) + pack("<I", number)
            else:
                header = pack("<B4sI", POST, self._tag, number)
            self._transmit(channel.address, header + load)
        if end > start or not channel.due:
            channel.due = now + (self._retry << (min(channel.tries, _SLOWEST) >> 1))
        return end - start
