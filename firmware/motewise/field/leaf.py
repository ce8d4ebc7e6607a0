"""A battery mote's whole protocol. It is never a parent or a sink, and its radio is mostly off.

Once an epoch, and when a cause begins or ends, it visits a neighbour that is awake: it lodges its
summary (lodging.py), hands over its records, and takes the model. `visiting` tells the driver
when the radio must be on.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from struct import pack, unpack
from typing import TypeAlias

from motewise.base.arithmetic import bit_length
from motewise.base.clock import ROUND, TICKS_MASK, Timer
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.birch.entries import Entries
from motewise.field.record import Recorder
from motewise.field.visit import (
    DEPOSIT_FORMAT,
    DEPOSIT_HEADER,
    OFFER_BYTES,
    OFFER_FORMAT,
    STORED_HEADER,
)
from motewise.gossip.epochs import LABEL_BYTES
from motewise.gossip.spread import MODEL_HEADER
from motewise.journal import Journal
from motewise.mixture.packing import component_bits
from motewise.mixture.pool import Pool, quanta
from motewise.notes import CHANGE, ROUTINE, WORD_BYTES
from motewise.site import NO_STAMP, Site
from motewise.verdict.judge import Judge
from motewise.wire.frames import EVERYONE, MAX_MESSAGE
from motewise.wire.kinds import DEPOSIT, FETCH, HELLO, MODEL, NEWS, OFFER, RECEIPT, RECORDS, STORED
from motewise.wire.station import Station

# Yields (to, message, tries, test of a reply), and is sent the reply's sender and message.
Request: TypeAlias = tuple[bytes, bytes, int, Callable[[bytes], bool]]
Talk: TypeAlias = Generator[Request, tuple[bytes, bytes] | None, bool]

_REPLY_MS = const(120)  # a neighbour's longest step, and the way there and back
_TRIES = const(12)  # a change of host costs an epoch or two of being counted, so be patient
_SEARCHES = const(5)
_FIRST_VISIT = const(40)  # rounds after boot, when the neighbours have an epoch
_URGENT = const(16)  # rounds until an alarm is tried again, doubling to half an epoch
_MAX_BACK_OFF = const(5)  # doublings, from an eighth of an epoch to four epochs
_STATE = ">4s4sIQQQQBHHBB"
_STATE_BYTES = const(51)


class Leaf:
    def __init__(
        self,
        station: Station,
        site: Site,
        tree: Entries,
        pool: Pool,
        judge: Callable[[], Judge],
        journal: Journal,
        obey: Callable[[int], object],
    ) -> None:
        self.visiting = False
        self._station = station
        self._site = site
        self._tree = tree
        self._pool = pool
        self._judge = judge
        self._obey = obey
        self._has_news = False
        self._recorder = Recorder(station, judge, journal)
        self._journal = journal
        self._lease = station.config.period * 3 // 2
        self._host = EVERYONE
        self._host_until = 0  # when the lease at our host has surely ended
        # And those at any other. An earlier life may have left one just before this boot.
        self._others_until = self._lease * 9 // 8
        self._failures = 0
        self._owed = 0  # a bit for each reason to send a record
        self._has_way = True  # to a host, as far as we know
        self._summary = b""
        self._request: Request | None = None
        self._next = Timer(station.clock, self._prepare)
        self._retry = Timer(station.clock, self._ask)
        self._plan(min(_FIRST_VISIT * ROUND, station.config.period))
        for kind, size in (
            (OFFER, OFFER_BYTES),
            (STORED, STORED_HEADER),
            (RECEIPT, 5),
            (MODEL, MODEL_HEADER + 1),
        ):
            station.listen(kind, size, self._on_reply)

    def _plan(self, delay: int) -> None:
        # Early by a random bit, so that leaves switched on together drift apart.
        self._due = self._station.clock.now + delay - self._station.clock.rng.below(delay // 16)
        self._next.after(self._due - self._station.clock.now)

    def speak(self) -> None:
        self._has_news = True

    def tell(self, why: int) -> None:
        if why != CHANGE:
            self._owed |= 1 << why
        self._has_way = True  # a host may have come since the last visit
        if not self.visiting:
            self._next.after(0)

    def _prepare(self) -> None:
        if not self._station.jobs:
            self._station.jobs.append(self._summarise())

    @seldom
    def _summarise(self) -> Iterator[object]:
        """Pack the tree into one frame before the radio goes on."""
        pool = self._pool
        room = MAX_MESSAGE - DEPOSIT_HEADER
        yield from pool.add_tree(self._tree, quanta(pool.config))
        pool.reduce(
            8 * (room - 1) // (bit_length(pool.weight | 1) + component_bits(pool.config.dims))
        )
        self._summary = b"".join(pool.take(room))
        self.visiting = True
        self._talk = self._visit()
        self._advance(None)

    # A visit is a generator of requests; these three methods send each until it has its reply.

    def _advance(self, reply: tuple[bytes, bytes] | None) -> None:
        try:
            self._request = self._talk.send(reply)
        except StopIteration as end:
            self._finish(end.value)
        else:
            self._tries = self._request[2]
            self._ask()

    def _ask(self) -> None:
        if not self._tries:
            self._advance(None)
        elif self._request:
            self._tries -= 1
            self._station.count_try()
            self._station.send(self._request[0], self._request[1])
            self._retry.after(self._station.clock.span(_REPLY_MS) + 1)

    def _on_reply(self, sender: bytes, message: bytes) -> None:
        request = self._request
        if request and request[0] in (sender, EVERYONE) and request[3](message):
            self._station.replies += 1
            self._advance((sender, message))

    @seldom
    def _finish(self, heard: bool) -> None:
        self.visiting = False
        self._request = None
        del self._talk  # it would keep its code in the heap
        self._retry.cancel()
        period = self._station.config.period
        is_urgent = self._has_way and (self._owed or self._journal.unsent)
        if heard:
            if self._failures:
                self._station.log("found", failed_visits=self._failures)
            self._failures = 0
            if is_urgent:
                self._plan(min(_URGENT * ROUND, period))
            else:
                self._plan(self._journal.pause(period) if self._has_way else period)
        else:
            if is_urgent:
                self._plan(min(_URGENT * ROUND << self._failures, period // 2))
            else:
                self._plan(period // 8 << min(self._failures, _MAX_BACK_OFF))
            self._failures = min(self._failures + 1, 255)
            self._station.log("alone", failed_visits=self._failures)

    def _hello(self, to: bytes, tries: int) -> Request:
        station = self._station
        challenge = (station.clock.uptime_ms & 0xFFFFFFFF).to_bytes(4, "big")
        wanted = bytes((OFFER,)) + challenge
        return to, bytes((HELLO,)) + challenge + station.id, tries, lambda m: m[:5] == wanted

    @seldom
    def _visit(self) -> Talk:
        offer = None
        if self._host != EVERYONE:
            offer = yield self._hello(self._host, _TRIES)
        for _ in range(2):
            if not offer:
                found = yield self._hello(EVERYONE, _SEARCHES)
                if not found:
                    return False
                offer = yield self._hello(found[0], 3)  # once may have been luck
        if not offer:
            return False
        host = offer[0]
        _, _, host_clock, stamp, self._has_way = unpack(OFFER_FORMAT, offer[1][:OFFER_BYTES])
        if len(offer[1]) == OFFER_BYTES + WORD_BYTES:
            self._journal.confirm(offer[1][OFFER_BYTES:])
        is_heard = self._has_way and (yield from self._report(host))
        if not (yield from self._lodge(host, host_clock)):
            return False
        if stamp not in (NO_STAMP, self._site.stamp):
            yield from self._fetch(host, stamp)
        if is_heard:
            self._owed = self._owed or 1 << ROUTINE
            yield from self._report(host)
        self._owed &= ~(1 << ROUTINE) if self._has_way else 0
        return True

    def _lodge(self, host: bytes, host_clock: int) -> Talk:
        station = self._station
        now = station.clock.now
        if host != self._host:
            self._others_until = max(self._others_until, self._host_until)
            self._host = host
        self._host_until = now + self._lease * 9 // 8  # clocks may be 6% off, either way
        delay = max(0, self._others_until - now) * 9 // 8
        header = pack(DEPOSIT_FORMAT, DEPOSIT, host_clock, station.id, delay, self._lease)
        wanted = bytes((STORED,)) + header[1:9]
        stored = yield host, header + self._summary, _TRIES, lambda m: m[:9] == wanted
        if not stored:
            return False
        order = int.from_bytes(stored[1][9:STORED_HEADER], "big")
        if order:
            self._obey(order)
        if self._has_news and len(stored[1]) > STORED_HEADER:
            self._swap_news(stored[1][STORED_HEADER:])
        return True

    def _swap_news(self, digest: bytes) -> None:
        station, judge = self._station, self._judge()
        self._has_news = False
        station.send(EVERYONE, bytes((NEWS,)) + digest[:LABEL_BYTES] + station.id + judge.news())
        at = LABEL_BYTES + 1
        while at + 6 <= len(digest):
            body = digest[at : at + digest[at - 1]]
            if len(body) >= 6 and body[:4] != station.id:
                judge.hear(body[:4], body[4:], station.clock.now & TICKS_MASK, False)
            at += len(body) + 1

    def _fetch(self, host: bytes, stamp: bytes) -> Talk:
        pieces: list[bytes] = []

        def is_next(message: bytes) -> bool:
            return message[0] == MODEL and message[9:21] == stamp and message[25] == len(pieces)

        while True:
            reply = yield host, bytes((FETCH, len(pieces))), _TRIES, is_next
            if not reply:
                return False
            message = reply[1]
            pieces.append(message[MODEL_HEADER:])
            if len(pieces) >= message[26]:
                self._site.install(stamp, b"".join(pieces), int.from_bytes(message[22:25], "big"))
                return True

    def _report(self, host: bytes) -> Talk:
        """Hand over the journal's news, and then the records that are owed. False if refused."""
        journal = self._journal
        while journal.unsent or self._owed:
            why = CHANGE
            while not journal.unsent and not self._owed >> why & 1:
                why -= 1
            record = self._recorder.make(why, self._failures)
            batch = (self._recorder.serial & 0xFFFF).to_bytes(2, "big")
            receipt = yield host, bytes((RECORDS,)) + batch + record, _TRIES, self._is_receipt
            if not receipt or receipt[1][4]:
                return False
            self._owed &= ~(1 << why)
            if why == CHANGE and journal.unsent:
                journal.unsent -= 1
        return True

    def _is_receipt(self, message: bytes) -> bool:
        return message[:3] == pack(">BH", RECEIPT, self._recorder.serial & 0xFFFF)

    @seldom
    def suspend(self) -> bytes:
        """What must outlast a deep sleep. A stale copy is unsafe, so keep it out of flash."""
        station = self._station
        state = pack(
            _STATE,
            *(self._host, self._recorder.boot, self._recorder.serial, station.clock.uptime_ms),
            *(self._due, self._host_until, self._others_until),
            *(self._failures, station.tries, station.replies, self._has_news, self._owed),
        )
        return state + self._journal.suspend()

    @seldom
    def resume(self, state: bytes, slept_ms: int) -> None:
        """Carry on in a new Mote as if it had never stopped."""
        station = self._station
        fields = unpack(_STATE, state[:_STATE_BYTES])
        self._host, self._recorder.boot, self._recorder.serial, uptime_ms = fields[:4]
        self._due, self._host_until, self._others_until = fields[4:7]
        self._failures, station.tries, station.replies, self._has_news, self._owed = fields[7:]
        station.clock.uptime_ms = uptime_ms + slept_ms
        self._journal.resume(state[_STATE_BYTES:], slept_ms)
        self._site.made_ms += uptime_ms
        station.clock.advance(station.clock.ticks_ms)
        self._next.after(self._due - station.clock.now)
