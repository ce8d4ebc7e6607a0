"""A mote with no neighbours: each epoch, its classes come from its own tree.

It stands in for the mote's `epochs` and `spread`, and on a battery for its `leaf`, so that no
gossip is loaded.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from motewise.base.clock import ROUND, Timer
from motewise.base.kernel import const
from motewise.mixture.model import Model

if TYPE_CHECKING:
    from motewise.mote import Mote

_FIRST_EPOCH = const(30)  # rounds after boot


class Alone:
    visiting = False

    def __init__(self, mote: Mote) -> None:
        self.floor = bytes(8)
        self.stamp = bytes(12)
        self._mote = mote
        self._made_ms = 0
        self._period = mote.clock.span(mote.config.epoch_ms)
        self._timer = Timer(mote.clock, lambda: mote.jobs.append(self._classify()))
        self._plan(min(_FIRST_EPOCH * ROUND, self._period))

    def _plan(self, delay: int) -> None:
        self._due = self._mote.clock.now + delay
        self._timer.after(delay)

    def suspend(self) -> bytes:
        return max(self._due - self._mote.clock.now, 0).to_bytes(8, "big")

    def resume(self, state: bytes, slept_ms: int) -> None:
        self._made_ms -= slept_ms
        self._plan(int.from_bytes(state, "big") - self._mote.clock.span(slept_ms))

    def motes(self, quanta: int) -> int:
        return 1

    def age_s(self) -> int:
        return (self._mote.clock.uptime_ms - self._made_ms) // 1000 if self._mote.model else 0

    def install(self, stamp: bytes, data: bytes, age_s: int) -> None:
        mote = self._mote
        model = Model.parse(data, mote.config)
        if model:
            self.stamp = stamp
            self._made_ms = mote.clock.uptime_ms - 1000 * age_s
            mote.adopt(model)
            mote.log("model", **mote.model_info())

    def _classify(self) -> Iterator[object]:
        mote = self._mote
        mote.pool.clear()
        yield from mote.pool.add_tree(mote.tree)
        model = yield from mote.pool.read_out(mote.model)
        if model:
            number = int.from_bytes(self.floor[:4], "big") + 1
            self.floor = number.to_bytes(4, "big") + mote.address
            self.install(self.floor + model.weight.to_bytes(4, "big"), model.data, 0)
        self._plan(self._period)
