"""A cause is a reason on a channel. Each begins and ends on its own, so that none hides another."""

from __future__ import annotations

from array import array
from typing import TypeAlias

from motewise.base.kernel import const, routine
from motewise.verdict.layout import *

# The gravest first. The last is no alarm, but this mote's part in a change that the site shares.
REASONS = (
    "below_limit", "above_limit", "out_of_range", "frozen", "missing",
    "neighbours", "history", "step", "noisy", "site",
)  # fmt: skip
SITE_REASON = const(9)
EVENTS = ("alarm", "clear", "adopted")
BEGAN = const(0)
CLEARED = const(1)
WAS_ADOPTED = const(2)

# The reason's index, the axis; and on the grid, the value, what was expected, and the usual band
Cause: TypeAlias = tuple[int, int, int, int, int, int]
CAUSE_FORMAT = ">BBHHHH"
CAUSE_BYTES = const(10)
AXIS_FORMAT = ">Iff"  # in a checkpoint: the checksum of a feature's name, and its range
AXIS_BYTES = const(12)


@routine
def switch(w: array[int], at: int, off: int, on: int) -> None:
    """End the reasons in `off`, and begin those in `on`."""
    reasons = w[at + ON] & ~off | on
    if reasons != w[at + ON]:
        if on & FOR_LEARNED:  # the days that an earlier cause has stood are not this one's
            w[at + HELD] = w[at + DAYS_STOOD] = 0
        w[at + ON] = reasons
        w[DUE] |= DUE_TELLING
        w[ALARM] = 0
        for each in range(FIRST_CHANNEL, w[END], CHANNEL_WORDS):
            if w[each + ON] & FOR_ALARM:
                w[ALARM] = 1


@routine
def press(w: array[int], word: int, is_bad: bool) -> int:
    w[word] = min(w[word] + 2, w[FULL]) if is_bad else max(w[word] - 1, 0)
    return w[word]


@routine
def is_in_band(w: array[int], at: int, reach: int) -> bool:
    """That of the neighbours if they have a say, or else of the time of day. In sixteenths."""
    if w[at + EXPECTED_WIDTH]:
        return abs(w[at + NOW] - w[at + EXPECTED]) << 4 < reach * w[at + EXPECTED_WIDTH]
    if w[at + USUAL_WIDTH]:
        return abs(w[at + NOW] - w[at + USUAL]) << 4 < reach * w[at + USUAL_WIDTH]
    return w[at + LOW] <= w[at + NOW] <= w[at + HIGH]


@routine
def band(w: array[int], at: int, reason: int) -> tuple[int, int]:
    """What the channel was expected to read, and how far from that it usually is."""
    if reason & (FOR_NEIGHBOURS | FOR_FROZEN) and w[at + EXPECTED_WIDTH]:
        return w[at + EXPECTED], w[at + EXPECTED_WIDTH]
    if reason == FOR_STEP:
        return w[at + ANCHOR], w[at + TOLERANCE] >> 1
    if w[at + USUAL_WIDTH]:
        return w[at + USUAL], w[at + USUAL_WIDTH]
    return w[at + MEAN] >> 8, 2 * w[at + SCALE]
