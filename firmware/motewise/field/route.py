"""The way to the nearest mote with a host attached: a distance vector, spread by Trickle.

An advert is good only in the epoch that it names, and a way that no advert renews for a whole
epoch is dropped. So with no host attached, the fleet falls silent about it.

Adverts carry farther than links work both ways, so a neighbour becomes a way only by answering.

    advert   kind, epoch[8], hops
"""

from __future__ import annotations

from collections.abc import Callable

from motewise.base.clock import Timer
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.field.record import MAX_HOPS
from motewise.gossip.call import WATCHING, Answer
from motewise.gossip.epochs import PROBE_PATIENCE, PROBES, Epochs
from motewise.gossip.trickle import Trickle
from motewise.wire.frames import EVERYONE
from motewise.wire.kinds import ADVERT
from motewise.wire.station import Station

NO_WAY = const(255)
_HOST_SILENCE_MS = const(35000)  # a host speaks up every 10 s
_MAX_WAYS = const(4)  # past it, the longest goes
_MAX_DETOUR = const(16)  # hops; ends the counting to infinity when the last host has gone


class Route:
    @seldom
    def __init__(self, station: Station, epochs: Epochs, found: Callable[[], object]) -> None:
        self.hops = NO_WAY
        self._station = station
        self._epochs = epochs
        self._found = found
        self._ways: list[tuple[int, bytes]] = []  # neighbours' hops and addresses, best first
        self._renewed = False
        self._fewest = NO_WAY
        self._hosted = False
        self._trickle = Trickle(station.clock, self._advertise)
        self._host_gone = Timer(station.clock, self._detach)
        self._call = epochs.new_call(self._probed)
        self._claimed = NO_WAY  # the hops of the neighbour being called
        station.listen(ADVERT, 10, self._on_advert)
        epochs.listeners.append(self._on_epoch)

    def is_known(self) -> bool:
        return self.hops != NO_WAY

    def next_hop(self) -> bytes:
        return self._ways[0][1]

    def attach(self) -> None:
        self._host_gone.after(self._station.clock.span(_HOST_SILENCE_MS))
        self._hosted = self._renewed = True
        self._update()

    def _detach(self) -> None:
        self._hosted = False
        self._ways = []
        self._update()

    def note(self, neighbour: bytes, hops: int) -> None:
        """A neighbour is this far from a host, or has stopped answering: NO_WAY."""
        ways = [way for way in self._ways if way[1] != neighbour]
        if hops < min(self._fewest + _MAX_DETOUR, MAX_HOPS):
            # Of equal ways the one in use stays first: it has been answering.
            in_use = bool(self._ways) and self._ways[0][1] == neighbour
            at = sum([way[0] < hops or (way[0] == hops and not in_use) for way in ways])
            ways.insert(at, (hops, neighbour))
        self._ways = ways[:_MAX_WAYS]
        self._update()

    def _update(self) -> None:
        before = self.hops
        self.hops = 0 if self._hosted else self._ways[0][0] + 1 if self._ways else NO_WAY
        self._fewest = min(self._fewest, self.hops)
        if self.hops != before:
            self._trickle.reset()
            if before == NO_WAY:
                self._found()

    def _on_epoch(self) -> None:
        self._fewest = NO_WAY
        if not self._renewed:
            self._ways = []
        self._renewed = self._hosted
        self._update()
        if self._hosted:
            self._trickle.reset()

    def _advertise(self) -> None:
        if self._renewed and not self._station.crowded():
            message = bytes((ADVERT,)) + self._epochs.current + bytes((self.hops,))
            self._station.send(EVERYONE, message)

    def _on_advert(self, sender: bytes, message: bytes) -> None:
        hops = message[9]
        if message[1:9] != self._epochs.current:
            return
        if not self._renewed:
            if hops == NO_WAY:
                return
            self._renewed = True
            self._trickle.reset()
        call = self._call
        if sender in [way[1] for way in self._ways]:
            self.note(sender, hops)
        elif call.open:
            if sender == call.to:
                self._claimed = hops
        elif hops + (len(self._ways) > 1) < self.hops:  # a shorter way, or a spare
            self._claimed = hops
            call.begin(sender, message[1:9], WATCHING, PROBES, PROBE_PATIENCE)
        if hops == self.hops:
            self._trickle.hear()
        elif hops == NO_WAY:
            self._trickle.reset()

    def _probed(self, answer: Answer | None) -> None:
        if answer:
            self.note(self._call.to, self._claimed)
        elif self.hops == NO_WAY:
            self._trickle.reset()  # show that we have none, so that others offer
