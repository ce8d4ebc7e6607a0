"""Peers of PENS on a simulated network. It only carries frames, and watches.

Time goes in ticks, and a frame takes one. With `parents`, frames travel along that radio tree;
without, every peer is in range of every other. Chances are out of 32768.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable
from hashlib import sha256
from typing import Any, TypeAlias

from motewise.base.rng import Rng
from motewise.pens import topics
from motewise.pens.peer import Peer
from motewise.pens.polls import GROWING, LEAVING
from motewise.pens.space import Space
from motewise.pens.topics import TOPIC_MASK
from motewise.wire.ccm import Ccm
from motewise.wire.fragments import topic_of, unbundle
from motewise.wire.frames import OVERHEAD, Framer
from motewise.wire.kinds import POST
from motewise.wire.post import ACK_BYTES, BOTH_HEADER, DATA_HEADER, Failure, Post
from motewise.wire.routes import TreeRoutes

from . import files
from .air import CERTAIN

Frame: TypeAlias = "tuple[bytes, bytes, int]"  # its sender, the message, bytes on the air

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


class _InRange:
    def __init__(self, number: int, addresses: list[bytes]) -> None:
        self.number = number
        self.total = len(addresses)
        self._addresses = addresses

    def next_hop(self, to: int) -> bytes:
        return self._addresses[to]

    def on_note(self, address: bytes, note: bytes) -> None:
        pass


class _Node(Post):
    """A peer's radio and Post, with meters on both."""

    def __init__(self, run: Run, index: int, cipher: Ccm | None) -> None:
        super().__init__(b"pens", self._to_air, _RETRY_TICKS, _UNLIMITED)
        self.run = run
        self.index = index
        self.address = address = run.addresses[index]
        self.framer: Any = cipher and Framer(b"\0\0", address, address + bytes(5), cipher)
        self.peer: Any = None
        self.alive = True
        self.due = 0  # when the last flush asked for another
        self.wake = -1
        self.frames = 0  # sent
        self.bytes = 0  # sent and received
        self.unreported = 0  # children in the radio tree that have yet to count their subtrees
        self.phase_heard = _JOIN  # acks count towards the phase of what they answer

    def send(self, to: int, topic: int, message: bytes) -> None:
        run = self.run
        number = self.routes.number
        if to != number:
            run.messages[run.phase_of[topic & TOPIC_MASK]] += 1
            run.handled[number] += 1
            run.handled[to] += 1
            if topic & TOPIC_MASK == topics.SETS:
                run.assembly.append((number, to, len(message)))
        Post.send(self, to, topic, message)

    def _to_air(self, address: bytes, message: bytes) -> None:
        run = self.run
        to = run.node_at[address]
        size = len(message)
        if size == ACK_BYTES:
            phase = self.phase_heard
        else:
            fragments = unbundle(message, DATA_HEADER if message[0] == POST else BOTH_HEADER)
            phase = to.phase_heard = run.phase_of[topic_of(fragments.pop(0)) & TOPIC_MASK]
            for rider in fragments:  # the frame is the first's; the others pay their own bytes
                run.bytes[phase] -= len(rider)
                run.bytes[run.phase_of[topic_of(rider) & TOPIC_MASK]] += len(rider)
        if self.framer:
            message = to.framer.unwrap(self.framer.wrap(address, message))
        size += OVERHEAD
        self.frames += 1
        self.bytes += size
        run.frames[phase] += 1
        run.bytes[phase] += size
        if run.loss and run.rng.below(CERTAIN) < run.loss:
            return
        frame = self.address, message, size
        run.air.setdefault(to.index, []).append(frame)
        if run.duplicate and run.rng.below(CERTAIN) < run.duplicate:
            run.at(run.now + 1 + run.rng.below(_LONGEST_ECHO), to.index, [frame])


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
        # What lands on each node at the next tick. An empty list only wakes it.
        self.air: dict[int, list[Frame]] = {index: [] for index in range(plan["peers"])}
        self.messages = [0] * len(PHASES)
        self.handled = [0] * plan["peers"]  # messages that each peer sent or received
        self.frames = [0] * len(PHASES)
        self.bytes = [0] * len(PHASES)
        self.assembly: list[tuple[int, int, int]] = []  # from, to, bytes
        self.phase_of = [_PHASE_OF.get(topic, _JOIN) for topic in range(TOPIC_MASK + 1)]
        self._later: dict[int, list[tuple[int, list[Frame]]]] = {}
        self._rows = tables["rows"]

        count = plan["peers"]
        key = sha256(str(plan["seed"]).encode()).digest()[:16]
        cipher = Ccm(key) if plan["seal"] else None
        self.addresses = [index.to_bytes(4, "big") for index in range(count)]
        self.nodes = [_Node(self, index, cipher) for index in range(count)]
        self.node_at = dict(zip(self.addresses, self.nodes))
        for index, node in enumerate(self.nodes):
            if plan["parents"]:
                parent = plan["parents"][index]
                TreeRoutes(node, self.addresses[parent] if index else None, count)
                if index:
                    self.nodes[parent].unreported += 1
            else:
                node.routes = _InRange(index, self.addresses)

    def at(self, tick: int, index: int, frames: list[Frame]) -> None:
        self._later.setdefault(tick, []).append((index, frames))

    def run(self, progress: Callable[[str, int], object] | None = None) -> dict[str, Any]:
        """Until the air is silent. The result has only `failure` if a peer did not finish."""
        nodes = self.nodes
        index = 0
        try:
            while self.air or self._later:
                self.now = now = self.now + 1
                for tick, victim in self.plan["deaths"]:
                    if tick == now:
                        nodes[victim].alive = False
                landing, self.air = self.air, {}
                for index, frames in self._later.pop(now, ()):
                    landing[index] = landing[index] + frames if index in landing else frames
                for index in sorted(landing):
                    if nodes[index].alive:
                        self._serve(nodes[index], landing[index], now)
                self._follow_stage(progress)
        except Failure as failure:
            return {"failure": f"peer {index} gave up: {failure}"}
        return self._result()

    def _serve(self, node: _Node, frames: list[Frame], now: int) -> None:
        for address, message, size in frames:
            node.bytes += size
            node.receive(address, message)
        if frames or 0 <= node.due <= now:  # most retries are called off before their time
            peer = node.peer or self._start(node.index)
            if peer:
                while peer.step():
                    pass
            node.due = node.flush(now, _UNLIMITED)
        if node.due >= 0 and not now < node.wake <= node.due:
            node.wake = node.due
            self.at(node.due, node.index, [])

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
