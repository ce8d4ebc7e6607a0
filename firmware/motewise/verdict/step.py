"""The step from a feature's recent readings.

A step beyond a channel's tolerance is a *jump*. Jumps add up to a *shift*, which goes on counting
as a step until a jump undoes it or the readings drift back to where they were.
"""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, micropython, ptr32, routine
from motewise.verdict.layout import *

_FIRST_DAY = const(500)  # 3% of the range: what a mote allows for until it has seen a daily cycle
_WIDEST_FLOOR = const(0x2000)
_HALF_HOUR_S = const(1800)


@micropython.viper
def score_step(state: ptr32, w: ptr32, history: ptr32, point: ptr32, calm: int) -> int:
    """The worst step of any channel in `w`. `calm` is whether the last reading was learned.

    This reads the scales of the `history` and sets its floors. Steps and shifts are below 2**15.
    `x ^ (x >> 30)` is abs(x), or one less.
    """
    dims = state[AXES]
    memory = 0 if state[FRESH] else state[SEEN]  # steps, of which the noise is the mean
    doubt = _FIRST_DAY * DAY_S // state[AGE_S] if state[AGE_S] > DAY_S else _FIRST_DAY
    at = FIRST_CHANNEL
    worst = axis = 0
    while axis < dims:
        reading = point[axis]
        level = w[at + LEVEL]
        habit = w[at + HABIT]
        quantum = w[at + QUANTUM]
        if w[at + MOVES] < 2:  # until the resolution shows, assume a sensor of four bits
            quantum = level + SIGNED - w[at + ZERO]
            quantum = 128 + ((quantum ^ (quantum >> 30)) >> 4)
        floor = 16 + ((doubt * 10 + quantum * 8 + habit * 5) >> 4)
        history[dims + axis] = floor if floor < _WIDEST_FLOOR else _WIDEST_FLOOR

        tolerance = w[at + NOISE] * 13 >> 9  # five deviations, if the noise is Gaussian
        if quantum * 5 >> 1 > tolerance:
            tolerance = quantum * 5 >> 1
        if history[axis] * 5 >> 3 > tolerance:
            tolerance = history[axis] * 5 >> 3
        if habit * 3 >> 1 > tolerance:
            tolerance = habit * 3 >> 1
        if doubt >= tolerance:
            tolerance = doubt + 1

        shift = step = 0
        w[at + LEVEL] = reading
        if memory:
            shift = w[at + SHIFT] - SIGNED
            gap = reading - level
            step = gap ^ (gap >> 30)
            if calm and not shift:
                w[at + ANCHOR] = level
                if habit < step <= tolerance:
                    w[at + HABIT] = step
            if step > tolerance:
                shift += gap
                step = tolerance
            else:
                w[at + LEVEL] = reading - (gap >> 1)
            w[at + NOISE] += ((step << 8) - w[at + NOISE]) // memory
        if shift:
            step = shift ^ (shift >> 30)
            gap = reading - w[at + ANCHOR]
            gap ^= gap >> 30
            if gap < step:
                step = gap
            if step < tolerance >> 1 or (shift + 0x8000) >> 16:
                shift = 0
        w[at + SHIFT] = shift + SIGNED
        step = step * SCORE_LIMIT // tolerance
        if step > worst:
            worst = step
        at += CHANNEL_WORDS
        axis += 1
    return worst * 100 // state[PERCENT]


@routine
def wear_off(state: array[int], step: int, own: int) -> int:
    """A jump says less as time passes; a gross one lasts longer the more the mote has seen."""
    if step < SCORE_CLEAR and own < SCORE_FAR:
        state[HELD_S] = 0
        return step
    halved_s = _HALF_HOUR_S + (state[AGE_S] >> 4 if state[SHARP] > SCORE_GROSS else 0)
    step = (step << 4) // ((state[HELD_S] << 4) // halved_s + 16)
    # Once the history has told the story for a while, the way back must not seem a jump.
    state[FRESH] = step < SCORE_CLEAR if own < SCORE_FAR else state[HELD_S] > _HALF_HOUR_S
    if state[ALARM] and state[HELD_S] < 0x400000:
        state[HELD_S] += state[ELAPSED_S]
    return step


@routine
def note_step(w: array[int], word: int) -> None:
    """Remember how far the readings have gone: as TODAY's step, or at once as a HABIT."""
    for at in range(FIRST_CHANNEL, len(w), CHANNEL_WORDS):
        w[at + word] = max(w[at + word], abs(w[at + LAST] - w[at + ANCHOR]))


@routine
def blame_sensor(w: array[int]) -> None:
    """Keep today's steps from counting towards a habit."""
    for at in range(FIRST_CHANNEL, len(w), CHANNEL_WORDS):
        w[at + TODAY] = 0


@routine
def end_day(w: array[int], axis: int, keep: int) -> None:
    """Fade a channel to `keep` in 256, and rank today's step among those of other days."""
    if not axis:
        w[ALL_LONGEST] = (w[ALL_LONGEST] * keep + 128) >> 8
    at = FIRST_CHANNEL + axis * CHANNEL_WORDS
    step = w[at + TODAY]
    w[at + TODAY] = 0
    for word in range(at + WORST, at + LONGEST + 1):
        w[word] = (w[word] * keep + 128) >> 8
        if word <= at + HABIT and step > w[word]:
            step, w[word] = w[word], step
