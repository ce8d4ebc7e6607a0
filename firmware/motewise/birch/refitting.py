"""Taking up entries that were saved in another layout, in another number or on another grid."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from typing import TypeAlias

from motewise.base.arithmetic import BIAS
from motewise.base.grid import GRID_TOP
from motewise.birch.entries import (
    COUNT,
    END,
    ENTRY_WORDS,
    HEADER_WORDS,
    MAX_ENTRIES,
    PROBE,
    THRESHOLD,
    WEIGHT,
    Entries,
    occupy,
    start_pass,
)
from motewise.birch.feature import ALL, CENTRE, DIMS, FAR, MOMENTS, make_point

# A saved axis, and the ratio and offset that take its coordinates to the new grid
Axis: TypeAlias = tuple[int, float, float]


def refit(
    target: Entries,
    read: Callable[[int, int], array[int]],
    length: int,
    axes: list[Axis] | None = None,
) -> bool:
    """Make `target` hold the entries in `length` words, which `read(first, count)` gives.

    They are on its grid, or `axes` has a source for each of its axes; entries that then fall off
    the grid are left out. False, with nothing changed, if they are cut short.
    """
    if length < HEADER_WORDS:
        return False
    saved = read(0, HEADER_WORDS)
    if length < saved[END]:
        return False
    target.clear()
    w = target.words
    least_ratio = min([axis[1] for axis in axes]) if axes else 1
    w[THRESHOLD] = int(min(saved[THRESHOLD] * least_ratio * least_ratio, w[FAR]))
    for at in range(saved[PROBE] + saved[ENTRY_WORDS], saved[END], saved[ENTRY_WORDS]):
        row: array[int] | None = read(at, CENTRE + 2 * (saved[DIMS] + saved[MOMENTS]))
        if row and row[0] and axes:
            row = _regridded(row, saved[DIMS], axes)
        if row and row[0]:
            if w[COUNT] > w[MAX_ENTRIES]:
                _make_room(target)
            w[w[PROBE] : w[PROBE] + len(row)] = row
            occupy(w, w[PROBE])
            w[WEIGHT] += row[0]
    _make_room(target)
    return True


def _make_room(target: Entries) -> None:
    w = target.words
    make_point(w, w[PROBE])
    if len(w) > w[END]:  # a tree, which gives all entries new nodes in the pass
        from motewise.birch.nodes import uproot

        uproot(w)
    start_pass(w, ALL)
    target.settle()


def _covariance(row: array[int], dims: int, i: int, j: int) -> float:
    weight = row[0]
    at = CENTRE + 2 * dims + max(i, j) * (max(i, j) + 1) + 2 * min(i, j)
    fractions = row[CENTRE + dims + i] / weight * (row[CENTRE + dims + j] / weight)
    return row[at] - BIAS + row[at + 1] / weight - fractions


def _rest(mean: float, weight: int) -> int:
    return min(int(mean % 1 * weight), weight - 1)


def _regridded(row: array[int], dims: int, axes: list[Axis]) -> array[int] | None:
    weight = row[0]
    means, ratios = [], []
    for axis, ratio, offset in axes:
        mean = (row[CENTRE + axis] + row[CENTRE + dims + axis] / weight) * ratio + offset
        if not -1 < mean < GRID_TOP + 1:
            return None
        means.append(min(max(mean, 0), GRID_TOP))
        # No points on the grid can spread over more than half of it.
        deviation = max(_covariance(row, dims, axis, axis), 1e-6) ** 0.5
        ratios.append(min(ratio, GRID_TOP / 2 / deviation))
    words = [weight, 0] + [int(mean) for mean in means] + [_rest(mean, weight) for mean in means]
    for i in range(len(axes)):
        for j in range(i + 1):
            spread = _covariance(row, dims, axes[i][0], axes[j][0]) * ratios[i] * ratios[j]
            moment = (max(spread, 0) if i == j else spread) + means[i] % 1 * (means[j] % 1)
            words += [BIAS + int(moment // 1), _rest(moment, weight)]
    return array("i", words)
