"""What the config's `verdict` and hard limits set in a judge's state."""

from __future__ import annotations

from array import array

from motewise.base.config import Config, whole
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.verdict.layout import *

HALF_LIFE_HOURS = const(168)

_KEYS = ("half_life_hours", "persistence", "tolerance_percent", "learning_readings")


@seldom
def configure(w: array[int], config: Config) -> None:
    settings = config.settings.get("verdict", {})
    for key in settings:
        if key not in _KEYS:
            raise ValueError("verdict has no %s, only %s" % (key, ", ".join(_KEYS)))
    w[HALF_LIFE_S] = 3600 * whole(settings, _KEYS[0], HALF_LIFE_HOURS, 1, 17520)
    w[FULL] = 2 * whole(settings, _KEYS[1], 4, 1, 10000)
    w[PERCENT] = whole(settings, _KEYS[2], 100, 25, 1000)
    w[ENOUGH] = whole(settings, _KEYS[3], 288, 16, 30000)
    # About the distance, times 256, that Gaussian readings pass once in ten million.
    w[REACH] = (1420 + 56 * len(config.own)) * w[PERCENT] // 100
    w[INTERVAL_MS] = config.interval_ms
    w[WAIT_S] = min(3 * (config.epoch_ms // 1000), DAY_S, w[HALF_LIFE_S])
    w[QUORUM] = max(w[QUORUM], 3)
    w[MODEL_END] = FIRST_CHANNEL + config.dims * CHANNEL_WORDS if config.in_model else 0
    at = FIRST_CHANNEL
    for axis, feature in enumerate(config.own):
        low, high = feature["low"], feature["high"]
        below, above = feature.get("alarm_below", low), feature.get("alarm_above", high)
        if not low <= below < above <= high:
            raise ValueError("the alarm limits of %s must be in its range" % feature["name"])
        w[at + BELOW] = config.own_grid.coordinate(axis, below)
        w[at + ABOVE] = config.own_grid.coordinate(axis, above)
        # In 32nds of the range, with a cut that no round range is near: a board's single
        # precision must give the same.
        zero = int(32 * low / (low - high) + 1024.43) - 1024
        w[at + ZERO] = SIGNED + 512 * min(max(zero, -1024), 1024)
        at += CHANNEL_WORDS
    w[END] = at
