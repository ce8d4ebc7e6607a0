"""The step from a feature's recent readings.

A step beyond a channel's tolerance is a *jump*. Jumps add up to a *shift*, which goes on counting
as a step until a jump undoes it or the readings drift back to where they were.
"""

from __future__ import annotations

from motewise.base.grid import MISSING
from motewise.base.kernel import const, micropython, ptr32
from motewise.verdict.layout import *

_FIRST_DAY = const(500)  # 3% of the range: what a mote allows for until it has seen a daily cycle
_WIDEST_FLOOR = const(0x2000)
_SMOOTHING_S = const(300)  # lags as the mean of ten minutes does, at any rate of readings


@micropython.viper
def score_steps(w: ptr32) -> int:
    """Steps and shifts are below 2**15. `x ^ (x >> 30)` is abs(x), or one less."""
    at = FIRST_CHANNEL - CHANNEL_WORDS
    while at + CHANNEL_WORDS < w[END]:
        at += CHANNEL_WORDS
        reading = w[at + NOW]
        if reading >= MISSING:
            continue
        if w[ELAPSED_S] < _SMOOTHING_S:
            w[at + SMOOTH] += ((reading << 8) - w[at + SMOOTH]) * w[ELAPSED_S] // _SMOOTHING_S
        else:
            w[at + SMOOTH] = reading << 8
        level = w[at + LEVEL]
        habit = w[at + HABIT]
        quantum = w[at + QUANTUM]
        if w[at + MOVES] < 2:  # until the resolution shows, assume a sensor of four bits
            quantum = level + SIGNED - w[at + ZERO]
            quantum = 128 + ((quantum ^ (quantum >> 30)) >> 4)
        doubt = _FIRST_DAY * DAY_S // w[at + AGE_S] if w[at + AGE_S] > DAY_S else _FIRST_DAY
        floor = 16 + ((doubt * 10 + quantum * 8 + habit * 5) >> 4)
        w[at + FLOOR] = floor if floor < _WIDEST_FLOOR else _WIDEST_FLOOR

        tolerance = w[at + NOISE] * 13 >> 9  # five deviations, if the noise is Gaussian
        if quantum * 5 >> 1 > tolerance:
            tolerance = quantum * 5 >> 1
        if w[at + SCALE] * 5 >> 3 > tolerance:
            tolerance = w[at + SCALE] * 5 >> 3
        if habit * 3 >> 1 > tolerance:
            tolerance = habit * 3 >> 1
        if doubt >= tolerance:
            tolerance = doubt + 1
        w[at + TOLERANCE] = tolerance

        shift = step = 0
        w[at + LEVEL] = reading
        if w[at + FRESH] != 1:
            shift = w[at + SHIFT] - SIGNED
            gap = reading - level
            step = gap ^ (gap >> 30)
            if w[at + CALM] and not shift:
                w[at + ANCHOR] = level
                if habit < step <= tolerance:
                    w[at + HABIT] = step
            if step > tolerance:
                shift += gap
                step = tolerance
            else:
                w[at + LEVEL] = reading - (gap >> 1)
            if not w[at + ON] & FOR_LEARNED:
                w[at + NOISE] += ((step << 8) - w[at + NOISE]) // w[at + SEEN]
        elif w[at + ON] & FOR_STEP:  # a gap in the readings must not end the alarm
            shift = reading - w[at + ANCHOR]
        if shift:
            step = shift ^ (shift >> 30)
            gap = reading - w[at + ANCHOR]
            gap ^= gap >> 30
            if gap < step:
                step = gap
            if step < tolerance >> 1 or (shift + 0x8000) >> 16:
                shift = 0
        w[at + SHIFT] = shift + SIGNED
        w[at + STEP_SCORE] = step * SCORE_LIMIT // tolerance * 100 // w[PERCENT]
        w[at + FRESH] = 2 if w[at + FRESH] == 1 else 0
        if w[at + SEEN] < 256:
            w[at + SEEN] += 1
    return 0
