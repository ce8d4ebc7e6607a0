"""Says what each reading means, raises alarms, and decides what the mote's tree may learn.

A reading is measured against three references, each in thousandths of its limit: the site's
classes, the mote's own history, and the step from its recent readings. The score is the largest.
Only the last two raise alarms, so a mote that has always been the odd one out stays quiet.
The tree is what a mote gossips: it learns no reading that is unusual for the mote, or alarmed.
"""

from array import array

from motewise.config import _whole
from motewise.grid import MISSING
from motewise.kernel import const
from motewise.verdict.channels import Channels
from motewise.verdict.gaussian import distance
from motewise.verdict.history import History
from motewise.verdict.site import Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from motewise.birch.tree import CFTree
    from motewise.config import Config
    from motewise.mixture.model import Model

VERDICTS = ("learning", "normal", "changed", "rare", "novel", "missing", "out_of_range", "frozen")
_LEARNING = const(0)
_NORMAL = const(1)
_CHANGED = const(2)
_RARE = const(3)
_NOVEL = const(4)
_MISSING = const(5)
_OUT_OF_RANGE = const(6)
_FROZEN = const(7)

_CLEAR = const(700)  # an alarm holds until scores are below this
SCORE_LIMIT = const(1000)
_FAR = const(1500)  # the history does not follow readings beyond this; a jump this big is sharp
SCORE_TOP = const(999999)

_DAY_S = const(86400)
_GAP_MS = const(600000)  # a silence this long, and four times the usual, is a gap
_SAVE_VERSION = const(1)
_SETTINGS = ("half_life_hours", "persistence", "tolerance_percent", "learning_readings")
_STATE = (
    "verdict",
    "score",
    "alarm",
    "class_id",
    "_ticks_ms",
    "_spare_ms",
    "_pace_ms",  # the usual time between readings
    "_seen",
    "_learned",
    "_calm",  # whether the last reading was learned
    "_pressure",  # up by two for an unusual reading, down by one for a usual one
    "_sharp",  # whether the pressure began with a jump like none before
    "_held_s",  # how long the readings have been shifted, or waiting to prove the sensor
    "_fresh",  # whether the next reading starts the levels afresh
    "_stuck",  # 1 + the axis that has only ever read an absurd value
    "_day_s",
    "_fade_s",
)


class Judge:
    # The last reading's result. `alarm` is 0 or 1, and `class_id` is -1 for none.
    verdict: int
    score: int
    alarm: int
    class_id: int
    _ticks_ms: int
    _spare_ms: int
    _seen: int
    _learned: int
    _calm: int
    _pressure: int
    _sharp: int
    _held_s: int
    _fresh: int
    _stuck: int
    _day_s: int
    _fade_s: int
    _prepared: "Site | None" = None  # a simulated fleet prepares each model once

    def __init__(self, config: "Config", tree: "CFTree") -> None:
        settings = config.settings.get("verdict", {})
        for key in settings:
            if key not in _SETTINGS:
                raise ValueError("verdict has no %s, only %s" % (key, ", ".join(_SETTINGS)))
        self._half_life_s = 3600 * _whole(settings, _SETTINGS[0], 168, 1, 17520)
        self._top = 2 * _whole(settings, _SETTINGS[1], 4, 1, 10000)
        self._percent = _whole(settings, _SETTINGS[2], 100, 25, 1000)
        self._enough = _whole(settings, _SETTINGS[3], 288, 8, 30000)
        # About the distance, times 256, that Gaussian readings pass once in ten million.
        self._limit = (1420 + 56 * config.dims) * self._percent // 100
        self._bounds = []
        for axis, feature in enumerate(config.features):
            low, high = feature["low"], feature["high"]
            below, above = feature.get("alarm_below", low), feature.get("alarm_above", high)
            if not low <= below < above <= high:
                raise ValueError("the alarm limits of %s must be in its range" % feature["name"])
            if below > low or above < high:
                place = config.grid.coordinate
                self._bounds.append((axis, place(axis, below), place(axis, above)))
        self._config = config
        self._tree = tree
        self._site: "Site | None" = None
        self._channels = Channels(config.grid)
        self._history = History(config.dims, self._half_life_s)
        self._work = array("i", self._channels.floors)
        self._reset()

    def _reset(self) -> None:
        for name in _STATE:
            setattr(self, name, 0)
        self.class_id = -1
        self._pace_ms = self._config.interval_ms
        self._history.clear()

    def forget(self) -> None:
        """Drop the mote's history and summary, as after moving it. The site's model stays."""
        self._reset()
        self._tree.clear()

    def adopt(self, model: "Model") -> None:
        site = Judge._prepared
        if not site or site.data != model.data or site.dims != self._config.dims:
            site = Judge._prepared = Site(model, self._config.dims)
        self._site = site
        # A sensor that was stuck from the start has no history to differ from: ask the site.
        for axis in range(site.dims if self._seen else 0):
            reading = self._channels.held(axis)
            if reading >= 0 and self._channels.is_absurd(axis, site.usual(axis, reading)):
                self._stuck = 1 + axis
                self._tree.clear()

    def observe(self, point: "array[int]", ticks_ms: int) -> None:
        """Judge a reading, and then learn it if it should be."""
        channels = self._channels
        history = self._history
        calm = self._calm
        self._calm = 0
        self.class_id = -1
        self.score = SCORE_TOP
        if max(point) >= MISSING:
            self.verdict = _MISSING if max(point) == MISSING else _OUT_OF_RANGE
            self._press(SCORE_TOP)
            return
        if self._stuck and channels.held(self._stuck - 1) != point[self._stuck - 1]:
            self._reset()
        if not self._seen:
            channels.start(point)
            channels.expect(0, self._pace_ms, True)
            self._ticks_ms = ticks_ms
            calm = 0
        elapsed_s = self._elapse(ticks_ms)
        step = channels.follow(point, history.shape, 0 if self._fresh else self._seen, calm)
        self._fresh = 0
        if self._seen < 256:
            self._seen += 1
        if self._stuck or (channels.frozen and self._learned):
            channels.blame_sensor()
            history.come_home()
            self.verdict = _FROZEN
            self.score = SCORE_TOP
            self._pressure = self._top
            self.alarm = self._fresh = 1
            return

        step = step * 100 // self._percent
        own = far = 0
        learning = self._learned < self._enough
        if not learning:
            own = distance(history.shape, history.moments, point, self._work, len(point))
            own = own * SCORE_LIMIT // self._limit
            if step >= _CLEAR or own >= _CLEAR or self._held_s:
                step = self._wear_off(step, own, elapsed_s)
        elif self._learned < 8:
            self._fresh = step >= SCORE_LIMIT  # there is nothing yet to have jumped from
            step = 0
        unusual = own if own > step else step
        for axis, below, above in self._bounds:
            if not below <= point[axis] <= above:
                unusual = max(unusual, SCORE_LIMIT)

        verdict = _NORMAL if unusual < SCORE_LIMIT else _NOVEL
        site = self._site
        if site:
            far = site.place(point, self._limit) * SCORE_LIMIT // self._limit
            self.class_id = site.class_id
            if site.class_id < 0:
                verdict = _NOVEL
            elif unusual >= SCORE_LIMIT:
                verdict = _CHANGED
            elif site.rare:
                verdict = _RARE
        self.score = score = min(far if far > unusual else unusual, SCORE_TOP)
        self.verdict = _LEARNING if learning and score < 2 * _FAR else verdict

        if self._pressure or unusual >= SCORE_LIMIT:
            self._suspect(point, elapsed_s, own, step, unusual)
        if self.alarm or unusual >= SCORE_LIMIT or not self._seen:
            return
        if self._learned or self._is_trusted(elapsed_s):
            self._learn(point, elapsed_s)

    def _elapse(self, ticks_ms: int) -> int:
        """Whole seconds since the last reading. A gap counts as a short one, and hides no jump."""
        elapsed_ms = (ticks_ms - self._ticks_ms) & 0x3FFFFFFF
        self._ticks_ms = ticks_ms
        if elapsed_ms > _GAP_MS:
            longest_ms = min(max(4 * self._pace_ms, _GAP_MS), 1000 * _DAY_S)
            if elapsed_ms > longest_ms:
                elapsed_ms = longest_ms
                self._fresh = 1
        self._pace_ms += (elapsed_ms - self._pace_ms) >> 4
        elapsed_ms += self._spare_ms
        self._spare_ms = elapsed_ms % 1000
        return elapsed_ms // 1000

    def _wear_off(self, step: int, own: int, elapsed_s: int) -> int:
        """A jump says less as time passes; a sharp one lasts longer the more the mote has seen."""
        if step < _CLEAR and own < _FAR:
            self._held_s = 0
            return step
        halved_s = 1800 + (self._history.age_s() >> 4 if self._sharp else 0)
        worn = (step << 6) // (64 + (self._held_s << 6) // halved_s)
        if self.alarm and self._held_s < 0x400000:
            self._held_s += elapsed_s
        # Once the history has told the story for a while, the way back must not seem a jump.
        self._fresh = worn < _CLEAR if own < _FAR else self._held_s > 1800
        return worn

    def _suspect(self, point: "array[int]", elapsed_s: int, own: int, step: int, score: int) -> None:
        """Weigh a reading that is unusual, or follows one that was."""
        channels = self._channels
        history = self._history
        was_alarmed = self.alarm
        if not self._pressure:
            self._sharp = step >= _FAR and channels.jumped_sharply()
        self._press(score)
        if self._learned < self._enough:
            # While learning, what comes and stays is how things are here, unless it is stuck.
            if self.alarm and score == step >= _CLEAR and not channels.is_stuck():
                channels.note_step(True)
                self.alarm = self._pressure = 0
                self._fresh = 1
            return
        if self.alarm and not self._sharp:
            if history.age_s() < _DAY_S and own < 4000:
                history.take(point, channels.floors, elapsed_s, 0, 1)  # it may be the first dawn
            elif own < _FAR and step < _CLEAR:
                history.take(point, channels.floors, elapsed_s, 0, 4)  # or the weather
        if not self.alarm:
            history.come_home()
        elif not was_alarmed:
            channels.note_step(False)
        elif own >= _CLEAR and history.stay_away(point, elapsed_s, self.class_id < 0):
            self.forget()

    def _press(self, score: int) -> None:
        if score >= SCORE_LIMIT:
            self._pressure = min(self._pressure + 2, self._top)
            self.alarm |= self._pressure == self._top
        elif score < _CLEAR or not self.alarm:
            self._pressure -= 1
            self.alarm &= self._pressure > 0

    def _is_trusted(self, elapsed_s: int) -> bool:
        """Whether to begin learning. A sensor that never moves first waits for the site's word."""
        self._held_s += elapsed_s
        wait_s = min(self._config.epoch_ms // 333, 3600)
        if self._fresh or (self._channels.unproven and (self._seen < 8 or self._held_s < wait_s)):
            return False
        self._held_s = 0
        return True

    def _learn(self, point: "array[int]", elapsed_s: int) -> None:
        channels = self._channels
        history = self._history
        self._tree.learn(point)
        self._calm = 1
        count = 0
        if self._learned < self._enough:
            self._learned = count = self._learned + 1
            if count >= 24 and history.age_s() >= _DAY_S:
                self._learned = self._enough
        if history.take(point, channels.floors, elapsed_s, count, 1):
            channels.expect(history.age_s(), self._pace_ms, self._learned < self._enough)
        self._fade_s += elapsed_s
        if self._fade_s >= self._half_life_s >> 4:
            self._fade_s = min(self._fade_s - (self._half_life_s >> 4), self._half_life_s)
            self._tree.fade()
        self._day_s += elapsed_s
        if self._day_s >= _DAY_S:
            self._day_s = 0
            channels.end_day(256 - 256 * 63000 // (self._half_life_s + 63000))

    def _arrays(self) -> "list[array[int]]":
        history = self._history
        channels = self._channels
        return [history.words, history.moments, history.shape, channels.tally] + channels.each

    def save(self) -> bytes:
        """All that the judge knows, but for the model and the tree."""
        state = array("i", [_SAVE_VERSION] + [getattr(self, name) for name in _STATE])
        return b"".join([bytes(words) for words in [state] + self._arrays()])

    def restore(self, data: bytes) -> bool:
        """Take up what `save` gave. False, with nothing changed, for another version or size."""
        if len(data) != len(self.save()) or data[0] != _SAVE_VERSION:
            return False
        saved = array("i", data)
        at = 1
        for name in _STATE:
            setattr(self, name, saved[at])
            at += 1
        for words in self._arrays():
            words[:] = saved[at : at + len(words)]
            at += len(words)
        return True
