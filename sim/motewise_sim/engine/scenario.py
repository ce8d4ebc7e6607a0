"""One run of `motewise sim`, from plain data to plain data, so that either runtime can do it."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from typing import Any

from motewise.base.config import Config
from motewise.mixture.model import Model
from motewise.site import NO_EPOCH

from . import files
from .agreement import Agreement, largest_group
from .likeness import WHOLE, disagreement, errors
from .world import World

SETTLED_MS = 86400000  # how long a fleet that is not started cold has been up
_FALLBACK_ROUNDS = 150  # a quarter of the default epoch
# Under diffuse, models never become the same bytes. In millionths (likeness.py):
_TOLERANCE = 10000
_SHARP = 1500
_SAMPLE = 16  # motes that must agree under diffuse before all are asked


def _few(motes: list[int]) -> list[int]:
    return motes[:: 1 + len(motes) // _SAMPLE]


class Scenario:
    """`plan` holds `settings`, `radio`, `seed`, `max_rounds`, `starter` (-1: a cold start),
    `both_ways`, `leaves` (battery motes), `late` (motes that are down at first), `faults` and,
    to keep every mote's model of every round, `record`.
    A fault is [ms, what, motes]: crash, boot (blank), restore (a checkpoint), split, heal or calm.

    `tables` holds Air's `spans` and `links`, the grid `points`, and each mote's first of `rows`.
    """

    def __init__(
        self, plan: dict[str, Any], tables: dict[str, array[int]], plugins: Any = None
    ) -> None:
        self.plan = plan
        self.tables = tables
        self.plugins = plugins  # for the motes to take from in turn
        self.config = Config(plan["settings"])
        self.world = World(
            self.config, tables["spans"], tables["links"], plan["radio"], plan["seed"]
        )
        self._leaves = set(plan["leaves"])
        self._leaf_config = Config(dict(plan["settings"], power="battery"))
        self.group: list[int] = []
        self._checkpoints: dict[int, bytes] = {}
        self._faults_left = len(plan["faults"])
        self._next_read_out = 0
        self._samples: list[
            list[Model | None]
        ] = []  # a few motes' models at each point of the curve
        self._history: list[list[str]] = []
        self._regroup = True

    def start(self) -> None:
        """Each mote summarises its rows, and the epoch begins."""
        world = self.world
        cold = self.plan["starter"] < 0
        late = set(self.plan["late"])
        up = [index for index in range(world.size) if index not in late]
        for index in up:
            self._boot(index)
        if not cold:
            world.now = SETTLED_MS
            for index in up:
                mote = world.motes[index]
                mote.station.clock.advance(world.ticks(index))
                if not mote.leaf:
                    mote.member.epochs.rest()
                    mote.member.spread.trickle.rest()
            world.motes[self.plan["starter"]].member.epochs.start()
            world.at(world.now + _FALLBACK_ROUNDS * self.config.round_ms, self._fall_back)
        self.began = self._powered_up = world.now
        for index in up:
            world.serve(index)
        for time_ms, what, motes in self.plan["faults"]:
            world.at(self.began + time_ms, self._fault, what, motes)

    def _fall_back(self) -> None:
        """If the starter died unheard, another mote's overdue timer starts the epoch."""
        motes = self.world.motes
        if not self.plan["faults"]:
            return
        group = largest_group(self.world, self.plan["both_ways"])
        awake = [index for index in group if not motes[index].leaf]
        if awake and all(motes[index].member.epochs.current == NO_EPOCH for index in awake):
            motes[awake[0]].member.epochs.start()
            self.world.serve(awake[0])

    def _config_of(self, index: int) -> Config:
        return self._leaf_config if index in self._leaves else self.config

    def _boot(self, index: int, checkpoint: bytes = b"") -> None:
        plugins = self.plugins[index % len(self.plugins)] if self.plugins else None
        mote = self.world.boot(index, config=self._config_of(index), plugins=plugins)
        if not mote.restore(checkpoint, self.world.ticks(index)):
            first, end = self.tables["rows"][index : index + 2]
            dims = self.config.dims
            mote.tree.learn_many(self.tables["points"][first * dims : end * dims], end - first)

    def _fault(self, what: str, motes: list[int]) -> None:
        world = self.world
        self._faults_left -= 1
        if what == "calm":
            world.set_radio({})
        for index in motes:
            if what == "crash":
                if world.motes[index]:
                    self._checkpoints[index] = world.save(index)
                world.kill(index)
            elif what in ("split", "heal"):
                world.move(index, 2 if what == "split" else 1)
            else:
                self._boot(index, self._checkpoints.get(index, b"") if what == "restore" else b"")
                world.serve(index)
        self._regroup = True

    def _read_out(self, group: list[int]) -> int:
        for index in group:
            self.world.motes[index].member.schedule.refresh()
            self.world.serve(index)
        return disagreement(self._models(group))

    def _models(self, group: list[int]) -> list[Model | None]:
        return [self.world.motes[index].site.model for index in group]

    def _run_to(self, rounds: int) -> None:
        while self.plan.get("record") and len(self._history) <= rounds:
            self.world.run(self.began + len(self._history) * self.config.round_ms)
            models = [self._glimpse(mote) if mote else None for mote in self.world.motes]
            self._history.append([model.data.hex() if model else "" for model in models])
        self.world.run(self.began + rounds * self.config.round_ms)

    def _glimpse(self, mote: Any) -> Model | None:
        """Under diffuse, what a mote would read out now. It does not notice."""
        if mote.leaf or self.config.schedule == "funnel":
            return mote.site.model
        steps = mote.member.schedule.draft()
        try:
            while True:
                next(steps)
        except StopIteration as stop:
            return stop.value[0]

    def _has_diffused(self, state: Agreement, rounds: int) -> tuple[bool, int]:
        """Whether all agree within the tolerance, and their disagreement as far as it was seen."""
        self._next_read_out = rounds + 1 + rounds // 16
        awake = state.awake
        for group in _few(awake), awake:
            gap = self._read_out(group)
            if gap > _TOLERANCE:
                return False, gap
        counted = self.world.audit.counted(state.epoch)
        everyone = all(i in counted or not self.world.motes[i].tree.count for i in self.group)
        return everyone and state.joined == len(awake), gap

    def run(self, progress: Callable[[int, float], object] | None = None) -> dict[str, Any]:
        """Until the motes agree and no fault is left to come. Empty if none is left awake."""
        world = self.world
        funnel = self.config.schedule == "funnel"
        curve = []  # round; motes: live, in the newest epoch, agreeing in millionths
        since = None  # the round, frames and bytes from which the motes have agreed
        state = None
        rounds = 0
        while rounds < self.plan["max_rounds"] and (since is None or self._faults_left):
            rounds += 1
            self._run_to(rounds)
            if self._regroup:
                self._regroup = False
                self.group = largest_group(world, self.plan["both_ways"])
                state = Agreement(world, self.group) if self.group else None
            if not state or (not funnel and rounds < self._next_read_out):
                continue
            state.update()
            if funnel:
                agreed, agreeing = state.is_complete(), state.holders * WHOLE // len(state.awake)
            else:
                agreed, gap = self._has_diffused(state, rounds)
                agreeing = WHOLE - gap
            curve.append((rounds, len(state.awake), state.joined, agreeing))
            self._samples.append(self._models(_few(state.awake)))
            since = (since or (rounds, world.frames_sent, world.bytes_sent)) if agreed else None
            if progress:
                progress(rounds, (state.joined / len(state.awake) + agreeing / WHOLE) / 2)
        if not self.group:
            return {}
        if not funnel and since is None:
            self._read_out(Agreement(world, self.group).awake)
        result = self._result(since, rounds, curve)
        # Under diffuse, motes that agree go on converging: half as long again sharpens the result.
        last = min(rounds * 3 // 2, self.plan["max_rounds"])
        while since and state and not funnel and self._next_read_out <= last:
            if result["disagreement"] <= _SHARP:
                break
            rounds = self._next_read_out
            self._run_to(rounds)
            state.update()
            agreed, gap = self._has_diffused(state, rounds)
            if agreed and gap <= result["disagreement"]:
                result = self._result(since, rounds, curve)
        return result

    def _result(self, since: Any, rounds: int, curve: list[Any]) -> dict[str, Any]:
        world = self.world
        state = Agreement(world, self.group)
        best = state.best
        return {
            "converged": since is not None,
            "cost": since or (rounds, world.frames_sent, world.bytes_sent),
            "frames_received": world.frames_received,
            "coverage": state.coverage(),
            "disagreement": disagreement(self._models(state.awake)),
            "model": best.site.model.data.hex() if best.site.model else "",
            "epoch": best.site.info()["epoch"],
            "group": self.group,
            "dead": [index for index in range(world.size) if not world.motes[index]],
            "radio_ms": [world.radio_ms[index] for index in self.plan["leaves"]],
            "elapsed_ms": world.now - self._powered_up,
            "curve": curve,
            "errors": errors(best.site.model, self._samples),
            "history": self._history[:],
            "digest": world.digest(),
        }


def run_files(folder: str) -> None:
    plan, tables = files.load(folder)
    scenario = Scenario(plan, tables, files.plugins_in(plan))
    scenario.start()
    files.store(folder, scenario.run())
