"""A tick of the whole judge: it finds the time of day if need be, and ticks each feature."""

from __future__ import annotations

from array import array

from motewise.base.grid import MISSING
from motewise.base.overlay import seldom
from motewise.verdict.adoption import relearn
from motewise.verdict.days import HOURS, set_clock, try_hours
from motewise.verdict.layout import *
from motewise.verdict.neighbours import VOTE_WORDS
from motewise.verdict.parts import JudgeParts
from motewise.verdict.tick import start_tick, tick


@seldom
def tick_all(judge: JudgeParts) -> None:
    w = judge.state
    after_gap = not w[SPAN]
    start_tick(w)
    if w[UNSURE]:
        _seek_the_time(judge)
    votes = array("i", bytes(4 * VOTE_WORDS))
    at = FIRST_CHANNEL
    for diary in judge.diaries:
        if tick(w, at, diary, votes, after_gap):
            if at < w[MODEL_END]:
                judge.tree.clear()
            relearn(w, at, diary)
        if w[at + ON] & FOR_NEIGHBOURS and not IS_MISSING <= w[VERDICT] <= IS_FROZEN:
            w[VERDICT] = IS_APART
        at += CHANNEL_WORDS


def _seek_the_time(judge: JudgeParts) -> None:
    """With no neighbour that knows it, a day's readings tell how long the mote was off."""
    w = judge.state
    if not judge.fits or w[UNSURE] == DAY:
        judge.fits = array("i", bytes(4 * HOURS))
        if w[UNSURE] < DAY:  # a deep sleep has lost the day so far, so the clock stays as it is
            judge.fits[0] = -1 << 29
    knows_its_day = False
    for axis, diary in enumerate(judge.diaries):
        if diary[TICKS] > DAY:
            knows_its_day = True
            if judge.point[axis] < MISSING:
                try_hours(w, diary, judge.point[axis], judge.fits)
    w[UNSURE] = max(w[UNSURE] - w[SPAN], 0) if knows_its_day else 0
    if not w[UNSURE]:
        set_clock(w, judge.fits)
