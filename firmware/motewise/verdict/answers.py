"""What a user can say to an alarm."""

from __future__ import annotations

from motewise.base.overlay import seldom
from motewise.verdict.adoption import accept, relearn
from motewise.verdict.layout import *
from motewise.verdict.parts import JudgeParts


@seldom
def accept_all(judge: JudgeParts) -> None:
    for axis, diary in enumerate(judge.diaries):
        accept(judge.state, FIRST_CHANNEL + axis * CHANNEL_WORDS, diary)


@seldom
def forget_all(judge: JudgeParts) -> None:
    w = judge.state
    for axis, diary in enumerate(judge.diaries):
        relearn(w, FIRST_CHANNEL + axis * CHANNEL_WORDS, diary)
    w[VERDICT] = w[SCORE] = 0
    for word in range(TICKS_MS, QUORUM):
        w[word] = 0
    judge.tree.clear()
