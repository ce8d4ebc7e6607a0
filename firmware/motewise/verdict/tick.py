"""Every ten minutes, a feature is judged by its diary: by its usual day, and by its neighbours.

Evidence is a deviation in sixteenths of its usual spread. Cumulative sums gather it, each clipped
so that a short burst cannot do the work of a lasting fault. While an alarm is on, its sum has less
slack and less to lose, so that it ends soon after the value is back to normal, and not before.
"""

from __future__ import annotations

from array import array

from motewise.base.grid import MISSING
from motewise.base.kernel import const, routine
from motewise.verdict.adoption import clear, has_stood
from motewise.verdict.causes import is_in_band, switch
from motewise.verdict.days import GROWN, extremes, learn_day, usual_at
from motewise.verdict.faults import freeze, is_resting
from motewise.verdict.layout import *
from motewise.verdict.means import clip, gather, spread, towards, unexplained, widen
from motewise.verdict.neighbours import (
    COUNT,
    LIVE,
    SUSPECTS,
    age_links,
    learn_links,
    learn_stacking,
    make_room,
    poll,
    pooled_residual,
)
from motewise.verdict.voices import age_voices, is_shared, is_unheard_of, lean

_LONGEST_SPAN = const(DAY // PARTS)

# Each sum's clip, slack and limit; and its slack and limit while its alarm is on. The figures were
# fitted to the benchmark's logs (tests/bench/bench_detection.py).
_QUICK_CLIP = const(144)  # a step of 9 spreads alarms in 40 minutes,
_QUICK_SLACK = const(56)
_QUICK_LIMIT = const(336)
_SLOW_CLIP = const(56)  # one of 3.5 in eight hours,
_SLOW_SLACK = const(30)
_SLOW_LIMIT = const(1250)
_SLOWEST_CLIP = const(40)  # and one of 2 in two days
_SLOWEST_SLACK = const(17)
_SLOWEST_LIMIT = const(4200)
_APART_HOLD = const(32)
_APART_HELD = const(176)
_RUNAWAY_CLIP = const(400)
_RUNAWAY_SLACK = const(136)
_RUNAWAY_LIMIT = const(320)
_RUNAWAY_HOLD = const(72)
_RUNAWAY_HELD = const(256)
_ROUGH_CLIP = const(80)
_ROUGH_SLACK = const(40)
_ROUGH_LIMIT = const(800)
_STOP = const(600)  # the score from which nothing is learned

# What widens the residual's spread, in 64ths of each
_FOR_DISCORD = const(16)
_FOR_SUSPECT = const(14)
_FOR_DRIFT = const(41)
_FOR_SITE = const(2)
_AT_ODDS = const(32)  # 64ths above the usual discord, from which two neighbours settle nothing
_DRIFT_TICKS = const(112)
# No spread is less than a part of the feature's roughness and of its usual step.
_ROUGH_PART = const(11)
_HABIT_PART = const(56)

_LEANING = const(40)  # evidence, against the usual day
_FAR = const(64)
_SITE_TICKS = const(18)
_AFTER_JUMP = const(20)  # in sixteenths
_JUMP_HELD = const(6)  # ticks
_LONGEST_LOAN = const(DAY * 5 // 6)
_STILL = const(12)  # repeats, from which a value that is apart is called frozen


@routine
def start_tick(w: array[int]) -> None:
    w[SPAN] = min(w[SINCE_TICK_S] // TICK_S, _LONGEST_SPAN)
    w[SINCE_TICK_S] %= TICK_S
    w[TODAY] = (w[TODAY] if w[TODAY] < DAY else 0) + w[SPAN]
    w[CLOCK_S] %= DAY_S
    age_voices(w)


@routine
def _fade(w: array[int], at: int, d: array[int]) -> None:
    """A day has passed. What was accepted is given back as fast as the diary takes it in."""
    keep = 256 - 256 * 63000 // (w[HALF_LIFE_S] + 63000)
    w[at + HABIT] = w[at + HABIT] * keep + 128 >> 8
    w[at + LONGEST] = w[at + LONGEST] * keep + 128 >> 8
    if at == FIRST_CHANNEL:
        w[ALL_LONGEST] = w[ALL_LONGEST] * keep + 128 >> 8
    w[at + ALLOWED_UP] -= w[at + ALLOWED_UP] + 27 >> 5
    w[at + ALLOWED_DOWN] -= w[at + ALLOWED_DOWN] + 27 >> 5
    make_room(d)


@routine
def _evidence(w: array[int], deviation: int, scale: int) -> int:
    """`scale` is in sixteenths of a step."""
    return clip((deviation << 8) // scale, 0x7FFF) * 100 // w[PERCENT]


@routine
def _review_loan(w: array[int], at: int, d: array[int], evidence: int) -> None:
    """Take back what was allowed for being brief, if it lasts: a cooler that defrosts can fail."""
    is_in_use = abs(evidence) > _FAR
    is_in_use |= 2 * abs(d[PREVIOUS] - w[at + EXPECTED]) > w[at + EXPECTED_WIDTH] > 0
    w[at + LENT] = max(w[at + LENT] + (w[SPAN] if is_in_use else -2 * w[SPAN]), 1)
    if w[at + LENT] > _LONGEST_LOAN:
        w[at + LENT] = w[at + ALLOWED_UP] = w[at + ALLOWED_DOWN] = 0


@routine
def _take_stance(w: array[int], at: int, d: array[int], value: int, away: int, width: int) -> None:
    size = abs(_evidence(w, away, width)) if w[at + USUAL_WIDTH] else 0
    d[FAR_TICKS] = max(min(d[FAR_TICKS] + (w[SPAN] if size > _FAR else -w[SPAN]), 8), 0)
    if size > _LEANING:
        lean(w, at, FAR if d[FAR_TICKS] >= 4 else LEANING, away)
    elif not w[at + SUSPECT]:
        w[at + ORDINARY_LOW] = min(w[at + ORDINARY_LOW], value)
        w[at + ORDINARY_HIGH] = max(w[at + ORDINARY_HIGH], value)


@routine
def _follow_site(w: array[int], at: int, d: array[int], shared: bool) -> None:
    """A site event begins when most of the site is far from its usual, and lasts while it leans."""
    if shared and (d[SITE_TICKS] or is_shared(w, at, FAR)):
        d[SITE_TICKS] = _SITE_TICKS
    else:
        d[SITE_TICKS] = max(d[SITE_TICKS] - w[SPAN], 0)
    switch(w, at, FOR_SITE, FOR_SITE * (d[SITE_TICKS] > 0))


@routine
def _judge_runaway(
    w: array[int], at: int, d: array[int], away: int, scale: int, shared: bool
) -> None:
    evidence = _evidence(w, d[AWAY] >> 6, scale)
    if abs(evidence) > _FAR:  # no cycle of a compressor, so the hour's lag can be spared
        evidence = clip(_evidence(w, away, scale), _RUNAWAY_CLIP)
    if w[at + RUNAWAY_SCORE] >= SCORE_LIMIT and w[at + ON] & FOR_OWN:
        is_away = gather(w, d, RUNAWAY_SUM, evidence, _RUNAWAY_HOLD, _RUNAWAY_HELD) > 0
        w[at + RUNAWAY_SCORE] = SCORE_LIMIT * is_away
        return
    if shared:  # which excuses all but what the site has never seen
        if not is_unheard_of(w, at):
            evidence = 0
        elif d[SITE_TICKS] and d[FAR_TICKS] >= 4:
            evidence = clip(evidence, 1) * (_RUNAWAY_LIMIT + _RUNAWAY_SLACK)
    w[at + RUNAWAY_SCORE] = gather(w, d, RUNAWAY_SUM, evidence, _RUNAWAY_SLACK, _RUNAWAY_LIMIT)


@routine
def _judge_own_day(w: array[int], at: int, d: array[int], value: int, floor: int) -> None:
    """Find how far the feature is from its usual day, and draw the consequences."""
    usual = usual_at(d, w[CLOCK_S])
    if w[UNSURE]:
        low, high = extremes(d)
        usual = max(low, min(value, high))
    away = unexplained(w, at, value - usual)
    d[AWAY] += ((away << 6) - d[AWAY]) * min(w[SPAN], 6) // 6
    scale = spread(d[AWAY_SPREADS + d[PART]]) + floor + (w[at + HABIT] >> 2)
    width = scale + spread(d[ROUGH_SPREADS + d[PART]]) // 2
    w[at + USUAL] = usual
    w[at + USUAL_WIDTH] = (width * 5 >> 5) + 1 if d[TICKS] > 2 * DAY else 0
    if w[at + LENT]:
        _review_loan(w, at, d, _evidence(w, value - usual, width))
    _take_stance(w, at, d, value, away, width)
    shared = is_shared(w, at, LEANING)
    w[at + EXCUSED] = 2 if shared else max(w[at + EXCUSED] - 1, 0)
    if d[TICKS] >= GROWN:
        _follow_site(w, at, d, shared)
        _judge_runaway(w, at, d, away, scale, shared)


@routine
def _judge_roughness(w: array[int], at: int, d: array[int], roughness: int, floor: int) -> int:
    d[ROUGHNESS] += ((roughness << 6) - d[ROUGHNESS]) >> 5
    if d[TICKS] < GROWN or w[UNSURE]:
        return 0
    evidence = _evidence(w, roughness, spread(d[ROUGH_SPREADS + d[PART]]) + floor)
    score = gather(w, d, ROUGH_SUM, min(evidence, _ROUGH_CLIP), _ROUGH_SLACK, _ROUGH_LIMIT)
    if score < SCORE_LIMIT // 2:
        switch(w, at, FOR_NOISY, 0)
    elif score >= SCORE_LIMIT and not w[at + EXCUSED]:
        switch(w, at, 0, FOR_NOISY)
    return score


@routine
def _weigh_residual(
    w: array[int], at: int, d: array[int], evidence: int, is_clear_cut: bool
) -> int:
    if w[at + ON] & FOR_NEIGHBOURS:
        if not is_clear_cut or gather(
            w, d, SLOW_SUM, clip(evidence, _SLOW_CLIP), _APART_HOLD, _APART_HELD
        ):
            return SCORE_LIMIT
        d[QUICK_SUM] = d[SLOWEST_SUM] = 0
        clear(w, at, FOR_NEIGHBOURS)
        return 0
    score = max(
        gather(w, d, QUICK_SUM, clip(evidence, _QUICK_CLIP), _QUICK_SLACK, _QUICK_LIMIT),
        gather(w, d, SLOW_SUM, clip(evidence, _SLOW_CLIP), _SLOW_SLACK, _SLOW_LIMIT),
        gather(w, d, SLOWEST_SUM, clip(evidence, _SLOWEST_CLIP), _SLOWEST_SLACK, _SLOWEST_LIMIT),
    )
    if score < SCORE_LIMIT or not is_clear_cut:
        return min(score, SCORE_LIMIT - 1)
    is_still = w[at + RUN] >= _STILL and w[at + RUN] * w[PACE_MS] >= 1000 * 6 * TICK_S
    if is_still and (is_resting(w, at) or w[at + RUN] > w[at + LONGEST]):
        d[QUICK_SUM] = d[SLOW_SUM] = d[SLOWEST_SUM] = 0
        freeze(w, at)
    else:
        d[SLOW_SUM] = clip(evidence << 8, _APART_HELD)
        w[at + PEAK] = w[at + LAST] - w[at + EXPECTED]
        switch(w, at, 0, FOR_NEIGHBOURS)
    return score


@routine
def _judge_by_neighbours(
    w: array[int], at: int, d: array[int], votes: array[int], value: int, floor: int
) -> int:
    """Returns the score. While the mote is no suspect, this also learns the residual's spreads."""
    whole = pooled_residual(d, votes)
    if is_resting(w, at) and (whole < 0) == (w[at + LAST] >= w[at + HIGH]):
        whole = 0  # the sensor cannot follow them any further
    residual = unexplained(w, at, whole)
    word = APART_SPREADS + d[PART]
    # Trust a prediction less when the neighbours are at odds, or the site is far from its usual.
    scale = spread(d[word]) + floor
    discord = max(d[DISCORD] - d[USUAL_DISCORD], 0) // ((d[USUAL_DISCORD] >> 6) + 10)
    scale += scale * (discord * _FOR_DISCORD + votes[SUSPECTS] * 64 * _FOR_SUSPECT) >> 12
    scale += d[DRIFT_SPREAD] * _FOR_DRIFT >> 10
    if w[at + EXCUSED]:
        scale += abs((d[AWAY] >> 6) - residual) * _FOR_SITE >> 2
    is_grown = d[TICKS] >= GROWN and d[word] & COUNT_MASK >= 2 * DAY // PARTS
    w[at + EXPECTED] = d[PREVIOUS] - whole if w[SPAN] == 1 and d[IN_A_ROW] else value - whole
    w[at + EXPECTED_WIDTH] = (scale * 5 >> 5) + 1 if is_grown else 0
    score = 0
    if is_grown:
        # When a third of the neighbours are suspects too, there is no telling who is wrong.
        is_clear_cut = votes[SUSPECTS] < 2 or 3 * votes[SUSPECTS] < votes[COUNT]
        if votes[COUNT] == 2 and discord > _AT_ODDS:
            is_clear_cut = False
        evidence = _evidence(w, residual, scale)
        if evidence * w[at + JUMP_TICKS] > 0:  # rooms drift apart, but seldom with a jump
            evidence = evidence * _AFTER_JUMP >> 4
        score = _weigh_residual(w, at, d, evidence, is_clear_cut)
    if score < _STOP and not w[at + SUSPECT]:  # with a clip, or a drift would widen its own way
        size = min(abs(residual), 5 * scale >> 5) if is_grown else abs(residual)
        parts = widen(w, d, word, size, w[SPAN]) * PARTS
        d[DRIFT] = towards(w, d[DRIFT], residual << 8, _DRIFT_TICKS // w[SPAN])
        size = min(abs(d[DRIFT]), 5 * d[DRIFT_SPREAD] >> 1) if is_grown else abs(d[DRIFT])
        d[DRIFT_SPREAD] = towards(w, d[DRIFT_SPREAD], size, parts)
        d[USUAL_DISCORD] = towards(w, d[USUAL_DISCORD], d[DISCORD], min(parts, 2000))
        learn_stacking(w, d, votes, clip(residual, 3 * scale >> 4))
    return score


@routine
def _judge(w: array[int], at: int, d: array[int], votes: array[int], value: int) -> bool:
    part = d[PART]
    if not d[AWAY_SPREADS + part]:
        d[MEANS + part] = value << 8
    least = 12 * min(w[at + QUANTUM], 0x3FFF) + 8  # three quarters of the resolution
    floor = least + spread(d[ROUGH_SPREADS + part]) // _ROUGH_PART
    floor += (w[at + HABIT] << 4) // _HABIT_PART
    roughness = abs(value - 2 * d[PREVIOUS] + d[EARLIER])

    _judge_own_day(w, at, d, value, floor)
    score = _judge_roughness(w, at, d, roughness, least) if d[IN_A_ROW] == 2 else 0
    w[at + EXPECTED_WIDTH] = 0
    if not w[UNSURE]:
        poll(d, votes, value, floor)
        if votes[COUNT] - votes[SUSPECTS] >= 2:
            score = max(score, _judge_by_neighbours(w, at, d, votes, value, floor))
        elif votes[LIVE] < 2 and w[at + ON] & FOR_NEIGHBOURS:  # only its own day can clear it now
            evidence = _evidence(w, value - w[at + USUAL], 6 * w[at + USUAL_WIDTH] + 1)
            score = max(score, _weigh_residual(w, at, d, evidence, True))
    w[at + DIARY_SCORE] = max(score, SCORE_LIMIT * (w[at + ON] & (FOR_NEIGHBOURS | FOR_NOISY) > 0))

    is_odd = max(score, w[at + RUNAWAY_SCORE]) >= _STOP
    w[at + SUSPECT] = is_odd or w[at + ON] & FOR_LEARNED > 0
    if not w[at + SUSPECT]:
        w[at + HELD] = w[at + DAYS_STOOD] = 0
        if not w[UNSURE]:
            learn_links(w, at, d, floor)
            learn_day(w, at, d, value, roughness)
        return False
    if w[at + HELD] >= _JUMP_HELD and is_in_band(w, at, 16):
        w[at + SHIFT] = SIGNED  # whatever the jump was, it has led to nothing unusual
    if w[at + ON] & FOR_LEARNED == FOR_NOISY:  # which is no level
        return False
    low, high = extremes(d)
    if w[at + EXPECTED_WIDTH] and not w[at + ON] & FOR_OWN:
        return has_stood(w, at, value - w[at + EXPECTED], w[at + EXPECTED_WIDTH], high - low)
    width = max(w[at + USUAL_WIDTH], w[at + TOLERANCE])
    return has_stood(w, at, value - w[at + USUAL], width, high - low)


@routine
def tick(w: array[int], at: int, d: array[int], votes: array[int], after_gap: bool) -> bool:
    """Returns whether the feature has stood at a new level for long enough to be relearned."""
    is_settled = False
    w[at + SINCE_REPEAT] = min(w[at + SINCE_REPEAT] + w[SPAN], 7 * DAY)
    w[at + JUMP_TICKS] -= clip(w[at + JUMP_TICKS], w[SPAN])
    w[at + LEANS] = max(w[at + LEANS] - 1, 0)
    if not w[at + LEANS]:
        w[at + STANCE] = STEADY
    if after_gap:
        d[IN_A_ROW] = 0
    if w[at + NOW] < MISSING and w[at + TRUSTED] and not w[at + THAW]:
        value = w[at + SMOOTH] + 128 >> 8
        d[PART] = w[CLOCK_S] * PARTS // DAY_S
        is_settled = _judge(w, at, d, votes, value)
        d[EARLIER], d[PREVIOUS] = d[PREVIOUS], value
        d[IN_A_ROW] = min(d[IN_A_ROW] + 1, 2)
    else:
        d[IN_A_ROW] = 0
        w[at + STANCE] = LACKING
    age_links(d)
    if w[TODAY] >= DAY and not w[at + ON] & FOR_ALARM:
        _fade(w, at, d)
    return is_settled
