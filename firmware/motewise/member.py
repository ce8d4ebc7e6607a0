"""The services of a mote on mains. It always gossips; the rest start when they are first needed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from motewise.birch.entries import Entries
from motewise.gossip.epochs import Epochs
from motewise.gossip.news import News
from motewise.gossip.schedule import Schedule
from motewise.gossip.spread import Spread
from motewise.journal import Journal
from motewise.mixture.pool import Pool
from motewise.site import Site
from motewise.wire.kinds import ADVERT, COMMAND, HELLO, RECORDS
from motewise.wire.station import Station

if TYPE_CHECKING:
    from motewise.field.commands import Commands
    from motewise.field.lodging import Lodging
    from motewise.field.relay import Relay
    from motewise.verdict.judge import Judge


class Member:
    def __init__(
        self,
        station: Station,
        site: Site,
        tree: Entries,
        pool: Pool,
        judge: Callable[[], Judge],
        journal: Journal,
        obey: Callable[[int], object],
    ) -> None:
        self.epochs = Epochs(station, site, tree, pool)
        self.spread = Spread(station, site, self.epochs)
        self.schedule: Schedule
        if station.config.schedule == "diffuse":
            from motewise.gossip.diffuse import Diffuse

            self.schedule = Diffuse(station, site, pool, self.epochs, self.spread)
        else:
            from motewise.gossip.funnel import Funnel

            self.schedule = Funnel(station, site, pool, self.epochs, self.spread)
        if station.config.mode == "pens":
            from motewise.pens.fleet import FleetPens

            self.pens = FleetPens(station, site, tree, self.epochs)
        self.news = News(station, self.epochs, judge)
        self.relay: Relay | None = None
        self.lodging: Lodging | None = None
        self.commands: Commands | None = None
        self._station = station
        self._site = site
        self._judge = judge
        self._journal = journal
        self._obey = obey
        station.on_new_kind = self._start_service

    def _start_service(self, kind: int) -> None:
        if kind in (ADVERT, RECORDS):
            self.start_relay()
        elif kind == COMMAND:
            self.start_commands()
        elif kind == HELLO:
            from motewise.field.lodging import Lodging

            self.lodging = Lodging(self._station, self._site, self.epochs, self.news, self._has_way)

    def start_relay(self) -> Relay:
        if not self.relay:
            from motewise.field.relay import Relay

            self.relay = Relay(
                self._station, self.epochs, self._judge, self._journal, self._leave_word
            )
        return self.relay

    def start_commands(self) -> Commands:
        if not self.commands:
            from motewise.field.commands import Commands

            self.commands = Commands(self._station, self.epochs, self._answers_for, self._deliver)
        return self.commands

    def tell(self, why: int) -> None:
        if self.relay:
            self.relay.tell(why)

    def _leave_word(self, target: bytes, word: bytes) -> None:
        if self.lodging:
            self.lodging.leave_word(target, word)

    def _has_way(self) -> bool:
        return bool(self.relay and self.relay.route.is_known())

    def _answers_for(self, target: bytes) -> bool:
        return target == self._station.id or bool(self.lodging and self.lodging.keeps(target))

    def _deliver(self, order: int, target: bytes) -> None:
        if target == self._station.id:
            self.start_relay()  # for the confirmation
            self._obey(order)
        elif self.lodging:
            self.lodging.leave_order(target, order)
