"""A judge's first readings, when there is nothing yet to judge them by."""

from __future__ import annotations

from array import array

from motewise.base.grid import Grid
from motewise.base.kernel import const, routine
from motewise.verdict.faults import held
from motewise.verdict.layout import *

FEW = const(8)  # readings


def new_channels(grid: Grid) -> array[int]:
    words = [0] * FIRST_CHANNEL
    for low, high in zip(grid.lows, grid.highs):
        # In 32nds of the range, with a cut that no round range is near: a board's single
        # precision must give the same.
        zero = int(32 * low / (low - high) + 1024.43) - 1024
        words += [0] * ZERO + [SIGNED + 512 * min(max(zero, -1024), 1024)]
    return array("i", words)


@routine
def reset(state: array[int]) -> None:
    for word in range(SETTINGS):
        state[word] = 0


@routine
def begin(state: array[int], w: array[int], point: array[int], ticks_ms: int) -> None:
    """Start with the first reading, or with the first of a sensor that was stuck until now."""
    if state[STUCK] and held(w, state[STUCK] - 1) == point[state[STUCK] - 1]:
        return
    reset(state)
    state[TICKS_MS] = ticks_ms
    state[PACE_MS] = state[INTERVAL_MS]
    w[FROZEN] = w[ALL_RUN] = w[ALL_LONGEST] = 0
    for axis in range(len(point)):
        for word in range(ZERO):
            blank = SIGNED if word <= LOW else 0
            w[FIRST_CHANNEL + axis * CHANNEL_WORDS + word] = (
                point[axis] if word <= ANCHOR else blank
            )


@routine
def is_too_early(state: array[int], channels: array[int], step: int) -> bool:
    """Whether to pass a reading over.

    A channel that has not moved may be stuck, so the tree waits for the site's word on it.
    """
    still = False
    for axis in range(state[AXES]):
        still = still or held(channels, axis) >= 0
    if step >= SCORE_LIMIT:
        state[FRESH] = 1
        if state[SEEN] > FEW and not state[TRUSTED]:
            state[SEEN] = 0  # what came before may have been a value held since power-up
        return True
    if still and state[SEEN] <= FEW:
        return True
    if not still or state[AGE_S] >= state[WAIT_S]:
        state[TRUSTED] = 1
    return False
