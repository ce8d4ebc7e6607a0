"""Orders from a host: flooded to all motes, and carried out once by the one they name.

A command is good only in the epoch that it names, is taken once by its issuer's serial, and is not
carried out by a mote that booted after it was given. So a recording does nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from struct import pack, unpack
from typing import TypeAlias

from motewise.base.clock import ROUND, Timer
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.gossip.epochs import Epochs
from motewise.site import NO_EPOCH
from motewise.wire.frames import EVERYONE
from motewise.wire.kinds import COMMAND
from motewise.wire.station import Station

Serials: TypeAlias = dict[bytes, tuple[int, int]]

_FORMAT = ">B8s4sIII4s"  # kind, epoch, issuer, serial, the epoch's age then, order, target
_SIZE = const(29)
_WINDOW = const(24)  # serials remembered behind an issuer's latest; earlier ones are refused
_MAX_ISSUERS = const(16)  # in one epoch; past it, new ones are refused
_MAX_FLOODS = const(8)  # past it, the oldest is repeated no more
_REPEATS = const(4)
_REISSUE = const(60)  # rounds, within which a new epoch makes the issuer say it again


def _is_new(table: Serials, issuer: bytes, serial: int) -> bool:
    """Enter a serial in a table of each issuer's latest one, and a bitmap of those behind it."""
    if issuer not in table and len(table) >= _MAX_ISSUERS:
        return False
    latest, bitmap = table.get(issuer, (0, 0))
    if serial > latest:
        bitmap = bitmap << min(serial - latest, _WINDOW) & (1 << _WINDOW) - 1
        latest = serial
    behind = latest - serial
    if behind >= _WINDOW or bitmap >> behind & 1:
        return False
    table[issuer] = latest, bitmap | 1 << behind
    return True


class Commands:
    """`deliver(order, target)` is called once for a target that this mote `answers_for`."""

    @seldom
    def __init__(
        self,
        station: Station,
        epochs: Epochs,
        answers_for: Callable[[bytes], bool],
        deliver: Callable[[int, bytes], object],
    ) -> None:
        self._station = station
        self._epochs = epochs
        self._answers_for = answers_for
        self._deliver = deliver
        self._serial = 0
        self._heard: Serials = {}
        self._taken: Serials = {}
        self._taken_before: Serials = {}
        self._floods: list[tuple[int, bytes]] = []  # repeats left, message
        self._given: list[tuple[int, int, int, bytes]] = []  # time, serial, order, target
        self._timer = Timer(station.clock, self._flood)
        station.listen(COMMAND, _SIZE, self._on_command)
        epochs.listeners.append(self._on_epoch)

    @seldom
    def give(self, order: int, target: bytes) -> None:
        station = self._station
        self._serial += 1
        self._given = self._given[1 - _MAX_FLOODS :] + [
            (station.clock.now, self._serial, order, target)
        ]
        self._take(station.address, self._serial, order, target)
        self._issue(self._serial, order, target)

    def _issue(self, serial: int, order: int, target: bytes) -> None:
        station = self._station
        epochs = self._epochs
        age = station.clock.now - epochs.born & 0xFFFFFFFF
        fields = epochs.current, station.address, serial, age, order, target
        self._pass_on(pack(_FORMAT, COMMAND, *fields))

    @seldom
    def _on_epoch(self) -> None:
        self._floods = []
        self._heard = {}
        self._taken_before, self._taken = self._taken, {}
        for time, serial, order, target in self._given:
            if self._station.clock.now - time < _REISSUE * ROUND:
                self._issue(serial, order, target)

    @seldom
    def _on_command(self, sender: bytes, message: bytes) -> None:
        station = self._station
        _, epoch, issuer, serial, age, order, target = unpack(_FORMAT, message[:_SIZE])
        if epoch != self._epochs.current or issuer == station.address:
            return
        # Every boot begins in NO_EPOCH, so a recording from there would be good for ever.
        if epoch == NO_EPOCH or not _is_new(self._heard, issuer, serial):
            return
        if target != station.id:
            self._pass_on(message[:_SIZE])
        if self._epochs.began_after(min(0, 2 * ROUND - age * 7 // 8)):
            self._take(issuer, serial, order, target)

    def _take(self, issuer: bytes, serial: int, order: int, target: bytes) -> None:
        if not self._answers_for(target):
            return
        if issuer in self._taken_before:  # the issuer may be saying it again for a new epoch
            self._taken[issuer] = self._taken_before.pop(issuer)
        if _is_new(self._taken, issuer, serial):
            self._deliver(order, target)

    def _pass_on(self, message: bytes) -> None:
        self._floods = self._floods[1 - _MAX_FLOODS :] + [(_REPEATS, message)]
        self._timer.within(0, ROUND // 2)

    @seldom
    def _flood(self) -> None:
        if self._floods and not self._station.crowded():
            left, message = self._floods.pop(0)
            self._station.send(EVERYONE, message)
            if left > 1:
                self._floods.append((left - 1, message))
        if self._floods:
            self._timer.after(ROUND // 2 // len(self._floods), ROUND // len(self._floods))
