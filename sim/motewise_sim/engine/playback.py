"""One run of `motewise replay`, from plain data to plain data, so that either runtime can do it."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from typing import Any

from motewise.base.clock import TICKS_MASK
from motewise.base.config import Config
from motewise.base.grid import MISSING
from motewise.verdict.causes import REASONS, Cause
from motewise.verdict.judge import Judge
from motewise.verdict.layout import ALARM, DUE, SCORE, VERDICT

from . import files
from .scenario import Scenario

_LOG_TABLES = ("points", "owners", "waits", "gaps", "watched")
RESULT_WORDS = 4  # class, verdict, score, and the gravest cause
# That is 0 for no alarm, or from the lowest bits up: 1 + reason, axis, what is expected now.
AXIS_SHIFT = 4
EXPECTED_SHIFT = 8
ERASED = -1  # beside the judge's EVENTS: the cause was lost with the mote's memory
NOT_JUDGED = -1  # every word of the result, for a reading whose mote was down
BAND_WORDS = 3  # low, high, and whether the neighbours gave them
_HISTORY, _NEIGHBOURS = REASONS.index("history"), REASONS.index("neighbours")
_PROGRESS_MASK = 4095


class Playback(Scenario):
    """A Scenario whose motes boot blank and get their readings one by one, in time order.

    Reading n goes to mote owners[n] once the network has run for waits[n] ms more, and is the next
    of `points`, as many as that mote has features. The network is paused at times, so a judge has
    its own clock, which goes on by gaps[n] ms. After each reading in `watched`, the mote's bands
    are added to `words`, behind the results.

    The plan also has `kinds`, the distinct settings, and `kind_of` each mote; `loners`, motes that
    no link reaches; and `snapshot_ms`, the least time between the models that are kept.
    """

    def play(self, progress: Callable[[int, int], object] | None = None) -> dict[str, Any]:
        """The result of the last whole epoch: the first to begin after the last reading."""
        self.words = array("i", b"\xff" * (4 * RESULT_WORDS * len(self.tables["owners"])))
        self._snapshots: list[tuple[int, str]] = []
        self._snapshot_due = self._fed = 0
        self._changes: list[tuple[int, int, Cause, list[int]]] = []  # row, event, cause, predictors
        self._last_rows = [0] * self.world.size
        self._judges: list[Any] = [None] * self.world.size
        self._configs: dict[tuple[int, bool], Config] = {}
        self.start()
        self.world.on_event = self._keep_model
        self._feed(progress)
        at_the_end = {
            "changes": self._changes[:],
            "predictors": [
                [_predictors(judge, axis) for axis in range(len(judge.point))] if judge else []
                for judge in self._judges
            ],
        }
        return dict(self._last_epoch(), snapshots=self._snapshots, **at_the_end)

    def _config_of(self, index: int) -> Config:
        key = kind, sleeps = self.plan["kind_of"][index], index in self._leaves
        if key not in self._configs:
            power = "battery" if sleeps else "mains"
            self._configs[key] = Config(dict(self.plan["kinds"][kind], power=power))
        return self._configs[key]

    def _boot(self, index: int, checkpoint: bytes = b"") -> None:
        super()._boot(index, checkpoint)
        judge = self.world.motes[index].judge()
        before, self._judges[index] = self._judges[index], judge
        for cause in before.causes if before and not checkpoint else ():
            self._changes.append((self._last_rows[index], ERASED, cause, []))
        tell_mote = judge.on_change

        def on_change(event: int, cause: Cause) -> None:
            predictors = _predictors(judge, cause[1])
            self._changes.append((self._last_rows[index], event, cause, predictors))
            tell_mote(event, cause)

        judge.on_change = on_change

    def _feed(self, progress: Callable[[int, int], object] | None) -> None:
        world = self.world
        motes, judges, last_rows = world.motes, self._judges, self._last_rows
        points, owners, waits, gaps, watched = [self.tables[name] for name in _LOG_TABLES]
        words = self.words
        widths = [len(self._config_of(index).own) for index in range(world.size)]
        to_watch = iter(watched)
        next_watched = next(to_watch, -1)
        end = 0
        clocks = [world.ticks(index) for index in range(world.size)]
        for row in range(len(owners)):
            if waits[row]:
                self._fed = row
                world.run(world.now + waits[row])
            if progress and not row & _PROGRESS_MASK:
                progress(row, len(owners))
            index = owners[row]
            end += widths[index]
            if not motes[index]:
                if row == next_watched:
                    next_watched = next(to_watch, -1)
                    words.extend(array("i", [MISSING, MISSING, 0] * widths[index]))
                continue
            gap = gaps[row]
            ticks = (clocks[index] + gap + gap * world.drifts[index] // 1000000) & TICKS_MASK
            clocks[index] = ticks
            last_rows[index] = row
            judge = judges[index]
            judge.observe(points[end - widths[index] : end], ticks)
            state = judge.state  # read directly: this loop runs for every row
            if state[DUE]:
                world.serve(index)
            at = row * RESULT_WORDS
            words[at] = judge.class_id
            words[at + 1] = state[VERDICT]
            words[at + 2] = state[SCORE]
            words[at + 3] = 0
            if state[ALARM]:
                reason, axis, _, expected, _, _ = judge.describe(*judge.causes[0][:2])
                words[at + 3] = 1 + reason | axis << AXIS_SHIFT | expected << EXPECTED_SHIFT
            if row == next_watched:
                next_watched = next(to_watch, -1)
                for axis in range(widths[index]):
                    band = judge.describe(_NEIGHBOURS, axis)[4:]
                    words.extend(array("i", band + (band != judge.describe(_HISTORY, axis)[4:],)))

    def _keep_model(self, index: int, name: str, fields: dict[str, Any]) -> None:
        world = self.world
        if name == "model" and world.now >= self._snapshot_due and index not in self.plan["loners"]:
            self._snapshot_due = world.now + self.plan["snapshot_ms"]
            self._snapshots.append((self._fed, world.motes[index].site.model.data.hex()))

    def _last_epoch(self) -> dict[str, Any]:
        world = self.world
        for index in self.plan["loners"]:
            world.kill(index)
        before = max([mote.site.floor[:4] if mote else b"" for mote in world.motes])
        reached: list[str] = []  # "epoch", and then "model"

        def on_event(index: int, name: str, fields: dict[str, Any]) -> None:
            mote = world.motes[index]
            if name == "epoch" and not reached and mote.member.epochs.current[:4] > before:
                world.frames_sent = world.bytes_sent = world.frames_received = 0
                reached.append(name)
            elif name == "model" and mote.site.stamp[:4] > before:
                reached.append(name)

        world.on_event = on_event
        while not reached:
            world.run(world.now + self.config.round_ms)
        # Until the epoch has a model of its own, the fleet's agreement is on the one before.
        waited = 0
        most = self.plan["max_rounds"]
        stale = self.config.schedule == "funnel"
        while stale and waited < most - 1:
            waited += 1
            world.run(world.now + self.config.round_ms)
            stale = "model" not in reached
        self.began = world.now
        self.plan = dict(self.plan, max_rounds=most - waited)
        result = self.run()
        if not result:
            return result
        rounds, frames, sent_bytes = result["cost"]
        cost = waited + rounds, frames, sent_bytes
        return dict(result, cost=cost, converged=result["converged"] and not stale)


def _predictors(judge: Judge, axis: int) -> list[int]:
    return [int.from_bytes(name, "big") for name in judge.predictors(axis)]


def run_files(folder: str) -> None:
    plan, tables = files.load(folder)
    playback = Playback(plan, tables, files.plugins_in(plan))
    files.store(folder, playback.play(), playback.words)
