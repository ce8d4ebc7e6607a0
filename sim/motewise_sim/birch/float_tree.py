"""Phase 1 over floats: a tree, the grid that it lives on, and a side list for rows off that grid.

The grid is reviewed whenever the data has doubled, or the side list has. If it has to move, the
tree is rebuilt from its own entries.

Where groups lie too far apart for one grid, the summary is `scattered`: all its entries are in the
side list, as floats, and each group is condensed there through a tree and a grid of its own.
"""

import copy
import operator
from array import array
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewise.base._cpython_kernels import expect
from motewise.birch import feature, nodes
from motewise.birch.entries import ENTRY_WORDS, THRESHOLD
from motewise.birch.outliers import OutlierTree, shelves
from motewise_sim.birch.grid import SAMPLE, Features, Floats, Grid, Points
from motewise_sim.birch.groups import specks, split
from motewise_sim.errors import InputError

MAX_ROWS = 2**31 - 2
CHUNK = 1 << 18  # rows in one kernel call, which Ctrl-C cannot interrupt
_SIDE_LIST = 1024
_ASIDE_SHARE = 16  # one entry of the budget in so many is for possible outliers
_TOO_COARSE = 256
_LEAST_GROUPS = 32
_BARE = 8


@dataclass(frozen=True)
class Shape:
    """What a tree is made from."""

    dims: int
    entries: int  # in the tree and set aside, together
    branching: int
    leaf_size: int
    distance: int
    on_diameter: bool
    refine: bool
    set_aside: bool

    @property
    def aside(self) -> int:
        return self.entries // _ASIDE_SHARE if self.set_aside else 0

    @property
    def size(self) -> int:
        """In bytes."""
        header, length = nodes.plan(
            self.dims,
            self.entries - self.aside,
            self.branching,
            self.leaf_size,
            self.distance,
            self.refine,
            wide=True,
        )
        return 8 * (length + 1 + self.aside * header[ENTRY_WORDS])

    def tree(self) -> OutlierTree:
        return OutlierTree(
            self.dims,
            self.entries - self.aside,
            self.aside,
            branching=self.branching,
            leaf_size=self.leaf_size,
            distance=self.distance,
            on_diameter=self.on_diameter,
            refine=self.refine,
            wide=True,
        )


@dataclass
class Placed:
    """A batch as it was learned, which saves phase 4 placing it again and guides its search."""

    grid: Grid
    points: Points
    off: NDArray[np.bool_] | None
    entries: Points


def rows_of(words: "array[int]", first: int, end: int, dims: int) -> NDArray[np.int64]:
    """A view of the features in words[first:end], one to a line."""
    return np.frombuffer(words, np.int64)[first:end].reshape(-1, feature.CENTRE + 2 * dims + 2)


def flat(points: NDArray[Any]) -> Any:
    """As the core takes it, in place of an `array`."""
    return points.reshape(-1)


def _slots(tree: OutlierTree) -> NDArray[np.int64]:
    return np.concatenate([rows_of(*shelf, tree.dims) for shelf in shelves(tree)])


def _entries(tree: OutlierTree, grid: Grid) -> Features:
    slots = _slots(tree)
    return grid.read(slots[slots[:, 0] > 0])


def _leaving(tree: OutlierTree, grid: Grid) -> Features:
    """The entries, each wide enough to reach its rows from where the grid has rounded them to."""
    entries = _entries(tree, grid)
    entries.radii = np.maximum(entries.radii, (entries.weights > 1) * grid.step * tree.dims**0.5)
    return entries


def _restart(tree: OutlierTree, grid: Grid, threshold: float) -> None:
    tree.clear()
    tree.words[THRESHOLD] = min(grid.squared_steps(threshold), tree.words[feature.FAR])


def _learn_points(tree: OutlierTree, points: Points, entries: Points) -> None:
    for at in range(0, len(points), CHUNK):
        chunk = points[at : at + CHUNK]
        tree.learn_many(flat(chunk), len(chunk), flat(entries[at:]))


def _learn_features(tree: OutlierTree, grid: Grid, features: Features) -> None:
    is_row = features.weights == 1
    rows = grid.write(features[~is_row])
    words = array("q", rows.tobytes())
    for at in range(0, len(words), rows.shape[1]):
        tree.learn_row(words, at)
    tree.settle()
    _learn_points(tree, grid.place(features.means[is_row])[0], np.empty(0, np.int32))


class Summary:
    scattered = False
    _most_groups = _LEAST_GROUPS
    _side_threshold = 0.0

    def __init__(self, shape: Shape, threshold: float, clusters: int) -> None:
        self.shape = shape
        self.tree = shape.tree()
        self.grid = Grid(np.zeros(shape.dims), 1.0)
        self.side = Features.of_rows(np.empty((0, shape.dims)))
        self.rows = 0
        self._most_groups += clusters
        self._least_threshold = threshold
        self._reviewed_rows = self._reviewed_side = 0

    @property
    def threshold(self) -> float:
        reached = self.tree.threshold**0.5 * self.grid.step
        return max(self._least_threshold, self._side_threshold if self.scattered else reached)

    @property
    def off_grid(self) -> int:
        """The rows that have no entry."""
        return 0 if self.scattered else int(self.side.weights.sum())

    def slots(self) -> NDArray[np.int64]:
        """The rows of all entries, vacant or not, in the order that `Clusters` takes them."""
        return _slots(self.tree)

    def entries(self) -> Features:
        return self.side[np.arange(len(self.side))] if self.scattered else self._in_tree()

    def copy(self) -> "Summary":
        twin = copy.copy(self)
        twin.tree = copy.deepcopy(self.tree)
        return twin

    def learn(self, rows: Floats) -> Placed | None:
        self._count(len(rows))
        # A few distinct values suit a coarse grid, on which any batch may be a speck.
        is_bare = not self.scattered and self.tree.count <= _BARE
        if is_bare or self.rows >= 2 * self._reviewed_rows:
            # An irregular stride, so that no period in the rows can hide a part of them.
            count = min(len(rows), SAMPLE)
            drawn = (np.arange(count) + np.arange(count) * 0.618034 % 1) * (len(rows) / count)
            self.review(Features.of_rows(rows[drawn.astype(int)], len(rows) // count))
        if self.scattered:
            for at in range(0, len(rows), CHUNK):
                self.side += Features.of_rows(rows[at : at + CHUNK])
                self.scatter()
            return None
        placed = Placed(self.grid, *self.grid.place(rows), np.empty(len(rows), np.int32))
        _learn_points(self.tree, placed.points, placed.entries)
        if placed.off is not None:
            self.side += Features.of_rows(rows[placed.off])
            if self.off_grid >= 2 * self._reviewed_side or len(self.side) > _SIDE_LIST:
                self.review()
        return placed

    def merge(self, other: "Summary") -> None:
        self._count(other.rows)
        self.side += other._in_tree() + other.side
        self.review()

    def review(self, coming: Features | None = None) -> None:
        """Move the grid if it is too coarse, or if it can take in rows that are now off it."""
        entries = self._in_tree()
        waiting = self.side if coming is None else self.side + coming
        everything = entries + waiting
        grid = Grid.around(everything)
        held = grid.holds(everything)
        gained = held[len(entries) :] & ~self.grid.holds(waiting)
        if specks(everything if held.all() else everything[held], self._most_groups) is not None:
            self.scatter()
        else:
            if not len(entries) or gained.any() or grid.step * _TOO_COARSE < self.grid.step:
                threshold = self._least_threshold if self.scattered else self.threshold
                _restart(self.tree, grid, threshold)
                self.grid, self.side, self.scattered = grid, entries + self.side, False
            if (held := self.grid.holds(self.side)).any():
                _learn_features(self.tree, self.grid, self.side[held])
                self.side = self.side[~held]
            if len(self.side) > _SIDE_LIST:
                self.scatter()
        self._reviewed_rows, self._reviewed_side = self.rows, self.off_grid

    def scatter(self) -> None:
        """Move the tree's entries to the side list, and bring that within the budget."""
        self.side, self._side_threshold = self.condensed(
            _leaving(self.tree, self.grid) + self.side, self.shape.entries
        )
        self.scattered = True
        self.tree.clear()

    def condensed(self, features: Features, budget: int) -> tuple[Features, float]:
        """As at most `budget` entries, and the highest threshold that this took."""
        if not len(features):
            return features, 0.0
        groups = split(features, self._most_groups)
        # Half of the entries are shared evenly, and half by the root of each group's squared error.
        wholes = [group.pooled(np.zeros(len(group), np.int64)) for group in groups]
        needs = np.concatenate([whole.radii * whole.weights**0.5 for whole in wholes])
        shares = (1 / len(groups) + needs / (needs.sum() or 1)) / 2
        rooms = 1 + (shares * max(budget - len(groups), 0)).astype(int)
        parts, threshold = [], 0.0
        for group, whole, room in zip(groups, wholes, rooms.tolist(), strict=True):
            if room == 1 or not whole.radii[0]:
                parts.append(whole)
                continue
            tree, grid = replace(self.shape, entries=room).tree(), Grid.over(group)
            _restart(tree, grid, self._least_threshold)
            _learn_features(tree, grid, group)
            parts.append(_leaving(tree, grid))
            threshold = max(threshold, tree.threshold**0.5 * grid.step)
        return reduce(operator.add, parts), threshold

    def _in_tree(self) -> Features:
        return _entries(self.tree, self.grid)

    def _count(self, more: int) -> None:
        if self.rows + more > MAX_ROWS:
            raise InputError(f"Birch takes at most {MAX_ROWS:,} rows")
        expect((self.rows + more) * self.shape.dims)
        self.rows += more
