"""A judge's part of a checkpoint.

version, the number of features, AXIS_FORMAT for each; the state; the diaries; the causes
"""

from __future__ import annotations

from binascii import crc32
from struct import pack, unpack_from

from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.base.saved import Piece, Saved, load_words
from motewise.verdict.causes import (
    AXIS_FORMAT,
    CAUSE_BYTES,
    CAUSE_FORMAT,
)
from motewise.verdict.layout import *
from motewise.verdict.parts import JudgeParts
from motewise.verdict.settings import configure

_SAVE_VERSION = const(2)


def _head(judge: JudgeParts) -> bytes:
    head = bytes((_SAVE_VERSION, len(judge.diaries)))
    for feature in judge.config.own:
        head += pack(AXIS_FORMAT, crc32(feature["name"].encode()), feature["low"], feature["high"])
    return head


@seldom
def pieces_of(judge: JudgeParts) -> list[Piece]:
    causes = b"".join([pack(CAUSE_FORMAT, *cause) for cause in judge.causes])
    pieces: list[Piece] = [_head(judge), judge.state]
    pieces += judge.diaries
    return pieces + [causes]


@seldom
def take_up(judge: JudgeParts, data: Saved, at: int, end: int) -> None:
    head = _head(judge)
    if data[at : at + len(head)] == head:
        at = load_words(judge.state, data, at + len(head))
        for diary in judge.diaries:
            at = load_words(diary, data, at)
        starts = range(at, end, CAUSE_BYTES)
        judge.causes = [unpack_from(CAUSE_FORMAT, data[at : at + CAUSE_BYTES]) for at in starts]
    else:
        from motewise.verdict.convert import convert

        judge.causes = convert(data, at, end, judge.config, judge.state, judge.diaries)
    configure(judge.state, judge.config)
    judge.state[REBOOTED] = 1
