"""The paper's schedule: each round, give half of everything to a random neighbour.

No mote ever has more than a sample of the whole, so each reads out a model of its own, at
doubling intervals. Their models converge without becoming the same bytes.
"""

from motewise.clock import ROUND, Timer
from motewise.gossip.call import JOINING, Call
from motewise.gossip.epochs import PROBE_PATIENCE, PROBES
from motewise.gossip.handoff import ROOM, Courier
from motewise.kernel import const
from motewise.wire.frames import OVERHEAD, sender

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from motewise.gossip.call import Answer
    from motewise.mixture.model import Model
    from motewise.mote import Mote

_MAX_PARTNERS = const(16)  # past it, a random one makes room
_SLOW = const(24)  # tries for one transfer, after which a partner has to prove itself again
_PATIENCE = const(800)  # weight that is given up biases the shares, so try for long
_FIRST_READ_OUT = const(16)  # rounds after joining
_LEAST_TO_HALVE = const(1024)  # quanta: halving less would round small classes away


class Diffuse:
    def __init__(self, mote: "Mote") -> None:
        self._mote = mote
        self._partners: "list[bytes]" = []
        self._proven: "list[bytes]" = []  # those that answered, and so keep an account for us
        self._named_by: "Model | None" = None
        self._turn = Timer(mote.clock, self._exchange)
        self._reading = Timer(mote.clock, self._read_out)
        self._call = Call(mote, self._probed)
        self.courier = Courier(mote, self._delivered)
        mote.epochs.calls.append(self._call)
        mote.epochs.listeners.append(self._begin)

    def _begin(self) -> None:
        mote = self._mote
        parent = mote.epochs.parent
        self.courier.reset()
        self._proven = [parent] if parent else []
        self._partners = self._proven[:]
        # Names come from the last epoch's model, on which all agree, not from this one's drafts.
        self._named_by = mote.model
        self._turn.after(ROUND, ROUND)
        # An old model serves until this epoch has had time to mix.
        self._reading.after(mote.epochs.period // 2 if mote.model else _FIRST_READ_OUT * ROUND)

    def on_ask(self, neighbour: bytes, purpose: int) -> bool:
        self._meet(neighbour)
        return False

    def on_weight(self, neighbour: bytes, whole: bool) -> None:
        self._meet(neighbour)  # whoever gives must get, or the gossip is not fair

    def _meet(self, neighbour: bytes) -> None:
        if neighbour not in self._partners:
            if len(self._partners) == _MAX_PARTNERS:
                self._part_with(self._partners[self._mote.clock.rng.below(_MAX_PARTNERS)])
            self._partners.append(neighbour)

    def _part_with(self, neighbour: bytes) -> None:
        for table in self._partners, self._proven:
            if neighbour in table:
                table.remove(neighbour)

    def _exchange(self) -> None:
        mote = self._mote
        self._turn.after(ROUND * 3 // 4, ROUND // 2)
        if self._call.open or self.courier.parts:
            return
        # An overheard address is not authenticated, but nothing goes to it before it answers.
        if len(self._partners) < _MAX_PARTNERS and len(mote.last_frame) > OVERHEAD:
            self._meet(sender(mote.last_frame))
        if self._partners:
            partner = self._partners[mote.clock.rng.below(len(self._partners))]
            if partner in self._proven:
                self._give(partner)
            else:
                self._call.begin(partner, mote.epochs.current, JOINING, PROBES, PROBE_PATIENCE)

    def _probed(self, answer: "Answer | None") -> None:
        partner = self._call.to
        if not answer:
            self._part_with(partner)
        elif partner in self._partners:
            self._proven.append(partner)
            self._give(partner)

    def _give(self, partner: bytes) -> None:
        mote = self._mote
        if mote.pool.weight >= _LEAST_TO_HALVE and not mote.epochs.ledger.busy():
            self.courier.carry(partner, mote.pool.take(ROOM, True), _PATIENCE)

    def _delivered(self, arrived: bool) -> None:
        if self.courier.tries > _SLOW:
            self._part_with(self.courier.to)
        if not arrived:
            self._mote.epochs.suspect()

    def _read_out(self) -> None:
        mote = self._mote
        epochs = mote.epochs
        self._reading.after(min(mote.clock.now - epochs.joined, epochs.period // 5))
        if not epochs.ledger.busy():
            epochs.ledger.work(self.read_out())

    def read_out(self) -> "Iterator[object]":
        """Make the pool as it is now this mote's model."""
        model = yield from self._mote.pool.read_out(self._named_by)
        if model:
            self._mote.spread.publish(model)
