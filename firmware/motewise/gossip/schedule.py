"""What both schedules share: answering neighbours, taking in their weight, and reading out."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from struct import pack, unpack
from typing import TYPE_CHECKING

from motewise.gossip.call import ANSWER_FORMAT, ASK_FORMAT, CLOCK_MASK, Answer
from motewise.gossip.epochs import Epochs
from motewise.gossip.handoff import DATA_HEADER, Courier
from motewise.gossip.spread import Spread
from motewise.mixture.model import Model
from motewise.mixture.pool import Pool
from motewise.site import NO_EPOCH, Site
from motewise.wire.kinds import ANSWER, ASK, DATA
from motewise.wire.station import Station


class Schedule:
    """A schedule says when weight moves, and to whom."""

    def __init__(
        self, station: Station, site: Site, pool: Pool, epochs: Epochs, spread: Spread
    ) -> None:
        self.station = station
        self.site = site
        self.pool = pool
        self.epochs = epochs
        self._spread = spread
        self.prepare()
        self.call = epochs.new_call(self.on_answer)
        self.courier = Courier(station, self.on_delivery)
        epochs.listeners.append(self.begin)
        station.listen(ASK, 14, self._answer)
        station.listen(DATA, DATA_HEADER + 1, self._take)

    if TYPE_CHECKING:  # what a schedule gives

        def prepare(self) -> None:
            """Make the schedule's own tables and timers."""

        def begin(self) -> None:
            """An epoch begins."""

        def on_ask(self, neighbour: bytes, purpose: int) -> bool:
            """Returns whether the neighbour may stop watching us."""

        def on_weight(self, neighbour: bytes, whole: bool) -> None:
            """A part has been merged; `whole` if that was the last of its transfer."""

        def on_answer(self, answer: Answer | None) -> None:
            """Our `call` has ended."""

        def on_delivery(self, arrived: bool) -> None:
            """Our `courier` has ended."""

    def make_model(self, named_by: Model | None) -> Generator[None, None, Model | None]:
        return self.pool.read_out(named_by)

    def read_out(self, named_by: Model | None) -> Iterator[object]:
        # During a push, motes with small heaps hand in no weight, so the old model serves.
        model = None if self.station.update else (yield from self.make_model(named_by))
        if model:
            self.site.publish(self.epochs.current, model)
        else:  # or no mote has readings yet
            self.epochs.on_model()

    def _answer(self, sender: bytes, message: bytes) -> None:
        _, epoch, echo, purpose = unpack(ASK_FORMAT, message[:14])
        station, epochs = self.station, self.epochs
        if epoch != epochs.current or epoch == NO_EPOCH:
            self._spread.trickle.reset()
        elif not station.may_answer():
            pass
        elif not epochs.ledger.admit(sender):
            self._spread.beacon()  # tells all who are asking that there is no room
        else:
            settled = self.on_ask(sender, purpose)
            age = min(station.clock.now - epochs.born, CLOCK_MASK)
            weight = self.site.heritage if epochs.has_model() else 0
            fields = echo, age, epochs.depth, epochs.repairs, weight, settled
            station.send(sender, pack(ANSWER_FORMAT, ANSWER, epoch, *fields))

    def _take(self, sender: bytes, message: bytes) -> None:
        if message[1:9] == self.epochs.current:
            self.epochs.ledger.take(sender, message, self.on_weight)
        else:
            self._spread.trickle.reset()
