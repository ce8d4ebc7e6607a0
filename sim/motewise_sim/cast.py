"""A replay's motes: their settings, their rows for the engine, and its words read back."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motewise.base.config import Config
from motewise.base.grid import GRID_TOP
from motewise.verdict.causes import BEGAN, EVENTS, REASONS
from motewise_sim.alarms import Alarm
from motewise_sim.arguments import checked_config
from motewise_sim.classes import from_grid, to_grid
from motewise_sim.engine.feeding import AXIS_SHIFT, EXPECTED_SHIFT
from motewise_sim.engine.playback import BAND_WORDS, ERASED
from motewise_sim.features import LIMIT_KEYS, columns_of, own_settings
from motewise_sim.timetable import Log

_ABSENT = -1


@dataclass(frozen=True)
class Bands:
    """What motes expected at some `rows` of the log, by [row, column]; NaN where they did not."""

    rows: NDArray[np.intp]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    by_neighbours: NDArray[np.bool_]


class Cast:
    """Motes with the same settings are of one kind. `kind_of` follows the log's names."""

    def __init__(
        self, log: Log, config: Config, has: NDArray[np.bool_], given: Mapping[Any, Any]
    ) -> None:
        self._log, self._config = log, config
        self.kinds: list[Config] = []
        numbers: dict[str, int] = {}
        kind_of = []
        for name, features in zip(log.names, has, strict=True):
            settings = own_settings(config, features, given.get(name))
            kind_of.append(numbers.setdefault(json.dumps(settings), len(numbers)))
            if len(numbers) > len(self.kinds):
                self.kinds.append(checked_config(settings, f"mote {name}: " * (name in given)))
        self.kind_of = np.array(kind_of)

    def of(self, owner: int) -> Config:
        return self.kinds[self.kind_of[owner]]

    def _by_kind(self, rows: NDArray[np.intp]) -> Iterator[tuple[Config, NDArray[np.intp]]]:
        """Each kind, and the places in `rows` that are its own."""
        kinds = self.kind_of[self._log.owners[rows]]
        for number, kind in enumerate(self.kinds):
            yield kind, np.flatnonzero(kinds == number)

    def points(self, rows: NDArray[np.intp]) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """The rows' coordinates end to end, and which rows have all of theirs."""
        points = np.full((len(rows), len(self._config.known)), _ABSENT, np.int32)
        for kind, own in self._by_kind(rows):
            values = self._log.rows[rows[own, None], columns_of(kind.own, kind)]
            points[own, : len(kind.own)] = to_grid(values, kind)
        return points[points != _ABSENT], points.max(axis=1) <= GRID_TOP

    def gravest(self, words: NDArray[np.int32]) -> dict[str, Any]:
        """A Replay's `reasons`, `columns` and `expected`, from each row's last word."""
        reasons = (words & (1 << AXIS_SHIFT) - 1) - 1
        columns, expected = np.full(len(words), -1, np.int8), np.full(len(words), np.nan)
        alarmed = np.flatnonzero(words)
        for kind, own in self._by_kind(alarmed):
            axes = (words[alarmed[own]] & (1 << EXPECTED_SHIFT) - 1) >> AXIS_SHIFT
            for axis, column in enumerate(columns_of(kind.own, kind)):
                rows = alarmed[own[axes == axis]]
                places = words[rows] >> EXPECTED_SHIFT
                columns[rows] = column
                expected[rows] = _expected(kind.own[axis], reasons[rows], places)
        return {"reasons": reasons, "columns": columns, "expected": expected}

    def bands(self, rows: NDArray[np.intp], words: NDArray[np.int32]) -> Bands:
        triples = words.reshape(-1, BAND_WORDS)
        widths = np.array([len(kind.own) for kind in self.kinds])
        widths = widths[self.kind_of[self._log.owners[rows]]]
        starts = np.cumsum(widths) - widths
        low, high = np.full((2, len(rows), len(self._config.known)), np.nan)
        by_neighbours = np.zeros(low.shape, bool)
        for kind, own in self._by_kind(rows):
            for axis, column in enumerate(columns_of(kind.own, kind)):
                band = triples[starts[own] + axis].T
                low[own, column], high[own, column] = from_grid(band[:2], kind.own[axis])
                by_neighbours[own, column] = band[2]
        return Bands(rows, low, high, by_neighbours)

    def causes(self, changes: list[Any], order: NDArray[np.intp], names: list[Any]) -> list[Alarm]:
        """In time order, those of reason `site` too. `names` are in the engine's order."""
        log = self._log
        causes: list[Alarm] = []
        lasting = {}
        for played, event, (reason, axis, _, expected, low, high), predictors in changes:
            row = order[played]
            owner, seconds = log.owners[row], float(log.seconds[row])
            if event == BEGAN:
                lasting[owner, reason, axis] = len(causes)
                feature = self.of(owner).own[axis]
                [column] = columns_of([feature], self._config)
                values = [log.rows[row, column], _expected(feature, reason, expected)]
                values += [*from_grid([low, high], feature)]
                value, expected, low, high = [float(x) if np.isfinite(x) else None for x in values]
                said = [names[index] for index in predictors if REASONS[reason] == "neighbours"]
                what = log.names[owner], REASONS[reason], feature["name"]
                causes.append(Alarm(*what, seconds, None, value, expected, low, high, None, said))
            else:
                at = lasting.pop((owner, reason, axis))
                ended = "erased" if event == ERASED else EVENTS[event]
                causes[at] = replace(causes[at], end=seconds, ended=ended)
        return sorted(causes, key=lambda cause: cause.start)


def _expected(feature: Mapping[str, Any], reasons: ArrayLike, places: ArrayLike) -> NDArray[Any]:
    """A limit is given as the user wrote it, not as it lies on the grid."""
    is_limit = [np.equal(reasons, REASONS.index(name)) for name in ("below_limit", "above_limit")]
    limits = [feature.get(key, np.nan) for key in LIMIT_KEYS]
    return np.select(is_limit, limits, from_grid(places, feature))
