"""The fleet-wide mapping between readings in the user's units and points on the integer grid."""

from __future__ import annotations

from array import array
from collections.abc import Sequence

from motewise.base.kernel import const

GRID_BITS = const(14)
GRID_TOP = const(16383)

# A coordinate is 0 .. GRID_TOP, or one of these. They are not negative, for the sake of ptr32.
MISSING = const(16384)
TOO_LOW = const(16385)
TOO_HIGH = const(16386)


class Grid:
    def __init__(self, ranges: Sequence[tuple[float, float]]) -> None:
        self.lows = [low for low, _ in ranges]
        self.highs = [high for _, high in ranges]
        self.steps = [(high - low) / GRID_TOP for low, high in ranges]

    def place(self, reading: Sequence[float | None] | None, point: array[int]) -> None:
        """Write the reading's coordinates into `point`. Whatever is not a number is MISSING."""
        for axis in range(len(point)):
            try:
                point[axis] = self.coordinate(axis, reading[axis])  # type: ignore[index, arg-type]
            except (TypeError, IndexError):
                point[axis] = MISSING

    def coordinate(self, axis: int, value: float) -> int:
        if value - value != 0:  # NaN or infinity
            return MISSING
        if value < self.lows[axis]:
            return TOO_LOW
        if value > self.highs[axis]:
            return TOO_HIGH
        return int((value - self.lows[axis]) / self.steps[axis] + 0.5)

    def value(self, axis: int, coordinate: float) -> float:
        return self.lows[axis] + coordinate * self.steps[axis]
