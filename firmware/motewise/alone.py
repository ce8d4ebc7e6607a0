"""A mote with no neighbours: each epoch, its classes come from its own tree."""

from __future__ import annotations

from collections.abc import Iterator

from motewise.base.clock import ROUND, Timer
from motewise.base.kernel import const
from motewise.birch.entries import Entries
from motewise.journal import Journal
from motewise.mixture.pool import Pool
from motewise.site import Site, epoch_after
from motewise.wire.station import Station

_FIRST_EPOCH = const(30)  # rounds after boot


class Alone:
    visiting = False  # on a battery, it stands in for the leaf

    def __init__(
        self, station: Station, site: Site, tree: Entries, pool: Pool, journal: Journal
    ) -> None:
        self._journal = journal
        self._station = station
        self._site = site
        self._tree = tree
        self._pool = pool
        self._timer = Timer(station.clock, lambda: station.jobs.append(self._classify()))
        self._plan(min(_FIRST_EPOCH * ROUND, station.config.period))

    def _plan(self, delay: int) -> None:
        self._due = self._station.clock.now + delay
        self._timer.after(delay)

    def suspend(self) -> bytes:
        return (
            max(self._due - self._station.clock.now, 0).to_bytes(8, "big") + self._journal.suspend()
        )

    def resume(self, state: bytes, slept_ms: int) -> None:
        self._journal.resume(state[8:], slept_ms)
        self._site.made_ms -= slept_ms
        self._plan(int.from_bytes(state[:8], "big") - self._station.clock.span(slept_ms))

    def _classify(self) -> Iterator[object]:
        site, pool = self._site, self._pool
        pool.clear()
        yield from pool.add_tree(self._tree)
        model = yield from pool.read_out(site.model)
        if model:
            site.floor = epoch_after(site.floor, self._station.address)
            site.publish(site.floor, model)
        self._plan(self._station.config.period)
