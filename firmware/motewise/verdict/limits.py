"""Hard limits, which the user sets and nothing learns."""

from __future__ import annotations

from array import array
from typing import TypeAlias

from motewise.base.config import Config

Limits: TypeAlias = list[tuple[int, int, int]]  # axis, and the least and greatest coordinate


def read_limits(config: Config) -> Limits:
    limits = []
    for axis, feature in enumerate(config.features):
        low, high = feature["low"], feature["high"]
        below, above = feature.get("alarm_below", low), feature.get("alarm_above", high)
        if not low <= below < above <= high:
            raise ValueError("the alarm limits of %s must be in its range" % feature["name"])
        if below > low or above < high:
            place = config.grid.coordinate
            limits.append((axis, place(axis, below), place(axis, above)))
    return limits


def is_beyond(limits: Limits, point: array[int]) -> bool:
    for limit in limits:  # noqa: SIM110  (a generator would allocate)
        if not limit[1] <= point[limit[0]] <= limit[2]:
            return True
    return False
