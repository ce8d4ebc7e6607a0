"""A mote's own history: one Gaussian (gaussians.py) that forgets with the half-life."""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, micropython, ptr32, routine
from motewise.verdict.gaussians import blend, fit
from motewise.verdict.layout import *

_LEAST_TO_LEARN = const(24)  # readings, however long they took


@micropython.viper
def remember(state: ptr32, history: object, point: object, slowness: int) -> int:
    """Let the history follow a reading, at 1 / `slowness` of its usual speed.

    It weighs the first readings alike and later ones by their time, taking some 500 in each span
    of its memory. No reading pays for both a blend and a fit.
    """
    if state[AGE_S] < state[HALF_LIFE_S] // 9 * 13:  # the mean age of what halves in that time
        state[AGE_S] += state[ELAPSED_S]
    state[BEAT_S] += state[ELAPSED_S]
    learned = state[LEARNED]
    if learned < state[ENOUGH]:
        has_seen_a_day = learned > _LEAST_TO_LEARN and state[AGE_S] >= DAY_S
        state[LEARNED] = state[ENOUGH] if has_seen_a_day else learned + 1
        parts = learned + 1 - (learned >> 2)
    elif state[AGE_S] >> 9 < state[BEAT_S]:
        parts = (state[AGE_S] // state[BEAT_S] + 4) * slowness
    else:
        return 0
    turn = state[TURN] = (state[TURN] * 269 + 1) & 0xFFFF
    if turn & 3:
        blend(history, point, state[AXES], parts, (turn >> 2) % parts)
        state[BEAT_S] = 0
    else:
        fit(history, state[AXES])
    return 0


@routine
def _watch_furthest(state: array[int], history: array[int], point: array[int]) -> None:
    worst = -1
    for axis in range(len(point)):
        gap = abs((point[axis] << 8) - history[2 * len(point) + axis]) // history[axis]
        if gap > worst:
            worst = gap
            state[AWAY_AXIS] = axis
    state[AWAY_FIRST] = state[AWAY_LOW] = state[AWAY_HIGH] = point[state[AWAY_AXIS]]
    state[AWAY_S] = 1


@routine
def has_settled(state: array[int], history: array[int], point: array[int], known: int) -> bool:
    """Whether two days of alarm have looked like those of a working sensor in a new place.

    On such a day the readings are `known` to the site, or they swing as much as they used to and
    come back round. A sensor that is stuck, or is running away, does neither.
    """
    if not state[AWAY_S]:
        _watch_furthest(state, history, point)
    reading = point[state[AWAY_AXIS]]
    state[AWAY_LOW] = min(state[AWAY_LOW], reading)
    state[AWAY_HIGH] = max(state[AWAY_HIGH], reading)
    state[AWAY_S] += state[ELAPSED_S]
    if state[AWAY_S] > DAY_S:
        swing = state[AWAY_HIGH] - state[AWAY_LOW]
        if known or swing > max(2 * abs(reading - state[AWAY_FIRST]), history[state[AWAY_AXIS]]):
            state[SETTLED_DAYS] += 1
        state[AWAY_S] = 0
    return state[SETTLED_DAYS] == 2
