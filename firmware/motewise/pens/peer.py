"""One peer of PENS (Li, Lee, Lee and Sivasubramaniam, InfoScale 2006): DBSCAN with no centre.

A peer joins the overlay and publishes its points (overlay.py), learns the points just outside its
zone, clusters (dbscan.py), and has arbiters join clusters across cuts (assembly.py). It knows
only its own number and what its Post brings. The driver calls `step` until that returns False.

Every stage waits for every peer, so a death leaves the run unfinished and cannot change a label.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator

from motewise.base.rng import Rng
from motewise.pens.assembly import Arbiter
from motewise.pens.dbscan import Clustering
from motewise.pens.overlay import Overlay
from motewise.pens.polls import CLUSTERING, GROWING, LEAVING, QUERYING, Polls
from motewise.pens.space import Space
from motewise.pens.topics import LABELS, SETS, TALLY, WELCOME, words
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
        indexed: bool = False,
        leavers: int = 0,
    ) -> None:
        self.space = space
        self.number = post.routes.number
        self.rng = Rng(seed)
        self.done = False
        self.clusters = self.points = 0
        self.jobs: list[Iterator[None]] = []
        self.handlers: dict[int, Callable[[int, array[int]], None]] = {}
        self.post = post
        self._early: list[tuple[int, int, bytes]] = []  # came before our zone did
        self.overlay = Overlay(self, points, indexed)
        self.arbiter = Arbiter(self)
        self.polls = Polls(self, count, leavers)
        self.handlers[SETS] = self.arbiter.on_sets
        self.handlers[LABELS] = self._on_labels
        if leavers:
            from motewise.pens.leaving import Leaving

            self._leaving = Leaving(self)

    def step(self) -> bool:
        """Do one bounded piece of work; False if there is none. May raise Failure."""
        overlay = self.overlay
        if self.jobs:
            try:
                next(self.jobs[0])
            except StopIteration:
                self.jobs.pop(0)
        elif self._early and overlay.joined:
            self.post.hold(-len(self._early[0][2]))
            self._handle(*self._early.pop(0))
        elif self.post.inbox and len(overlay.transit) < overlay.batch:
            self._handle(*self.post.take())
        elif overlay.transit:
            overlay.publish()
        elif self.polls.awaited == 0 and overlay.joined and not self.post.queued:
            self.polls.answer()
        else:
            return False
        return True

    def send(self, to: int, topic: int, message: array[int]) -> None:
        if topic > TALLY:
            self.polls.sent += 1
        self.post.send(to, topic, bytes(message))

    def _handle(self, source: int, topic: int, message: bytes) -> None:
        if topic > WELCOME and not self.overlay.joined:
            self.post.hold(len(message))
            self._early.append((source, topic, message))
            return
        if topic > TALLY:
            self.polls.received += 1
        self.handlers[topic](source, array("i", message))

    def begin(self, stage: int) -> None:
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
        elif stage == QUERYING:
            overlay.query()
        elif stage == CLUSTERING:
            self.jobs.append(self._cluster())

    def send_up(self, depth: int, message: array[int]) -> None:
        """Send the sets of our region of this depth to the arbiter above it."""
        if depth:
            message[0] = self.overlay.zone.side(depth - 1)
            self.send(self.overlay.zone.arbiter(depth - 1), SETS, message)
        else:  # the whole space: all is finished
            self._on_labels(self.number, message[1:3])

    def _cluster(self) -> Iterator[None]:
        overlay = self.overlay
        rows = overlay.own
        count = len(rows) // self.space.width
        rows.extend(overlay.halo)
        overlay.own = words()
        overlay.halo = words()
        self.clustering = clustering = Clustering(self.space, overlay.zone, rows)
        yield from clustering.cluster()
        self.send_up(overlay.zone.depth, words(0, clustering.finished, count) + clustering.sets)
        clustering.sets = words()

    def _on_labels(self, _: int, message: array[int]) -> None:
        # An arbiter's zone lies below its cut, so its first labels are for it as an arbiter.
        if self.arbiter.waiting:
            self.arbiter.on_labels(message)
        else:
            self.jobs.append(self._finish(message))

    def _finish(self, message: array[int]) -> Iterator[None]:
        yield from self.clustering.finish(message[2:])
        self.clusters = message[0]
        self.points = message[1]
        self.done = True
