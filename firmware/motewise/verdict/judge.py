"""Says what each reading means, and has the mote's tree learn those that it should."""

from __future__ import annotations

from array import array

from motewise.base.config import Config, _whole
from motewise.base.grid import MISSING
from motewise.base.kernel import const
from motewise.birch.entries import Entries
from motewise.mixture.model import Model
from motewise.verdict.beginning import FEW, new_channels, reset
from motewise.verdict.classes import site_table, usual
from motewise.verdict.decide import CLEAR_TREE, LEARN, LEARN_AND_FADE, decide
from motewise.verdict.faults import held, is_absurd
from motewise.verdict.gaussians import LABEL, new_table
from motewise.verdict.layout import *
from motewise.verdict.limits import is_beyond, read_limits

VERDICTS = ("learning", "normal", "changed", "rare", "novel", "missing", "out_of_range", "frozen")
HALF_LIFE_HOURS = const(168)

_SAVE_VERSION = const(1)
_KEYS = ("half_life_hours", "persistence", "tolerance_percent", "learning_readings")


def _new_state(config: Config) -> array[int]:
    settings = config.settings.get("verdict", {})
    for key in settings:
        if key not in _KEYS:
            raise ValueError("verdict has no %s, only %s" % (key, ", ".join(_KEYS)))
    state = array("i", [0] * STATE_WORDS)
    state[AXES] = config.dims
    state[HALF_LIFE_S] = 3600 * _whole(settings, _KEYS[0], HALF_LIFE_HOURS, 1, 17520)
    state[FULL] = 2 * _whole(settings, _KEYS[1], 4, 1, 10000)
    state[PERCENT] = _whole(settings, _KEYS[2], 100, 25, 1000)
    state[ENOUGH] = _whole(settings, _KEYS[3], 288, 16, 30000)
    # About the distance, times 256, that Gaussian readings pass once in ten million.
    state[REACH] = (1420 + 56 * config.dims) * state[PERCENT] // 100
    state[INTERVAL_MS] = config.interval_ms
    state[WAIT_S] = min(3 * (config.epoch_ms // 1000), DAY_S, state[HALF_LIFE_S])
    return state


class Judge:
    """`verdict`, `score`, `alarm` (0 or 1) and `class_id` (-1: none) are the last reading's."""

    _prepared = b"", 0, array("i", [0])  # a simulated fleet prepares each model once

    def __init__(self, config: Config, tree: Entries) -> None:
        self._state = _new_state(config)
        self._limits = read_limits(config)
        self._dims = config.dims
        self._tree = tree
        self._channels = new_channels(config.grid)
        self._history = new_table(config.dims)
        self._work = array("i", [0] * (LABEL + 1))
        self._use(array("i", [0]))
        self.point = array("i", [MISSING] * config.dims)

    def _use(self, site: array[int]) -> None:
        self._site = site
        self._arrays = self._state, self._channels, self._history, site, self._work

    @property
    def verdict(self) -> int:
        return self._state[VERDICT]

    @property
    def score(self) -> int:
        return self._state[SCORE]

    @property
    def alarm(self) -> int:
        return self._state[ALARM]

    @property
    def class_id(self) -> int:
        return (self._work[LABEL] >> 1) - 1

    def observe(self, point: array[int], ticks_ms: int) -> int:
        """Judge a reading, and then learn it if it should be. Returns the alarm."""
        self.point = point
        least = SCORE_LIMIT if self._limits and is_beyond(self._limits, point) else 0
        task = decide(self._arrays, point, ticks_ms, least)
        if task == LEARN:
            self._tree.learn(point)
        elif task == LEARN_AND_FADE:
            self._tree.learn(point)
            self._tree.fade()
        elif task == CLEAR_TREE:
            self._tree.clear()
        elif task:
            self._ask_site()
        return self._state[ALARM]

    def forget(self) -> None:
        """Drop the mote's history and summary, as after moving it. The site's model stays."""
        reset(self._state)
        self._tree.clear()

    def adopt(self, model: Model) -> None:
        if Judge._prepared[:2] != (model.data, self._dims):
            Judge._prepared = model.data, self._dims, site_table(model, self._dims)
        self._use(Judge._prepared[2])
        if self._state[SEEN] >= FEW:
            self._ask_site()

    def _ask_site(self) -> None:
        """A sensor that was stuck from the start has no history to differ from."""
        for axis in range(self._dims):
            reading = held(self._channels, axis)
            if reading >= 0 and is_absurd(
                self._channels, axis, usual(self._site, self._dims, axis, reading)
            ):
                self._state[STUCK] = 1 + axis
                self._tree.clear()

    def save(self) -> bytes:
        """All that the judge knows, but for its settings, the model and the tree."""
        words = self._state[:SETTINGS] + self._channels + self._history
        return bytes((_SAVE_VERSION,)) + bytes(words)

    def restore(self, data: bytes) -> bool:
        """Take up what `save` gave. False, with nothing changed, for another version or size."""
        if len(data) != len(self.save()) or data[0] != _SAVE_VERSION:
            return False
        words = array("i", data[1:])
        self._state[:SETTINGS] = words[:SETTINGS]
        self._channels[:] = words[SETTINGS : -len(self._history)]
        self._history[:] = words[-len(self._history) :]
        return True
