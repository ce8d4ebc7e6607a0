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
from motewise.mixture.pool import Pool, quanta
from motewise.mixture.rows import copy

_GONE = float("inf")


class Component:
    """What a rule sees: a weight in motes, and a mean and a full matrix in the user's units."""

    def __init__(self, weight: float, mean: list[float], covariance: list[list[float]]) -> None:
        self.weight = weight
        self.mean = mean
        self.covariance = covariance


class Rule(Protocol):
    def cost(self, a: Component, b: Component) -> float: ...


class RuledPool(Pool):
    def __init__(self, config: Config, rule: Rule) -> None:
        if not hasattr(rule, "cost"):
            raise ValueError("a merge rule needs a method cost(a, b)")
        super().__init__(config)
        self.rule = rule

    def reduce(self, count: int) -> None:
        for _ in self._merges(count):
            pass

    def classify(self, previous: Model | None) -> Generator[None, None, array[int]]:
        """The rows that are left of a copy, merged down to k."""
        twin = RuledPool(self.config, self.rule)
        twin.words[:] = self.words
        twin.end = self.end
        yield from twin._merges(self.config.classes)
        return twin.words[twin.first : twin.end]

    def _merges(self, count: int) -> Generator[None, None, None]:
        if self.count <= count:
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
        words, steps, axes = self.words, self.config.grid.steps, range(self.config.dims)
        mean = [self.config.grid.value(i, words[row + 1 + i] / 256) for i in axes]
        covariance = [
            [(words[self._at(row, i, j)] - BIAS) * steps[i] * steps[j] / 4 for j in axes]
            for i in axes
        ]
        return Component(words[row] / quanta(self.config), mean, covariance)

    def _write(
        self, row: int, mean: Sequence[float], covariance: Sequence[Sequence[float]] | None
    ) -> None:
        """A summary is held to the features' ranges and the floor. None is the floor alone."""
        lows, steps = self.config.grid.lows, self.config.grid.steps
        for i in range(self.config.dims):
            place = round(256 * (mean[i] - lows[i]) / steps[i])
            self.words[row + 1 + i] = min(max(place, 0), 256 * GRID_TOP)
            for j in range(i + 1):
                value = 0 if covariance is None else 4 * covariance[i][j] / steps[i] / steps[j]
                least = self.words[FLOORS + i] if i == j else -LIMIT
                self.words[self._at(row, i, j)] = min(max(round(value), least), LIMIT) + BIAS

    def _at(self, row: int, i: int, j: int) -> int:
        return row + 1 + self.config.dims + max(i, j) * (max(i, j) + 1) // 2 + min(i, j)
