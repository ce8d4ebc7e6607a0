"""From a reading to a verdict, a score and an alarm, and whether the mote's tree may learn it.

A reading is measured against the hard limits, the step from its recent readings, the mote's own
history and the site's classes. The score is the largest. The site raises no alarm, so a mote that
has always been the odd one out stays quiet. The tree is what a mote gossips: it learns no reading
that is unusual for the mote, or alarmed.

What every reading needs is a kernel, and what happens seldom is a routine. Those keep to few
arguments and locals: MicroPython puts a frame of over 11 words on the heap, which is slow.
"""

from __future__ import annotations

# mypy: disable-error-code="has-type"
# Viper can only call a tuple an `object`.
from array import array

from motewise.base.clock import TICKS_MASK
from motewise.base.kernel import const, micropython, ptr32, routine
from motewise.verdict.alarm import SLOWLY, freeze, press, suspect
from motewise.verdict.beginning import FEW, begin, is_too_early, reset
from motewise.verdict.classes import place
from motewise.verdict.faults import is_frozen, unreadable
from motewise.verdict.gaussians import LABEL, nearest
from motewise.verdict.history import has_settled, remember
from motewise.verdict.layout import *
from motewise.verdict.step import end_day, score_step, wear_off

# What `decide` asks of its caller
NOTHING = const(0)
LEARN = const(1)
LEARN_AND_FADE = const(2)
CLEAR_TREE = const(3)
ASK_SITE = const(4)  # whether a channel that has not moved is stuck

_GAP_MS = const(600000)  # a silence this long, and four times the usual, is a gap
_MOST_SEEN = const(256)


@micropython.viper
def _keep_time(state: ptr32, ticks_ms: int) -> int:
    """Returns the usual time between the readings before this one."""
    pace = state[PACE_MS]
    elapsed = (ticks_ms - state[TICKS_MS]) & TICKS_MASK
    state[TICKS_MS] = ticks_ms
    gap = _GAP_MS if pace < _GAP_MS >> 2 else pace << 2
    if elapsed > gap:  # a gap counts as a short one, and what changed in it is no jump
        elapsed = gap
        state[FRESH] = 1
    if pace < 1000 * DAY_S or elapsed < pace:
        state[PACE_MS] = pace + ((elapsed - pace) >> 4)
    elapsed += state[SPARE_MS]
    state[SPARE_MS] = elapsed % 1000
    state[ELAPSED_S] = elapsed // 1000
    return pace


@routine
def _end_day(state: array[int], channels: array[int]) -> None:
    """For one channel: they take turns, so that no reading pays for all."""
    state[DAY_CLOCK_S] %= DAY_S
    state[DAY_AXIS] = (state[DAY_AXIS] + 1) % state[AXES]
    end_day(channels, state[DAY_AXIS], 256 - 256 * 63000 // (state[HALF_LIFE_S] + 63000))


@micropython.viper
def _learn(state: object, channels: object) -> int:
    """What is learned also ages what was learned before. The tree fades 16 times a half-life."""
    w = ptr32(state)
    w[DAY_CLOCK_S] += w[ELAPSED_S] * w[AXES]
    if w[DAY_CLOCK_S] >= DAY_S:
        _end_day(state, channels)
    w[FADE_S] += w[ELAPSED_S]
    if w[FADE_S] < w[HALF_LIFE_S] >> 4:
        return LEARN
    w[FADE_S] %= w[HALF_LIFE_S] >> 4
    return LEARN_AND_FADE


@micropython.viper
def decide(arrays: object, point: object, ticks_ms: int, score: int) -> int:
    """Judge a point, which the limits give `score`; return what the caller must do.

    Distances are below 2**20 and steps below 2**24.
    """
    state, channels, history, site, work = arrays  # type: ignore[misc]
    w = ptr32(state)
    was_calm = w[CALM]
    w[CALM] = ptr32(work)[LABEL] = 0
    w[SCORE] = SCORE_TOP

    # Is the sensor working?
    fault = int(unreadable(point, w[AXES]))
    if fault:
        w[VERDICT] = fault
        press(state, SCORE_TOP)
        return NOTHING
    if w[STUCK] or not w[SEEN]:
        begin(state, channels, point, ticks_ms)
    pace_ms = _keep_time(state, ticks_ms)
    step = int(score_step(state, channels, history, point, was_calm))
    frozen = int(is_frozen(state, channels, point, was_calm, pace_ms))
    w[FRESH] = 0
    if w[SEEN] < _MOST_SEEN:
        w[SEEN] += 1
    if w[STUCK] or (frozen and w[TRUSTED]):
        freeze(state, channels)
        return NOTHING

    # How unusual is the reading?
    own = early = 0
    if not w[TRUSTED] or w[LEARNED] < FEW:
        early = int(is_too_early(state, channels, 0 if frozen else step))
        step = 0
    if w[LEARNED] >= w[ENOUGH]:
        own = int(nearest(history, work, point, w[AXES], 0)) * SCORE_LIMIT // w[REACH]
        if w[HELD_S] or step >= SCORE_CLEAR or own >= SCORE_FAR:
            step = int(wear_off(state, step, own))
    if own > score:
        score = own
    if step > score:
        score = step
    unusual = int(place(state, site, work, point, score))

    # What follows from it?
    slowness = 0
    if unusual or w[PRESSURE]:
        slowness = int(suspect(state, channels, own, step, score))
    if w[ALARM]:
        if own >= SCORE_CLEAR and has_settled(state, history, point, ptr32(work)[LABEL]):
            reset(state)
            return CLEAR_TREE
    elif not unusual and not early:
        w[CALM] = 1
        # A steady runaway must not drag the history along.
        slowness = SLOWLY if own > SCORE_EDGE and w[AGE_S] >= DAY_S else 1
    if not slowness:
        return ASK_SITE if early and w[SEEN] == FEW else NOTHING
    remember(state, history, point, slowness)
    return int(_learn(state, channels)) if w[CALM] and w[TRUSTED] else NOTHING
