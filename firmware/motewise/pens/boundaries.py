"""The paper's two ways to learn the halo. Boards push it (overlay.py), and never load this."""

from __future__ import annotations

from array import array

from motewise.base.rng import Rng
from motewise.pens.mail import Mail
from motewise.pens.overlay import Overlay
from motewise.pens.space import Space
from motewise.pens.topics import HALO, QUERY, words


class QueryingOverlay(Overlay):
    """Once all is published, each peer asks the zones around its own."""

    def __init__(self, space: Space, mail: Mail, rng: Rng, points: array[int]) -> None:
        super().__init__(space, mail, rng, points)
        mail.handlers[QUERY] = self._on_query
        mail.handlers[HALO] = self._on_halo

    def exchange_halos(self) -> None:
        self._spread(QUERY, words(0) + self.zone.box + words(self._mail.number), self.space.reach)

    def _on_query(self, _: int, message: array[int]) -> None:
        space = self.space
        self._spread(QUERY, message, space.reach)
        near = space.select(self.own, message[1:], space.reach)
        if near:
            self._mail.send(message[-1], HALO, near, space.width)

    def _on_halo(self, _: int, rows: array[int]) -> None:
        self.halo.extend(rows)
        self.check_room()


class IndexedOverlay(Overlay):
    """Each point's owner spreads copies as it arrives, so the space must not fold points."""

    def _keep(self, rows: array[int]) -> None:
        super()._keep(rows)
        self._mail.jobs.append(self._copy(0, rows))

    def _split_halo(self, their_box: array[int], given: array[int]) -> array[int]:
        space = self.space
        theirs = space.select(self.halo + self.own, their_box, space.reach)
        self.halo = space.select(self.halo + given, self.zone.box, space.reach)
        return theirs


OVERLAYS = {"query": QueryingOverlay, "index": IndexedOverlay}
