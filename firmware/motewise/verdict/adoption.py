"""The three ways in which what was unusual becomes normal: it repeats, is accepted, or stays."""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, routine
from motewise.verdict.causes import switch
from motewise.verdict.faults import is_absurd
from motewise.verdict.layout import *
from motewise.verdict.means import clip

_REPEATS = const(3)
_SAME_DAY = const(3 * DAY // 4)
_TOO_RARE = const(9 * DAY // 4)
_BRIEF = const(DAY // 6)
_DAYS_TO_STAND = const(3)  # so that two are surely spent at the new level


@routine
def allow(w: array[int], at: int, deviation: int, is_step: int) -> None:
    word = at + (ALLOWED_UP if deviation > 0 else ALLOWED_DOWN)
    w[word] = max(w[word], min(abs(deviation), 0x3FFF))
    if is_step:
        w[at + HABIT] = max(w[at + HABIT], w[word])


@routine
def clear(w: array[int], at: int, reasons: int) -> None:
    """The value is back to normal. What does this on three days (a lamp) is a habit."""
    peak = w[at + PEAK]
    if peak and (w[at + SINCE_REPEAT] > _SAME_DAY or not w[at + REPEATS]):
        if w[at + SINCE_REPEAT] > _TOO_RARE:
            w[at + REPEATS] = 0
        if w[at + REPEATS]:
            peak = clip(peak, abs(w[at + LEAST_PEAK]))
        w[at + LEAST_PEAK] = peak
        w[at + SINCE_REPEAT] = 0
        w[at + REPEATS] += 1
        if w[at + REPEATS] == _REPEATS:
            w[at + REPEATS] = 0
            w[at + LENT] = w[at + HELD] < _BRIEF
            allow(w, at, peak, w[at + ON] & FOR_STEP)
            if w[at + ON] & FOR_STEP:  # what is usual will come to lie between on and off
                allow(w, at, -peak, True)
    switch(w, at, reasons, 0)


@routine
def _adopt(w: array[int], at: int) -> None:
    w[at + ADOPTED] |= w[at + ON] & (FOR_LEARNED | FOR_FROZEN)
    switch(w, at, FOR_LEARNED | FOR_FROZEN, 0)


@routine
def accept(w: array[int], at: int, d: array[int]) -> None:
    """Make the last reading normal, beside all that was."""
    reading, reasons = w[at + LAST], w[at + ON]
    if reasons & FOR_FROZEN:
        w[at + LONGEST] = max(w[at + LONGEST], w[at + RUN])
        w[ALL_LONGEST] = max(w[ALL_LONGEST], w[ALL_RUN])
        w[at + MOVES] = 2
    if w[at + SHIFT] != SIGNED:
        allow(w, at, reading - w[at + ANCHOR], True)
    if w[at + HISTORY_SCORE] >= SCORE_CLEAR:
        allow(w, at, reading - (w[at + MEAN] >> 8), False)
    if w[at + RUNAWAY_SCORE]:
        allow(w, at, reading - w[at + USUAL], False)
    if w[at + DIARY_SCORE] and w[at + EXPECTED_WIDTH]:
        allow(w, at, reading - w[at + EXPECTED], False)
    for word in range(ROUGH_SPREADS, ROUGH_SPREADS + PARTS * (reasons & FOR_NOISY > 0)):
        d[word] = max(d[word], d[ROUGHNESS] << COUNT_BITS | d[word] & COUNT_MASK)
    for word in range(QUICK_SUM, ROUGHNESS):
        d[word] = 0
    for word in range(at + THAW, at + DEVIATIONS):
        w[word] = 0
    w[at + PRESSURE] = w[at + STUCK] = w[at + FRESH] = w[at + LENT] = 0
    w[at + SHIFT] = SIGNED
    _adopt(w, at)


@routine
def relearn(w: array[int], at: int, d: array[int]) -> None:
    """The channel's next reading is its first."""
    for word in range(at + SEEN, at + CHANNEL_WORDS):
        w[word] = 0
    for word in range(DIARY_WORDS):
        d[word] = 0
    _adopt(w, at)
    switch(w, at, FOR_SITE, 0)


@routine
def has_stood(w: array[int], at: int, deviation: int, width: int, usual_swing: int) -> bool:
    """Follow a suspect for a tick. Whether its last days have had one mean, and looked alive.

    A sensor that is running away has no such days. One that is stuck does not swing, and one that
    flaps swings too far.
    """
    reading = w[at + LAST]
    if not w[at + HELD]:
        w[at + DAY_SUM] = 0
        w[at + DAY_LOW] = w[at + DAY_HIGH] = reading
    w[at + DAY_LOW] = min(w[at + DAY_LOW], reading)
    w[at + DAY_HIGH] = max(w[at + DAY_HIGH], reading)
    w[at + DAY_SUM] += deviation * w[SPAN]
    w[at + HELD] += w[SPAN]
    if w[at + HELD] < DAY:
        return False
    level = w[at + DAY_SUM] // w[at + HELD]
    w[at + HELD] = 0
    swing = w[at + DAY_HIGH] - w[at + DAY_LOW]
    is_alive = usual_swing < 4 * swing < 16 * usual_swing + 32 * w[at + SCALE]
    if not is_alive or (swing < w[at + SCALE] and is_absurd(w, at, w[at + MEAN] >> 8)):
        w[at + DAYS_STOOD] = 0
    elif w[at + DAYS_STOOD] and abs(level - w[at + NEW_LEVEL]) <= width // 3 + (abs(level) >> 4):
        w[at + DAYS_STOOD] += 1
    else:
        w[at + DAYS_STOOD] = 1
        w[at + NEW_LEVEL] = level
    is_there = abs(deviation - level) <= 2 * width + (abs(level) >> 2)
    return w[at + DAYS_STOOD] >= _DAYS_TO_STAND and is_there
