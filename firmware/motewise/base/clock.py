"""A mote's sense of time, and its timers.

Drivers give ticks: milliseconds that wrap at 2**30. They are unwrapped here, once, so that the
protocol can compare times with `<`. Protocol time counts thousandths of a round since boot.
"""

from __future__ import annotations

from collections.abc import Callable

from motewise.base.kernel import const
from motewise.base.rng import Rng

ROUND = const(1000)
TICKS_MASK = const(0x3FFFFFFF)
_HALF_A_WRAP = const(TICKS_MASK >> 1)
_LONGEST_WAIT_MS = const(3600000)  # well inside that
NEVER = 1 << 60


class Clock:
    def __init__(self, ticks_ms: int, round_ms: int, rng: Rng) -> None:
        self.now = 0
        self.uptime_ms = 0
        self.round_ms = round_ms
        self.rng = rng
        self.deadlines: list[int] = []
        self.actions: list[Callable[[], object]] = []
        self.ticks_ms = ticks_ms

    def advance(self, ticks_ms: int) -> None:
        elapsed = (ticks_ms - self.ticks_ms) & TICKS_MASK
        if elapsed <= _HALF_A_WRAP:  # beyond it, these ticks were read before the last ones
            self.ticks_ms = ticks_ms
            self.uptime_ms += elapsed
            self.now = self.uptime_ms * ROUND // self.round_ms

    def fire(self) -> int:
        """Run the timers that are due, and return the milliseconds until the next one."""
        deadlines = self.deadlines
        while True:
            first = min(deadlines) if deadlines else NEVER
            if first > self.now:
                wait_ms = -((self.now - first) * self.round_ms // ROUND)
                return wait_ms if wait_ms < _LONGEST_WAIT_MS else _LONGEST_WAIT_MS
            slot = deadlines.index(first)
            deadlines[slot] = NEVER
            self.actions[slot]()

    def span(self, milliseconds: int) -> int:
        return milliseconds * ROUND // self.round_ms


class Timer:
    """Calls `action` once each time it is set. Setting it again moves it."""

    def __init__(self, clock: Clock, action: Callable[[], object]) -> None:
        self._clock = clock
        self._slot = len(clock.deadlines)
        clock.deadlines.append(NEVER)
        clock.actions.append(action)

    def after(self, delay: int, jitter: int = 0) -> None:
        clock = self._clock
        if jitter:
            delay += clock.rng.below(jitter)
        clock.deadlines[self._slot] = clock.now + delay

    def within(self, delay: int, jitter: int = 0) -> None:
        """As `after`, unless it is already set to be that early."""
        if self._clock.deadlines[self._slot] > self._clock.now + delay + jitter:
            self.after(delay, jitter)

    def cancel(self) -> None:
        self._clock.deadlines[self._slot] = NEVER
