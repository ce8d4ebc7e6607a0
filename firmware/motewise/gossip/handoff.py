"""Moving weight from one pool to another, exactly once or not at all.

A receiver opens an account for each neighbour that asks, and closes none until the epoch ends.
The account holds the neighbour's latest transfer number and which of its parts have been merged.
So a frame that is duplicated, delayed or replayed is always known for one, and costs no room.

A sender takes weight out of its pool, numbers the transfer, and repeats its parts until all are
confirmed. That weight goes to that receiver or nowhere. Each part holds whole components.

    data      kind, epoch[8], transfer[3], part, parts | _CONFIRM, components
    receipt   kind, epoch[8], transfer[3], bitmap of merged parts
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from motewise.base.clock import Timer
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.mixture.pool import Pool
from motewise.wire.kinds import DATA, DATA_RECEIPT
from motewise.wire.station import Station

DATA_HEADER = const(14)
ROOM = const(204)
_CONFIRM = const(0x80)
_BURST = const(2)  # ESP-NOW's default buffer holds two frames
_MAX_ACCOUNTS = const(256)  # past it, neighbours are told to ask another


def account_of(address: bytes) -> int:
    """30 bits, which a board holds without allocating."""
    return int.from_bytes(address, "big") >> 2


class Ledger:
    """The receiving side, and the keeper of the pool while long work is using it."""

    def __init__(self, station: Station, pool: Pool) -> None:
        self.pool = pool
        self._station = station
        self._accounts: dict[int, int] = {}  # merged parts << 24 | transfer
        self._job: Iterator[object] | None = None
        self._is_seeding = False  # whether that is the job; senders try again once it is done

    def begin(self, seeding: Iterator[object]) -> None:
        if self._job in self._station.jobs:
            self._station.jobs.remove(self._job)
        self._accounts.clear()
        self.pool.clear()
        self.work(seeding)
        self._is_seeding = True

    def work(self, job: Iterator[object]) -> None:
        """Run a job that a new epoch cancels. A read-out has its own copy, so merging goes on."""
        self._job = job
        self._is_seeding = False
        self._station.jobs.append(job)

    def busy(self) -> bool:
        if self._job not in self._station.jobs:
            self._job = None  # even a finished generator keeps its code in the heap
        return self._job is not None or self._station.is_cramped

    def has_room(self) -> bool:
        return len(self._accounts) < _MAX_ACCOUNTS

    def admit(self, sender: bytes) -> bool:
        account = account_of(sender)
        if account not in self._accounts and self.has_room():
            self._accounts[account] = 0
        return account in self._accounts

    def has_heard_from(self, sender: bytes) -> bool:
        return self._accounts[account_of(sender)] > 0

    def take(
        self, sender: bytes, message: bytes, merged_one: Callable[[bytes, bool], object]
    ) -> None:
        """Take a data message of this epoch. `merged_one` learns if the transfer is now whole."""
        station = self._station
        account = account_of(sender)
        if account not in self._accounts or (self._is_seeding and self.busy()):
            return
        transfer = int.from_bytes(message[9:12], "big")
        part = message[12]
        parts = message[13] & ~_CONFIRM
        state = self._accounts[account]
        if transfer < state & 0xFFFFFF or part >= parts:
            return
        merged = state >> 24 if transfer == state & 0xFFFFFF else 0
        if not merged >> part & 1:
            if not self.pool.pour(message[DATA_HEADER:]):
                return
            merged |= 1 << part
            self._accounts[account] = merged << 24 | transfer
            merged_one(sender, merged == (1 << parts) - 1)
        if message[13] & _CONFIRM and station.may_answer():
            bitmap = merged.to_bytes(16, "little").rstrip(b"\0")
            station.send(sender, bytes((DATA_RECEIPT,)) + message[1:12] + bitmap)


class Courier:
    """The sending side: one transfer at a time, then `done(whether it arrived)`."""

    def __init__(self, station: Station, done: Callable[[bool], object]) -> None:
        self.parts: list[tuple[int, bytes]] = []  # not yet confirmed
        self.tries = 0
        self._station = station
        self._done = done
        self._transfer = 0
        self._timer = Timer(station.clock, self._send)
        station.listen(DATA_RECEIPT, 13, self._on_receipt)

    def reset(self) -> None:
        self._drop()
        self._transfer = 0

    @seldom
    def carry(self, epoch: bytes, to: bytes, payloads: list[bytes], patience: int) -> None:
        self._transfer += 1
        self.label = epoch + self._transfer.to_bytes(3, "big")
        self.to = to
        self.parts = list(enumerate(payloads))
        self.tries = self._misses = 0
        self._total = len(payloads)
        self._patience = patience
        self._send()

    def _drop(self) -> None:
        self.parts = []
        self._timer.cancel()

    @seldom
    def _send(self) -> None:
        if self._misses == self._patience:
            self._drop()
            self._done(False)
        elif self._station.may_ask(self._timer):
            # After a miss, one frame is enough to learn from the receipt what arrived.
            burst = self.parts[-1:] if self._misses else self.parts[:_BURST]
            self._misses += 1
            self.tries += 1
            for part, payload in burst:
                parts = self._total | (_CONFIRM if part == burst[-1][0] else 0)
                header = bytes((DATA,)) + self.label + bytes((part, parts))
                self._station.send(self.to, header + payload)

    @seldom
    def _on_receipt(self, sender: bytes, message: bytes) -> None:
        if not self.parts or sender != self.to or message[1:12] != self.label:
            return
        merged = int.from_bytes(message[12:], "little")
        left = [entry for entry in self.parts if not merged >> entry[0] & 1]
        self._station.replies += len(left) < len(self.parts)
        if not left:
            self._drop()
            self._done(True)
        elif len(left) < len(self.parts):
            self.parts = left
            self._misses = 0
            self._send()
