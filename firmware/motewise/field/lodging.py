"""Keeping the summaries of sleeping neighbours, and adding them to each epoch for them.

A leaf lodges its summary under a lease. It counts in the epochs that provably began after the
lease starts, if we join them before it ends. A leaf never gives two motes leases that overlap, so
it is never counted twice. Times in messages are our own, echoed, so a replay extends nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from struct import pack, unpack

from motewise.base.clock import Timer
from motewise.base.kernel import const
from motewise.field.route import NO_WAY
from motewise.field.visit import (
    DEPOSIT,
    DEPOSIT_FORMAT,
    DEPOSIT_HEADER,
    FETCH,
    HELLO,
    OFFER,
    OFFER_FORMAT,
    STORED,
)
from motewise.gossip.epochs import NO_EPOCH
from motewise.mixture.pool import QUANTA, payload_weight
from motewise.mote import Mote
from motewise.wire.frames import EVERYONE, addressee

_MAX_LODGERS = const(32)  # past it, a new leaf gets no offer


class _Lodger:
    def __init__(self) -> None:
        self.start = self.end = self.offered = 0
        self.summary = b""
        self.word = self.told = 0  # a bit for each command: waiting, and sent on this visit


class Lodging:
    def __init__(self, mote: Mote) -> None:
        self.counted: list[bytes] = []  # the leaves in this epoch
        self._mote = mote
        self._lodgers: dict[bytes, _Lodger] = {}
        self._caller = (b"", b"")
        self._answer = Timer(mote.clock, lambda: self._offer(*self._caller))
        mote.on(HELLO, 9, self._on_hello)
        mote.on(DEPOSIT, DEPOSIT_HEADER, self._on_deposit)
        mote.on(FETCH, 2, self._on_fetch)
        mote.epochs.seeders.append(self._seed)

    def keeps(self, leaf: bytes) -> bool:
        return leaf in self._lodgers

    def leave_word(self, leaf: bytes, action: int) -> None:
        self._lodgers[leaf].word |= 1 << action

    def _has_room_for(self, leaf: bytes) -> bool:
        now = self._mote.clock.now
        self._lodgers = {name: each for name, each in self._lodgers.items() if each.end > now}
        return leaf in self._lodgers or len(self._lodgers) < _MAX_LODGERS

    def _on_hello(self, sender: bytes, message: bytes) -> None:
        mote = self._mote
        if mote.epochs.current == NO_EPOCH or not self._has_room_for(message[5:9]):
            return
        if addressee(mote.last_frame) != EVERYONE:
            self._offer(sender, message[1:5])
        else:  # every neighbour heard this, so do not all answer at once; the emptier go first
            self._caller = sender, message[1:5]
            span = mote.clock.span
            self._answer.within(span(2 * len(self._lodgers)), span(60) + 1)

    def _offer(self, leaf: bytes, challenge: bytes) -> None:
        mote = self._mote
        if mote.epochs.ledger.may_answer():
            relay = mote.services.get("relay")
            has_way = bool(relay and relay.route.hops != NO_WAY)
            stamp = mote.spread.stamp
            now = mote.clock.now
            mote.send(leaf, pack(OFFER_FORMAT, OFFER, challenge, now, stamp, has_way))

    def _on_deposit(self, sender: bytes, message: bytes) -> None:
        mote = self._mote
        now = mote.clock.now
        _, offered, leaf, delay, lease = unpack(DEPOSIT_FORMAT, message[:DEPOSIT_HEADER])
        summary = message[DEPOSIT_HEADER:]
        # A leaf with no readings lodges nothing, and still gets its commands.
        sound = not summary or payload_weight(summary, mote.config.dims) == QUANTA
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
            lodger.told, lodger.word = lodger.word, 0
            self._lodgers[leaf] = lodger
        if mote.epochs.ledger.may_answer():
            mote.send(sender, bytes((STORED,)) + message[1:9] + bytes((lodger.told,)))

    def _on_fetch(self, sender: bytes, message: bytes) -> None:
        mote = self._mote
        if mote.model and mote.epochs.ledger.may_answer():
            parts = mote.spread.model_messages()
            mote.send(sender, parts[message[1] % len(parts)])

    def _seed(self) -> Iterator[object]:
        mote = self._mote
        epochs = mote.epochs
        self.counted = []
        for leaf in sorted(self._lodgers):
            lodger = self._lodgers.get(leaf)
            if lodger and epochs.joined < lodger.end and epochs.began_after(lodger.start):
                yield None
                if mote.pool.pour(lodger.summary):
                    self.counted.append(leaf)
