"""Merge rules of the user's own, in plain Python. Imported only when there is one.

A rule is an object with `cost(a, b)`: the cheapest pair of components is merged first. If it
also has `merge(a, b)`, returning a mean and a covariance, that is the pair's new summary; if
not, their moments are. The pool adds the weights itself, so no rule can lose any, and payloads
are the same under every rule, so motes with different rules work together.
"""

from __future__ import annotations

from array import array
from collections.abc import Generator, Sequence
from typing import Any

from motewise.base.grid import GRID_TOP, Grid
from motewise.mixture.moments import BIAS, LIMIT, merge
from motewise.mixture.pool import QUANTA
from motewise.mixture.rows import Rows, copy

_GONE = float("inf")


class Component:
    """What a rule sees: a weight in motes, and a mean and a full matrix in the user's units."""

    def __init__(self, weight: float, mean: list[float], covariance: list[list[float]]) -> None:
        self.weight = weight
        self.mean = mean
        self.covariance = covariance


class RuledRows(Rows):
    def __init__(self, rule: Any, grid: Grid, room: int, floors: list[int]) -> None:
        if not hasattr(rule, "cost"):
            raise ValueError("a merge rule needs a method cost(a, b)")
        super().__init__(room, False, floors)
        self.rule = rule
        self.grid = grid
        self.floors = floors

    def reduce(self, count: int) -> None:
        for _ in self._merges(count):
            pass

    def classify(self, k: int) -> Generator[None, None, array[int]]:
        """The rows that are left of a copy, merged down to k."""
        rows = RuledRows(self.rule, self.grid, 0, self.floors)
        rows.words = self.words[: self.end]
        rows.end = self.end
        yield from rows._merges(k)
        return rows.words[rows.first : rows.end]

    def _merges(self, count: int) -> Generator[None, None, None]:
        if len(self) <= count:
            return
        words, first, stride, cost = self.words, self.first, self.stride, self.rule.cost
        held = [self._read(row) for row in range(first, self.end, stride)]
        costs = []  # a lower triangle; rows merged away cost _GONE
        for i, a in enumerate(held):
            costs.append([cost(b, a) for b in held[:i]])
            yield
        places = list(range(len(held)))  # which of `held` each row is
        while len(places) > count:
            least, j = min((min(costs[j]), j) for j in places if j)
            if not least < _GONE:
                raise ValueError("a merge rule's costs must be finite")
            i = costs[j].index(least)
            row, other = first + stride * places.index(i), first + stride * places.index(j)
            if hasattr(self.rule, "merge"):
                self._write(row, *self.rule.merge(held[i], held[j]))
                words[row] += words[other]
            else:
                merge(words, row, row, other, words[other])
            held[i] = self._read(row)
            self.end -= stride
            copy(words, other, self.end)
            places[places.index(j)] = places[-1]
            places.pop()
            for x in places:
                if x > j:
                    costs[x][j] = _GONE
                if x > i:
                    costs[x][i] = cost(held[i], held[x])
                elif x < i:
                    costs[i][x] = cost(held[x], held[i])
            yield

    def _read(self, row: int) -> Component:
        words, steps, axes = self.words, self.grid.steps, range(self.dims)
        mean = [self.grid.value(i, words[row + 1 + i] / 256) for i in axes]
        covariance = [
            [(words[self._at(row, i, j)] - BIAS) * steps[i] * steps[j] / 4 for j in axes]
            for i in axes
        ]
        return Component(words[row] / QUANTA, mean, covariance)

    def _write(
        self, row: int, mean: Sequence[float], covariance: Sequence[Sequence[float]] | None
    ) -> None:
        """A summary is held to the features' ranges and the floor. None is the floor alone."""
        lows, steps = self.grid.lows, self.grid.steps
        for i in range(self.dims):
            place = round(256 * (mean[i] - lows[i]) / steps[i])
            self.words[row + 1 + i] = min(max(place, 0), 256 * GRID_TOP)
            for j in range(i + 1):
                value = 0 if covariance is None else 4 * covariance[i][j] / steps[i] / steps[j]
                least = self.floors[i] if i == j else -LIMIT
                self.words[self._at(row, i, j)] = min(max(round(value), least), LIMIT) + BIAS

    def _at(self, row: int, i: int, j: int) -> int:
        return row + 1 + self.dims + max(i, j) * (max(i, j) + 1) // 2 + min(i, j)
