"""A mote's settings, as the host tool writes them to a board and the simulator hands them over."""

from __future__ import annotations

from binascii import crc32
from typing import Any, TypeAlias

from motewise.base.clock import ROUND
from motewise.base.grid import Grid
from motewise.base.kernel import const

Feature: TypeAlias = dict[str, Any]

CONFIG_VERSION = const(1)
MAX_FEATURES = const(8)  # of a mote, and of the site's model
MAX_FLEET_FEATURES = const(16)
MAX_CLASSES = const(32)
MAX_EPOCH_MS = const(172800000)
_MAX_EPOCH_ROUNDS = const(2000000)  # so that ages and leases, up to twice this, fit 32 bits


def whole(settings: dict[str, Any], key: str, default: int, low: int, high: int) -> int:
    value = settings.get(key, default)
    if not isinstance(value, int) or not low <= value <= high:
        raise ValueError(
            "%s must be a whole number from %d to %d, not %r" % (key, low, high, value)
        )
    return value


def default_entries(dims: int) -> int:
    return 32 if dims <= 2 else 40


def choice(settings: dict[str, Any], key: str, *choices: str) -> str:
    value = settings.get(key, choices[0])
    if value not in choices:
        raise ValueError("%s must be one of %s, not %r" % (key, ", ".join(choices), value))
    return value


def _axis(feature: Feature) -> str:
    """Five digits come out alike in single and double precision."""
    return "%s %.4e %.4e\n" % (feature["name"], feature["low"], feature["high"])


def feature_key(feature: Feature) -> int:
    """Names a feature and its range on the air, so that motes need no common list of them."""
    return crc32(_axis(feature).encode()) & 0xFFFF


def _grid(features: list[Feature]) -> Grid:
    return Grid([(feature["low"], feature["high"]) for feature in features])


class Config:
    """Checked settings. Only `features` is required, and motes may share one Config.

    A feature is {"name", "low", "high"}, with "own": false if this mote lacks it, and
    "model": false if the site's model does. `features`, `names`, `dims` and `grid` are the model's;
    `own` and its like are the mote's, with the model's first. A mote is `in_model` if it has all of
    those.

    The parts that have settings of their own (`verdict`, `pens`, `device`) read and check the
    section of that name in `settings`.
    """

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        whole(settings, "version", CONFIG_VERSION, 1, CONFIG_VERSION)
        self.known: list[Feature] = settings["features"]
        self.features = [feature for feature in self.known if feature.get("model", True)]
        others = [feature for feature in self.known if feature not in self.features]
        self.own = [feature for feature in self.features + others if feature.get("own", True)]
        self.dims = len(self.features)
        self.in_model = self.own[: self.dims] == self.features
        for count in self.dims, len(self.own):
            if not 1 <= count <= MAX_FEATURES:
                raise ValueError("a mote takes 1 to %d features, not %d" % (MAX_FEATURES, count))
        for feature in self.known:
            if not feature["low"] < feature["high"]:
                raise ValueError("the range of %s must run from low to high" % feature["name"])
        self.own_keys = [feature_key(feature) for feature in self.own]
        self.names: list[str] = [feature["name"] for feature in self.features]
        self.grid = _grid(self.features)
        self.own_grid = self.grid if self.own == self.features else _grid(self.own)

        self.mode = choice(settings, "mode", "gossip", "alone", "pens")
        self.power = choice(settings, "power", "mains", "battery")
        self.model = choice(settings, "model", "gaussian", "kmeans")
        self.schedule = choice(settings, "schedule", "funnel", "diffuse")
        self.classes = whole(settings, "classes", 3, 1, MAX_CLASSES)
        self.entries = whole(settings, "entries", default_entries(self.dims), 4, 256)
        self.fleet_size = whole(settings, "fleet_size", 0, 0, 131071)
        self.round_ms = whole(settings, "round_ms", 1000, 50, 60000)
        self.epoch_ms = whole(settings, "epoch_ms", 600000, 2 * self.round_ms, MAX_EPOCH_MS)
        self.period = min(self.epoch_ms * ROUND // self.round_ms, _MAX_EPOCH_ROUNDS * ROUND)
        self.interval_ms = whole(settings, "interval_ms", 60000, 1, 86400000)

        axes = "".join([_axis(feature) for feature in self.features])
        rules = "%s %s %d %d" % (self.mode, self.schedule, self.classes, self.round_ms)
        self.trailer_tag = b""  # names a summary of the user's own (mixture/trailer.py)
        if "summary" in settings:
            kind = " %s %s" % (settings["summary"], settings.get("summary_crc"))
            self.trailer_tag = (crc32(kind.encode()) & 0xFFFF).to_bytes(2, "big")
            rules += kind
        # A saved summary needs the same axes; a neighbour needs the same rules too.
        self.summary_tag = crc32(axes.encode()).to_bytes(4, "big")
        self.fingerprint = (crc32((axes + rules).encode()) & 0xFFFF).to_bytes(2, "big")
