"""The paper's schedule: each round, give half of everything to a random neighbour.

No mote ever has more than a sample of the whole, so each reads out a model of its own, at
doubling intervals. Their models converge without becoming the same bytes; guide.py sees to it
that they converge on the same one.

The paper's messages arrive whole. A transfer of several frames does not, and its first frames are
no fair sample of it, so a mote neither gives nor reads out while one is part way in.
"""

from __future__ import annotations

from collections.abc import Generator

from motewise.base.clock import ROUND, Timer
from motewise.base.kernel import const
from motewise.gossip.call import JOINING, Answer
from motewise.gossip.epochs import PROBE_PATIENCE, PROBES
from motewise.gossip.guide import Guide
from motewise.gossip.handoff import ROOM
from motewise.gossip.schedule import Schedule
from motewise.mixture.model import Model
from motewise.wire.frames import OVERHEAD, sender

_MAX_PARTNERS = const(16)  # past it, a random one makes room
_SLOW = const(24)  # tries for one transfer, after which a partner has to prove itself again
_PATIENCE = const(800)  # weight that is given up biases the shares, so try for long
_ARRIVAL = const(40)  # rounds, after which the rest of a transfer is no longer waited for
_FIRST_READ_OUT = const(16)  # rounds after joining
_COMMIT = const(200)  # rounds, after which a pool with no guide keeps only k components
_LEAST_TO_HALVE = const(1 << 17)  # half a mote's quanta: a lighter pool is noisy


class Diffuse(Schedule):
    def prepare(self) -> None:
        self._partners: list[bytes] = []
        self._proven: list[bytes] = []  # those that answered, and so keep an account for us
        self._named_by: Model | None = None
        self._guide = Guide(self.station, self.pool)
        self._spread.carry(self._guide)
        self._arriving: dict[bytes, int] = {}  # at most one for each of the ledger's accounts
        self._recipient = b""  # waits for its half
        self._stale = False  # the model waits for a read-out
        self._turn = Timer(self.station.clock, self._exchange)
        self._reading = Timer(self.station.clock, self._plan_read_out)
        self._catch_up = Timer(self.station.clock, self._use_pool)

    def begin(self) -> None:
        parent = self.epochs.parent
        self.courier.reset()
        self._guide.enter(self.epochs.current)
        self._arriving.clear()
        self._recipient = b""
        self._stale = False
        self._proven = [parent] if parent else []
        self._partners = self._proven[:]
        # Names come from the last epoch's model, on which all agree, not from this one's drafts.
        self._named_by = self.site.model
        self._turn.after(ROUND, ROUND)
        # An old model serves until this epoch has had time to mix.
        self._reading.after(self.epochs.period // 2 if self.site.model else _FIRST_READ_OUT * ROUND)

    def on_ask(self, neighbour: bytes, purpose: int) -> bool:
        self._meet(neighbour)
        return False

    def on_weight(self, neighbour: bytes, whole: bool) -> None:
        self._meet(neighbour)  # whoever gives must get, or the gossip is not fair
        if whole:
            self._arriving.pop(neighbour, None)
            self._catch_up.after(0)
        else:
            self._arriving[neighbour] = self.station.clock.now + _ARRIVAL * ROUND

    def _meet(self, neighbour: bytes) -> None:
        if neighbour not in self._partners:
            if len(self._partners) == _MAX_PARTNERS:
                self._part_with(self._partners[self.station.clock.rng.below(_MAX_PARTNERS)])
            self._partners.append(neighbour)

    def _part_with(self, neighbour: bytes) -> None:
        for table in self._partners, self._proven:
            if neighbour in table:
                table.remove(neighbour)

    def _exchange(self) -> None:
        self._turn.after(ROUND * 3 // 4, ROUND // 2)
        self._use_pool()
        if self.call.open or self.courier.parts or self._recipient:
            return
        # An overheard address is not authenticated, but nothing goes to it before it answers.
        if len(self._partners) < _MAX_PARTNERS and len(self.station.last_frame) > OVERHEAD:
            self._meet(sender(self.station.last_frame))
        if self._partners:
            partner = self.pick(self._partners)
            if partner in self._proven:
                self._give(partner)
            else:
                self.call.begin(partner, self.epochs.current, JOINING, PROBES, PROBE_PATIENCE)

    def pick(self, partners: list[bytes]) -> bytes:
        """A choice of the user's own takes its place (plugins/choice.py)."""
        return partners[self.station.clock.rng.below(len(partners))]

    def on_answer(self, answer: Answer | None) -> None:
        partner = self.call.to
        if not answer:
            self._part_with(partner)
        elif partner in self._partners:
            self._proven.append(partner)
            self._give(partner)

    def _give(self, partner: bytes) -> None:
        self._recipient = partner
        self._use_pool()

    def refresh(self) -> None:
        """Make the pool this mote's model, as soon as it is whole."""
        self._stale = True
        self._use_pool()

    def _use_pool(self) -> None:
        if self._arriving and max(self._arriving.values()) > self.station.clock.now:
            return
        if self.epochs.ledger.busy():
            return
        if self._recipient and self.pool.weight >= _LEAST_TO_HALVE:
            # With no guide, only merges that cannot be undone make ties fall the same way for all.
            if not (self._guide.searches or self._guide.model) and self._age() > _COMMIT * ROUND:
                self.pool.reduce(self.station.config.classes)
            self.courier.carry(
                self.epochs.current, self._recipient, self.pool.take(ROOM, True), _PATIENCE
            )
        self._recipient = b""
        if self._stale:
            self._stale = False
            self.epochs.ledger.work(self.read_out(self._named_by))

    def draft(self) -> Generator[None, None, tuple[Model | None, bool]]:
        """What a read-out would give now, and whether it beats the guide. Nothing changes."""
        return self._guide.read_out(self._named_by)

    def make_model(self, named_by: Model | None) -> Generator[None, None, Model | None]:
        model, leads = yield from self.draft()
        if model and leads and self._age() >= _FIRST_READ_OUT * ROUND:
            self._guide.propose(model)
        return model

    def on_delivery(self, arrived: bool) -> None:
        if self.courier.tries > _SLOW:
            self._part_with(self.courier.to)
        if not arrived:
            self.epochs.suspect()

    def _plan_read_out(self) -> None:
        self._reading.after(min(self._age(), self.epochs.period // 5))
        self.refresh()

    def _age(self) -> int:
        return self.station.clock.now - self.epochs.joined
