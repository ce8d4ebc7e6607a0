"""From a reading to a verdict, a score and causes, and whether the mote's tree may learn it.

Each feature is measured against its hard limits, the step from its recent readings and its
history; the reading as a whole, against the site's classes. The score is the largest. The classes
raise no alarm, so a mote that has always been the odd one out stays quiet. The tree is what a mote
gossips: it learns no reading that is unusual for the mote, or alarmed.

What every reading needs is a kernel, and what happens seldom is a routine. What can wait is left
DUE for the judge's next step: learning the history, and every ten minutes a tick (tick.py).
"""

from __future__ import annotations

from array import array

from motewise.base.clock import TICKS_MASK
from motewise.base.grid import MISSING
from motewise.base.kernel import const, micropython, ptr32, routine
from motewise.verdict.alarm import suspect
from motewise.verdict.beginning import FEW, begin, is_too_early
from motewise.verdict.classes import classify
from motewise.verdict.faults import count_runs, weigh_failure
from motewise.verdict.history import score_history
from motewise.verdict.layout import *
from motewise.verdict.limits import weigh_limits
from motewise.verdict.step import score_steps
from motewise.verdict.voices import RECENT

# What `decide` asks of its caller
NOTHING = const(0)
LEARN = const(1)
ASK_SITE = const(2)  # whether a channel that has not moved is stuck
LEARN_AND_FADE = const(2 | LEARN)

_GAP_MS = const(600000)  # a silence this long, and four times the usual, is a gap
_LOST_MS = const(5 * DAY_S * 1000)  # after a gap this long, the ticks may have wrapped
_LONGEST_BEAT_S = const(0x400000)
_SLOWLY = const(4)


@routine
def _bridge_gap(w: array[int], elapsed_ms: int, gap_ms: int) -> int:
    """A gap counts as a short one, and what changed in it is no jump."""
    for at in range(FIRST_CHANNEL, w[END], CHANNEL_WORDS):
        w[at + FRESH] = 1
    if not w[PACE_MS]:
        w[PACE_MS] = w[INTERVAL_MS]
        w[SINCE_TICK_S] = EARLY_S
        gap_ms = 0
    elif w[REBOOTED]:
        w[UNSURE] = DAY
        gap_ms = w[PACE_MS]
        for word in range(FIRST_VOICE + SILENCE, FIRST_CHANNEL, VOICE_WORDS):
            w[word] = RECENT + 1 if w[word] else 0  # their stamps were on the last boot's clock
    else:
        w[CLOCK_S] += (elapsed_ms - gap_ms) // 1000
        if elapsed_ms > _LOST_MS:
            w[UNSURE] = DAY
    w[REBOOTED] = 0
    w[SPAN] = 0  # which tells the next tick
    return gap_ms


@micropython.viper
def _keep_time(state: object, ticks_ms: int) -> int:
    w = ptr32(state)
    pace = w[PACE_MS]
    elapsed = (ticks_ms - w[TICKS_MS]) & TICKS_MASK
    w[TICKS_MS] = ticks_ms
    gap = _GAP_MS if pace < _GAP_MS >> 2 else pace << 2
    if elapsed > gap or w[REBOOTED] or not pace:
        elapsed = int(_bridge_gap(state, elapsed, gap))
    if pace and (pace < 1000 * DAY_S or elapsed < pace):
        w[PACE_MS] = pace + ((elapsed - pace + 15) >> 4)
    elapsed += w[SPARE_MS]
    w[SPARE_MS] = elapsed % 1000
    elapsed //= 1000
    w[ELAPSED_S] = elapsed
    w[CLOCK_S] += elapsed
    if w[BEAT_S] < _LONGEST_BEAT_S:
        w[BEAT_S] += elapsed
    w[SINCE_TICK_S] += elapsed
    if w[SINCE_TICK_S] >= TICK_S:
        w[DUE] |= DUE_TICK
    return 0


@micropython.viper
def _take(state: object, point: ptr32) -> int:
    """Returns the verdict on a reading that is missing or out of range; 0 for any other."""
    w = ptr32(state)
    at = FIRST_CHANNEL
    verdict = axis = 0
    while at < w[END]:
        reading = point[axis]
        if reading >= MISSING or w[at + FAILS] or w[at + FLAKY]:
            weigh_failure(state, at, reading)
        w[at + NOW] = reading
        if reading > MISSING:
            verdict = IS_OUT_OF_RANGE
        elif reading == MISSING:
            verdict = verdict or IS_MISSING
        else:
            if w[at + PAST_LIMIT] or not w[at + BELOW] <= reading <= w[at + ABOVE]:
                weigh_limits(state, at)
            if w[at + STUCK] or not w[at + SEEN]:
                begin(state, at)
        at += CHANNEL_WORDS
        axis += 1
    return verdict


@micropython.viper
def _weigh(state: object) -> int:
    """Act on each channel's scores, and return the worst."""
    w = ptr32(state)
    at = FIRST_CHANNEL - CHANNEL_WORDS
    worst = 0
    while at + CHANNEL_WORDS < w[END]:
        at += CHANNEL_WORDS
        w[at + CALM] = w[at + SLOWNESS] = 0
        score = w[at + STEP_SCORE]
        may_learn = 0 if w[at + FRESH] else 1  # the first reading after a power cut is often wrong
        if w[at + NOW] >= MISSING or w[at + THAW] == w[FULL]:
            if worst < SCORE_TOP:
                worst = SCORE_TOP
            continue
        if not w[at + TRUSTED] or w[at + LEARNED] < FEW:
            may_learn = 0 if is_too_early(state, at) else 1
            score = 0
        history = w[at + HISTORY_SCORE]
        if history > score:
            score = history
        if w[at + RUNAWAY_SCORE] > score:
            score = w[at + RUNAWAY_SCORE]
        if (score >= SCORE_EDGE or w[at + PRESSURE]) and not suspect(state, at, score):
            may_learn = 0
        least = w[at + DIARY_SCORE]
        if not w[at + BELOW] <= w[at + NOW] <= w[at + ABOVE]:
            least = SCORE_LIMIT
        elif may_learn and not w[at + ON] & (FOR_LEARNED | FOR_FROZEN):
            w[at + CALM] = w[at + SLOWNESS] = 1
            if history > SCORE_EDGE and w[at + AGE_S] >= DAY_S and not w[at + EXCUSED]:
                w[at + SLOWNESS] = _SLOWLY  # or a steady runaway would drag the history along
            if w[at + LEARNED] < w[ENOUGH] or w[at + AGE_S] >> 9 < w[BEAT_S]:
                w[DUE] |= DUE_BEAT
        if score > worst:
            worst = score
        if least > worst:
            worst = least
    return worst


@micropython.viper
def decide(state: object, site: object, work: object, point: object, ticks_ms: int) -> int:
    """Judge a point, and return what the caller must do."""
    _keep_time(state, ticks_ms)
    fault = int(_take(state, point))
    score_steps(state)
    count_runs(state)
    score_history(state)
    worst = _weigh(state)

    w = ptr32(state)
    at = FIRST_CHANNEL
    task = LEARN if w[MODEL_END] else NOTHING
    while at < w[END]:
        if w[at + THAW] == w[FULL]:
            fault = fault or IS_FROZEN
        if at < w[MODEL_END] and not (w[at + CALM] and w[at + TRUSTED]) and task != ASK_SITE:
            task = ASK_SITE if w[at + SEEN] == FEW and w[at + MOVES] < 2 else NOTHING
        at += CHANNEL_WORDS
    classify(state, site, work, point, worst, fault)

    if task == LEARN:  # the tree fades 16 times in a half-life of learning
        w[FADE_S] += w[ELAPSED_S]
        if w[FADE_S] >= w[HALF_LIFE_S] >> 4:
            w[FADE_S] %= w[HALF_LIFE_S] >> 4
            return LEARN_AND_FADE
    return task
