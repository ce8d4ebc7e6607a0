"""Status records on their way to a host, acknowledged hop by hop, alarms first.

A host's word to a mote goes back the way that its record came, with no acknowledgement: if it is
lost, the mote's next record says that it still waits for one.
"""

from __future__ import annotations

from collections.abc import Callable

from motewise.base.clock import ROUND, Timer
from motewise.base.config import feature_key
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.field.record import (
    HEAD_BYTES,
    KEY_BYTES,
    UNCONFIRMED,
    Recorder,
    aged,
    describe,
    is_routine,
)
from motewise.field.route import NO_WAY, Route
from motewise.gossip.epochs import Epochs
from motewise.journal import Journal
from motewise.notes import CHANGE, ROUTINE, WORD_BYTES
from motewise.verdict.judge import Judge
from motewise.wire.frames import MAX_MESSAGE
from motewise.wire.kinds import RECEIPT, RECORDS, WORD
from motewise.wire.station import Station

_MAX_QUEUE = const(24)  # past it, the last in line makes room for a record of our own
_ROOM_FOR_ROUTINE = const(16)  # past these, neighbours keep their records and ask again
_ROOM_FOR_ALARMS = const(21)
_MAX_SEEN = const(24)  # a duplicate from longer ago is left for the host to drop
_PATIENCE = const(6)  # times the tries that an answer usually takes, before a way is dropped
_LEAST_TRIES = const(10)
_MOST_TRIES = const(48)
_FULL = const(0x80)  # in a receipt's flags: ask again later
_MAX_TRAIL = const(64)  # motes that wait for a word; past it, the longest waiting must ask again
_COPIES = const(3)  # of a word, at each hop


class Relay:
    """`leave_word(id, word)` keeps a word for a mote that sleeps, if it has lodged here."""

    @seldom
    def __init__(
        self,
        station: Station,
        epochs: Epochs,
        judge: Callable[[], Judge],
        journal: Journal,
        leave_word: Callable[[bytes, bytes], None],
    ) -> None:
        self.route = Route(station, epochs, self._on_way)
        self._station = station
        self._recorder = Recorder(station, judge, journal)
        self._journal = journal
        self._leave_word = leave_word
        self._known = {}
        for feature in station.config.known:
            self._known[feature_key(feature)] = feature
        self._queue: list[bytes] = []  # a byte of hops left, then a record, aged as at our boot
        self._sent: list[bytes] = []
        self._seen: list[bytes] = []
        self._trail = b""  # for each mote, its id and the address that its record came from
        self._to = b""
        self._batch = self._misses = self._words = 0
        self._patience = _LEAST_TRIES
        self._sending = Timer(station.clock, self._send)
        self._routine = Timer(station.clock, self._report_routine)
        station.listen(RECORDS, 4 + HEAD_BYTES, self._on_records)
        station.listen(RECEIPT, 5, self._on_receipt)
        station.listen(WORD, 7 + WORD_BYTES, self._on_word)

    def tell(self, why: int) -> None:
        if not self.route.hops:  # an attached mote prints its own
            self._journal.unsent = 0
        elif why != CHANGE:
            self._accept(self._recorder.make(why))
        elif self._journal.unsent:
            self._routine.within(self._journal.pause(self._station.config.period))
            if not self._misses:
                self._sending.within(0)

    def _on_way(self) -> None:
        self._routine.within(ROUND, min(10 * ROUND, self._station.config.period // 4))
        self._sending.within(0)

    def _report_routine(self) -> None:
        if self.route.hops != NO_WAY:
            self.tell(ROUTINE)
            self._routine.after(self._journal.pause(self._station.config.period))

    def _accept(self, entry: bytes) -> None:
        queue = self._queue
        urgent = not is_routine(entry[1:])
        if len(queue) == _MAX_QUEUE:
            if not urgent:
                return
            queue.pop()
        at = sum([not is_routine(each[1:]) for each in queue]) if urgent else len(queue)
        queue.insert(at, aged(entry, -self._station.clock.uptime_ms))
        if not self._misses:
            self._sending.within(0 if urgent else ROUND // 2)

    def _send(self) -> None:
        station = self._station
        route = self.route
        now_ms = station.clock.uptime_ms
        if self._misses == self._patience:
            route.note(self._to, NO_WAY)
        while self._journal.unsent and 0 < route.hops < NO_WAY and len(self._queue) < _MAX_QUEUE:
            self._accept(self._recorder.make(CHANGE))
            self._journal.unsent -= 1
        if not route.hops:
            for entry in self._queue[:4]:  # no faster than the driver takes events
                station.log("status", **describe(aged(entry, now_ms)[1:], self._known))
            del self._queue[:4]
            self._misses = 0
            if self._queue:
                self._sending.after(ROUND // 20)
        elif not self._queue or route.hops == NO_WAY:
            self._misses = 0
        elif station.may_ask(self._sending):
            if self._to != route.next_hop() or self._misses == self._patience:
                self._to = route.next_hop()
                self._misses = 0
            if not self._misses:
                tries = _PATIENCE * station.tries // (station.replies + 1)
                self._patience = min(max(tries, _LEAST_TRIES), _MOST_TRIES)
            batch = self._queue[:5]
            while sum(map(len, batch)) > MAX_MESSAGE - 3:
                batch.pop()
            if batch != self._sent:
                self._sent = batch
                self._batch = self._batch + 1 & 0xFFFF
            self._misses += 1
            header = bytes((RECORDS,)) + self._batch.to_bytes(2, "big")
            station.send(self._to, header + b"".join([aged(entry, now_ms) for entry in batch]))

    def _on_records(self, sender: bytes, message: bytes) -> None:
        station = self._station
        if not station.may_answer():
            return
        flags = 0
        rest = message[3:]
        while len(rest) > HEAD_BYTES and HEAD_BYTES <= rest[1] < len(rest):
            left = rest[0]
            # With the hops left in the key, a record that a loop brings back is not dropped.
            key = rest[0 if self.route.hops else 1 : 1 + KEY_BYTES]
            body, rest = rest[1 : 1 + rest[1]], rest[1 + rest[1] :]
            if key in self._seen or not left:
                continue
            room = _ROOM_FOR_ROUTINE if is_routine(body) else _ROOM_FOR_ALARMS
            if self.route.hops != NO_WAY and len(self._queue) < room:
                self._accept(bytes((left - 1,)) + body)
                self._seen = self._seen[1 - _MAX_SEEN :] + [key]
                if body[UNCONFIRMED]:
                    self._trail = body[1:5] + sender + self._trail[: 8 * _MAX_TRAIL - 8]
            else:
                flags = _FULL
        station.send(sender, bytes((RECEIPT,)) + message[1:3] + bytes((self.route.hops, flags)))

    @seldom
    def _on_receipt(self, sender: bytes, message: bytes) -> None:
        if (
            not self._sent
            or sender != self._to
            or int.from_bytes(message[1:3], "big") != self._batch
        ):
            return
        self._station.replies += 1
        self._misses = 0
        if not message[4]:
            self._queue = [entry for entry in self._queue if entry not in self._sent]
        self._sent = []
        self._sending.after(ROUND if message[4] and message[3] != NO_WAY else 0)
        self.route.note(sender, message[3])

    @seldom
    def pass_word(self, target: bytes, word: bytes) -> None:
        """From a host that is attached here."""
        self._words = self._words + 1 & 0xFFFF
        self._on_word(b"", bytes((WORD,)) + self._words.to_bytes(2, "big") + target + word)

    @seldom
    def _on_word(self, sender: bytes, message: bytes) -> None:
        if message in self._seen:
            return
        self._seen = self._seen[1 - _MAX_SEEN :] + [message]
        target, word = message[3:7], message[7 : 7 + WORD_BYTES]
        if target == self._station.id:
            self._journal.confirm(word)
            self.tell(CHANGE)
            return
        self._leave_word(target, word)  # a leaf may have moved on, so the word goes on too
        for at in range(0, len(self._trail), 8):
            if self._trail[at : at + 4] == target:
                for _ in range(_COPIES):
                    self._station.send(self._trail[at + 4 : at + 8], message)
                break
