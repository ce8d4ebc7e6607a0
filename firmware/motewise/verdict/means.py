"""Running means and cumulative sums, in integers."""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, routine
from motewise.verdict.layout import *

MEMORY = const(28 * DAY)  # a week's memory would follow most slow drifts
_MOST_WEIGHT = const(3)  # a slow sensor's ticks are fewer, and each says no more than so many


@routine
def clip(value: int, most: int) -> int:
    return max(-most, min(value, most))


@routine
def towards(w: array[int], mean: int, target: int, parts: int) -> int:
    """Move by one part in `parts`. The dither keeps small moves from being rounded away."""
    w[TURN] = (w[TURN] * 269 + 1) & 0xFFFFF
    return mean + (target - mean + (w[TURN] >> 4) % parts) // parts


@routine
def spread(word: int) -> int:
    """In sixteenths of a step."""
    return word >> COUNT_BITS + 2


@routine
def widen(w: array[int], d: array[int], word: int, size: int, span: int) -> int:
    """Learn a deviation that stands for `span` ticks. Returns how many like it the spread has."""
    count = min((d[word] & COUNT_MASK) + span, MEMORY // PARTS)
    d[word] = towards(w, d[word] >> COUNT_BITS, min(size, 0x3FFF) << 6, count // span) << COUNT_BITS
    d[word] |= count
    return count // span


@routine
def unexplained(w: array[int], at: int, deviation: int) -> int:
    """What is left of a deviation beyond those that have been accepted."""
    return deviation - max(-w[at + ALLOWED_DOWN], min(deviation, w[at + ALLOWED_UP]))


@routine
def gather(w: array[int], d: array[int], word: int, evidence: int, slack: int, limit: int) -> int:
    """A two-sided cumulative sum, which shrinks by `slack` each tick. Returns its score."""
    weight = min(w[SPAN], _MOST_WEIGHT)
    total = d[word] + evidence * weight
    d[word] = clip(total - clip(total, slack * weight), limit)
    return abs(d[word]) * SCORE_LIMIT // limit
