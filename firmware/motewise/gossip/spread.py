"""Spreading the newest epoch, and the best model, by Trickle.

A model's stamp is its epoch and its weight, so a later or fuller model has the higher stamp.
Models are taken only from neighbours in our own epoch, which fresh answers have proved to be
running. An old model serves, and is passed to motes that lack one, until the new one arrives.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from motewise.base.clock import Timer
from motewise.base.kernel import const
from motewise.gossip.epochs import NO_EPOCH
from motewise.gossip.trickle import Trickle
from motewise.mixture.model import Model
from motewise.wire.frames import EVERYONE

if TYPE_CHECKING:
    from motewise.mote import Mote

_BEACON = const(1)  # kind, epoch[8], stamp[12], has room
MODEL = const(2)  # kind, epoch[8], stamp[12], has room, age in s[3], part, parts, bytes
_MODEL_HEADER = const(27)
_ROOM = const(191)
_MAX_PARTS = const(32)
_BURST = const(2)  # parts sent back to back
NO_STAMP = bytes(12)


def _weight(stamp: bytes) -> int:
    return int.from_bytes(stamp[8:], "big")


class Spread:
    def __init__(self, mote: Mote) -> None:
        self.stamp = NO_STAMP
        self.trickle = Trickle(mote.clock, self._speak)
        self._mote = mote
        self.heritage = 0  # the weight of this model, or of the last epoch's if that was greater
        self._former = self.made_ms = 0
        self._shared = mote.config.schedule == "funnel"  # under diffuse, each has its own model
        self._wanted = False  # a neighbour lacks our model
        self._arriving = NO_STAMP
        self._pieces: list[bytes] = []
        self._unsent: list[bytes] = []
        self._pacer = Timer(mote.clock, self._send_burst)
        mote.on(_BEACON, 22, self._on_rumour)
        mote.on(MODEL, _MODEL_HEADER + 1, self._on_rumour)
        mote.epochs.listeners.append(self.trickle.reset)
        self.trickle.reset()

    def is_current(self) -> bool:
        return self.stamp[:8] == self._mote.epochs.current

    def weight(self) -> int:
        return _weight(self.stamp) if self._shared else 0

    def motes(self, quanta: int) -> int:
        """How many motes the model counts; under diffuse, no mote can know."""
        return self.weight() // quanta

    def age_s(self) -> int:
        return (self._mote.clock.uptime_ms - self.made_ms) // 1000 if self._mote.model else 0

    def publish(self, model: Model) -> None:
        stamp = self._mote.epochs.current + model.weight.to_bytes(4, "big")
        self._adopt(stamp, model, 0)

    def install(self, stamp: bytes, data: bytes, age_s: int) -> None:
        model = Model.parse(data, self._mote.config)
        if model:
            self._adopt(stamp, model, age_s)

    def _adopt(self, stamp: bytes, model: Model, age_s: int) -> None:
        mote = self._mote
        if stamp[:8] != self.stamp[:8]:
            self._former = self.weight()
        self.stamp = stamp
        self.heritage = max(self._former, self.weight())
        self.made_ms = mote.clock.uptime_ms - 1000 * age_s
        self._unsent = []
        mote.adopt(model)
        mote.log("model", **mote.model_info())
        if self._shared:
            self._wanted = True
            self.trickle.reset()
        if self.is_current():
            mote.epochs.on_model()

    def _header(self, kind: int) -> bytes:
        epochs = self._mote.epochs
        stamp = self.stamp if epochs.current != NO_EPOCH else NO_STAMP
        return bytes((kind,)) + epochs.current + stamp + bytes((epochs.ledger.has_room(),))

    def beacon(self) -> None:
        self._mote.send(EVERYONE, self._header(_BEACON))

    def model_messages(self) -> list[bytes]:
        data = self._mote.model.data  # type: ignore[union-attr]
        header = self._header(MODEL) + min(self.age_s(), 0xFFFFFF).to_bytes(3, "big")
        parts = (len(data) + _ROOM - 1) // _ROOM
        return [
            header + bytes((part, parts)) + data[part * _ROOM : (part + 1) * _ROOM]
            for part in range(parts)
        ]

    def _speak(self) -> None:
        if self._mote.crowded() or self._unsent:
            return
        if self._wanted and self._mote.epochs.current != NO_EPOCH:
            self._unsent = self.model_messages()
            self._send_burst()
        else:
            self.beacon()
        self._wanted = False

    def _send_burst(self) -> None:
        for message in self._unsent[:_BURST]:
            self._mote.send(EVERYONE, message)
        del self._unsent[:_BURST]
        if self._unsent:
            self._pacer.after(40, 40)

    def _on_rumour(self, sender: bytes, message: bytes) -> bool:
        epochs = self._mote.epochs
        epoch = message[1:9]
        if epoch != epochs.current:
            if epoch <= epochs.floor:
                return self.trickle.reset()
            epochs.offer(sender, epoch, message[21])
            self.trickle.reset()
            return True
        stamp = message[9:21]
        if stamp == self.stamp or not self._shared or epoch == NO_EPOCH:
            if message[0] == _BEACON:
                if not self._wanted:  # a beacon does not make a model redundant
                    self.trickle.hear()
            elif not message[25] and self.trickle.hear():
                self._wanted = False
            return False
        moved = self.trickle.reset()
        if not self._is_better(stamp):
            self._wanted = self.stamp != NO_STAMP
        elif message[0] == MODEL:
            self.collect(message)
            return True
        return moved

    def _is_better(self, stamp: bytes) -> bool:
        """Of two old models, a later one from a small group that was cut off is the worse."""
        current = self._mote.epochs.current
        if stamp[:8] == current or self.stamp[:8] == current:
            return stamp[:8] == current and (stamp > self.stamp or not self.is_current())
        theirs = _weight(stamp)
        ours = _weight(self.stamp)
        return theirs >= 2 * ours or (2 * theirs > ours and stamp > self.stamp)

    def collect(self, message: bytes) -> None:
        """Gather one model's parts, in any order; those of another model start afresh."""
        stamp = message[9:21]
        part = message[25]
        parts = message[26]
        if not part < parts <= _MAX_PARTS:
            return
        if stamp != self._arriving or parts != len(self._pieces):
            self._arriving = stamp
            self._pieces = [b""] * parts
        self._pieces[part] = message[_MODEL_HEADER:]
        if all(self._pieces):
            data = b"".join(self._pieces)
            self._pieces = []
            self.install(stamp, data, int.from_bytes(message[22:25], "big"))
