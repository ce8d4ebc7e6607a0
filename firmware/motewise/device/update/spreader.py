"""Copies the stream from mote to mote, as Deluge does (Hui and Culler, 2004).

A mote advertises how much it holds, and asks a neighbour that has more for what it lacks of one
page. Chunks are broadcast, so all who need that page share them. A mote keeps quiet while an
earlier page is on the air, which lets those behind catch up and listen along.
"""

from __future__ import annotations

from struct import pack, unpack_from

from motewise.base.clock import ROUND, Timer
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.device.update.messages import (
    CHUNK_BYTES,
    CHUNK_HEADER,
    LEAF,
    LOST,
    PAGE_CHUNKS,
    PUSH_FORMAT,
    WANT_FORMAT,
    send,
)
from motewise.device.update.spool import add_to_spool, read_spool
from motewise.device.update.uplink import Uplink
from motewise.mote import Mote
from motewise.wire.frames import EVERYONE
from motewise.wire.kinds import CHUNK, PUSH, WANT

_PACE_MS = const(30)  # between chunks
_BUSY = const(12)  # half of what makes an alarm wait, so that the stream gives way; adverts sooner
_PATIENCE = const(6)  # unanswered requests, before another neighbour is awaited
_FAR_AHEAD = const(4 * PAGE_CHUNKS)
_REPEAT_COST = const(2)  # in new chunks, for the mote on the cable; for others, one
_SLOWEST = const(8 * ROUND)


class Spreader:
    @seldom
    def __init__(self, mote: Mote, uplink: Uplink, name: bytes, beat: int, held: int) -> None:
        self.beat = beat
        self.held = held  # chunks
        self.urgent = False  # a switch is near, so nobody may miss the end
        self.stalled = False  # its flash takes no more
        self.is_leaving = False  # the push goes on without this mote
        self._mote = mote
        self._station = station = mote.station
        self._uplink = uplink
        self._name = name
        self._loose: dict[int, bytes] = {}  # of the page that is coming in
        self._source = self._peer = b""
        self._offered = self._misses = 0  # what the source holds
        self._serving = self._asked = 0  # a page's first chunk, and a bit for each still to send
        self._interval = self._agreed = self._newest = self._credit = self._led_at = 0
        self._pace = station.clock.span(_PACE_MS) + 1
        self._advertising = Timer(station.clock, self._advertise)
        self._wanting = Timer(station.clock, self._want)
        self._sending = Timer(station.clock, self._serve)
        self.stir()

    def stir(self) -> None:
        """Trickle's reset: a neighbour and we differ."""
        self._interval = self._agreed = 0
        self._advertising.within(ROUND // 3, ROUND // 2)

    def _is_busy(self, crowd: int) -> bool:
        """Now and then it says no, since some sites are always that busy."""
        return self._station.crowded(crowd) and self._station.clock.rng.below(8) > 0

    def _advertise(self) -> None:
        member = self._mote.member
        if self.urgent or (self._agreed < 2 and not self._is_busy(_BUSY - 3)):
            self.introduce(EVERYONE, member.epochs.current if member else bytes(8))
        self._agreed = 0
        self._interval = ROUND if self.urgent else min(2 * self._interval or ROUND, _SLOWEST)
        self._advertising.after(self._interval // 2, self._interval // 2)

    def introduce(self, to: bytes, label: bytes) -> None:
        hops = self._uplink.hops
        if self._mote.leaf and hops != LOST:
            hops = LEAF
        self._station.send(
            to, pack(PUSH_FORMAT, PUSH, self._name, self.beat, hops, self.held, label)
        )

    def on_advert(self, sender: bytes, beat: int, hops: int, held: int) -> None:
        moved = self._uplink.on_way(sender, hops)
        if sender and held >= self.held and hops != LEAF and sender != self._source:
            self._peer = sender
        # The nearest ahead, or the mote on the cable would serve all who hear it
        if (
            held > self.held
            and hops != LEAF
            and not self.held + PAGE_CHUNKS <= self._offered < held
        ):
            self._source, self._offered, self._misses = sender, held, 0
            self._wanting.within(self._pace, 8 * self._pace)
        if moved or beat != self.beat or held < self.held or hops == LOST != self._uplink.hops:
            self.beat = max(beat, self.beat)
            self.stir()
        elif sender and held == self.held and hops != LEAF:
            self._agreed += 1

    def _want(self) -> None:
        if self._offered <= self.held or self.stalled:
            return
        if self._misses == _PATIENCE:
            self._offered = 0
            self.stir()
            return
        self._wanting.after(self._pace * (6 + 4 * self._misses), 6 * self._pace)
        if not (self._source and self._is_busy(_BUSY)):
            self._misses += 1
            first = self.held - self.held % PAGE_CHUNKS
            span = range(self.held, min(first + PAGE_CHUNKS, self._offered))
            missing = sum([1 << each - first for each in span if each not in self._loose])
            message = pack(WANT_FORMAT, WANT, self._name[4:], first, missing)
            # One that is far ahead sends each page once, and those who heard it mend the gaps.
            is_gap = self._misses & 1 and self._offered > first + _FAR_AHEAD
            to = self._source and (is_gap and self._peer or self._source)
            send(self._station, to, message)

    def on_chunk(self, sender: bytes, message: bytes) -> None:
        number = message[5] << 8 | message[6]
        end = self.held - self.held % PAGE_CHUNKS + PAGE_CHUNKS
        if number >= end or len(message) != CHUNK_HEADER + CHUNK_BYTES or self.stalled:
            return
        if not sender:  # the cable has no flow control, so it gets one request for each
            self._wanting.after(0)
        elif self._source:
            self._wanting.after(3 * self._pace, 4 * self._pace)
        if number < self.held:
            return
        self._misses = 0
        self._loose[number] = message[CHUNK_HEADER:]
        whole = self.held
        while whole in self._loose:
            whole += 1
        if whole > self.held and whole >= min(end, self._offered):
            add_to_spool(self.held, [self._loose.pop(each) for each in range(self.held, whole)])
            self.held = whole
            self.stir()

    def on_want(self, message: bytes) -> None:
        first, missing = unpack_from(WANT_FORMAT, message)[2:]
        if first < self._serving or not self._asked:
            self._serving, self._asked = first, 0
        if first == self._serving:
            self._asked |= missing & (1 << PAGE_CHUNKS) - 1
            self._sending.within(self._pace)

    def _serve(self) -> None:
        station = self._station
        while self._asked and not (station.outbox or self._is_busy(_BUSY)):
            number = self._serving
            while not self._asked >> number - self._serving & 1:
                number += 1
            self._asked &= self._asked - 1
            chunk = self._loose.get(number)
            if number < self.held:
                chunk = read_spool(number * CHUNK_BYTES, CHUNK_BYTES)
            if chunk and self._can_afford(number):
                station.send(
                    EVERYONE, pack(WANT_FORMAT[:-1], CHUNK, self._name[4:], number) + chunk
                )
        if self._asked:
            self._sending.after(self._pace)

    def _can_afford(self, number: int) -> bool:
        """The mote on the cable, or on a bridge to a crowd, would mend every gap around it.

        It rations that while some neighbour is getting on, and so has the chunks to give.
        """
        now = self._station.clock.now
        if number >= self._newest:
            self._newest, self._led_at = number + 1, now
            self._credit += _REPEAT_COST if self._source else 1
        elif self._credit >= _REPEAT_COST:
            self._credit -= _REPEAT_COST
        else:
            return now > self._led_at + 4 * ROUND
        return True
