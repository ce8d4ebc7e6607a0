"""The `pens` section of a mote's config. It needs no kernels, so the host can check it quickly."""

from __future__ import annotations

from typing import Any

from motewise.base.config import Config
from motewise.base.grid import GRID_TOP
from motewise.base.kernel import const

EPS_STEPS = const(4)  # a fleet's points are placed to a quarter of eps
_KEYS = ("eps", "min_points", "max_points")


class Settings:
    """`eps` is in the features' own units: one number, or one for each feature by its name.

    Here it is kept in steps of the mote's grid, for each axis. Raises ValueError.
    """

    def __init__(self, config: Config) -> None:
        section = config.settings.get("pens") or {}
        for key in section:
            if key not in _KEYS:
                raise ValueError("pens has no setting %s; it has %s" % (key, ", ".join(_KEYS)))
        self.min_points = whole(section.get("min_points"), "min_points", 1, 100000000)
        self.max_points = whole(section.get("max_points", 400), "max_points", 16, 4096)
        given: Any = section.get("eps")
        if not isinstance(given, dict):
            given = dict.fromkeys(config.names, given)
        if sorted(given) != sorted(config.names):
            raise ValueError("pens.eps must name each of %s" % ", ".join(config.names))
        self.eps: list[int] = []
        for name, step in zip(config.names, config.grid.steps):
            eps = given[name]
            least = EPS_STEPS * step
            if type(eps) not in (int, float) or not least <= eps < 1e30:
                raise ValueError(
                    "pens.eps must be a number from %g up for %s, not %r" % (least, name, eps)
                )
            self.eps.append(int(min(eps / step, 16 * GRID_TOP) + 0.5))


def whole(value: object, key: str, low: int, high: int) -> int:
    if type(value) is not int or not low <= value <= high:
        raise ValueError(
            "pens.%s must be a whole number from %d to %d, not %r" % (key, low, high, value)
        )
    return value
