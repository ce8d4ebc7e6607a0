"""Peers of PENS on a simulated network. It only carries frames, and watches.

Time goes in ticks, and a frame takes one. With `parents`, frames travel along that radio tree;
without, every peer is in range of every other. Chances are out of 32768.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable
from hashlib import sha256
from typing import Any

from motewise.base.rng import Rng
from motewise.pens import topics
from motewise.pens.peer import Peer
from motewise.pens.polls import GROWING, LEAVING
from motewise.pens.space import Space
from motewise.wire.ccm import Ccm
from motewise.wire.fragments import topic_of, unbundle
from motewise.wire.frames import Framer, sender
from motewise.wire.kinds import POST
from motewise.wire.post import BOTH_HEADER, DATA_HEADER, Failure, Post
from motewise.wire.routes import TreeRoutes

from . import files
from .air import CERTAIN
from .world import Unsealed

PHASES = ("join", "publish", "boundary", "assembly", "labels")
_JOIN, _PUBLISH, _BOUNDARY, _ASSEMBLY, _LABELS = range(5)
_PHASE_OF = {
    topics.PUBLISH: _PUBLISH,
    topics.COPIES: _BOUNDARY,
    topics.QUERY: _BOUNDARY,
    topics.HALO: _BOUNDARY,
    topics.SETS: _ASSEMBLY,
    topics.LABELS: _LABELS,
}
_RETRY_TICKS = 20  # as on a board, where a frame takes 5 ms
_LONGEST_ECHO = 8  # ticks until a duplicate arrives
_UNLIMITED = 1 << 29


def _address(index: int) -> bytes:
    return index.to_bytes(4, "big")


class _InRange:
    def __init__(self, number: int, total: int) -> None:
        self.number = number
        self.total = total
        self.next_hop = _address

    def on_note(self, address: bytes, note: bytes) -> None:
        pass


class _Node(Post):
    """A peer's radio and Post, with meters on both."""

    def __init__(self, run: Run, index: int, cipher: Any) -> None:
        super().__init__(b"pens", self._to_air, _RETRY_TICKS, _UNLIMITED)
        self.run = run
        self.framer = Framer(b"\0\0", _address(index), _address(index) + bytes(5), cipher)
        self.peer: Any = None
        self.alive = True
        self.wake = -1
        self.frames = 0  # sent
        self.bytes = 0  # sent and received
        self.unreported = 0  # children in the radio tree that have yet to count their subtrees
        self.phase_heard = _JOIN  # acks count towards the phase of what they answer

    def send(self, to: int, topic: int, message: bytes) -> None:
        run = self.run
        if to != self.routes.number:
            run.messages[run.phase_of[topic & topics.TOPIC_MASK]] += 1
            run.handled[self.routes.number] += 1
            run.handled[to] += 1
            if topic & topics.TOPIC_MASK == topics.SETS:
                run.assembly.append((self.routes.number, to, len(message)))
        Post.send(self, to, topic, message)

    def _to_air(self, address: bytes, message: bytes) -> None:
        run = self.run
        index = int.from_bytes(address, "big")
        fragments = unbundle(message, DATA_HEADER if message[0] == POST else BOTH_HEADER)
        if fragments:
            phase = run.phase_of[topic_of(fragments[0]) & topics.TOPIC_MASK]
            for rider in fragments[1:]:  # the frame is the first's; the others pay their own bytes
                run.bytes[phase] -= len(rider)
                run.bytes[run.phase_of[topic_of(rider) & topics.TOPIC_MASK]] += len(rider)
            run.nodes[index].phase_heard = phase
        else:
            phase = self.phase_heard
        frame = self.framer.wrap(address, message)
        self.frames += 1
        self.bytes += len(frame)
        run.frames[phase] += 1
        run.bytes[phase] += len(frame)
        if run.loss and run.rng.below(CERTAIN) < run.loss:
            return
        run.air.append((index, frame))
        if run.duplicate and run.rng.below(CERTAIN) < run.duplicate:
            run.at(run.now + 1 + run.rng.below(_LONGEST_ECHO), index, frame)


class Run:
    """`plan` has space (its arguments), peers, leavers, boundary, seed, loss, duplicate, seal,
    parents, and deaths as (tick, node). The `rows` of `tables` are dealt out in equal blocks.

    Afterwards, `words` has every zone's levels, then their parents, their labels and their rows.
    """

    def __init__(self, plan: dict[str, Any], tables: dict[str, array[int]]) -> None:
        self.plan = plan
        self.space = Space(**plan["space"])
        self.rng = Rng(plan["seed"])
        self.loss = plan["loss"]
        self.duplicate = plan["duplicate"]
        self.now = 0
        self.words = array("i")
        self.air: list[tuple[int, bytes]] = []  # what lands at the next tick; b"" only wakes
        self.messages = [0] * len(PHASES)
        self.handled = [0] * plan["peers"]  # messages that each peer sent or received
        self.frames = [0] * len(PHASES)
        self.bytes = [0] * len(PHASES)
        self.assembly: list[tuple[int, int, int]] = []  # from, to, bytes
        self.phase_of = [_PHASE_OF.get(topic, _JOIN) for topic in range(topics.TOPIC_MASK + 1)]
        self._later: dict[int, list[tuple[int, bytes]]] = {}
        self._rows = tables["rows"]

        count = plan["peers"]
        key = sha256(str(plan["seed"]).encode()).digest()[:16]
        cipher = Ccm(key) if plan["seal"] else Unsealed()
        self.nodes = [_Node(self, index, cipher) for index in range(count)]
        for index, node in enumerate(self.nodes):
            if plan["parents"]:
                parent = plan["parents"][index]
                TreeRoutes(node, _address(parent) if index else None, count)
                if index:
                    self.nodes[parent].unreported += 1
            else:
                node.routes = _InRange(index, count)
            self.air.append((index, b""))

    def at(self, tick: int, index: int, frame: bytes) -> None:
        self._later.setdefault(tick, []).append((index, frame))

    def run(self, progress: Callable[[str, int], object] | None = None) -> dict[str, Any]:
        """Until the air is silent. The result has only `failure` if a peer did not finish."""
        nodes = self.nodes
        index = 0
        try:
            while self.air or self._later:
                self.now += 1
                for tick, victim in self.plan["deaths"]:
                    if tick == self.now:
                        nodes[victim].alive = False
                landing = self.air + self._later.pop(self.now, [])
                self.air = []
                woken = set()
                for index, frame in landing:
                    node = nodes[index]
                    if node.alive:
                        woken.add(index)
                        node.bytes += len(frame)
                        message = frame and node.framer.unwrap(frame)
                        if message:
                            node.receive(sender(frame), message)
                for index in sorted(woken):
                    self._serve(index)
                self._follow_stage(progress)
        except Failure as failure:
            return {"failure": f"peer {index} gave up: {failure}"}
        return self._result()

    def _serve(self, index: int) -> None:
        node = self.nodes[index]
        peer = node.peer or self._start(index)
        if peer:
            while peer.step():
                pass
        wake = node.flush(self.now, _UNLIMITED)
        if wake >= 0 and not self.now < node.wake <= wake:
            node.wake = wake
            self.at(wake, index, b"")

    def _start(self, index: int) -> Peer | None:
        node = self.nodes[index]
        routes: Any = node.routes
        plan = self.plan
        count = plan["peers"]
        if not routes.total and len(routes.children) == node.unreported:
            routes.report()
            if index == 0:
                routes.hand_out(0, count, count)
        if routes.total:
            width = self.space.width
            rows = len(self._rows) // width
            first = routes.number * rows // count * width
            points = self._rows[first : (routes.number + 1) * rows // count * width]
            seed = plan["seed"] * count + routes.number
            node.peer = Peer(
                self.space, node, count, points, seed, plan["boundary"], plan["leavers"]
            )
        return node.peer

    def _follow_stage(self, progress: Callable[[str, int], object] | None) -> None:
        conductor = self.nodes[0].peer
        if not conductor:
            return
        polls = conductor.polls
        phase = _JOIN if polls.stage in (GROWING, LEAVING) else _BOUNDARY
        self.phase_of[topics.POLL] = self.phase_of[topics.TALLY] = phase
        if progress:
            progress(PHASES[_ASSEMBLY if self.assembly else phase], polls.members)

    def _result(self) -> dict[str, Any]:
        plan = self.plan
        staying = plan["peers"] - plan["leavers"]
        found: list[Any] = [None] * staying
        zones: list[Any] = [None] * staying
        for node in self.nodes:
            peer = node.peer
            if peer and peer.number >= staying:
                continue
            if not (node.alive and peer and peer.done):
                dead = [str(index) for index, node in enumerate(self.nodes) if not node.alive]
                return {"failure": "the run did not finish; these peers died: " + ", ".join(dead)}
            found[peer.number] = peer.clustering
            zones[peer.number] = {
                "code": peer.overlay.zone.code(),
                "box": list(peer.overlay.zone.box),
                "neighbours": [entry[0] for entry in peer.overlay.neighbours],
                "frames": node.frames,
                "bytes": node.bytes,
                "messages": self.handled[peer.number],
                "clusters": peer.clusters,
                "held": len(peer.clustering.levels),
            }
        for name in "levels", "parents", "labels", "rows":
            for clustering in found:
                self.words.extend(getattr(clustering, name))
        return {
            "zones": zones,
            "messages": self.messages,
            "frames": self.frames,
            "bytes": self.bytes,
            "assembly": self.assembly,
            "ticks": self.now,
        }


def run_files(folder: str) -> None:
    run = Run(*files.load(folder))
    files.store(folder, run.run(), run.words)
