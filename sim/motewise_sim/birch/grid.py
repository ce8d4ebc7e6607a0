"""The mapping from a table's floats to the tree's integers, chosen so that it changes no answer.

All columns share one step, so distances keep the table's own units. The origin is the median and
the step follows the bulk of the data, so neither an offset nor a stray value costs resolution.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motewise.base._cpython_kernels import Kernel
from motewise.base.arithmetic import BIAS
from motewise.birch import feature

Floats = NDArray[np.float64]
Points = NDArray[np.int32]
Labels = NDArray[np.int64]

SAMPLE = 512
LARGEST = 1e150  # so that squares are finite
_BULK = 0.9
_HEADROOM = 4
_FINEST = 2.0**-1000


@Kernel
def _offsets(means: Floats, origin: Floats, largest: Floats) -> None:
    for index in range(len(means)):
        most = 0.0
        for axis in range(len(origin)):
            most = max(most, abs(means[index, axis] - origin[axis]))
        largest[index] = most


@dataclass
class Features:
    """Clustering features in the table's units."""

    weights: NDArray[np.int64]
    means: Floats
    radii: Floats

    @classmethod
    def of_rows(cls, rows: Floats, weight: int = 1) -> "Features":
        return cls(np.full(len(rows), weight, np.int64), rows, np.zeros(len(rows)))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, chosen: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Features":
        return Features(self.weights[chosen], self.means[chosen], self.radii[chosen])

    def __add__(self, other: "Features") -> "Features":
        return Features(
            np.concatenate([self.weights, other.weights]),
            np.concatenate([self.means, other.means]),
            np.concatenate([self.radii, other.radii]),
        )

    def extents(self, origin: Floats) -> Floats:
        """How far each reaches from there, along any one axis."""
        extents = np.empty(len(self))
        _offsets(np.ascontiguousarray(self.means), np.ascontiguousarray(origin), extents)
        return extents + self.radii

    def pooled(self, labels: Labels) -> "Features":
        """The sum of each label's features, in the labels' order. Those of -1 are left out."""
        kept, labels = self[labels >= 0], labels[labels >= 0]
        labels = np.cumsum(np.bincount(labels) > 0)[labels] - 1
        weights = np.bincount(labels, kept.weights)
        shares = kept.weights / weights[labels]
        # Offsets from one of a label's own rows keep the digits that its distance would take.
        means = np.empty((len(weights), kept.means.shape[1]))
        means[labels] = kept.means
        offsets, shifts = kept.means - means[labels], np.zeros_like(means)
        np.add.at(shifts, labels, offsets * shares[:, None])
        squares = ((offsets - shifts[labels]) ** 2).sum(axis=1) + kept.radii**2
        radii = np.sqrt(np.bincount(labels, squares * shares))
        return Features(weights.astype(np.int64), means + shifts, radii)

    def sample(self, count: int) -> "Features":
        """At most `count` of them, drawn evenly by weight, that weigh as much in all."""
        if len(self) <= count:
            return self
        ends = np.cumsum(self.weights)
        marks = np.arange(count + 1) * ends[-1] // count
        drawn = self[np.searchsorted(ends, (marks[:-1] + marks[1:]) // 2, side="right")]
        drawn.weights = np.diff(marks)
        return drawn


@Kernel
def _quantise(rows: Floats, origin: Floats, scale: float, middle: int, points: Points) -> int:
    """A row off the grid starts with -1. Return how many do."""
    strays = 0
    for index in range(len(rows)):
        off = False
        for axis in range(len(origin)):
            place = (rows[index, axis] - origin[axis]) * scale
            on = abs(place) < middle - 1
            off |= not on
            points[index, axis] = np.int32(place + (middle + 0.5) if on else 0.0)
        if off:
            points[index, 0] = -1
            strays += 1
    return strays


def grid_bits(dims: int) -> int:
    """As many as keep a squared distance below 2**61."""
    return min(30, (61 - (dims - 1).bit_length()) // 2)


@dataclass(frozen=True, eq=False)
class Grid:
    origin: Floats
    step: float

    @classmethod
    def around(cls, features: Features) -> "Grid":
        """A grid for all the features, but for any so far out that the rest would be blurred.

        The distance from the median that holds nine tenths of the weight gets 512 steps or more.
        """
        drawn = features.sample(SAMPLE)
        order = np.argsort(drawn.means, axis=0)
        halves = (2 * np.cumsum(drawn.weights[order], axis=0) < drawn.weights.sum()).sum(axis=0)
        columns = np.arange(order.shape[1])
        origin = drawn.means[order[halves, columns], columns]
        extents = features.extents(origin)
        # Repeats of the median itself say nothing about the scale.
        order = np.argsort(extents)[np.count_nonzero(extents == 0) :]
        if not len(order):
            return cls(origin, _FINEST)
        held = np.cumsum(features.weights[order])
        bulk = extents[order[np.searchsorted(held, _BULK * held[-1])]]
        farthest = bulk * 2.0 ** (grid_bits(len(origin)) - 13)
        return cls._reaching(origin, extents[extents <= farthest].max())

    @classmethod
    def over(cls, features: Features) -> "Grid":
        """A grid that holds every one of the features."""
        origin = features.means[0]
        return cls._reaching(origin, features.extents(origin).max())

    @classmethod
    def _reaching(cls, origin: Floats, reach: float) -> "Grid":
        bits = grid_bits(len(origin))
        return cls(origin, max(math.ldexp(_HEADROOM, math.frexp(reach)[1] + 1 - bits), _FINEST))

    @property
    def middle(self) -> int:
        return 1 << grid_bits(len(self.origin)) - 1

    def place(self, rows: Floats) -> tuple[Points, NDArray[np.bool_] | None]:
        """The points of the rows that are on the grid, and which are off it, if any is."""
        points = np.empty(rows.shape, np.int32)
        if not _quantise(rows, self.origin, 1 / self.step, self.middle, points):
            return points, None
        off = points[:, 0] < 0
        return points[~off], off

    def holds(self, features: Features) -> NDArray[np.bool_]:
        return features.extents(self.origin) < (self.middle - 1) * self.step

    def squared_steps(self, length: float) -> int:
        return int(min(length / self.step, 2.0**31) ** 2)

    def read(self, rows: NDArray[np.int64]) -> Features:
        """Rows of a wide tree, one to a line."""
        dims = len(self.origin)
        weights = rows[:, 0]
        shares = 1 / np.maximum(weights, 1)
        fractions = rows[:, feature.CENTRE + dims : -2] * shares[:, None]
        centres = rows[:, feature.CENTRE : feature.CENTRE + dims] - self.middle
        squares = rows[:, -2] - BIAS + rows[:, -1] * shares - (fractions**2).sum(axis=1)
        means = self.origin + (centres + fractions) * self.step
        return Features(weights.copy(), means, np.sqrt(squares.clip(0)) * self.step)

    def write(self, features: Features) -> NDArray[np.int64]:
        """The reverse of `read`, to the nearest step, for features that the grid holds."""
        dims = len(self.origin)
        rows = np.zeros((len(features), feature.CENTRE + 2 * dims + 2), np.int64)
        rows[:, 0] = features.weights
        rows[:, feature.CENTRE : feature.CENTRE + dims] = self.place(features.means)[0]
        rows[:, -2] = ((features.radii / self.step) ** 2).astype(np.int64) + BIAS
        return rows
