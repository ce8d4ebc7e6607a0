"""The paper's merging refinement, which mends splits that the order of the points brought about."""

from __future__ import annotations

from array import array

from motewise.base.kernel import routine
from motewise.birch.distances import gap
from motewise.birch.feature import FAR, SCRATCH
from motewise.birch.nodes import (
    BRANCHING,
    CHILDREN,
    IS_LEAF,
    PARENT,
    SIZE,
    attach,
    deal,
    free_node,
    sum_up,
)


@routine
def refine(w: array[int], half: int, other_half: int) -> None:
    """Where a split ended, merge the two closest nodes, and split them anew if they do not fit."""
    parent = w[half - PARENT]
    first = parent + w[CHILDREN]
    last = first + w[parent - SIZE] - 1
    least = w[FAR] + 1
    left = right_at = 0
    for i in range(first, last + 1):
        for j in range(first, i):
            apart = gap(w, w[i], w[j])
            if apart < least:
                least = apart
                left = w[j]
                right_at = i
    right = w[right_at]
    if left == half and right == other_half:
        return
    most = w[BRANCHING + w[left - IS_LEAF]]
    count = w[left - SIZE] + w[right - SIZE]
    if count <= most:
        for i in range(w[right - SIZE]):
            attach(w, left, w[right + w[CHILDREN] + i])
        sum_up(w, left)
        w[right_at] = w[last]
        w[parent - SIZE] -= 1
        free_node(w, right)
        return
    both = at = w[SCRATCH] + 2 * count  # past the pairs that `deal` ranks
    for side in range(2):
        node = right if side else left
        for i in range(w[node - SIZE]):
            w[at] = w[node + w[CHILDREN] + i]
            at += 1
    deal(w, both, count, left, right)
