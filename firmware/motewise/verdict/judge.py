"""Says what each reading means, and has the mote's tree learn those that it should."""

from __future__ import annotations

from array import array
from binascii import crc32
from collections.abc import Callable
from struct import pack, unpack_from

from motewise.base.config import Config, whole
from motewise.base.grid import GRID_TOP, MISSING
from motewise.base.kernel import const
from motewise.base.saved import Piece, Saved, load_words
from motewise.birch.entries import Entries
from motewise.mixture.model import Model
from motewise.mixture.pool import QUANTA
from motewise.verdict.adoption import accept, relearn
from motewise.verdict.beginning import FEW
from motewise.verdict.causes import (
    AXIS_FORMAT,
    BEGAN,
    CAUSE_BYTES,
    CAUSE_FORMAT,
    CLEARED,
    REASONS,
    WAS_ADOPTED,
    Cause,
    band,
)
from motewise.verdict.classes import site_table, usual
from motewise.verdict.days import HOURS, set_clock, try_hours
from motewise.verdict.decide import ASK_SITE, LEARN_AND_FADE, decide
from motewise.verdict.faults import freeze, is_absurd
from motewise.verdict.gaussians import LABEL
from motewise.verdict.history import remember
from motewise.verdict.layout import *
from motewise.verdict.neighbours import VOTE_WORDS, note_value
from motewise.verdict.tick import start_tick, tick
from motewise.verdict.voices import compare_clocks, note_voice

VERDICTS = (
    "learning", "normal", "changed", "rare", "novel", "missing", "out_of_range", "frozen", "apart",
)  # fmt: skip
HALF_LIFE_HOURS = const(168)

_SAVE_VERSION = const(2)
_KEYS = ("half_life_hours", "persistence", "tolerance_percent", "learning_readings")
_NO_CLOCK = const(0xFFFF)
_SLOW_PACE_MS = const(450000)  # from which every reading is a tick
_LARGE_QUORUM = const(6)  # as a mote may hear only a corner of a large site
_SHOWN_LINKS = const(3)


class Judge:
    """Call `observe` with each reading, and then `step` if it is `busy`.

    `causes` are those that are on, as they began, the gravest first. `on_change(event, cause)`
    hears of each beginning and end, and `on_news()` when the neighbours should be sent `news`.
    """

    _prepared = b"", 0, array("i", [0])  # a simulated fleet prepares each model once
    _work = array("i", bytes(4 * VOTE_WORDS))  # nothing in it outlasts a step

    def __init__(self, config: Config, tree: Entries) -> None:
        dims = len(config.own)
        end = FIRST_CHANNEL + dims * CHANNEL_WORDS
        self.state = array("i", bytes(4 * (end + dims * dims * PAIR_WORDS)))
        self.diaries = [array("i", bytes(4 * DIARY_WORDS)) for _ in range(dims)]
        self.point = array("i", [MISSING] * dims)
        self.causes: list[Cause] = []
        self.on_change: Callable[[int, Cause], object] | None = None
        self.on_news: Callable[[], object] | None = None
        self._config = config
        self._tree = tree
        self._site = array("i", [0])
        self._found = array("i", bytes(4 * LABEL + 4))
        self._fits: array[int] | None = None
        self._credit = 0  # of frames: news that is early takes the place of the next
        self._configure()

    def _configure(self) -> None:
        config, w = self._config, self.state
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

    # The last reading

    @property
    def verdict(self) -> int:
        return self.state[VERDICT]

    @property
    def score(self) -> int:
        return self.state[SCORE]

    @property
    def alarm(self) -> int:
        return self.state[ALARM]

    @property
    def class_id(self) -> int:
        """-1 for none."""
        return (self._found[LABEL] >> 1) - 1

    @property
    def busy(self) -> int:
        return self.state[DUE]

    def describe(self, reason: int, axis: int) -> Cause:
        """As things stand now. For a limit, what was expected is the limit."""
        w, at = self.state, FIRST_CHANNEL + axis * CHANNEL_WORDS
        centre, width = band(w, at, 1 << reason)
        low, centre, high = [min(max(centre + side, 0), GRID_TOP) for side in (-width, 0, width)]
        if not w[at + LEARNED]:
            low = centre = high = MISSING
        return (
            reason,
            axis,
            w[at + NOW],
            w[at + BELOW + reason] if reason < 2 else centre,
            low,
            high,
        )

    def predictors(self, axis: int) -> list[bytes]:
        """The ids of the neighbours that predict a feature best, at this time of day."""
        d = self.diaries[axis]
        links = [
            (d[link + LINK_SPREADS + d[PART]], pack(">i", d[link + NAME]))
            for link in range(FIRST_LINK, DIARY_WORDS, LINK_WORDS)
            if d[link + LINK_SPREADS + d[PART]] & COUNT_MASK >= DAY // PARTS
            and d[link + QUIET] < DAY
        ]
        return [name for _, name in sorted(links)[:_SHOWN_LINKS]]

    # Readings and time

    def observe(self, point: array[int], ticks_ms: int) -> None:
        """Judge a reading, and then learn it if it should be."""
        if self.state[DUE]:
            self.step()
        self.point = point
        task = decide(self.state, self._site, self._found, point, ticks_ms)
        if task == ASK_SITE:
            self._ask_site()
        elif task:
            self._tree.learn(point)
            if task == LEARN_AND_FADE:
                self._tree.fade()

    def step(self) -> None:
        w = self.state
        due = w[DUE]
        if due & DUE_BEAT:
            remember(w)
        if due & DUE_TICK:
            self._tick()
            self._credit = min(self._credit + 1, 1)
        if w[DUE] & DUE_TELLING:
            self._tell()
        w[DUE] = 0
        if due & (DUE_TICK | DUE_NEWS) and self._credit >= (0 if due & DUE_NEWS else 1):
            self._credit -= 1
            if self.on_news:
                self.on_news()

    def _tick(self) -> None:
        w = self.state
        after_gap = not w[SPAN]
        start_tick(w)
        if w[UNSURE]:
            self._seek_the_time()
        at = FIRST_CHANNEL
        for diary in self.diaries:
            if tick(w, at, diary, self._work, after_gap):
                if at < w[MODEL_END]:
                    self._tree.clear()
                relearn(w, at, diary)
            if w[at + ON] & FOR_NEIGHBOURS and not IS_MISSING <= w[VERDICT] <= IS_FROZEN:
                w[VERDICT] = IS_APART
            at += CHANNEL_WORDS

    def _seek_the_time(self) -> None:
        """With no neighbour that knows it, a day's readings tell how long the mote was off."""
        w = self.state
        if not self._fits or w[UNSURE] == DAY:
            self._fits = array("i", bytes(4 * HOURS))
        for axis, diary in enumerate(self.diaries):
            if self.point[axis] < MISSING and diary[TICKS] > DAY:
                try_hours(w, diary, self.point[axis], self._fits)
        w[UNSURE] = max(w[UNSURE] - w[SPAN], 0) if self.diaries[0][TICKS] > DAY else 0
        if not w[UNSURE]:
            set_clock(w, self._fits)

    def _tell(self) -> None:
        w = self.state
        for axis in range(len(self.diaries)):
            at = FIRST_CHANNEL + axis * CHANNEL_WORDS
            told = {cause[0]: cause for cause in self.causes if cause[1] == axis}
            for reason in range(len(REASONS)):
                is_on = w[at + ON] >> reason & 1
                if is_on and reason not in told:
                    event, cause = BEGAN, self.describe(reason, axis)
                    self.causes = sorted(self.causes + [cause])
                elif not is_on and reason in told:
                    self.causes.remove(told[reason])
                    event = WAS_ADOPTED if w[at + ADOPTED] >> reason & 1 else CLEARED
                    cause = (reason, axis, w[at + NOW]) + told[reason][3:]
                else:
                    continue
                if self.on_change:
                    self.on_change(event, cause)
            w[at + ADOPTED] = 0

    # Answers to an alarm

    def accept(self) -> None:
        """What the mote reads now is normal too. Limits and failed readings stay alarms."""
        for axis, diary in enumerate(self.diaries):
            accept(self.state, FIRST_CHANNEL + axis * CHANNEL_WORDS, diary)

    def forget(self) -> None:
        """Drop the mote's history and summary, as after moving it. The site's model stays."""
        w = self.state
        for axis, diary in enumerate(self.diaries):
            relearn(w, FIRST_CHANNEL + axis * CHANNEL_WORDS, diary)
        w[VERDICT] = w[SCORE] = 0
        for word in range(TICKS_MS, QUORUM):
            w[word] = 0
        self._tree.clear()

    # The site

    def adopt(self, model: Model) -> None:
        self.state[QUORUM] = min(max(model.weight // QUANTA // 2 + 1, 3), _LARGE_QUORUM)
        if self._config.in_model:
            dims = self._config.dims
            if Judge._prepared[:2] != (model.data, dims):
                Judge._prepared = model.data, dims, site_table(model, dims)
            self._site = Judge._prepared[2]
            self._ask_site()

    def _ask_site(self) -> None:
        """A sensor that was stuck from the start has no history to differ from."""
        w, dims = self.state, self._config.dims
        for axis in range(dims):
            at = FIRST_CHANNEL + axis * CHANNEL_WORDS
            is_held = w[at + SEEN] >= FEW and w[at + MOVES] < 2
            if is_held and is_absurd(w, at, usual(self._site, dims, axis, w[at + LAST])):
                w[at + STUCK] = 1
                freeze(w, at)
                self._tree.clear()

    def news(self) -> bytes:
        """The time of day in 2 s; and for each feature its key, recent mean, and stance."""
        w = self.state
        news = pack(">H", _NO_CLOCK if w[UNSURE] or w[REBOOTED] else w[CLOCK_S] % DAY_S >> 1)
        at = FIRST_CHANNEL
        for key in self._config.own_keys:
            value = w[at + SMOOTH] + 128 >> 8
            is_suspect = w[at + SUSPECT] or w[at + ON] & FOR_LEARNED
            news += pack(">HHB", key, value + IS_SUSPECT if is_suspect else value, w[at + STANCE])
            at += CHANNEL_WORDS
        return news

    def hear(self, name: bytes, news: bytes, stamp: int, is_late: bool) -> bool:
        """Take a neighbour's `news`, and say whether it was new: its `stamp` must have risen.

        `is_late` says that our next tick is nearer than our last one.
        """
        w, keys = self.state, self._config.own_keys
        number = unpack_from(">i", name)[0]
        voice = 0 if w[REBOOTED] else note_voice(w, number, stamp)
        if not voice:
            return False
        clock = news[0] << 8 | news[1]
        if clock < DAY_S // 2:
            compare_clocks(w, voice, 2 * clock, self._config.power == "battery")
        stances = 0
        for start in range(2, len(news) - 4, 5):
            key, value, stance = unpack_from(">HHB", news, start)
            if key in keys and stance & 7:
                axis = keys.index(key)
                stances |= (stance & 7) << 3 * axis
                at = FIRST_CHANNEL + axis * CHANNEL_WORDS
                is_late = is_late and w[PACE_MS] > _SLOW_PACE_MS
                note_value(
                    w, at, self.diaries[axis], number, value & (IS_SUSPECT | GRID_TOP), is_late
                )
        w[voice + STANCES] = stances
        return True

    # Checkpoints

    def _head(self) -> bytes:
        head = bytes((_SAVE_VERSION, len(self.diaries)))
        for feature in self._config.own:
            head += pack(
                AXIS_FORMAT, crc32(feature["name"].encode()), feature["low"], feature["high"]
            )
        return head

    def pieces(self) -> list[Piece]:
        """All that the judge knows but for the model and the tree, with no copy made."""
        causes = b"".join([pack(CAUSE_FORMAT, *cause) for cause in self.causes])
        pieces: list[Piece] = [self._head(), self.state]
        pieces += self.diaries
        return pieces + [causes]

    def restore(self, data: Saved, at: int, end: int) -> None:
        """Take up what `pieces` gave, in any version and for any features, as far as it applies."""
        head = self._head()
        if data[at : at + len(head)] == head:
            at = load_words(self.state, data, at + len(head))
            for diary in self.diaries:
                at = load_words(diary, data, at)
            starts = range(at, end, CAUSE_BYTES)
            self.causes = [unpack_from(CAUSE_FORMAT, data[at : at + CAUSE_BYTES]) for at in starts]
        else:
            from motewise.verdict.convert import convert

            self.causes = convert(data, at, end, self._config, self.state, self.diaries)
        self._configure()
        self.state[REBOOTED] = 1

    def resume(self) -> None:
        """After `restore`: the ticks have gone on without a break, as through a deep sleep."""
        self.state[REBOOTED] = 0
