"""What judges tell their neighbours.

news      the time of day in 2 s [2], and then each feature
feature   key[2], recent mean[2], stance
"""

from __future__ import annotations

from array import array
from struct import pack, unpack_from

from motewise.base.grid import GRID_TOP
from motewise.base.kernel import const, routine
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
    keys, sleeps = array("i", judge.config.own_keys), judge.config.power == "battery"
    number = unpack_from(">i", name)[0]
    return take_news(judge.state, judge.diaries, 0, keys, number, news, stamp, is_late, sleeps)


@routine
def take_news(
    w: array[int],
    diaries: list[array[int]],
    first: int,
    keys: array[int],
    name: int,
    news: bytes,
    stamp: int,
    is_late: bool,
    sleeps: bool,
) -> bool:
    """The judge's diaries are those from `first` on, one for each of `keys`."""
    voice = 0 if w[REBOOTED] else note_voice(w, name, stamp)
    if not voice:
        return False
    clock = _half_word(news, 0)
    if clock < DAY_S // 2:
        compare_clocks(w, voice, 2 * clock, sleeps)
    is_late = is_late and w[PACE_MS] > _SLOW_PACE_MS
    stances = 0
    for start in range(2, len(news) - 4, 5):
        stance = news[start + 4] & 7
        for axis in range(len(keys) if stance else 0):
            if keys[axis] == _half_word(news, start):
                stances |= stance << 3 * axis
                value = _half_word(news, start + 2) & (IS_SUSPECT | GRID_TOP)
                at = FIRST_CHANNEL + axis * CHANNEL_WORDS
                note_value(w, at, diaries[first + axis], name, value, is_late)
                break
    w[voice + STANCES] = stances
    return True


@routine
def _half_word(data: bytes, at: int) -> int:
    return data[at] << 8 | data[at + 1]
