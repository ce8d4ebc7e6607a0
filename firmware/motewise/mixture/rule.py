"""Merge rules of the user's own, in plain Python. Imported only when there is one.

A rule is an object with `cost(a, b)`: the cheapest pair of components is merged first. If it
also has `merge(a, b)`, returning a mean and a covariance, that is the pair's new summary; if
not, their moments are. The pool adds the weights itself, so no rule can lose any, and payloads
are the same under every rule, so motes with different rules work together.
"""

from __future__ import annotations

from array import array
from collections.abc import Generator, Sequence
from typing import Protocol

from motewise.base.arithmetic import BIAS
from motewise.base.config import Config
from motewise.base.grid import GRID_TOP
from motewise.mixture.model import Model
from motewise.mixture.moments import FLOORS, LIMIT, merge
from motewise.mixture.pairing import Part, next_pair
from motewise.mixture.pool import Pool, quanta


class Component(Part):
    """What a rule sees: a weight in motes, and a mean and a full matrix in the user's units."""

    def __init__(self, cells: array[int], config: Config) -> None:
        super().__init__(cells[0] / quanta(config), None)
        grid = config.grid
        self.cells = cells  # a copy of its row
        self.mean = [grid.value(i, cells[1 + i] / 256) for i in range(len(grid.steps))]
        self._steps = grid.steps
        self._matrix: list[list[float]] = []

    @property
    def covariance(self) -> list[list[float]]:
        """Made on demand, since a pool's worth of these would fill a board's heap."""
        if not self._matrix:
            cells, steps, dims = self.cells, self._steps, len(self._steps)
            self._matrix = [
                [(cells[_cell(dims, i, j)] - BIAS) * steps[i] * steps[j] / 4 for j in range(dims)]
                for i in range(dims)
            ]
        return self._matrix


class Rule(Protocol):
    def cost(self, a: Component, b: Component) -> float: ...


class RuledPool(Pool):
    def __init__(self, config: Config, rule: Rule) -> None:
        if not hasattr(rule, "cost"):
            raise ValueError("a merge rule needs a method cost(a, b)")
        super().__init__(config)
        self.rule = rule

    def reduce(self, count: int) -> None:
        if self.count > count:
            parts = self.components()
            for _ in self.merge_down(parts, count):
                pass
            self.hold(parts)

    def classify(self, previous: Model | None) -> Generator[None, None, array[int]]:
        """The rows that are left of a copy, merged down to k."""
        parts = self.components()
        yield from self.merge_down(parts, self.config.classes)
        return rows_of(parts)

    def components(self) -> list[Component]:
        rows = range(self.first, self.end, self.stride)
        return [Component(self.words[row : row + self.stride], self.config) for row in rows]

    def hold(self, parts: list[Component]) -> None:
        self.end = self.first + len(parts) * self.stride
        self.words[self.first : self.end] = rows_of(parts)

    def merge_down(self, parts: list[Component], count: int) -> Generator[None, None, None]:
        while len(parts) > count:
            pair = next_pair(parts, self.rule.cost)
            if pair:
                parts.append(self.union_of(*pair))
            yield

    def union_of(self, a: Component, b: Component) -> Component:
        row, other = self.first, self.first + self.stride
        words = self.words[:row] + a.cells + b.cells
        merge(words, row, row, other, words[other])
        cells = words[row:other]
        chosen = self.rule.merge(a, b) if hasattr(self.rule, "merge") else None
        if chosen:
            self._write(cells, *chosen)
        return Component(cells, self.config)

    def _write(
        self, cells: array[int], mean: Sequence[float], covariance: Sequence[Sequence[float]] | None
    ) -> None:
        """A summary is held to the features' ranges and the floor. None is the floor alone."""
        dims, lows, steps = self.config.dims, self.config.grid.lows, self.config.grid.steps
        for i in range(dims):
            cells[1 + i] = round(min(max(256 * (mean[i] - lows[i]) / steps[i], 0), 256 * GRID_TOP))
            for j in range(i + 1):
                value = 0 if covariance is None else 4 * covariance[i][j] / steps[i] / steps[j]
                least = self.words[FLOORS + i] if i == j else -LIMIT
                cells[_cell(dims, i, j)] = round(min(max(value, least), LIMIT)) + BIAS


def rows_of(parts: list[Component]) -> array[int]:
    rows = array("i")
    for part in parts:
        rows.extend(part.cells)
    return rows


def _cell(dims: int, i: int, j: int) -> int:
    return 1 + dims + max(i, j) * (max(i, j) + 1) // 2 + min(i, j)
