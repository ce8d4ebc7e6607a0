"""Checks, from outside the core, that weight is conserved at every step and never counted twice.

It believes nothing that a mote says of itself. It weighs each pool after each call, and every
change must be one of three things: a mote's own weight, once an epoch over all its reboots; a
transfer leaving, whose parts weigh what left; or a part arriving, for the first time. Under the
funnel schedule it also follows whose weight is where, and so knows whom each model covers.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from motewise.gossip.handoff import DATA_HEADER
from motewise.mixture.pool import payload_weight, quanta
from motewise.mixture.trailer import without_trailer
from motewise.mote import Mote
from motewise.site import NO_EPOCH
from motewise.wire.kinds import DATA


class Violation(AssertionError):
    pass


def _weight(payload: bytes, mote: Mote) -> int:
    return payload_weight(without_trailer(payload, mote.config), mote.config.dims)


class _Transfer:
    def __init__(self, parts: dict[int, int], owners: list[int]) -> None:
        self.parts = parts  # the weight of each that has not arrived
        self.owners = owners


class _Book:
    """One epoch's accounts."""

    def __init__(self) -> None:
        self.counted: set[int] = set()
        self.transfers: dict[bytes, _Transfer] = {}  # by sender's address and number


class Audit:
    def __init__(self, size: int, schedule: str, seed: int, now: Callable[[], int]) -> None:
        self.covers: dict[bytes, list[int]] = {}  # a model's stamp: the motes it counts
        self._seed = seed
        self._now = now
        self._follows = schedule == "funnel"
        self._books = {NO_EPOCH: _Book()}
        self._prune_at = 8
        self.epochs = [b""] * size
        self._weights = [0] * size
        self.stamps = [b""] * size
        self._owners: list[list[int]] = [[] for _ in range(size)]

    def booted(self, index: int, mote: Mote) -> None:
        self.epochs[index] = NO_EPOCH
        self._weights[index] = 0
        self.stamps[index] = mote.site.stamp

    def look(self, index: int, mote: Any, frame: bytes | None) -> None:
        """Call after each `step`, and each `receive` of `frame`."""
        if not mote.member:  # a leaf's weight is followed from where it lodges
            self.stamps[index] = mote.site.stamp
            return
        if mote.member.epochs.current is not self.epochs[index]:
            self._entered(index, mote.member.epochs.current)
        change = mote.pool.weight - self._weights[index]
        if change and not (change > 0 and frame is None and mote.station.jobs):
            self._weights[index] += change
            book = self._books[self.epochs[index]]
            if change < 0:
                self._left(book, index, mote, -change)
            elif frame is None:
                self._seeded(book, index, mote, change)
            else:
                self._arrived(book, index, mote, frame, change)
        if mote.site.stamp is not self.stamps[index]:
            self.stamps[index] = mote.site.stamp
            if self._follows and mote.site.stamp[4:8] == mote.station.address:
                self._published(index, mote)

    def in_flight(self, epoch: bytes) -> int:
        transfers = self._books[epoch].transfers.values()
        return sum([sum(transfer.parts.values()) for transfer in transfers])

    def counted(self, epoch: bytes) -> set[int]:
        return self._books[epoch].counted

    def _fail(self, index: int, fault: str) -> None:
        raise Violation(f"mote {index} at {self._now()} ms: {fault}; replay with seed {self._seed}")

    def _entered(self, index: int, epoch: bytes) -> None:
        if epoch < self.epochs[index]:
            self._fail(index, "went back to an earlier epoch")
        self.epochs[index] = epoch
        self._weights[index] = 0
        self._owners[index] = []
        if epoch not in self._books:
            self._books[epoch] = _Book()
            if len(self._books) > self._prune_at:
                self._prune()

    def _prune(self) -> None:
        """Keep a long run's memory flat. No mote can enter an epoch that none is in."""
        kept = set(self.epochs) | {NO_EPOCH}
        self._books = {epoch: self._books[epoch] for epoch in kept if epoch in self._books}
        self.covers = {s: self.covers[s] for s in set(self.stamps) if s in self.covers}
        self._prune_at = 2 * len(self._books) + 8

    def _seeded(self, book: _Book, index: int, mote: Any, weight: int) -> None:
        lodging = mote.member.lodging
        owners = [int.from_bytes(leaf, "big") for leaf in lodging.counted] if lodging else []
        each = quanta(mote.config)
        if weight > each * len(owners):
            owners.append(index)
        if weight != each * len(owners):
            self._fail(index, f"added {weight} quanta for {len(owners)} motes")
        for owner in owners:
            if owner in book.counted:
                self._fail(index, f"counted mote {owner} twice in one epoch")
            book.counted.add(owner)
        self._owners[index].extend(owners)

    def _left(self, book: _Book, index: int, mote: Any, weight: int) -> None:
        courier = mote.member.schedule.courier
        parts = {part: _weight(payload, mote) for part, payload in courier.parts}
        if sum(parts.values()) != weight:
            self._fail(index, f"lost {weight} quanta and sent {sum(parts.values())}")
        book.transfers[mote.station.address + courier.label[8:]] = _Transfer(
            parts, self._owners[index]
        )
        self._owners[index] = []

    def _arrived(self, book: _Book, index: int, mote: Any, frame: bytes, weight: int) -> None:
        message = mote.station.framer.unwrap(frame)
        key = frame[11:15] + message[9:12]
        transfer = book.transfers.get(key)
        if message[0] != DATA or not transfer or message[12] not in transfer.parts:
            return self._fail(index, "merged weight that was not on its way: counted twice")
        sent = transfer.parts.pop(message[12])
        if weight != sent or sent != _weight(message[DATA_HEADER:], mote):
            self._fail(index, f"gained {weight} quanta from a part of {sent}")
        if not transfer.parts:
            del book.transfers[key]
            if self._follows:
                few, many = self._owners[index], transfer.owners
                if len(few) > len(many):
                    few, many = many, few
                many.extend(few)
                self._owners[index] = many
        return None

    def _published(self, index: int, mote: Any) -> None:
        stamp = mote.site.stamp
        if stamp[:8] == mote.member.epochs.current:
            if mote.site.model.weight != self._weights[index]:
                self._fail(index, "read out another weight than its pool holds")
            self.covers[stamp] = self._owners[index][:]
