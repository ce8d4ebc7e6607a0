"""A mote's own history: a mean for each channel and a covariance for each pair, which forget.

A channel's score is its Mahalanobis distance, alone or together with one other that is nearer to
its own mean. So what is odd only as a combination still counts, against the feature that is
further out, and a feature that is missing or alarmed is simply no partner.
"""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import root
from motewise.base.grid import MISSING
from motewise.base.kernel import const, micropython, ptr32, routine
from motewise.base.overlay import seldom
from motewise.verdict.layout import *
from motewise.verdict.means import clip, towards

_LEAST_TO_LEARN = const(24)  # readings, however long they took
_CLOSEST_TIE = const(248)  # a correlation, times 256


@micropython.viper
def score_history(w: ptr32) -> int:
    """A SCALE is at least 16, so deviations times 256 are below 2**18."""
    at = FIRST_CHANNEL
    while at < w[END]:
        gap = 0
        if w[at + NOW] < MISSING and w[at + LEARNED] >= w[ENOUGH]:
            gap = (w[at + NOW] << 8) - w[at + MEAN]
            allowed = w[at + ALLOWED_UP] << 8 if gap >= 0 else 0 - (w[at + ALLOWED_DOWN] << 8)
            gap = 0 if (gap - allowed) ^ gap < 0 else (gap - allowed) // w[at + SCALE]
        w[at + DEVIATIONS] = gap + SIGNED
        at += CHANNEL_WORDS

    pair = at
    at = FIRST_CHANNEL
    while at < w[END]:
        ours = w[at + DEVIATIONS] - SIGNED
        distance = size = ours ^ (ours >> 30)
        other = FIRST_CHANNEL
        while other < w[END]:
            theirs = w[other + DEVIATIONS] - SIGNED
            short = theirs ^ (theirs >> 30)
            if 0 < short < size and not w[other + ON] and w[other + SHIFT] == SIGNED:
                long = ours - ((w[pair + CORRELATION] - 256) * theirs >> 8)
                long = (long ^ (long >> 30)) * w[pair + MAGNIFIER] >> 8
                if long < short:
                    gap = long
                    long = short
                    short = gap
                gap = 7 * long + 4 * short >> 3  # their hypotenuse, to within 3%
                if long > distance:
                    distance = long
                if gap > distance:
                    distance = gap
            pair += PAIR_WORDS
            other += CHANNEL_WORDS
        if distance > FARTHEST:
            distance = FARTHEST
        w[at + HISTORY_SCORE] = distance * SCORE_LIMIT // w[REACH]
        at += CHANNEL_WORDS
    return 0


@routine
def own_pair(w: array[int], at: int) -> int:
    """Where the channel's pair with itself is."""
    dims = (w[END] - FIRST_CHANNEL) // CHANNEL_WORDS
    return w[END] + (at - FIRST_CHANNEL) // CHANNEL_WORDS * (dims + 1) * PAIR_WORDS


@routine
def _age(w: array[int], at: int) -> int:
    """Count the reading, and return the parts of the history of which it is one.

    The first readings weigh alike and later ones by their time: some 500 are taken in each span
    of the memory.
    """
    learned = w[at + LEARNED]
    beat_s = (
        w[ELAPSED_S] if learned < w[ENOUGH] else min(w[BEAT_S], w[ELAPSED_S] + (w[at + AGE_S] >> 9))
    )
    # Up to the mean age of what halves in the half-life, but a whole day at least
    if w[at + AGE_S] <= max(w[HALF_LIFE_S] // 9 * 13, DAY_S):
        w[at + AGE_S] += beat_s
    if learned >= w[ENOUGH]:
        return (w[at + AGE_S] // max(beat_s, 1) + 4) * w[at + SLOWNESS]
    has_seen_a_day = learned > _LEAST_TO_LEARN and w[at + AGE_S] >= DAY_S
    w[at + LEARNED] = w[ENOUGH] if has_seen_a_day else learned + 1
    return learned + 1


@routine
def rescale(w: array[int]) -> None:
    """Each variance is widened by 1/32 and by its floor, which bounds what a pair can magnify."""
    for at in range(FIRST_CHANNEL, w[END], CHANNEL_WORDS):
        variance = max(w[own_pair(w, at) + COVARIANCE], 0) >> 2
        variance += (variance >> 5) + (w[at + FLOOR] * w[at + FLOOR] >> 2)
        w[at + SCALE] = max((int(root(variance)) >> 13) + 2, 16)
    pair = w[END]
    for at in range(FIRST_CHANNEL, w[END], CHANNEL_WORDS):
        for other in range(FIRST_CHANNEL, w[END], CHANNEL_WORDS):
            tie = w[pair + COVARIANCE] // w[at + SCALE]
            tie = clip((clip(tie, 0xFFFF) << 8) // w[other + SCALE], _CLOSEST_TIE)
            w[pair + CORRELATION] = tie + 256
            w[pair + MAGNIFIER] = 0x100000 // (int(root(0x10000 - tie * tie)) >> 10)
            pair += PAIR_WORDS


@routine
@seldom
def remember(w: array[int]) -> None:
    """A beat: each channel that has a SLOWNESS follows the last reading."""
    pair = w[END]
    for at in range(FIRST_CHANNEL, w[END], CHANNEL_WORDS):
        parts = _age(w, at) if w[at + SLOWNESS] else 0
        gap = w[at + NOW] - (w[at + MEAN] + 128 >> 8)
        if parts:
            w[at + MEAN] = towards(w, w[at + MEAN], w[at + NOW] << 8, parts)
        for other in range(FIRST_CHANNEL, w[END], CHANNEL_WORDS):
            if parts and w[other + SLOWNESS]:  # from the old mean and the new, as Welford has it
                product = gap * (w[other + NOW] - (w[other + MEAN] + 128 >> 8))
                w[pair + COVARIANCE] = towards(w, w[pair + COVARIANCE], product, parts)
            pair += PAIR_WORDS
    w[BEAT_S] = 0
    rescale(w)
