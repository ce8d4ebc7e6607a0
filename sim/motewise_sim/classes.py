"""Between the user's units and the grid: choosing ranges, placing rows, describing classes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motewise.base.config import Config
from motewise.base.grid import GRID_TOP, MISSING, TOO_HIGH, TOO_LOW
from motewise.mixture.model import Model
from motewise_sim.bulk import RARE_SHARE, real_extent
from motewise_sim.errors import InputError

APART = 3.5  # deviations, from which a small class is no longer the tail of a large one

MARGIN = 0.02
# Each divides a power of ten, so readings with few decimals fall exactly on the grid.
ROUND_STEPS = ("1", "1.25", "2", "2.5", "5", "10")


@dataclass(frozen=True)
class Class:
    id: int
    share: float
    mean: list[float]
    covariance: list[list[float]]


def describe(model: Model, config: Config) -> list[Class]:
    """The model's classes by id, in the user's units. Covariances include the floor."""
    grid = config.grid
    steps = np.array(grid.steps)
    lower = np.tril_indices(config.dims)
    classes = []
    for class_id, weight, mean, triangle in model.factors():
        factor = np.zeros((config.dims, config.dims))
        factor[lower] = triangle
        factor *= steps[:, None] / 32768
        centre = [_tidy(grid.value(axis, x / 256), steps[axis]) for axis, x in enumerate(mean)]
        classes.append(Class(class_id, weight / model.weight, centre, (factor @ factor.T).tolist()))
    return classes


def _tidy(value: float, step: float) -> float:
    """Without the digits that only floating point put there."""
    return round(value, 7 - math.floor(math.log10(step))) + 0.0


def robust_mean(classes: Sequence[Class]) -> list[float]:
    """The mean without the rare classes: those under a tenth that lie apart from the others.

    A small class within a large one is a slice of the same cloud, and leaving it out would
    pull the mean the other way.
    """
    if not classes:
        return []
    least = min(RARE_SHARE, max(c.share for c in classes) / 2)
    common = [c for c in classes if c.share >= least]
    kept = [c for c in classes if c.share >= least or any(_overlap(c, big) for big in common)]
    return np.average([c.mean for c in kept], axis=0, weights=[c.share for c in kept]).tolist()


def _overlap(small: Class, large: Class) -> bool:
    scale = np.sqrt(np.diag(large.covariance))
    gap = np.subtract(small.mean, large.mean) / scale
    correlation = np.divide(large.covariance, np.outer(scale, scale))
    return bool(gap @ np.linalg.lstsq(correlation, gap, rcond=1e-15)[0] < APART**2)


def to_grid(rows: ArrayLike, config: Config) -> NDArray[np.int32]:
    """`Grid.place` for a table of the mote's features: coordinates, MISSING, TOO_LOW, TOO_HIGH."""
    values = np.asarray(rows, dtype=np.float64).reshape(-1, len(config.own))
    grid = config.own_grid
    points = np.empty(values.shape, np.int32)
    with np.errstate(invalid="ignore", over="ignore"):
        for axis, column in enumerate(values.T):
            places = (column - grid.lows[axis]) / grid.steps[axis] + 0.5
            places[column < grid.lows[axis]] = TOO_LOW
            places[column > grid.highs[axis]] = TOO_HIGH
            places[~np.isfinite(column)] = MISSING
            points[:, axis] = places
    return points


def from_grid(coordinates: ArrayLike, feature: Mapping[str, Any]) -> NDArray[np.float64]:
    """In the feature's units, with the decimals that a grid step earns. NaN for no value."""
    step = (feature["high"] - feature["low"]) / GRID_TOP
    places = np.asarray(coordinates)
    values = np.round(feature["low"] + places * step, -math.floor(math.log10(step))) + 0.0
    return np.where(places <= GRID_TOP, values, np.nan)


def choose_ranges(
    rows: ArrayLike,
    names: Sequence[str],
    given: Mapping[str, Sequence[float]] | None = None,
    owners: NDArray[Any] | None = None,
    room: float = 0,
) -> list[dict[str, Any]]:
    """The features for a Config: each name's `given` (low, high), or a range that fits its column.

    A chosen range has a round grid step and holds every real reading, with `room` times their span
    on either side. `owners` numbers each row's mote, and each mote's rows are in time order.
    """
    values = np.asarray(rows, dtype=np.float64).reshape(-1, len(names))
    owners = np.zeros(len(values), int) if owners is None else owners
    ranges = {name.casefold(): limits for name, limits in (given or {}).items()}
    known = [name.casefold() for name in names]
    for name in given or {}:
        if name.casefold() not in known:
            raise InputError(f"a range is given for {name!r}, which is not a feature")
    features = []
    for name, column in zip(names, values.T, strict=True):
        if name.casefold() in ranges:
            low, high = map(float, ranges[name.casefold()])
            if not -1e150 <= low < high <= 1e150:
                raise InputError(f"the range of {name!r} must run from low to high, within 1e150")
        else:
            read = (np.abs(column) < 1e37) & (owners >= 0)  # beyond a board's floats is no reading
            if not read.any():
                raise InputError(f"{name!r} has no readings to choose a range from")
            low, high = real_extent(column[read], owners[read])
            low, high = _round_range(low - room * (high - low), high + room * (high - low))
        features.append({"name": name, "low": low, "high": high})
    return features


def _round_range(low: float, high: float) -> tuple[float, float]:
    # Doubles must be able to tell neighbouring grid points apart.
    span = max((high - low) * (1 + 2 * MARGIN) or 1.0, abs(low) * 1e-9, 1e-30)
    power = Decimal(10) ** math.floor(math.log10(span / GRID_TOP))
    step = next(s for s in (Decimal(r) * power for r in ROUND_STEPS) if s * GRID_TOP >= span)
    start = (round(Decimal((low + high) / 2) / step / 100) - 82) * 100 * step
    return float(start), float(start + GRID_TOP * step)
