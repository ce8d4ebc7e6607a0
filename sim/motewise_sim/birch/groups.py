"""Groups of rows that lie too far apart to share a grid.

On a grid that reaches them all, such a group is a *speck*: a few steps wide, or less.
"""

import numpy as np
from numpy.typing import NDArray

from motewise.base._cpython_kernels import Kernel
from motewise_sim.birch.grid import Features, Floats, grid_bits

_SPECK_STEPS = 1024
_CHANCE = 64  # a pair or a trio may be so many times closer than that by chance alone
_SEVERAL = 4
_SMALL_VALUE = 64  # specks' widths: rounding to the grid would change its fifth digit


@Kernel
def _traverse(means: Floats, fine: float, most: int, cells: NDArray[np.intp], gaps: Floats) -> None:
    """Gonzalez's: the row furthest from all centres becomes one, until none is further than `fine`.

    Each row gets its nearest centre's number in `cells`, and in `gaps` the largest offset from it.
    """
    centre = 0
    for cell in range(most):
        furthest = 0
        for row in range(len(means)):
            gap = 0.0
            for axis in range(means.shape[1]):
                gap = max(gap, abs(means[row, axis] - means[centre, axis]))
            if not cell or gap < gaps[row]:
                cells[row], gaps[row] = cell, gap
            if gaps[row] > gaps[furthest]:
                furthest = row
        centre = furthest
        if gaps[centre] <= fine:
            break


@Kernel
def _has_close_pair(means: Floats, order: NDArray[np.intp], fine: float) -> bool:
    for at in range(1, len(order)):
        axis = 0
        while abs(means[order[at], axis] - means[order[at - 1], axis]) < fine:
            axis += 1
            if axis == means.shape[1]:
                return True
    return False


def specks(features: Features, most: int) -> NDArray[np.intp] | None:
    """Each feature's speck, of up to `most`, or -1 for none. None if one grid does for them all."""
    if len(features) < 2:
        return None
    means, dims = np.ascontiguousarray(features.means), features.means.shape[1]
    fine = features.extents(means[0]).max() * _SPECK_STEPS / 2.0 ** (grid_bits(dims) - 4)
    is_narrow = (features.radii > 0) & (features.radii < fine)
    # Along a slant, rows that are close come side by side. That rules out most tables at once.
    order = np.argsort((means - means[0]) @ np.cos(np.arange(dims)))
    if len(means) > most and not is_narrow.any() and not _has_close_pair(means, order, fine):
        return None

    cells, gaps = np.empty(len(means), np.intp), np.empty(len(means))
    _traverse(means, fine, most, cells, gaps)
    extents = np.zeros(cells.max() + 1)
    np.maximum.at(extents, cells, gaps + features.radii)
    several = np.bincount(cells, np.where(is_narrow, _SEVERAL, 1)) >= _SEVERAL
    is_speck = extents < np.where(several, fine, fine / _CHANCE)
    if len(extents) == 1:
        return None
    if not extents[is_speck].any():
        # Nothing can blur, but a small value, or a zero, would come back as another.
        sizes = np.abs(means).max(axis=1)
        is_moved = np.where(sizes, sizes, 1).min() < _SMALL_VALUE * fine
        return cells if is_speck.all() and is_moved else None
    is_speck &= np.bincount(cells, features.weights) > 1
    return np.where(is_speck[cells], cells, -1)


def split(features: Features, most: int) -> list[Features]:
    """Groups that each suit one grid. It stops parting them at twice `most`."""
    groups: list[Features] = []
    waiting = [features]
    while waiting:
        group = waiting.pop()
        cells = specks(group, most) if len(groups) + len(waiting) < 2 * most else None
        if cells is None:
            groups.append(group)
        else:
            order = np.argsort(cells, kind="stable")
            ends = np.flatnonzero(np.diff(cells[order])) + 1
            waiting += [group[members] for members in np.split(order, ends)]
    return groups
