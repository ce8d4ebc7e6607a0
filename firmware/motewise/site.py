"""What a mote knows of its site: the last epoch that it was in, and the best model that it has.

An epoch is a number and its starter's address. A model's stamp is its epoch and its weight, so a
later or fuller model has the higher stamp.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from motewise.base.overlay import seldom
from motewise.mixture.model import Model
from motewise.mixture.pool import QUANTA
from motewise.wire.station import Station

NO_EPOCH = bytes(8)
NO_STAMP = bytes(12)


def epoch_number(epoch: bytes) -> int:
    return int.from_bytes(epoch[:4], "big")


def epoch_after(epoch: bytes, starter: bytes) -> bytes:
    return (epoch_number(epoch) + 1).to_bytes(4, "big") + starter


def stamp_weight(stamp: bytes) -> int:
    return int.from_bytes(stamp[8:], "big")


class Site:
    def __init__(self, station: Station) -> None:
        config = station.config
        self.floor = NO_EPOCH  # only higher epochs are joined
        self.model: Model | None = None
        self.stamp = NO_STAMP
        self.made_ms = 0
        # Under diffuse, each mote has a model of its own, and none can know whom it counts.
        self.shared = config.schedule == "funnel" or config.mode == "alone"
        self.weight = 0
        self.heritage = 0  # the weight of this model, or of the last epoch's if that was greater
        self.listeners: list[Callable[[Model], object]] = []
        self._former = 0
        self._station = station

    def age_s(self) -> int:
        return (self._station.clock.uptime_ms - self.made_ms) // 1000 if self.model else 0

    @seldom
    def info(self) -> dict[str, Any]:
        """Where the model comes from. Only the fleet's size can tell that it is complete."""
        motes = self.weight // QUANTA
        state = "complete" if 0 < self._station.config.fleet_size <= motes else "settled"
        return {
            "epoch": epoch_number(self.stamp),
            "motes": motes,
            "age_s": self.age_s(),
            "state": state if self.model else "none",
        }

    @seldom
    def publish(self, epoch: bytes, model: Model) -> None:
        """Take a model that this mote has read out."""
        self._adopt(epoch + model.weight.to_bytes(4, "big"), model, 0)

    @seldom
    def install(self, stamp: bytes, data: bytes, age_s: int) -> None:
        """Take one from the air or a checkpoint, if it is sound."""
        model = Model.parse(data, self._station.config)
        if model:
            self._adopt(stamp, model, age_s)

    def _adopt(self, stamp: bytes, model: Model, age_s: int) -> None:
        if stamp[:8] != self.stamp[:8]:
            self._former = self.weight
        self.model = model
        self.stamp = stamp
        self.weight = stamp_weight(stamp) if self.shared else 0
        self.heritage = max(self._former, self.weight)
        self.made_ms = self._station.clock.uptime_ms - 1000 * age_s
        self._station.log("model", **self.info())
        for listener in self.listeners:
            listener(model)
