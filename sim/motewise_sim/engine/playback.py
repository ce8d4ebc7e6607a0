"""One run of `motewise replay`, from plain data to plain data, so that either runtime can do it."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from typing import Any

from motewise.base.config import Config
from motewise.base.grid import MISSING
from motewise.verdict.causes import REASONS, Cause
from motewise.verdict.judge import Judge

from . import files
from .feeding import Feeder
from .hearing import Hearing
from .scenario import Scenario

ERASED = -1  # beside the judge's EVENTS: the cause was lost with the mote's memory
BAND_WORDS = 3  # low, high, and whether the neighbours gave them
_HISTORY, _NEIGHBOURS = REASONS.index("history"), REASONS.index("neighbours")
_PROGRESS_ROWS = 4096


class Playback(Scenario):
    """A Scenario whose motes boot blank and get their readings one by one, in time order.

    `words` has the Feeder's results. After each reading in `watched`, the mote's bands are added.

    The plan also has `kinds`, the distinct settings, and `kind_of` each mote; `loners`, motes that
    no link reaches; and `snapshot_ms`, the least time between the models that are kept.
    """

    def play(self, progress: Callable[[int, int], object] | None = None) -> dict[str, Any]:
        """The result of the last whole epoch: the first to begin after the last reading."""
        world = self.world
        self._snapshots: list[tuple[int, str]] = []
        self._snapshot_due = 0
        self._changes: list[tuple[int, int, Cause, list[int]]] = []  # row, event, cause, predictors
        self._judges: list[Any] = [None] * world.size
        self._configs: dict[tuple[int, bool], Config] = {}
        self._widths = [len(self._config_of(index).own) for index in range(world.size)]
        self._feeder = Feeder(world, self.tables, self._widths)
        self._hearing = Hearing(world) if Hearing.suits(self.config, self.plan["leaves"]) else None
        self.start()
        self._feeder.set_clocks()
        world.on_event = self._keep_model
        bands = self._feed(progress)
        self.words = self._feeder.results + bands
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
        feeder = self._feeder
        before, self._judges[index] = self._judges[index], judge
        for cause in before.causes if before and not checkpoint else ():
            self._changes.append((feeder.last_row(index), ERASED, cause, []))
        tell_mote = judge.on_change

        def on_change(event: int, cause: Cause) -> None:
            predictors = _predictors(judge, cause[1])
            self._changes.append((feeder.last_row(index), event, cause, predictors))
            tell_mote(event, cause)

        judge.on_change = on_change
        feeder.seat(index)
        if self._hearing:
            self._hearing.seat(index)

    def _fault(self, what: str, motes: list[int]) -> None:
        super()._fault(what, motes)
        for index in motes if what == "crash" else ():
            self._feeder.unseat(index)

    def _feed(self, progress: Callable[[int, int], object] | None) -> array[int]:
        """Returns the bands."""
        owners, bands = self.tables["owners"], array("i")
        watched = set(self.tables["watched"])
        for row in sorted(watched | set(range(0, len(owners), _PROGRESS_ROWS))):
            self._feeder.feed_until(row + 1)
            if progress and not row % _PROGRESS_ROWS:
                progress(row, len(owners))
            for axis in range(self._widths[owners[row]] if row in watched else 0):
                bands.extend(array("i", self._band(owners[row], axis)))
        self._feeder.feed_until(len(owners))
        return bands

    def _band(self, index: int, axis: int) -> tuple[int, ...]:
        if not self.world.motes[index]:
            return MISSING, MISSING, 0
        judge: Judge = self._judges[index]
        band = judge.describe(_NEIGHBOURS, axis)[4:]
        return band + (band != judge.describe(_HISTORY, axis)[4:],)

    def _keep_model(self, index: int, name: str, fields: dict[str, Any]) -> None:
        world = self.world
        if name == "model" and world.now >= self._snapshot_due and index not in self.plan["loners"]:
            self._snapshot_due = world.now + self.plan["snapshot_ms"]
            self._snapshots.append((self._feeder.fed, world.motes[index].site.model.data.hex()))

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
