"""What judges tell their neighbours.

news      the time of day in 2 s [2], and then each feature
feature   key[2], recent mean[2], stance
"""

from __future__ import annotations

from struct import pack, unpack_from

from motewise.base.grid import GRID_TOP
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.verdict.layout import *
from motewise.verdict.neighbours import note_value
from motewise.verdict.parts import JudgeParts
from motewise.verdict.voices import compare_clocks, note_voice

_NO_CLOCK = const(0xFFFF)
_SLOW_PACE_MS = const(450000)  # from which every reading is a tick


@seldom
def write_news(judge: JudgeParts) -> bytes:
    w = judge.state
    news = pack(">H", _NO_CLOCK if w[UNSURE] or w[REBOOTED] else w[CLOCK_S] % DAY_S >> 1)
    at = FIRST_CHANNEL
    for key in judge.config.own_keys:
        value = w[at + SMOOTH] + 128 >> 8
        is_suspect = w[at + SUSPECT] or w[at + ON] & FOR_LEARNED
        news += pack(">HHB", key, value + IS_SUSPECT if is_suspect else value, w[at + STANCE])
        at += CHANNEL_WORDS
    return news


@seldom
def read_news(judge: JudgeParts, name: bytes, news: bytes, stamp: int, is_late: bool) -> bool:
    w, keys = judge.state, judge.config.own_keys
    number = unpack_from(">i", name)[0]
    voice = 0 if w[REBOOTED] else note_voice(w, number, stamp)
    if not voice:
        return False
    clock = news[0] << 8 | news[1]
    if clock < DAY_S // 2:
        compare_clocks(w, voice, 2 * clock, judge.config.power == "battery")
    stances = 0
    for start in range(2, len(news) - 4, 5):
        key, value, stance = unpack_from(">HHB", news, start)
        if key in keys and stance & 7:
            axis = keys.index(key)
            stances |= (stance & 7) << 3 * axis
            at = FIRST_CHANNEL + axis * CHANNEL_WORDS
            is_late = is_late and w[PACE_MS] > _SLOW_PACE_MS
            note_value(w, at, judge.diaries[axis], number, value & (IS_SUSPECT | GRID_TOP), is_late)
    w[voice + STANCES] = stances
    return True
