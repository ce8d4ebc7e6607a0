"""Status records on their way to a host, acknowledged hop by hop, alarms first."""

from __future__ import annotations

from collections.abc import Callable

from motewise.base.clock import ROUND, Timer
from motewise.base.config import feature_key
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.field.record import HEAD_BYTES, KEY_BYTES, Recorder, describe, is_routine
from motewise.field.route import NO_WAY, Route
from motewise.gossip.epochs import Epochs
from motewise.notes import ALARM, CHANGE, ROUTINE
from motewise.verdict.judge import Judge
from motewise.wire.frames import MAX_MESSAGE
from motewise.wire.kinds import RECEIPT, RECORDS
from motewise.wire.station import Station

_MAX_QUEUE = const(24)  # past it, the last in line makes room for a record of our own
_ROOM_FOR_ROUTINE = const(16)  # past these, neighbours keep their records and ask again
_ROOM_FOR_ALARMS = const(21)
_MAX_SEEN = const(24)  # a duplicate from longer ago is left for the host to drop
_PATIENCE = const(6)  # times the tries that an answer usually takes, before a way is dropped
_LEAST_TRIES = const(10)
_MOST_TRIES = const(48)
_FULL = const(0x80)  # in a receipt's flags: ask again later
_REPEAT = const(20)  # rounds until the causes are sent again, in case a mote died holding one


class Relay:
    @seldom
    def __init__(self, station: Station, epochs: Epochs, judge: Callable[[], Judge]) -> None:
        self.route = Route(station, epochs, self._on_way)
        self._station = station
        self._recorder = Recorder(station, judge)
        self._known = {}
        for feature in station.config.known:
            self._known[feature_key(feature)] = feature
        self._queue: list[bytes] = []  # each a byte of hops left, then a record
        self._sent: list[bytes] = []
        self._seen: list[bytes] = []
        self._to = b""
        self._batch = self._misses = 0
        self._patience = _LEAST_TRIES
        self._sending = Timer(station.clock, self._send)
        self._routine = Timer(station.clock, self._report_routine)
        self._repeat = Timer(station.clock, lambda: self._report(bytes((ALARM,))))
        station.listen(RECORDS, 4 + HEAD_BYTES, self._on_records)
        station.listen(RECEIPT, 5, self._on_receipt)

    def _report(self, note: bytes) -> None:
        if self.route.hops:  # an attached mote prints its own readings
            self._accept(self._recorder.make(note))

    def tell(self, note: bytes) -> None:
        self._report(note)
        if note[0] >= CHANGE:
            self._repeat.after(_REPEAT * ROUND)

    def _on_way(self) -> None:
        self._routine.within(ROUND, min(10 * ROUND, self._station.config.period // 4))
        self._sending.within(0)

    def _report_routine(self) -> None:
        if self.route.hops != NO_WAY:
            self._report(bytes((ROUTINE,)))
            self._routine.after(self._station.config.period)

    def _accept(self, entry: bytes) -> None:
        queue = self._queue
        urgent = not is_routine(entry[1:])
        if len(queue) == _MAX_QUEUE:
            if not urgent:
                return
            queue.pop()
        at = sum([not is_routine(each[1:]) for each in queue]) if urgent else len(queue)
        queue.insert(at, entry)
        if not self._misses:
            self._sending.within(0 if urgent else ROUND // 2)

    def _send(self) -> None:
        station = self._station
        route = self.route
        if self._misses == self._patience:
            route.note(self._to, NO_WAY)
        if not route.hops:
            for entry in self._queue[:4]:  # no faster than the driver takes events
                station.log("status", **describe(entry[1:], self._known))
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
            station.send(self._to, header + b"".join(batch))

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
