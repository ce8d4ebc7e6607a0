"""Says what each reading means, raises alarms, and decides what the mote's tree may learn."""

from array import array

from motewise.grid import MISSING
from motewise.kernel import const
from motewise.verdict import channels as tallies
from motewise.verdict.channels import Channels, patience
from motewise.verdict.gaussian import BIAS, blend, distance, fit, root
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

SCORE_LIMIT = const(1000)
SCORE_TOP = const(999999)
_CLEAR = const(700)
_FAR = const(1500)
_DAY_S = const(86400)
P = {"young_step": 650, "old_step": 100, "young_spread": 330, "limit": 30, "slow": 4, "hold": 43200}


class Judge:
    def __init__(self, config: "Config", tree: "CFTree") -> None:
        self.config = config
        self.tree = tree
        self.dims = dims = config.dims
        self.persistence = 4
        self.half_life_s = 7 * _DAY_S
        self.limit = root((P["limit"] + 3 * dims) << 16)
        self.site = None
        self.work = array("i", [0] * dims)
        self.forget()

    def forget(self) -> None:
        dims = self.dims
        self.channels = Channels(self.config.grid)
        self.moments = array("i", [0] * dims + [BIAS] * (dims * (dims + 1) // 2))
        self.shape = array("i", [0] * len(self.moments))
        self.verdict = self.score = self.alarm = 0
        self.class_id = -1
        self.ticks_ms = self.spare_ms = self.seen = self.learned = self.age_s = self.beat_s = 0
        self.pace_ms = self.config.interval_ms
        self.pressure = self.shift_s = self.day_s = self.longest = self.absurd = 0
        self.fresh = 1
        self.away_s = self.away_days = self.away_axis = self.away_from = 0
        self.away_low = self.away_high = 0
        self.parts = (0, 0, 0)

    def adopt(self, model: "Model") -> None:
        self.site = site = Site(model, self.dims)
        self.absurd = 0
        for axis in range(self.dims):
            if self.seen and self.channels.unproven(axis):
                usual = site.elsewhere(axis, self.channels.each[axis][0])
                if usual >= 0 and self.channels.absurd(axis, usual):
                    self.absurd = axis + 1
                    self.tree.clear()

    def observe(self, point: "array[int]", ticks_ms: int) -> None:
        worst = max(point)
        self.class_id = -1
        if worst >= MISSING:
            self.verdict = _MISSING if worst == MISSING else _OUT_OF_RANGE
            self.score = SCORE_TOP
            self._press(SCORE_TOP)
            return
        channels = self.channels
        tally = channels.tally
        if self.absurd and not channels.unproven(self.absurd - 1):
            self.forget()
            return self.observe(point, ticks_ms)
        if not self.seen:
            channels.start(point)
            self.ticks_ms = ticks_ms
        if self.seen < 0x7FFF:
            self.seen += 1
        elapsed_ms = (ticks_ms - self.ticks_ms) & 0x3FFFFFFF
        self.ticks_ms = ticks_ms
        if elapsed_ms >> 2 > self.pace_ms and elapsed_ms > 600000:
            elapsed_ms = min(max(self.pace_ms << 2, 600000), 86400000)
            self.fresh = 1
        self.pace_ms += (elapsed_ms - self.pace_ms) >> 4
        elapsed_ms += self.spare_ms
        elapsed_s = elapsed_ms // 1000
        self.spare_ms = elapsed_ms % 1000

        learning = self.learned < 288 and (self.age_s < _DAY_S or self.learned < 24)
        young = self.age_s < _DAY_S
        tally[tallies.MEMORY] = 0 if self.fresh else min(self.seen, 256)
        tally[tallies.CALM] = not self.pressure
        tally[tallies.WAS_FROZEN] = self.verdict == _FROZEN
        tally[tallies.LEAST_STEP] = P["young_step"] if young else P["old_step"]
        tally[tallies.LEAST_RUN] = max(1800000 // (self.pace_ms + 1), 48 if learning else 0)
        tally[tallies.LEAST_SPREAD] = 16 + P["young_spread"] * _DAY_S // max(self.age_s, _DAY_S)
        run = tally[tallies.SHORTEST]
        channels.follow(point, self.shape)
        found = tally[tallies.FOUND]
        step = tally[tallies.STEP]
        allowed = patience(self.longest)
        if tally[tallies.SHORTEST] == 0:
            if self.verdict == _FROZEN and run > allowed:
                run = allowed >> 1
            self.longest = max(self.longest, run)
        if learning:
            allowed += 48
        frozen = found & tallies.STILL or (found & tallies.INSIDE and tally[tallies.SHORTEST] > allowed)
        if found & tallies.UNPROVEN and not self.learned:
            frozen = False
        self.fresh = 0
        if frozen or self.absurd:
            channels.blame_sensor()
            self.verdict = _FROZEN
            self.score = SCORE_TOP
            self.pressure = 4 * self.persistence // 2
            self.alarm = self.fresh = 1
            self.away_days = self.away_s = 0
            return

        own = site = 0
        if not learning:
            own = distance(self.shape, self.moments, point, self.work, self.dims) * 1000 // self.limit
        novel = True
        if self.site:
            site = self.site.place(point, self.limit) * 1000 // self.limit
            self.class_id = self.site.class_id
            novel = self.class_id < 0
        unusual = max(own, step)
        self.score = max(unusual, site)
        self.parts = (own, step, site)
        if learning:
            self.verdict = _LEARNING
            if step >= SCORE_LIMIT:
                self.shift_s += 1
                if not self.learned:
                    self.fresh = 1
                elif self.shift_s >= self.persistence and not channels.stuck_far():
                    channels.note_step(True)
                    self.fresh = 1
            else:
                self.shift_s = 0
            self._press(0)
            if found & tallies.UNPROVEN and not self.learned:
                self.shift_s = 0
                self.beat_s += elapsed_s
                if self.seen < 8 or self.beat_s < min(3 * self.config.epoch_ms // 1000, 3600):
                    return
        else:
            if unusual >= SCORE_LIMIT:
                self.verdict = _NOVEL if novel else _CHANGED
            elif not self.site:
                self.verdict = _NORMAL
            else:
                self.verdict = _NOVEL if novel else _RARE if self.site.rare else _NORMAL
            was = self.alarm
            self._press(unusual)
            if self.alarm and not was:
                channels.note_step(False)
            self.shift_s = self.shift_s + elapsed_s if step >= _CLEAR else 0
            if own >= _FAR or self.shift_s > P["hold"]:
                self.fresh = 1
        self.day_s += elapsed_s
        if self.day_s >= _DAY_S:
            self.day_s = 0
            channels.end_day(232)
            self.longest = self.longest * 232 + 128 >> 8

        if unusual < SCORE_LIMIT and not self.alarm:
            self.away_s = self.away_days = 0
            self.tree.learn(point)
            channels.admit()
            self.learned = min(self.learned + 1, 0x7FFF)
            self._remember(point, elapsed_s, 1)
        elif not learning:
            if own < _FAR and step < _CLEAR:
                self._remember(point, elapsed_s, P["slow"])
            if self.alarm:
                self._settle(point, elapsed_s, novel)

    def _remember(self, point, elapsed_s, slow):
        self.age_s = min(self.age_s + elapsed_s, self.half_life_s * 13 // 9)
        self.beat_s += elapsed_s
        if self.learned < 288:
            parts = self.learned
        elif self.beat_s > self.age_s >> 9:
            parts = max(self.age_s // self.beat_s, 16) * slow
        else:
            return
        self.beat_s = 0
        blend(self.moments, point, self.dims, parts, (self.ticks_ms >> 3) * 1 % 32749 * 9973 % parts)
        fit(self.shape, self.moments, self.channels.floors, self.dims)

    def _settle(self, point, elapsed_s, novel):
        if not self.away_s:
            worst = 0
            for axis in range(self.dims):
                gap = abs((point[axis] << 8) - self.moments[axis]) // self.shape[axis]
                if gap >= worst:
                    worst = gap
                    self.away_axis = axis
            self.away_from = self.away_low = self.away_high = point[self.away_axis]
            self.away_s = 1
        reading = point[self.away_axis]
        self.away_low = min(self.away_low, reading)
        self.away_high = max(self.away_high, reading)
        self.away_s += elapsed_s
        if self.away_s >= _DAY_S:
            self.away_s = 0
            swing = self.away_high - self.away_low
            if not novel or (swing > self.shape[self.away_axis] and 2 * abs(reading - self.away_from) < swing):
                self.away_days += 1
                if self.away_days == 2:
                    self.forget()

    def _press(self, score: int) -> None:
        top = 2 * self.persistence
        if score >= SCORE_LIMIT:
            self.pressure = min(self.pressure + 2, top)
            if self.pressure == top:
                self.alarm = 1
        elif self.pressure and (score < _CLEAR or not self.alarm):
            self.pressure -= 1
            if not self.pressure:
                self.alarm = 0

    def save(self) -> bytes:
        return b""

    def restore(self, data: bytes) -> None:
        pass
