"""Says what each reading means, and has the mote's tree learn those that it should."""

from __future__ import annotations

from array import array

from motewise.base.config import Config, _whole
from motewise.base.grid import MISSING
from motewise.base.kernel import const
from motewise.birch.tree import CFTree
from motewise.mixture.model import Model
from motewise.verdict.channels import held, is_absurd, new_channels
from motewise.verdict.gaussians import new_table, site_table, usual
from motewise.verdict.rules import decide, new_state, reset

VERDICTS = ("learning", "normal", "changed", "rare", "novel", "missing", "out_of_range", "frozen")
SCORE_LIMIT = const(1000)  # from here up, a reading is unusual
SCORE_TOP = const(999999)
HALF_LIFE_HOURS = const(168)

# Words of the state, and what `decide` returns, as rules.py has them.
_VERDICT = const(0)
_SCORE = const(1)
_ALARM = const(2)
_STUCK = const(3)
_SEEN = const(4)
_SETTINGS_AT = const(28)
_CLASS = const(8)
_LEARN = const(1)
_LEARN_AND_FADE = const(2)
_CLEAR_TREE = const(3)

_SAVE_VERSION = const(1)
_SETTINGS = ("half_life_hours", "persistence", "tolerance_percent", "learning_readings")


class Judge:
    """`verdict`, `score`, `alarm` (0 or 1) and `class_id` (-1: none) are the last reading's."""

    _prepared = b"", 0, array("i", [0])  # a simulated fleet prepares each model once

    def __init__(self, config: Config, tree: CFTree) -> None:
        settings = config.settings.get("verdict", {})
        for key in settings:
            if key not in _SETTINGS:
                raise ValueError("verdict has no %s, only %s" % (key, ", ".join(_SETTINGS)))
        self._state = new_state(
            config.dims,
            3600 * _whole(settings, _SETTINGS[0], HALF_LIFE_HOURS, 1, 17520),
            _whole(settings, _SETTINGS[1], 4, 1, 10000),
            _whole(settings, _SETTINGS[2], 100, 25, 1000),
            _whole(settings, _SETTINGS[3], 288, 16, 30000),
            config.interval_ms,
            config.epoch_ms,
        )
        self._bounds = []
        for axis, feature in enumerate(config.features):
            low, high = feature["low"], feature["high"]
            below, above = feature.get("alarm_below", low), feature.get("alarm_above", high)
            if not low <= below < above <= high:
                raise ValueError("the alarm limits of %s must be in its range" % feature["name"])
            if below > low or above < high:
                place = config.grid.coordinate
                self._bounds.append((axis, place(axis, below), place(axis, above)))
        self._dims = config.dims
        self._tree = tree
        self._channels = new_channels(config.grid)
        self._history = new_table(config.dims)
        self._work = array("i", [0] * (_CLASS + 1))
        self._use(array("i", [0]))
        self.verdict = self.score = self.alarm = 0
        self.class_id = -1
        self.point = array("i", [MISSING] * config.dims)

    def _use(self, site: array[int]) -> None:
        self._site = site
        self._arrays = self._state, self._channels, self._history, site, self._work

    def _is_beyond_bounds(self, point: array[int]) -> bool:
        for bound in self._bounds:  # noqa: SIM110  (a generator would allocate)
            if not bound[1] <= point[bound[0]] <= bound[2]:
                return True
        return False

    def observe(self, point: array[int], ticks_ms: int) -> None:
        """Judge a reading, and then learn it if it should be."""
        self.point = point
        least = SCORE_LIMIT if self._bounds and self._is_beyond_bounds(point) else 0
        task = decide(self._arrays, point, ticks_ms, least)
        self.verdict = self._state[_VERDICT]
        self.score = self._state[_SCORE]
        self.alarm = self._state[_ALARM]
        self.class_id = (self._work[_CLASS] >> 1) - 1
        if task == _LEARN:
            self._tree.learn(point)
        elif task == _LEARN_AND_FADE:
            self._tree.learn(point)
            self._tree.fade()
        elif task == _CLEAR_TREE:
            self._tree.clear()
        elif task:
            self._ask_site()

    def forget(self) -> None:
        """Drop the mote's history and summary, as after moving it. The site's model stays."""
        reset(self._state)
        self._tree.clear()
        self.verdict = self.score = self.alarm = 0

    def adopt(self, model: Model) -> None:
        if Judge._prepared[:2] != (model.data, self._dims):
            Judge._prepared = model.data, self._dims, site_table(model, self._dims)
        self._use(Judge._prepared[2])
        if self._state[_SEEN] >= 8:
            self._ask_site()

    def _ask_site(self) -> None:
        """A sensor that was stuck from the start has no history to differ from."""
        for axis in range(self._dims):
            reading = held(self._channels, axis)
            if reading >= 0 and is_absurd(
                self._channels, axis, usual(self._site, self._dims, axis, reading)
            ):
                self._state[_STUCK] = 1 + axis
                self._tree.clear()

    def save(self) -> bytes:
        """All that the judge knows, but for its settings, the model and the tree."""
        words = self._state[:_SETTINGS_AT] + self._channels + self._history
        return bytes((_SAVE_VERSION,)) + bytes(words)

    def restore(self, data: bytes) -> bool:
        """Take up what `save` gave. False, with nothing changed, for another version or size."""
        if len(data) != len(self.save()) or data[0] != _SAVE_VERSION:
            return False
        words = array("i", data[1:])
        self._state[:_SETTINGS_AT] = words[:_SETTINGS_AT]
        self._channels[:] = words[_SETTINGS_AT : -len(self._history)]
        self._history[:] = words[-len(self._history) :]
        self.verdict, self.score, self.alarm = words[:3]
        return True
