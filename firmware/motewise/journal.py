"""The beginnings and ends of causes, kept until a host says that it has stored them.

notes.py has an entry's layout. Its id is three bytes of the boot's address and its time. That time
goes on from checkpoint to checkpoint, so it lacks only what a restart has cost.

A mote sends each entry once, and says how many it holds. Only a host that asks gets one again.
"""

from __future__ import annotations

from struct import pack, unpack

from motewise.base.clock import ROUND
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.notes import ENTRY_BYTES, ENTRY_EVENT, ENTRY_REASON, ENTRY_VALUE, ID_BYTES, NO_ID
from motewise.verdict.causes import BEGAN
from motewise.wire.frames import EVERYONE
from motewise.wire.station import Station

MAX_ENTRIES = const(32)
_FIRST_PAUSE = const(20 * ROUND)
_STATE = ">QQQB"


class Journal:
    def __init__(self, station: Station) -> None:
        self.entries = b""
        self.unsent = 0  # of the last entries, by radio
        self.is_saved = True
        self._station = station
        self._pause = _FIRST_PAUSE // 2
        self._booted = 0  # on the journal's clock
        self._restarted = 0  # older entries may be older than they seem

    def count(self) -> int:
        return len(self.entries) // ENTRY_BYTES

    def pause(self, period: int) -> int:
        """Until the next routine record, which comes early while a host may have missed one."""
        self._pause = min(2 * self._pause, period) if self.entries else period
        return self._pause

    @seldom
    def _now(self) -> int:
        """Later than any entry, so that ids differ within a millisecond too."""
        return max(
            self._booted + self._station.clock.uptime_ms, _time(self.entries[-ENTRY_BYTES:]) + 1
        )

    @seldom
    def add(self, event: int, cause: bytes, predictors: bytes) -> None:
        time = self._now()
        dropped = self._make_room() if self.count() == MAX_ENTRIES else 0
        entry = self._station.address[:3] + time.to_bytes(5, "big")
        entry += min(dropped, 0xFFFF).to_bytes(2, "big") + bytes((event,)) + cause + predictors
        self.entries += (entry + EVERYONE * 3)[:ENTRY_BYTES]
        self.unsent += 1
        self.is_saved = False
        self._pause = _FIRST_PAUSE // 2

    @seldom
    def _make_room(self) -> int:
        """Drop the oldest of the least grave, with its end. Returns how many that stands for."""
        starts = range(0, len(self.entries), ENTRY_BYTES)
        entries = [self.entries[at : at + ENTRY_BYTES] for at in starts]
        reasons = [entry[ENTRY_REASON] for entry in entries]
        first = entries[reasons.index(max(reasons))]
        cause = first[ENTRY_REASON:ENTRY_VALUE]
        alike = [entry for entry in entries if entry[ENTRY_REASON:ENTRY_VALUE] == cause]
        dropped = 0
        for entry in alike[: 2 if first[ENTRY_EVENT] == BEGAN else 1]:
            if entries.index(entry) >= len(entries) - self.unsent:
                self.unsent -= 1
            entries.remove(entry)
            dropped += 1 + int.from_bytes(entry[ID_BYTES:ENTRY_EVENT], "big")
        self.entries = b"".join(entries)
        return dropped

    @seldom
    def telling(self, from_end: int) -> bytes:
        """The last entry is 1."""
        at = len(self.entries) - from_end * ENTRY_BYTES
        entry = self.entries[at : at + ENTRY_BYTES]
        before = self.entries[at - ENTRY_BYTES :][:ID_BYTES] if at else NO_ID
        age = self._now() - _time(entry)
        return entry + before + bytes((_time(entry) < self._restarted,)) + age.to_bytes(5, "big")

    @seldom
    def confirm(self, word: bytes) -> None:
        """`word` is the id of the last that a host has stored, and whether it asks for the rest."""
        entries = self.entries
        for at in range(0, len(entries), ENTRY_BYTES):
            if entries[at : at + ID_BYTES] == word[:ID_BYTES]:
                self.entries = entries[at + ENTRY_BYTES :]
        self.unsent = self.count() if word[ID_BYTES] else min(self.unsent, self.count())
        self._pause = _FIRST_PAUSE // 2

    # Checkpoints and deep sleep

    @seldom
    def save(self) -> bytes:
        self.is_saved = True
        return self.entries and self._now().to_bytes(5, "big") + self.entries

    def restore(self, data: bytes) -> None:
        self.entries = data[5:]
        self._booted = self._restarted = int.from_bytes(data[:5], "big")

    @seldom
    def suspend(self) -> bytes:
        return pack(_STATE, self._now(), self._restarted, self._pause, self.unsent)

    def resume(self, state: bytes, slept_ms: int) -> None:
        """After `restore`, if the clock has gone on without a break."""
        now, self._restarted, self._pause, self.unsent = unpack(_STATE, state)
        self._booted = now + slept_ms - self._station.clock.uptime_ms


def _time(entry: bytes) -> int:
    return int.from_bytes(entry[3:ID_BYTES], "big")
