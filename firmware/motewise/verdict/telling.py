"""Puts the reasons that are on into causes: what was read, and what was expected."""

from __future__ import annotations

from array import array
from struct import pack

from motewise.base.grid import GRID_TOP, MISSING
from motewise.base.kernel import const, routine
from motewise.base.overlay import seldom
from motewise.verdict.causes import (
    BEGAN,
    CLEARED,
    REASONS,
    WAS_ADOPTED,
    Cause,
    band,
)
from motewise.verdict.layout import *
from motewise.verdict.parts import JudgeParts

_SHOWN_LINKS = const(3)


@seldom
def tell(judge: JudgeParts) -> None:
    """Bring `causes` up to date, and pass on each beginning and end."""
    w = judge.state
    for axis in range(len(judge.diaries)):
        at = FIRST_CHANNEL + axis * CHANNEL_WORDS
        told = {cause[0]: cause for cause in judge.causes if cause[1] == axis}
        for reason in range(len(REASONS)):
            is_on = w[at + ON] >> reason & 1
            before = judge.causes
            if is_on and reason not in told:
                event, cause = BEGAN, cause_now(w, reason, axis)
                judge.causes = sorted(before + [cause])
            elif not is_on and reason in told:
                judge.causes = [cause for cause in before if cause != told[reason]]
                event = WAS_ADOPTED if w[at + ADOPTED] >> reason & 1 else CLEARED
                cause = (reason, axis, w[at + NOW]) + told[reason][3:]
            else:
                continue
            try:
                if judge.on_change:
                    judge.on_change(event, cause)
            except MemoryError:
                judge.causes = before  # to be told after the restart
                raise
        w[at + ADOPTED] = 0


@routine
def _on_grid(value: int, is_known: int) -> int:
    return min(max(value, 0), GRID_TOP) if is_known else MISSING


@routine
@seldom
def cause_now(w: array[int], reason: int, axis: int) -> Cause:
    """For a limit, what was expected is the limit."""
    at = FIRST_CHANNEL + axis * CHANNEL_WORDS
    centre, width = band(w, at, 1 << reason)
    known = w[at + LEARNED]
    expected = w[at + BELOW + reason] if reason < 2 else _on_grid(centre, known)
    low, high = _on_grid(centre - width, known), _on_grid(centre + width, known)
    return reason, axis, w[at + NOW], expected, low, high


@seldom
def best_predictors(d: array[int]) -> list[bytes]:
    links = [
        (d[link + LINK_SPREADS + d[PART]], pack(">i", d[link + NAME]))
        for link in range(FIRST_LINK, DIARY_WORDS, LINK_WORDS)
        if d[link + LINK_SPREADS + d[PART]] & COUNT_MASK >= DAY // PARTS and d[link + QUIET] < DAY
    ]
    return [name for _, name in sorted(links)[:_SHOWN_LINKS]]
