"""Keeping the summaries of sleeping neighbours, and adding them to each epoch for them.

A leaf lodges its summary under a lease. It counts in the epochs that provably began after the
lease starts, if we join them before it ends. A leaf never gives two motes leases that overlap, so
it is never counted twice. Times in messages are our own, echoed, so a replay extends nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from struct import pack, unpack

from motewise.base.clock import Timer
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.field.visit import DEPOSIT_FORMAT, DEPOSIT_HEADER, OFFER_FORMAT
from motewise.gossip.epochs import Epochs
from motewise.gossip.news import News
from motewise.gossip.spread import model_messages
from motewise.mixture.pool import payload_weight, quanta
from motewise.mixture.trailer import without_trailer
from motewise.site import NO_EPOCH, Site
from motewise.wire.frames import EVERYONE, MAX_MESSAGE, addressee
from motewise.wire.kinds import DEPOSIT, FETCH, HELLO, OFFER, STORED
from motewise.wire.station import Station

_MAX_LODGERS = const(32)  # past it, a new leaf gets no offer


class _Lodger:
    def __init__(self) -> None:
        self.start = self.end = self.offered = 0
        self.summary = b""
        self.order = self.told = 0  # waiting, and sent on this visit
        self.word = b""  # from a host, for its next visit


class Lodging:
    def __init__(
        self, station: Station, site: Site, epochs: Epochs, news: News, has_way: Callable[[], bool]
    ) -> None:
        self.counted: list[bytes] = []  # the leaves in this epoch
        self._station = station
        self._site = site
        self._epochs = epochs
        self._news = news
        self._has_way = has_way  # to a host
        self._lodgers: dict[bytes, _Lodger] = {}
        self._caller = (b"", b"")
        self._answer = Timer(station.clock, lambda: self._offer(*self._caller))
        station.listen(HELLO, 9, self._on_hello)
        station.listen(DEPOSIT, DEPOSIT_HEADER, self._on_deposit)
        station.listen(FETCH, 2, self._on_fetch)
        epochs.seeders.append(self._seed)

    def keeps(self, leaf: bytes) -> bool:
        return leaf in self._lodgers

    def leave_order(self, leaf: bytes, order: int) -> None:
        lodger = self._lodgers[leaf]
        lodger.order = order | (lodger.order & 0xFF if order >> 8 else lodger.order)

    def leave_word(self, leaf: bytes, word: bytes) -> None:
        if leaf in self._lodgers:
            self._lodgers[leaf].word = word

    def _has_room_for(self, leaf: bytes) -> bool:
        now = self._station.clock.now
        self._lodgers = {name: each for name, each in self._lodgers.items() if each.end > now}
        return leaf in self._lodgers or len(self._lodgers) < _MAX_LODGERS

    @seldom
    def _on_hello(self, sender: bytes, message: bytes) -> None:
        station = self._station
        if self._epochs.current == NO_EPOCH or not self._has_room_for(message[5:9]):
            return
        if addressee(station.last_frame) != EVERYONE:
            self._offer(sender, message)
        else:  # every neighbour heard this, so do not all answer at once; the emptier go first
            self._caller = sender, message
            span = station.clock.span
            self._answer.within(span(2 * len(self._lodgers)), span(60) + 1)

    def _offer(self, leaf: bytes, hello: bytes) -> None:
        station = self._station
        if station.may_answer():
            fields = hello[1:5], station.clock.now, self._site.stamp, self._has_way()
            lodger = self._lodgers.get(hello[5:9])
            station.send(
                leaf, pack(OFFER_FORMAT, OFFER, *fields) + (lodger.word if lodger else b"")
            )

    @seldom
    def _on_deposit(self, sender: bytes, message: bytes) -> None:
        station = self._station
        now = station.clock.now
        _, offered, leaf, delay, lease = unpack(DEPOSIT_FORMAT, message[:DEPOSIT_HEADER])
        summary = message[DEPOSIT_HEADER:]
        # A leaf with no readings lodges nothing, and still gets its commands.
        weight = payload_weight(without_trailer(summary, station.config), station.config.dims)
        sound = not summary or weight == quanta(station.config)
        if not sound or not self._has_room_for(leaf):
            return
        lodger = self._lodgers.get(leaf) or _Lodger()
        if not lodger.offered <= offered <= now < offered + lease:
            return
        if offered > lodger.offered:
            if delay or not lodger.summary:
                lodger.start = now + delay
            lodger.offered = offered
            lodger.end = offered + lease
            lodger.summary = summary
            lodger.told, lodger.order, lodger.word = lodger.order, 0, b""
            self._lodgers[leaf] = lodger
        if station.may_answer():
            stored = bytes((STORED,)) + message[1:9] + lodger.told.to_bytes(4, "big")
            station.send(sender, stored + self._news.digest(MAX_MESSAGE - len(stored)))

    @seldom
    def _on_fetch(self, sender: bytes, message: bytes) -> None:
        station = self._station
        if self._site.model and station.may_answer():
            parts = model_messages(self._site, self._epochs)
            station.send(sender, parts[message[1] % len(parts)])

    @seldom
    def _seed(self) -> Iterator[object]:
        epochs = self._epochs
        self.counted = []
        for leaf in sorted(self._lodgers):
            lodger = self._lodgers.get(leaf)
            if lodger and epochs.joined < lodger.end and epochs.began_after(lodger.start):
                yield None
                if epochs.ledger.pool.pour(lodger.summary):
                    self.counted.append(leaf)
