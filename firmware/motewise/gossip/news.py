"""Telling the neighbours what a mote reads, every ten minutes, and hearing the same from them.

    news   kind, label[12], id[4], the judge's news

The label is an epoch and its age, which the receiver can check against its own clock. So a
recording is stale within moments, and until then it is known for a repeat.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from motewise.base.clock import TICKS_MASK, Timer
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.gossip.epochs import LABEL_BYTES, Epochs
from motewise.wire.frames import EVERYONE
from motewise.wire.kinds import NEWS
from motewise.wire.station import Station

if TYPE_CHECKING:
    from motewise.verdict.judge import Judge

_SCATTER_MS = const(3000)  # motes that were switched on together tick together
_MAX_KEPT = const(8)  # past it, the highest id goes, so that a leaf hears the same ones each time


class News:
    def __init__(self, station: Station, epochs: Epochs, judge: Callable[[], Judge]) -> None:
        self.kept: dict[bytes, tuple[int, bytes]] | None = None  # for leaves, once there are any
        self._station = station
        self._epochs = epochs
        self._judge = judge
        self._spoke_ms = self._gap_ms = 0
        self._timer = Timer(station.clock, self._send)
        station.listen(NEWS, LABEL_BYTES + 7, self._on_news)

    def speak(self) -> None:
        clock = self._station.clock
        self._gap_ms = clock.uptime_ms - self._spoke_ms
        self._spoke_ms = clock.uptime_ms
        self._timer.within(0, clock.span(_SCATTER_MS) + 1)

    def midway_ms(self) -> int:
        """From our last tick to the next."""
        return self._spoke_ms + self._gap_ms // 2

    def _own(self) -> bytes:
        return self._station.id + self._judge().news()

    def _send(self) -> None:
        self._station.send(EVERYONE, bytes((NEWS,)) + self._epochs.label() + self._own())

    def _on_news(self, sender: bytes, message: bytes) -> bool:
        sent = self._epochs.date(message[1 : 1 + LABEL_BYTES])
        if sent is not None:
            now_ms = self._station.clock.uptime_ms
            body = message[1 + LABEL_BYTES :]
            is_late = now_ms > self.midway_ms()
            is_new = self._judge().hear(body[:4], body[4:], sent & TICKS_MASK, is_late)
            if is_new and self.kept is not None:
                self.kept[body[:4]] = now_ms, body
                if len(self.kept) > _MAX_KEPT:
                    self.kept.pop(max(self.kept))
        return False

    @seldom
    def digest(self, room: int) -> bytes:
        """For a leaf: a label for its own news, and then the latest, each after its length."""
        since_ms = self._station.clock.uptime_ms - self._gap_ms * 5 // 4
        self.kept = {name: each for name, each in (self.kept or {}).items() if each[0] >= since_ms}
        digest = self._epochs.label()
        for body in [self._own()] + [self.kept[name][1] for name in sorted(self.kept)]:
            if len(digest) + len(body) < room:
                digest += bytes((len(body),)) + body
        return digest
