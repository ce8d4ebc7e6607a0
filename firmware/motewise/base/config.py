"""A mote's settings, as the host tool writes them to a board and the simulator hands them over."""

from __future__ import annotations

from binascii import crc32
from typing import Any

from motewise.base.clock import ROUND
from motewise.base.grid import Grid
from motewise.base.kernel import const

CONFIG_VERSION = const(1)
MAX_FEATURES = const(8)
MAX_CLASSES = const(32)
MAX_EPOCH_MS = const(172800000)
_MAX_EPOCH_ROUNDS = const(2000000)  # so that ages and leases, up to twice this, fit 32 bits


def _whole(settings: dict[str, Any], key: str, default: int, low: int, high: int) -> int:
    value = settings.get(key, default)
    if not isinstance(value, int) or not low <= value <= high:
        raise ValueError(
            "%s must be a whole number from %d to %d, not %r" % (key, low, high, value)
        )
    return value


def default_entries(dims: int) -> int:
    return 32 if dims <= 2 else 40


def _choice(settings: dict[str, Any], key: str, *choices: str) -> str:
    value = settings.get(key, choices[0])
    if value not in choices:
        raise ValueError("%s must be one of %s, not %r" % (key, ", ".join(choices), value))
    return value


class Config:
    """Checked settings. Only `features` is required, and motes may share one Config.

    A feature is {"name", "low", "high"}. The parts that have settings of their own (`verdict`,
    `pens`, `device`) read and check the section of that name in `settings`.
    """

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        _whole(settings, "version", CONFIG_VERSION, 1, CONFIG_VERSION)
        self.features: list[dict[str, Any]] = settings["features"]
        self.dims = len(self.features)
        if not 1 <= self.dims <= MAX_FEATURES:
            raise ValueError("a mote takes 1 to %d features, not %d" % (MAX_FEATURES, self.dims))
        for feature in self.features:
            if not feature["low"] < feature["high"]:
                raise ValueError("the range of %s must run from low to high" % feature["name"])
        self.names: list[str] = [feature["name"] for feature in self.features]
        self.grid = Grid([(feature["low"], feature["high"]) for feature in self.features])

        self.mode = _choice(settings, "mode", "gossip", "alone", "pens")
        self.power = _choice(settings, "power", "mains", "battery")
        self.model = _choice(settings, "model", "gaussian", "kmeans")
        self.schedule = _choice(settings, "schedule", "funnel", "diffuse")
        self.classes = _whole(settings, "classes", 3, 1, MAX_CLASSES)
        self.entries = _whole(settings, "entries", default_entries(self.dims), 4, 256)
        self.fleet_size = _whole(settings, "fleet_size", 0, 0, 131071)
        self.round_ms = _whole(settings, "round_ms", 1000, 50, 60000)
        self.epoch_ms = _whole(settings, "epoch_ms", 600000, 2 * self.round_ms, MAX_EPOCH_MS)
        self.period = min(self.epoch_ms * ROUND // self.round_ms, _MAX_EPOCH_ROUNDS * ROUND)
        self.interval_ms = _whole(settings, "interval_ms", 60000, 1, 86400000)

        # Five digits come out alike in single and double precision.
        axes = "".join(["%s %.4e %.4e\n" % (f["name"], f["low"], f["high"]) for f in self.features])
        rules = "%s %s %d %d" % (self.mode, self.schedule, self.classes, self.round_ms)
        # A saved summary needs the same axes; a neighbour needs the same rules too.
        self.summary_tag = crc32(axes.encode()).to_bytes(4, "big")
        self.fingerprint = (crc32((axes + rules).encode()) & 0xFFFF).to_bytes(2, "big")
