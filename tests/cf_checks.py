"""A CF tree seen from outside, in exact fractions, and the invariants that it must keep."""

from fractions import Fraction

import numpy as np

from motewise.base.arithmetic import BIAS
from motewise.birch import feature, nodes
from motewise.birch.entries import CROWDED, END, ENTRY_WORDS, PASS_AT, PROBE


def entry_rows(tree):
    w = tree.words
    slots = range(w[PROBE] + w[ENTRY_WORDS], w[END], w[ENTRY_WORDS])
    return [row for row in slots if w[row]]


def axis_pairs(dims, moments):
    """For each moment of a row, the pairs of axes whose products it sums."""
    if moments == 1:
        return [[(i, i) for i in range(dims)]]
    return [[(i, j)] for i in range(dims) for j in range(i + 1)][:moments]


def sums_of_row(w, row, moments):
    """N, then LS per axis, then the sums of products, as Python's integers."""
    dims, n = w[feature.DIMS], w[row]
    centre = w[row + 2 : row + 2 + dims]
    rest = w[row + 2 + dims : row + 2 + 2 * dims]
    assert all(0 <= r < n for r in rest)
    sums = [n] + [n * c + r for c, r in zip(centre, rest, strict=True)]
    for index, pairs in enumerate(axis_pairs(dims, moments)):
        at = row + 2 + 2 * (dims + index)
        assert 0 <= w[at + 1] < n
        shift = sum(
            n * centre[i] * centre[j] + centre[i] * rest[j] + centre[j] * rest[i] for i, j in pairs
        )
        sums.append((w[at] - BIAS) * n + w[at + 1] + shift)
    return sums


def sums_of_points(points, moments):
    x = np.array(points, dtype=object)
    products = [
        sum((x[:, i] * x[:, j]).sum() for i, j in pairs)
        for pairs in axis_pairs(x.shape[1], moments)
    ]
    return [len(x), *x.sum(axis=0), *products]


def total(sums):
    return [sum(column) for column in zip(*sums, strict=True)]


def sums_of_tree(tree):
    return total(sums_of_row(tree.words, r, tree.words[feature.MOMENTS]) for r in entry_rows(tree))


def mean_of_tree(tree):
    n, *linear = sums_of_tree(tree)[: 1 + tree.dims]
    return [Fraction(value, n) for value in linear]


def check_entries(tree):
    """Holds between any two steps, for a flat summary too."""
    w = tree.words
    entries = entry_rows(tree)
    assert len(entries) == tree.count <= tree.max_entries + tree.busy
    assert sum(w[row] for row in entries) == tree.weight
    assert w.itemsize == 8 or (min(w) >= 0 and max(w) < 2**30)


def check(tree):
    """Holds between any two steps."""
    check_entries(tree)
    w = tree.words
    entries = entry_rows(tree)
    reached, depths, moments = [], set(), w[nodes.NODE_MOMENTS]

    def visit(node, parent, depth):
        is_leaf, size = w[node - nodes.IS_LEAF], w[node - nodes.SIZE]
        most = w[nodes.BRANCHING + is_leaf]
        children = w[node + w[nodes.CHILDREN] :][:size]
        assert w[nodes.NODES] < node < len(w) and w[node - nodes.PARENT] == parent
        assert size <= most + (node == w[CROWDED])
        if parent:
            assert size >= max(2, (most + 1) * 3 // 8)
            assert sums_of_row(w, node, moments) == total(
                sums_of_row(w, child, moments) for child in children
            )
        if is_leaf:
            reached.extend(children)
            depths.add(depth)
        else:
            for child in children:
                visit(child, node, depth + 1)

    visit(w[nodes.ROOT], 0, 0)
    assert len(depths) == 1
    assert sorted(reached) == [row for row in entries if row < (w[PASS_AT] or len(w))]
