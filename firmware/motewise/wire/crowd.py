"""How many frames a mote has heard of late, whomever they were for, in windows of 256 ms.

The words can lie in any array, so a simulated radio counts for all its motes in one call.
"""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, routine

WINDOW = const(0)
HEARD = const(1)
HEARD_BEFORE = const(2)  # in the window before that
CROWD_WORDS = const(3)


@routine
def count_frame(w: array[int], at: int, window: int) -> None:
    if window != w[at + WINDOW]:
        w[at + HEARD_BEFORE] = w[at + HEARD] if window == w[at + WINDOW] + 1 else 0
        w[at + WINDOW] = window
        w[at + HEARD] = 0
    w[at + HEARD] += 1
