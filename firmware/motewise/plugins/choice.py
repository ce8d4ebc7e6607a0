"""Lets the user's `choose(neighbours)` say who gets half, each round under diffuse."""

from __future__ import annotations

from collections.abc import Callable

from motewise.base.kernel import const
from motewise.plugins.checked import Checked
from motewise.wire.frames import OVERHEAD, sender, sender_id
from motewise.wire.station import Station

_MAX_IDS = const(64)  # past it, only partners' are kept


class Neighbour:
    """All that a choice needs is here, so one object of the user's can serve every mote."""

    def __init__(self) -> None:
        self.id: int | None = None
        self.chosen = 0  # times
        self.waited = 0  # turns since it last was
        self.luck = 0.0  # from 0 to 1, drawn anew each turn from the mote's seeded generator


class CheckedChoice(Checked):
    def check_methods(self) -> None:
        self.insist_on(hasattr(self.theirs, "choose"), "choose(neighbours)")

    def one_of(self, neighbours: list[Neighbour]) -> Neighbour:
        answer = self.consult("choose", self.theirs.choose, neighbours[:])
        for neighbour in neighbours:
            if neighbour is answer:
                return neighbour
        self.object_to("choose", "one of the neighbours", answer)
        return max(neighbours, key=lambda each: each.luck)


class Chooser:
    """One mote's. Partners are known by address, so it reads their ids off passing frames."""

    def __init__(
        self, choice: CheckedChoice, station: Station, receive: Callable[[bytes, int], bool]
    ) -> None:
        self._choice = choice
        self._rng = station.clock.rng
        self._pass_on = receive
        self._ids: dict[bytes, int] = {}
        self._known: dict[bytes, Neighbour] = {}

    def overhear(self, frame: bytes, ticks_ms: int) -> bool:
        if len(frame) > OVERHEAD:
            if len(self._ids) > _MAX_IDS:
                self._ids = {at: name for at, name in self._ids.items() if at in self._known}
            self._ids[sender(frame)] = int.from_bytes(sender_id(frame), "big")
        return self._pass_on(frame, ticks_ms)

    def pick_among(self, partners: list[bytes]) -> bytes:
        neighbours = [self._known.get(address) or Neighbour() for address in partners]
        self._known = dict(zip(partners, neighbours))
        for address, neighbour in zip(partners, neighbours):
            neighbour.id = self._ids.get(address)
            neighbour.waited += 1
            neighbour.luck = self._rng.below(32768) / 32768
        picked = self._choice.one_of(neighbours)
        picked.chosen += 1
        picked.waited = 0
        return partners[neighbours.index(picked)]
