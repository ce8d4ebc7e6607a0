"""The service of `mode = "pens"`: each epoch, the fleet runs PENS over its motes' CF entries.

The motes number themselves along the epoch's tree, which then carries every message. Each one
publishes its entries as points that weigh as many readings as they stand for. Points are placed
to a quarter of eps and folded, so a zone holds only as many as it has places in use, however many
motes read alike. At the end each mote asks the owners what became of its points, and logs it.

A run belongs to its epoch. One that fails is logged, and the next epoch's run is the repair.
"""

from __future__ import annotations

from array import array
from binascii import crc32
from collections.abc import Iterator
from typing import Any

from motewise.base.clock import ROUND, Timer
from motewise.base.grid import GRID_TOP
from motewise.base.kernel import const
from motewise.birch.entries import Entries
from motewise.gossip.epochs import Epochs
from motewise.mixture.pool import QUANTA
from motewise.pens.peer import Peer
from motewise.pens.settings import EPS_STEPS, Settings
from motewise.pens.space import MAX_WEIGHT, NONE, Space
from motewise.pens.topics import ASK, TOLD, words, zeros
from motewise.site import Site, epoch_number
from motewise.wire.kinds import POST, POST_ACK
from motewise.wire.post import ACK_BYTES, Failure, Post
from motewise.wire.routes import TreeRoutes
from motewise.wire.station import Station

MAX_MOTES = const(256)
_VERSION = const(2)  # of the messages
_ENTRY_BITS = const(9)  # an id is its mote's number, and then its place among that mote's entries
_ROOM_PER_POINT = const(64)  # bytes of messages that may wait, for each point that may be held

_RETRY_MS = const(100)
_PACE_MS = const(5)  # and up to as much again, between bursts
_BURST = const(2)

# In rounds
_REPORT = const(2)  # for a subtree's count to settle before it is passed on
_QUIET = const(8)  # the sink's wait for more, once it has counted all that the model has
_STRAGGLERS = const(40)  # ... and otherwise, as always under diffuse, whose models have no count


class FleetPens:
    """`result` has the fields of the last `clusters` event, or is None."""

    def __init__(self, station: Station, site: Site, tree: Entries, epochs: Epochs) -> None:
        self.result: dict[str, Any] | None = None
        self.peer: Peer | None = None
        self.post: Post | None = None
        self._station = station
        self._site = site
        self._tree = tree
        self._epochs = epochs
        self._settings = settings = Settings(station.config)
        self._space = Space(
            station.config.dims,
            GRID_TOP + 1,
            EPS_STEPS * EPS_STEPS,
            settings.min_points,
            capacity=settings.max_points,
            fold=True,
        )
        self._working = False
        self._unfinished = False
        self._began = 0
        self._census = Timer(station.clock, self._count)
        self._sender = Timer(station.clock, self._flush)
        station.listen(POST, ACK_BYTES, self._on_frame)
        station.listen(POST_ACK, ACK_BYTES, self._on_frame)
        epochs.listeners.append(self._begin)

    def _begin(self) -> None:
        station = self._station
        now = station.clock.now
        # At power-up epochs come and go before anything starts, and that is no news.
        if self._unfinished and (self.peer or now - self._began > station.config.period // 2):
            self._fail("the epoch ended before the run did")
        self._began = self._grown = now
        self._epoch = epoch_number(self._epochs.current)
        self._unfinished = True
        self.peer = None
        # Motes with other settings or messages get another tag, and stay out of each other's runs.
        settings = self._settings
        shared = self._epochs.current + bytes(words(_VERSION, settings.min_points, *settings.eps))
        room = _ROOM_PER_POINT * settings.max_points
        self.post = Post(crc32(shared).to_bytes(4, "big"), station.send, _RETRY_MS, room)
        self._routes = TreeRoutes(self.post, self._epochs.parent, MAX_MOTES)
        self._census.after(_REPORT * ROUND, _REPORT * ROUND)

    def _fail(self, reason: object) -> None:
        self._unfinished = False
        self.peer = self.post = None
        self._station.log("clusters_failed", epoch=self._epoch, reason=str(reason))

    # Counting the motes

    def _count(self) -> None:
        station = self._station
        routes = self._routes
        if not self.post or routes.total:
            return
        if self._epochs.parent:
            routes.report()
        else:
            all_in = self._epochs.has_model() and 0 < self._site.weight // QUANTA <= routes.size
            if station.clock.now - self._grown < (_QUIET if all_in else _STRAGGLERS) * ROUND:
                self._census.after(ROUND)
                return
            routes.hand_out(0, routes.size, routes.size)
        self._wake()

    # Frames and work

    def _on_frame(self, sender: bytes, message: bytes) -> None:
        if not self.post:
            return
        size = self._routes.size
        try:
            self.post.receive(sender, message)
        except Failure as failure:
            self._fail(failure)
            return
        if self._routes.size != size:
            self._grown = self._station.clock.now
            self._census.within(_REPORT * ROUND // 2, _REPORT * ROUND // 2)
        self._wake()

    def _wake(self) -> None:
        self._flush_within(0)
        if self._routes.total and not self._working:
            self._working = True
            self._station.jobs.append(self._work())

    def _flush_within(self, wait_ms: int) -> None:
        clock = self._station.clock
        self._sender.within(clock.span(wait_ms + _PACE_MS) + 1, clock.span(wait_ms // 2 + _PACE_MS))

    def _flush(self) -> None:
        if not self.post:
            return
        now = self._station.clock.uptime_ms
        try:
            due = self.post.flush(now, _BURST)
        except Failure as failure:
            self._fail(failure)
            return
        if due >= 0:
            self._flush_within(max(0, due - now))

    def _work(self) -> Iterator[None]:
        try:
            while self._step():
                self._flush_within(0)
                yield
        except Failure as failure:
            self._fail(failure)
        except MemoryError:
            self._fail("the heap is full")
        finally:
            self._working = False

    def _step(self) -> bool:
        peer = self.peer
        if not (self.post and self._routes.total):
            return False
        if not peer:
            self._start(self.post)
        elif peer.done and self._asked:
            self._answer(peer)
        elif peer.done and self._unfinished and not self._untold:
            self._report(peer)
        else:
            return peer.step()
        return True

    # Our own points

    def _start(self, post: Post) -> None:
        routes = self._routes
        points = self.points(routes.number)
        self._asked = words()  # rows whose labels are wanted: ours, and what others send us
        self._on_ask(routes.number, points)
        self._untold = len(points) // self._space.width
        self._shares: dict[int, int] = {}  # a label: our weight in it
        self.peer = Peer(
            self._space, post, routes.total, points, self._station.clock.rng.below(32768)
        )
        self.peer.mail.handlers[ASK] = self._on_ask
        self.peer.mail.handlers[TOLD] = self._on_told

    def points(self, number: int) -> array[int]:
        """This mote's entries as rows to publish."""
        tree = self._tree
        dims = self._space.dims
        size = 1 + dims + dims * (dims + 1) // 2
        entries = zeros((tree.count + 1) * size)
        points = words()
        for index in range(tree.export(entries)):
            means = entries[index * size + 1 : index * size + 1 + dims]
            row = [(m * EPS_STEPS // eps + 128) >> 8 for m, eps in zip(means, self._settings.eps)]
            row += [number << _ENTRY_BITS | index, min(entries[index * size], MAX_WEIGHT)]
            self._space.add(points, words(*row))
        return points

    def _on_ask(self, _: int, rows: array[int]) -> None:
        self.post.hold(4 * len(rows))  # type: ignore[union-attr]
        self._asked.extend(rows)

    def _answer(self, peer: Peer) -> None:
        space = self._space
        width = space.width
        batch = self._asked[: peer.overlay.batch]
        self._asked = self._asked[len(batch) :]
        peer.post.hold(-4 * len(batch))
        piles: dict[int, array[int]] = {}
        ours = peer.overlay.route(batch, piles)
        for hop in sorted(piles):
            peer.mail.send(hop, ASK, piles[hop], width)
        found = peer.clustering
        answers: dict[int, list[int]] = {}
        for at in range(0, len(ours), width):
            label = found.labels[space.find(found.rows, ours, at) // width]
            asker = ours[at + width - 2] >> _ENTRY_BITS
            answers.setdefault(asker, []).extend((label, ours[at + width - 1]))
        for asker in sorted(answers):
            peer.mail.send(asker, TOLD, words(*answers[asker]), 2)

    def _on_told(self, _: int, message: array[int]) -> None:
        for at in range(0, len(message), 2):
            self._shares[message[at]] = self._shares.get(message[at], 0) + message[at + 1]
            self._untold -= 1

    def _report(self, peer: Peer) -> None:
        total = sum(self._shares.values()) or 1
        noise = self._shares.pop(NONE, 0)
        weight, cluster = max([(0, -1)] + [(w, label) for label, w in self._shares.items()])
        self._unfinished = False
        self.result = {
            "epoch": self._epoch,
            "motes": self._routes.total,
            "points": peer.points,
            "clusters": peer.clusters,
            "cluster": cluster,
            "cluster_pct": 100 * weight // total,
            "noise_pct": 100 * noise // total,
        }
        self._station.log("clusters", **self.result)
