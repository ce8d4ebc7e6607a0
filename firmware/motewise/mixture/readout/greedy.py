"""The start of a read-out: a copy of the pool's components, and k classes by greedy merging."""

from __future__ import annotations

from array import array
from collections.abc import Generator

from motewise.base.arithmetic import bit_length
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.mixture.moments import SCRATCH, STRIDE
from motewise.mixture.rows import COST, reduce

STEP_WORK = const(700)  # words of rows visited between yields


@seldom
def merge_greedily(
    pool: array[int], stop: int, weight: int, k: int, words: array[int]
) -> Generator[None, None, array[int]]:
    """The classes' rows. `words` is left with the components, and then room for 2 k rows."""
    stride = pool[STRIDE]
    first = SCRATCH + stride
    rows = range(first, stop, stride)
    for at in range(stop + 2 * k * stride):
        words[at] = pool[at] if at < stop else 0
    # Weights are scaled up to nearly 2**30, so that even one quantum can be shared.
    shift = 30 - bit_length(weight)
    for row in rows:
        words[row] <<= shift
        words[row + stride - COST] = 0
    count = len(rows)
    if count <= k:
        return words[first:stop]

    components = [words[row : row + stride] for row in rows]  # small blocks are easy to find
    pace = max(STEP_WORK // (10 * stride), 1)
    end = first
    for step in range(2 * count - k):  # cost the rows one by one, then merge them
        if step < count:
            end += stride
        end = reduce(words, first, end, first + (2 * count - 1 - step) * stride)
        if step % pace == pace - 1:
            yield
    merged = words[first:end]
    for row in rows:
        words[row : row + stride] = components.pop(0)
    return merged
