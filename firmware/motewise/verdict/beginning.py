"""A channel's first readings, when there is nothing yet to judge them by."""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, routine
from motewise.verdict.layout import *

FEW = const(8)  # readings


@routine
def begin(w: array[int], at: int) -> None:
    """With the first reading, or with the first of a sensor that was stuck until now."""
    if w[at + STUCK] and w[at + NOW] == w[at + LAST]:
        return
    thaw = w[at + THAW]
    for word in range(SEEN, CHANNEL_WORDS):
        w[at + word] = w[at + NOW] << 8 * (word >= MEAN) if word >= LAST else 0
    w[at + SHIFT] = w[at + QUANTUM] = w[at + LOW] = w[at + ORDINARY_LOW] = SIGNED
    w[at + HIGH] = w[at + ORDINARY_HIGH] = 0
    w[at + SCALE] = 16
    w[at + FRESH] = 1
    w[at + THAW] = min(thaw, 1)


@routine
def is_too_early(w: array[int], at: int) -> bool:
    """Whether to pass a reading over.

    A channel that has not moved may be stuck, so the tree waits for the site's word on it.
    """
    is_still = w[at + MOVES] < 2
    if w[at + STEP_SCORE] >= SCORE_LIMIT:
        w[at + FRESH] = 1
        if w[at + SEEN] > FEW and not w[at + TRUSTED]:
            w[at + SEEN] = 0  # what came before may have been a value held since power-up
        return True
    if is_still and w[at + SEEN] <= FEW:
        return True
    if not is_still or w[at + AGE_S] >= w[WAIT_S]:
        w[at + TRUSTED] = 1
    return False
