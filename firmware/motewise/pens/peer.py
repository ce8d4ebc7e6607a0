"""One peer of PENS (Li, Lee, Lee and Sivasubramaniam, InfoScale 2006): DBSCAN with no centre.

A peer joins the overlay and publishes its points (overlay.py), learns the points just outside its
zone, clusters (dbscan.py), and has arbiters join clusters across cuts (assembly.py). It knows
only its own number and what its Post brings. The driver calls `step` until that returns False.

Every stage waits for every peer, so a death leaves the run unfinished and cannot change a label.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator

from motewise.base.rng import Rng
from motewise.pens.assembly import Arbiter
from motewise.pens.dbscan import Clustering
from motewise.pens.mail import Mail
from motewise.pens.overlay import Overlay
from motewise.pens.polls import CLUSTERING, EXCHANGING, GROWING, LEAVING, Polls
from motewise.pens.space import Space
from motewise.pens.topics import TOPIC_MASK, WELCOME, words
from motewise.wire.post import Post


class Peer:
    """Peer `post.routes.number` of `count`, of which the last `leavers` leave before clustering.

    Once `done`, `clustering` has the labels of its zone, and `clusters` and `points` are the
    totals of the whole run.
    """

    def __init__(
        self,
        space: Space,
        post: Post,
        count: int,
        points: array[int],
        seed: int,
        boundary: str = "push",
        leavers: int = 0,
    ) -> None:
        self.number = post.routes.number
        self.done = False
        self.clusters = self.points = 0
        self.post = post
        self.mail = mail = Mail(post)
        kind = Overlay
        if boundary != "push":
            from motewise.pens.boundaries import OVERLAYS

            kind = OVERLAYS[boundary]
        self.overlay = kind(space, mail, Rng(seed), points)
        self.polls = Polls(mail, count, leavers, boundary == "index", self._begin)
        self._early: list[tuple[int, int, bytes]] = []  # came before our zone did
        self._arbiter = Arbiter(mail, self.overlay, self._finish)
        if leavers:
            from motewise.pens.leaving import Leaving

            self._leaving = Leaving(mail, self.overlay, self.polls)

    def step(self) -> bool:
        """Do one bounded piece of work; False if there is none. May raise Failure."""
        overlay = self.overlay
        if self.mail.jobs:
            try:
                next(self.mail.jobs[0])
            except StopIteration:
                self.mail.jobs.pop(0)
        elif self._early and overlay.joined:
            self.post.hold(-len(self._early[0][2]))
            self._handle(*self._early.pop(0))
        elif self.post.inbox and len(overlay.transit) < overlay.batch:
            self._handle(*self.post.take())
        elif overlay.transit:
            overlay.publish()
        elif self.post.queued:
            return False
        elif overlay.piles:
            overlay.send_pile()
        elif self.polls.awaited == 0 and overlay.joined:
            self.polls.answer()
        else:
            return False
        return True

    def _handle(self, source: int, topic: int, message: bytes) -> None:
        if topic & TOPIC_MASK > WELCOME and not self.overlay.joined:
            self.post.hold(len(message))
            self._early.append((source, topic, message))
        else:
            self.mail.deliver(source, topic, message)

    def _begin(self, stage: int) -> None:
        overlay = self.overlay
        if stage == GROWING and not overlay.joined:
            if self.number:
                wave = 1
                while 2 * wave <= self.number:
                    wave *= 2
                overlay.join(self.number - wave)
            else:
                overlay.found()
        elif stage == LEAVING and self.number == self.polls.members - 1:
            self._leaving.leave()
        elif stage == EXCHANGING:
            overlay.exchange_halos()
        elif stage == CLUSTERING:
            self.mail.jobs.append(self._cluster())

    def _cluster(self) -> Iterator[None]:
        overlay = self.overlay
        rows = overlay.own
        count = len(rows) // overlay.space.width
        rows.extend(overlay.halo)
        overlay.own = words()
        overlay.halo = words()
        self.clustering = clustering = Clustering(overlay.space, overlay.zone, rows)
        yield from clustering.cluster()
        totals = words(0, clustering.finished, count)
        self._arbiter.send_up(overlay.zone.depth, totals, clustering.sets, clustering.entries)
        clustering.sets = clustering.entries = words()

    def _finish(self, totals: array[int], labels: array[int]) -> Iterator[None]:
        yield from self.clustering.finish(labels)
        self.clusters, self.points = totals
        self.done = True
