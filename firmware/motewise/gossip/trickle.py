"""The Trickle timer of RFC 6206: speak often while neighbours disagree, and ever less once not."""

from __future__ import annotations

from collections.abc import Callable

from motewise.base.clock import ROUND, Clock, Timer
from motewise.base.kernel import const

_K = const(2)  # consistent frames heard that make ours redundant
_DOUBLINGS = const(6)  # Imin is one round, so Imax is 64
_EAGER = const(2)  # further intervals of Imin before doubling starts, for lossy links


class Trickle:
    """It wakes once an interval, at the RFC's time t, and plans the next interval then."""

    def __init__(self, clock: Clock, speak: Callable[[], object]) -> None:
        self._clock = clock
        self._speak = speak
        self._timer = Timer(clock, self._fire)
        self._level = _DOUBLINGS  # I = Imin << level; levels below 0 are the eager intervals
        self._start = self._end = self._heard = 0

    def hear(self) -> bool:
        """Step 3: a consistent frame. Returns whether ours is now redundant."""
        if self._clock.now >= self._start:
            self._heard += 1
        return self._heard >= _K

    def reset(self) -> bool:
        """Step 6: something is inconsistent. Returns whether the timer has moved."""
        slow = self._level > 0
        self._level = -_EAGER
        if slow:
            self._begin(self._clock.now)
        return slow

    def rest(self) -> None:
        """As after a long time of agreement."""
        self._level = _DOUBLINGS
        self._begin(self._clock.now)

    def _begin(self, start: int) -> None:
        """Step 2: pick t in the second half of the interval."""
        half = ROUND // 2 << self._level if self._level > 0 else ROUND // 2
        self._heard = 0
        self._start = start
        self._end = start + 2 * half
        self._timer.after(start + half - self._clock.now, half)

    def _fire(self) -> None:
        redundant = self._heard >= _K  # step 4
        if self._level < _DOUBLINGS:  # step 5
            self._level += 1
        late = self._end < self._clock.now
        self._begin(self._clock.now if late else self._end)
        if not redundant:
            self._speak()
