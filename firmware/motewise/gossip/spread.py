"""Spreading the newest epoch, and the best model, by Trickle.

Models are taken only from neighbours in our own epoch, which fresh answers have proved to be
running. An old model serves, and is passed to motes that lack one, until the new one arrives.

    beacon   kind, epoch[8], stamp[12], has room
    model    the same, then age in s[3], part, parts, bytes
"""

from __future__ import annotations

from motewise.base.clock import Timer
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.gossip.epochs import Epochs
from motewise.gossip.trickle import Trickle
from motewise.mixture.model import Model
from motewise.site import NO_EPOCH, NO_STAMP, Site, stamp_weight
from motewise.wire.frames import EVERYONE
from motewise.wire.kinds import BEACON, MODEL
from motewise.wire.station import Station

MODEL_HEADER = const(27)
_ROOM = const(191)
_MAX_PARTS = const(32)
_BURST = const(2)  # parts sent back to back


@seldom
def model_messages(site: Site, epochs: Epochs) -> list[bytes]:
    data = site.model.data if site.model else b""
    header = _header(MODEL, site, epochs) + min(site.age_s(), 0xFFFFFF).to_bytes(3, "big")
    parts = (len(data) + _ROOM - 1) // _ROOM
    return [
        header + bytes((part, parts)) + data[part * _ROOM : (part + 1) * _ROOM]
        for part in range(parts)
    ]


def _header(kind: int, site: Site, epochs: Epochs) -> bytes:
    stamp = site.stamp if epochs.current != NO_EPOCH else NO_STAMP
    return bytes((kind,)) + epochs.current + stamp + bytes((epochs.ledger.has_room(),))


class Spread:
    def __init__(self, station: Station, site: Site, epochs: Epochs) -> None:
        self.trickle = Trickle(station.clock, self._speak)
        self._station = station
        self._site = site
        self._epochs = epochs
        self._wanted = False  # a neighbour lacks our model
        self._arriving = NO_STAMP
        self._pieces: list[bytes] = []
        self._unsent: list[bytes] = []
        self._pacer = Timer(station.clock, self._send_burst)
        station.listen(BEACON, 22, self._on_rumour)
        station.listen(MODEL, MODEL_HEADER + 1, self._on_rumour)
        site.listeners.append(self._on_model)
        epochs.listeners.append(self.trickle.reset)
        epochs.on_lag = self.trickle.reset  # show it, so that others offer
        self.trickle.reset()

    def carry(self, other: Site) -> None:
        """Spread another's models in place of the site's."""
        self._site = other
        other.listeners.append(self._on_model)

    def _on_model(self, model: Model) -> None:
        if model is self._site.model:
            self._unsent = []
            self._wanted = True
            self.trickle.reset()
        if self._epochs.has_model():
            self._epochs.on_model()

    def beacon(self) -> None:
        self._station.send(EVERYONE, _header(BEACON, self._site, self._epochs))

    def _speak(self) -> None:
        if self._station.crowded() or self._unsent:
            return
        if self._wanted and self._epochs.current != NO_EPOCH:
            self._unsent = model_messages(self._site, self._epochs)
            self._send_burst()
        else:
            self.beacon()
        self._wanted = False

    @seldom
    def _send_burst(self) -> None:
        for message in self._unsent[:_BURST]:
            self._station.send(EVERYONE, message)
        del self._unsent[:_BURST]
        if self._unsent:
            self._pacer.after(40, 40)

    def _on_rumour(self, sender: bytes, message: bytes) -> bool:
        site, epochs = self._site, self._epochs
        epoch = message[1:9]
        if epoch != epochs.current:
            if epoch <= site.floor:
                return self.trickle.reset()
            epochs.offer(sender, epoch, message[21])
            self.trickle.reset()
            return True
        stamp = message[9:21]
        if stamp == site.stamp or epoch == NO_EPOCH:
            if message[0] == BEACON:
                if not self._wanted:  # a beacon does not make a model redundant
                    self.trickle.hear()
            elif not message[25] and self.trickle.hear():
                self._wanted = False
            return False
        moved = self.trickle.reset()
        if not self._is_better(stamp):
            self._wanted = site.stamp != NO_STAMP
        elif message[0] == MODEL:
            self._collect(message)
            return True
        return moved

    def _is_better(self, stamp: bytes) -> bool:
        """Of two old models, a later one from a small group that was cut off is the worse."""
        current, ours = self._epochs.current, self._site.stamp
        if stamp[:8] == current or ours[:8] == current:
            return stamp[:8] == current and (stamp > ours or ours[:8] != current)
        weight, our_weight = stamp_weight(stamp), stamp_weight(ours)
        return weight >= 2 * our_weight or (2 * weight > our_weight and stamp > ours)

    @seldom
    def _collect(self, message: bytes) -> None:
        """Gather one model's parts, in any order; those of another model start afresh."""
        stamp = message[9:21]
        part = message[25]
        parts = message[26]
        if not part < parts <= _MAX_PARTS:
            return
        if stamp != self._arriving or parts != len(self._pieces):
            self._arriving = stamp
            self._pieces = [b""] * parts
        self._pieces[part] = message[MODEL_HEADER:]
        if all(self._pieces):
            data = b"".join(self._pieces)
            self._pieces = []
            self._site.install(stamp, data, int.from_bytes(message[22:25], "big"))
