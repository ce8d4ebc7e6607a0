"""Real motes on a simulated clock and radio. The same seed gives the same run, to the byte.

`radio` may hold, with chances out of 32768: `loss`, `burst_ms`, `duplicate`, `delay`, `queue`,
`collisions`, `drift_ppm`, `wrap_ms` (every mote's ticks wrap then) and `seal`.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable
from hashlib import sha256
from heapq import heappop, heappush
from typing import Any

from motewise.base.clock import NEVER, TICKS_MASK
from motewise.base.config import Config
from motewise.base.rng import Rng
from motewise.mote import Mote
from motewise.verdict.judge import Judge
from motewise.wire.ccm import TAG_BYTES, Ccm
from motewise.wire.frames import EVERYONE, Framer

from .air import ANY_TAG, CERTAIN, DRAIN_MS, Air
from .audit import Audit

# An event is one int, time << _TOKEN_BITS | token: far quicker in a heap than a tuple. Tokens
# below the number of motes wake that mote; the others are keys to a stored action.
_TOKEN_BITS = 28
_TOKEN_MASK = (1 << _TOKEN_BITS) - 1
_LONGEST_DELAY_ROUNDS = 5
_NO_TAG = bytes(TAG_BYTES)


class Unsealed:
    """Takes up sealing's bytes and skips its arithmetic."""

    def seal(self, nonce: bytes, header: bytes, message: bytes) -> bytes:
        return message + _NO_TAG

    def open(self, nonce: bytes, header: bytes, sealed: bytes) -> bytes:
        return sealed[:-TAG_BYTES]


class World:
    def __init__(
        self,
        config: Config,
        spans: array[int],
        links: array[int],
        radio: dict[str, Any],
        seed: int,
    ) -> None:
        self.config = config
        self.seed = seed
        self.rng = Rng(self._entropy("world"))
        self.air = Air(spans, links, radio, Rng(self._entropy("air")).state)
        self.size = size = self.air.size
        self.cipher = Ccm(self._hash("key")[:16]) if radio.get("seal") else Unsealed()
        self.audit = Audit(size, config.schedule, seed, lambda: self.now)
        self.motes: list[Any] = [None] * size  # None while a mote is down
        self.now = 0
        self.frames_sent = self.bytes_sent = self.frames_received = 0
        self.on_event: Callable[[int, str, dict[str, Any]], object] | None = None
        self.on_frame: Callable[[int, bytes], object] | None = None
        # By kind: what stands in for the handlers of all who hear such a broadcast
        self.shortcuts: dict[int, Callable[[bytes, array[int]], object]] = {}
        self.visited_ms = array("q", bytes(8 * size))  # when a shortcut last stood in for each mote
        self.booted_ms = [0] * size
        self._events: list[int] = []
        self._actions: dict[int, tuple[Callable[..., object], tuple[Any, ...]]] = {}
        self._token = size
        self._boots = 0
        self._stations: list[Any] = [None] * size
        self._opener = Framer(config.fingerprint, b"", b"", self.cipher)
        self._overhears = config.schedule == "diffuse"  # which finds partners in others' frames
        self.radio_ms = [0] * size  # how long each battery mote has had its radio on
        self._on_since: dict[int, int] = {}
        self._wakes = [-1] * size
        self._free_at = [0] * size
        self._offsets = [0] * size
        self.drifts = [0] * size  # how fast each mote's clock is, in millionths
        self._sides = [1] * size
        self._drift_ppm = radio.get("drift_ppm", 0)
        self._wrap_ms = radio.get("wrap_ms")
        self.is_uniform = not self._drift_ppm  # all keep time, and take a frame in the same way
        self.set_radio(radio)

    def set_radio(self, radio: dict[str, Any]) -> None:
        """Change the weather; the clocks and sealing stay as they are."""
        self.air.configure(radio)
        self._duplicate = radio.get("duplicate", 0)
        self._delay = radio.get("delay", 0)

    def _hash(self, purpose: str) -> bytes:
        return sha256(f"{self.seed} {purpose}".encode()).digest()

    def _entropy(self, purpose: str) -> int:
        return int.from_bytes(self._hash(purpose)[:4], "big")

    # Motes

    def boot(
        self, index: int, mote_id: int = -1, config: Config | None = None, plugins: Any = None
    ) -> Mote:
        """Power a blank mote up. Fill or restore it as you like, then `serve` it."""
        self._boots += 1
        self.booted_ms[index] = self.now
        entropy = self._hash(f"boot {self._boots}")
        self._offsets[index] = int.from_bytes(entropy[9:13], "big") & TICKS_MASK
        if self._wrap_ms is not None:
            self._offsets[index] = -self._wrap_ms & TICKS_MASK
        self.drifts[index] = self._drift_ppm * (entropy[13] - 128) // 128
        name = (index if mote_id < 0 else mote_id).to_bytes(4, "big")
        ticks = self.ticks(index)
        mote = Mote(config or self.config, name, entropy[:9], self.cipher, ticks, None, plugins)
        self.motes[index] = mote
        self._stations[index] = station = mote.station
        self.air.fit_to(index, station, self._offsets[index])
        if mote.config.fingerprint != self.config.fingerprint or mote.receive != station.receive:
            self.is_uniform = False
        self.audit.booted(index, mote)
        self._on_since.pop(index, None)
        self.air.place(index, self._sides[index] if mote.listening else 0)
        return mote

    def kill(self, index: int) -> None:
        self.motes[index] = self._stations[index] = None
        self._wakes[index] = -1
        self.air.place(index, 0)

    def save(self, index: int) -> bytes:
        """A live mote's checkpoint. That has its model's age, and shortcuts leave clocks alone."""
        clock = self._stations[index].clock
        behind = self.visited_ms[index] - self.booted_ms[index] - clock.uptime_ms
        clock.advance((clock.ticks_ms + max(behind, 0)) & TICKS_MASK)
        return self.motes[index].save()

    def move(self, index: int, side: int) -> None:
        """Motes hear only those on their own side, which is 1 at first."""
        self._sides[index] = side
        if self.motes[index] and self.motes[index].listening:
            self.air.place(index, side)

    def ticks(self, index: int) -> int:
        now = self.now
        return (now + self._offsets[index] + now * self.drifts[index] // 1000000) & TICKS_MASK

    def observe(self, index: int, point: array[int]) -> Judge:
        """Give a live mote a reading, now."""
        mote = self.motes[index]
        judge = mote.observe(point, self.ticks(index))
        if mote.tree.busy or judge.busy:
            self.serve(index)
        return judge

    def serve(self, index: int) -> None:
        """Do for a mote what a board's loop does: step it, send its frames, take its events."""
        mote = self.motes[index]
        now = self.now
        drift = self.drifts[index]
        ticks = self.ticks(index) if drift else (now + self._offsets[index]) & TICKS_MASK
        wait = 0
        while not wait:
            wait = mote.step(ticks)
            self.audit.look(index, mote, None)
        if drift:
            wait = max(1, wait * 1000000 // (1000000 + drift))
        wake = now + wait
        if not now < self._wakes[index] <= wake:  # waking early costs less than a second event
            self._wakes[index] = wake
            heappush(self._events, wake << _TOKEN_BITS | index)
        if mote.leaf:
            self._switch_radio(index, mote.listening)
        if mote.outbox:
            self._transmit(index, mote.outbox)
        if mote.events:
            if self.on_event:
                for name, fields in mote.events:
                    self.on_event(index, name, fields)
            mote.events.clear()

    def _switch_radio(self, index: int, on: bool) -> None:
        if on != (index in self._on_since):
            self.air.place(index, self._sides[index] if on else 0)
            if on:
                self._on_since[index] = self.now
            else:
                self.radio_ms[index] += self.now - self._on_since.pop(index)

    # Frames

    def _transmit(self, index: int, frames: list[bytes]) -> None:
        # A board answers when its loop next comes round, and sends one frame at a time.
        now = self.now
        free = max(self._free_at[index], now + DRAIN_MS - (now + self.air.phase(index)) % DRAIN_MS)
        for frame in frames:
            airtime = 1 + len(frame) // 125  # 1 Mbit/s, and a preamble
            free += airtime
            self.frames_sent += 1
            self.bytes_sent += len(frame)
            self.at(free, self._land, index, frame, airtime)
        self._free_at[index] = free
        frames.clear()

    def _land(self, sender: int, frame: bytes, airtime: int) -> None:
        if self.on_frame:
            self.on_frame(sender, frame)
        is_calm = self.is_uniform and not (self._duplicate or self._delay)
        message = is_calm and self._opener.unwrap(frame)
        now = self.now
        if not message:
            for index in self.air.hearers(sender, now, airtime):
                self._deliver_roughly(index, frame)
            return
        # `deliver`, with what all the hearers would do alike done once
        tag = ANY_TAG if self._overhears else frame[3] << 8 | frame[4]
        reached, hearers = self.air.concerned(sender, now, airtime, tag)
        self.frames_received += reached
        if message[0] in self.shortcuts:
            self.shortcuts[message[0]](message, hearers)
            return
        to, name, address = frame[3:7], frame[7:11], frame[11:15]
        is_for_all = to == EVERYONE
        stations, offsets = self._stations, self._offsets
        for index in hearers:
            station = stations[index]
            station.last_frame = frame
            if (is_for_all or to == station.address) and station.take_message(
                address, name, message, (now + offsets[index]) & TICKS_MASK
            ):
                self.audit.look(index, self.motes[index], frame)
                self.serve(index)

    def _deliver_roughly(self, index: int, frame: bytes) -> None:
        below = self.rng.below
        longest = _LONGEST_DELAY_ROUNDS * self.config.round_ms
        if self._duplicate and below(CERTAIN) < self._duplicate:
            self.at(self.now + below(longest), self.deliver, index, frame)
        if self._delay and below(CERTAIN) < self._delay:
            self.at(self.now + below(longest), self.deliver, index, frame)
        else:
            self.deliver(index, frame)

    def deliver(self, index: int, frame: bytes) -> None:
        mote = self.motes[index]
        if mote and mote.listening:
            self.frames_received += 1
            if mote.receive(frame, self.ticks(index)):
                self.audit.look(index, mote, frame)
                self.serve(index)

    # Time

    def at(self, time_ms: int, action: Callable[..., object], *arguments: Any) -> None:
        token = self._token
        while token in self._actions:  # only after 2**28 events
            token += 1
        self._token = token + 1 if token < _TOKEN_MASK - self.size else self.size
        self._actions[token] = action, arguments
        heappush(self._events, time_ms << _TOKEN_BITS | token)

    def next_event_ms(self) -> int:
        return self._events[0] >> _TOKEN_BITS if self._events else NEVER

    def run(self, until_ms: int) -> None:
        events = self._events
        end = until_ms + 1 << _TOKEN_BITS
        while events and events[0] < end:
            event = heappop(events)
            self.now = now = event >> _TOKEN_BITS
            token = event & _TOKEN_MASK
            if token >= self.size:
                action, arguments = self._actions.pop(token)
                action(*arguments)
            elif self._wakes[token] == now:
                self.serve(token)
        self.now = until_ms

    def digest(self) -> str:
        """A hash of every live mote's integer state."""
        state = sha256()
        for index, mote in enumerate(self.motes):
            state.update(self.save(index) + mote.pool.state() if mote else b"down")
        return state.digest()[:16].hex()
