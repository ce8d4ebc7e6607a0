"""When unusual readings become an alarm, and when it ends."""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, routine
from motewise.verdict.faults import is_stuck
from motewise.verdict.layout import *
from motewise.verdict.step import blame_sensor, note_step

SLOWLY = const(4)
_DAWN = const(4000)  # the score that the first one may have


@routine
def press(state: array[int], score: int) -> None:
    if score >= SCORE_LIMIT:
        state[PRESSURE] += 2
        if state[PRESSURE] >= state[FULL]:
            state[PRESSURE] = state[FULL]
            state[ALARM] = 1
    elif score < SCORE_CLEAR or not state[ALARM]:
        state[PRESSURE] -= 1
        if not state[PRESSURE]:
            state[ALARM] = state[SHARP] = state[AWAY_S] = state[SETTLED_DAYS] = 0


@routine
def freeze(state: array[int], channels: array[int]) -> None:
    """A run is its own persistence, so this alarms at once."""
    if state[VERDICT] != IS_FROZEN:
        blame_sensor(channels)
    state[VERDICT] = IS_FROZEN
    state[PRESSURE] = state[FULL]
    state[ALARM] = state[FRESH] = 1
    state[AWAY_S] = state[SETTLED_DAYS] = 0


@routine
def suspect(state: array[int], channels: array[int], own: int, step: int, score: int) -> int:
    """Weigh a reading that is unusual or follows one that was.

    Returns how slowly the history, which is not gossiped, may follow it in an alarm; 0 for not.
    """
    was_alarmed = state[ALARM]
    if not state[PRESSURE]:
        state[SHARP] = score if score >= SCORE_FAR else 0
    press(state, score)
    if not state[ALARM]:
        return 0
    if state[LEARNED] < state[ENOUGH]:
        # While learning, what comes and stays is how things are here, unless it is stuck.
        if score == step >= SCORE_CLEAR and not is_stuck(channels):
            note_step(channels, HABIT)
            state[ALARM] = state[PRESSURE] = 0
            state[FRESH] = 1
        return 0
    if not was_alarmed:
        note_step(channels, TODAY)
    if state[SHARP]:
        return 0
    if state[AGE_S] < DAY_S and own < _DAWN:
        return 1  # it may be the first dawn,
    return SLOWLY if own < SCORE_FAR and step < SCORE_CLEAR else 0  # or the weather
