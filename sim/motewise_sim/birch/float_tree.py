"""Phase 1 over floats: a tree, the grid that it lives on, and a side list for rows off that grid.

The grid is reviewed whenever the data has doubled, or the side list has. If it has to move, the
tree is rebuilt from its own entries.
"""

import copy
from array import array
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewise.birch import feature, nodes
from motewise.birch.entries import ENTRY_WORDS, THRESHOLD
from motewise.birch.outliers import OutlierTree, shelves
from motewise_sim.birch.grid import SAMPLE, Features, Floats, Grid, Points
from motewise_sim.errors import InputError

MAX_ROWS = 2**31 - 2
CHUNK = 1 << 18  # rows in one kernel call, which Ctrl-C cannot interrupt
_SIDE_LIST = 1024
_ASIDE_SHARE = 16  # one entry of the budget in so many is for possible outliers
_TOO_COARSE = 256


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


class Summary:
    def __init__(self, shape: Shape, threshold: float) -> None:
        self.shape = shape
        self.tree = shape.tree()
        self.grid = Grid(np.zeros(shape.dims), 1.0)
        self.side = Features.of_rows(np.empty((0, shape.dims)))
        self.rows = 0
        self._least_threshold = threshold
        self._reviewed_rows = self._reviewed_side = 0

    @property
    def threshold(self) -> float:
        return max(self._least_threshold, self.tree.threshold**0.5 * self.grid.step)

    @property
    def off_grid(self) -> int:
        return int(self.side.weights.sum())

    def slots(self) -> NDArray[np.int64]:
        """The rows of all entries, vacant or not, in the order that `Clusters` takes them."""
        return np.concatenate([rows_of(*shelf, self.shape.dims) for shelf in shelves(self.tree)])

    def entries(self) -> Features:
        slots = self.slots()
        return self.grid.read(slots[slots[:, 0] > 0])

    def copy(self) -> "Summary":
        twin = copy.copy(self)
        twin.tree = copy.deepcopy(self.tree)
        return twin

    def learn(self, rows: Floats) -> Placed:
        self._count(len(rows))
        if self.rows >= 2 * self._reviewed_rows:
            # An irregular stride, so that no period in the rows can hide a part of them.
            count = min(len(rows), SAMPLE)
            drawn = (np.arange(count) + np.arange(count) * 0.618034 % 1) * (len(rows) / count)
            self.review(Features.of_rows(rows[drawn.astype(int)], len(rows) // count))
        placed = Placed(self.grid, *self.grid.place(rows), np.empty(len(rows), np.int32))
        for at in range(0, len(placed.points), CHUNK):
            points = placed.points[at : at + CHUNK]
            self.tree.learn_many(flat(points), len(points), flat(placed.entries[at:]))
        if placed.off is not None:
            self.side += Features.of_rows(rows[placed.off])
            if self.off_grid >= 2 * self._reviewed_side or len(self.side) > 2 * _SIDE_LIST:
                self.review()
        return placed

    def merge(self, other: "Summary") -> None:
        self._count(other.rows)
        self.side += other.entries() + other.side
        self.review()

    def review(self, coming: Features | None = None) -> None:
        """Move the grid if it is too coarse, or if it can take in rows that are now off it."""
        entries = self.entries()
        waiting = self.side if coming is None else self.side + coming
        grid = Grid.around(entries + waiting)
        gained = grid.holds(waiting) & ~self.grid.holds(waiting)
        if not len(entries) or gained.any() or grid.step * _TOO_COARSE < self.grid.step:
            threshold = self.threshold
            self.grid = grid
            self.side = entries + self.side
            self.tree.clear()
            far = self.tree.words[feature.FAR]
            self.tree.words[THRESHOLD] = min(grid.squared_steps(threshold), far)
        held = self.grid.holds(self.side)
        if held.any():
            rows = self.grid.write(self.side[held])
            words = array("q", rows.tobytes())
            for at in range(0, len(words), rows.shape[1]):
                self.tree.learn_row(words, at)
            self.tree.settle()
        self.side = self.side[~held].sample(_SIDE_LIST)
        self._reviewed_rows, self._reviewed_side = self.rows, self.off_grid

    def _count(self, more: int) -> None:
        if self.rows + more > MAX_ROWS:
            raise InputError(f"Birch takes at most {MAX_ROWS:,} rows")
        self.rows += more
