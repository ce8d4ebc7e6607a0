"""The Trickle timer of RFC 6206: speak often while neighbours disagree, and ever less once not."""

from motewise.clock import ROUND, Timer
from motewise.kernel import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from motewise.clock import Clock

_K = const(2)  # consistent frames heard that make ours redundant
_DOUBLINGS = const(6)  # Imin is one round, so Imax is 64
_EAGER = const(2)  # further intervals of Imin before doubling starts, for lossy links


class Trickle:
    def __init__(self, clock: "Clock", speak: "Callable[[], object]") -> None:
        self.heard = 0  # the RFC's c: the owner adds one for each consistent frame
        self._clock = clock
        self._speak = speak
        self._timer = Timer(clock, self._fire)
        self._level = _DOUBLINGS  # I = Imin << level; levels below 0 are the eager intervals
        self._rest = 0  # from t to the end of the interval; 0 once t has passed

    def reset(self) -> None:
        """Step 6: something is inconsistent."""
        slow = self._level > 0
        self._level = -_EAGER
        if slow:
            self._begin()

    def rest(self) -> None:
        """As after a long time of agreement."""
        self._level = _DOUBLINGS
        self._begin()

    def _begin(self) -> None:
        """Step 2: pick t in the second half of the interval."""
        half = ROUND // 2 << max(self._level, 0)
        self.heard = 0
        self._rest = 1 + self._clock.rng.below(half)
        self._timer.after(2 * half - self._rest)

    def _fire(self) -> None:
        if self._rest:  # step 4
            self._timer.after(self._rest)
            self._rest = 0
            if self.heard < _K:
                self._speak()
        else:  # step 5
            self._level = min(self._level + 1, _DOUBLINGS)
            self._begin()
