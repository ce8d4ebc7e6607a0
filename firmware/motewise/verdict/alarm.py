"""When readings that are unusual for a mote become an alarm, and when it ends.

Nothing is learned while it is on, so it cannot learn its way out.
"""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, routine
from motewise.verdict.adoption import clear
from motewise.verdict.causes import is_in_band, press, switch
from motewise.verdict.faults import is_absurd
from motewise.verdict.layout import *
from motewise.verdict.voices import is_shared, is_unheard_of, lean

_VOUCHED = const(40)  # in sixteenths of a band's width
_BACK = const(28)
_JUMP_MEMORY = const(84)  # ticks
_DAWN = const(4000)  # the score that the first one may have


@routine
def _deviation(w: array[int], at: int, is_step: bool) -> int:
    if is_step:
        return w[at + NOW] - w[at + ANCHOR]
    return w[at + NOW] - (w[at + USUAL] if w[at + RUNAWAY_SCORE] else w[at + MEAN] >> 8)


@routine
def _is_far_from_neighbours(w: array[int], at: int) -> bool:
    return abs(w[at + NOW] - w[at + EXPECTED]) > 3 * w[at + EXPECTED_WIDTH] > 0


@routine
def _is_excused(w: array[int], at: int) -> bool:
    """Whether the site shares a change, and that is enough to explain it."""
    return w[at + EXCUSED] > 0 and not (is_unheard_of(w, at) or _is_far_from_neighbours(w, at))


@routine
def _is_harmless(w: array[int], at: int, is_step: bool) -> bool:
    """Of an unusual reading, that would raise an alarm."""
    if w[at + LEARNED] < w[ENOUGH]:
        # While learning, what comes and stays is how things are here, unless it is stuck.
        if w[at + RUN] and is_absurd(w, at, w[at + ANCHOR]):
            return False
        w[at + HABIT] = max(w[at + HABIT], abs(w[at + NOW] - w[at + ANCHOR]))
        return True
    if is_shared(w, at, JUMPING if is_step else LEANING) and not is_unheard_of(w, at):
        w[at + EXCUSED] = 2
        return is_step or not _is_far_from_neighbours(w, at)
    # A step to where both the time of day and the neighbours would have it
    is_usual = abs(w[at + NOW] - w[at + USUAL]) << 4 < _VOUCHED * w[at + USUAL_WIDTH]
    if is_step and is_usual and w[at + EXPECTED_WIDTH] and is_in_band(w, at, _VOUCHED):
        w[at + JUMP_TICKS] = _JUMP_MEMORY if _deviation(w, at, is_step) > 0 else -_JUMP_MEMORY
        return True
    return False


@routine
def suspect(w: array[int], at: int, score: int) -> bool:
    """Weigh a reading that is nearly unusual, or follows such. Returns whether to learn it."""
    if w[at + ON] & FOR_OWN:
        # The daily swing can carry a value through its old level, which is not back to normal.
        is_back = score < SCORE_CLEAR and (not w[at + USUAL_WIDTH] or is_in_band(w, at, _BACK))
        if (is_back or score >= SCORE_LIMIT) and not press(w, at + PRESSURE, not is_back):
            clear(w, at, FOR_OWN)
        return False
    is_step = w[at + STEP_SCORE] >= SCORE_EDGE
    if score >= SCORE_EDGE:  # enough to bear out a neighbour that is further gone
        how_far = JUMPING if is_step else LEANING
        if w[at + STANCE] < how_far:
            w[DUE] |= DUE_NEWS
        lean(w, at, how_far, _deviation(w, at, is_step))
    if score < SCORE_LIMIT:
        press(w, at + PRESSURE, False)
        return True
    if not w[at + PRESSURE]:
        w[at + SHARP] = score >= SCORE_FAR
    is_dawn = w[at + AGE_S] < DAY_S and not w[at + SHARP] and score < _DAWN
    if is_step or not (is_dawn or _is_excused(w, at)):
        if press(w, at + PRESSURE, True) < w[FULL]:
            return False
        if not _is_harmless(w, at, is_step):
            w[at + PEAK] = _deviation(w, at, is_step)
            switch(w, at, 0, FOR_STEP if is_step else FOR_HISTORY)
            return False
    w[at + PRESSURE] = 0
    w[at + SHIFT] = SIGNED
    return True
