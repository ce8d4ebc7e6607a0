"""Epochs: one count of the fleet after another, each with a tree that lasts as long as it does.

The highest epoch wins, and its starter is the sink. A mote joins through a neighbour that answers
two asks, which becomes its parent.

A mote adds its own weight only to an epoch that provably began after it booted. In an older one
it may have been counted before, so it takes part as a weightless guest. That needs nothing from
flash, and holds for erased boards and restored checkpoints alike.

The only repair is a new epoch. Each repair in a row must wait twice as long as the last.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from motewise.base.clock import ROUND, Timer
from motewise.base.kernel import const, routine
from motewise.base.overlay import seldom
from motewise.birch.entries import Entries
from motewise.gossip.call import CLOCK_MASK, JOINING, Answer, Call
from motewise.gossip.handoff import Ledger
from motewise.mixture.pool import Pool, quanta
from motewise.site import NO_EPOCH, Site, epoch_after, epoch_number
from motewise.wire.kinds import ANSWER
from motewise.wire.station import Station

PROBES = const(2)  # one answer lets in too many links that work one way only
PROBE_PATIENCE = const(4)

# In rounds
_BOOT_WAIT = const(12)  # for a running fleet to be heard
_MODEL_WAIT = const(150)  # for a broken epoch to give what model it can
_FIRST_REPAIR = const(30)  # an epoch's least age at its repair, doubling with each in a row
_JITTER = const(2)  # times up to ten
_COUNT = const(200)  # the least that an epoch may take to make its model
_LAG = const(20)  # for all neighbours to have joined an epoch, and between their ideas of its age
_SPREAD = const(5)  # a model's start on the next epoch

_MAX_REPAIRS = const(12)
LABEL_BYTES = const(12)
_STALE_MS = const(1200000)  # the most that a label may be off, however old its epoch


@routine
def is_about(born: int, age: int, now: int, round_ms: int) -> bool:
    """Whether an epoch can be of that age now, by a neighbour's clock."""
    return abs(born + age - now) <= min(_LAG * ROUND + age // 8, _STALE_MS * ROUND // round_ms)


class Epochs:
    def __init__(self, station: Station, site: Site, tree: Entries, pool: Pool) -> None:
        self.current = NO_EPOCH
        self.parent: bytes | None = None
        self.depth = 0
        self.born = self.joined = 0
        self.listeners: list[Callable[[], object]] = []  # called on entering an epoch
        self.seeders: list[Callable[[], Iterator[object]]] = []  # add weight beside our own
        self.on_lag: Callable[[], object] = int  # we have failed to join a higher epoch
        self.ledger = Ledger(station, pool)
        self._calls = [Call(station, self._courted)]
        self.period = station.config.period
        self.allowance = max(self.period, _COUNT * ROUND)  # the period, until there is a model
        self._station = station
        self._site = site
        self._tree = tree
        self.repairs = 0
        self.before = NO_EPOCH, 0  # the last epoch, and its birth
        self._broken = False
        self._spare: bytes | None = None  # a second way into the epoch being courted
        self._next = Timer(station.clock, self.start)
        self._next.after(_BOOT_WAIT * ROUND + self._jitter())
        station.listen(ANSWER, 25, self._on_answer)

    def new_call(self, done: Callable[[Answer | None], object]) -> Call:
        """A call that gets its answers from here, and that a new epoch cancels."""
        self._calls.append(Call(self._station, done))
        return self._calls[-1]

    def has_model(self) -> bool:
        return self._site.stamp[:8] == self.current

    def label(self) -> bytes:
        """An epoch that the neighbours know, and its age: a date that needs no common clock."""
        now = self._station.clock.now
        is_new = now - self.joined < _LAG * ROUND and self.before[0] != NO_EPOCH
        epoch, born = self.before if is_new else (self.current, self.born)
        return epoch + min(now - born, CLOCK_MASK).to_bytes(4, "big")

    def date(self, label: bytes) -> int | None:
        """When a label was written, on our clock; None unless that is about now."""
        clock = self._station.clock
        age = int.from_bytes(label[8:], "big")
        for epoch, born in (self.current, self.born), self.before:
            if epoch == label[:8] != NO_EPOCH and is_about(born, age, clock.now, clock.round_ms):
                return born + age
        return None

    def rest(self) -> None:
        """Leave the next epoch to the sink, unless it is overdue."""
        self._next.after(self.allowance * 5 // 4, self.allowance // 4)

    @seldom
    def start(self) -> None:
        self._start_after(
            self._site.floor, min(self.repairs + 1, _MAX_REPAIRS) if self._broken else 0
        )

    def began_after(self, moment: int) -> bool:
        """Whether this epoch surely began after `moment`, with every clock up to 6% off."""
        return self.born - (self.joined - self.born) // 8 > moment

    @seldom
    def offer(self, sender: bytes, epoch: bytes, has_room: int) -> None:
        """A neighbour says that it is in `epoch`, which is above our floor."""
        call = self._calls[0]
        if epoch[0] >= 0x40:  # numbers have 30 bits and never wrap
            return
        if not call.open or epoch > call.epoch:
            if has_room:
                self._spare = None
                call.begin(sender, epoch, JOINING, PROBES, PROBE_PATIENCE)
        elif epoch == call.epoch:
            if has_room and sender != call.to:
                self._spare = sender
            elif not has_room and sender == call.to:
                call.end(None)

    @seldom
    def suspect(self) -> None:
        """Some weight will not reach this epoch's model."""
        self._broken = True
        no_more_to_come = self.depth <= 1 or self.has_model()
        self._repair(0 if no_more_to_come else _MODEL_WAIT * ROUND)

    def on_model(self) -> None:
        """This epoch has its result, so it need not outlast its period."""
        left = self.joined + self.period - self._station.clock.now
        if self.parent:
            slack = max(self.period // 4, _SPREAD * ROUND)
            self._next.within(max(left + slack, _FIRST_REPAIR * ROUND), slack)
        else:
            self._next.within(max(left, _SPREAD * ROUND))
        if self._broken:
            self._repair(_SPREAD * ROUND)

    def _repair(self, delay: int) -> None:
        allowed = self.born + (_FIRST_REPAIR * ROUND << self.repairs) - self._station.clock.now
        self._next.within(max(delay, allowed) + self._jitter())

    def _jitter(self) -> int:
        """Up to 20 rounds, each earlier tenth half as likely, so that few of many go first."""
        rng = self._station.clock.rng
        tenth = 9
        while tenth and rng.below(2):
            tenth -= 1
        return tenth * _JITTER * ROUND + rng.below(_JITTER * ROUND)

    def _start_after(self, epoch: bytes, repairs: int) -> None:
        station = self._station
        self._enter(epoch_after(epoch, station.address), None, station.clock.now, 0, repairs)

    @seldom
    def _courted(self, answer: Answer | None) -> None:
        call = self._calls[0]
        if answer:
            born, depth, repairs, weight, _ = answer
            if 0 < 2 * weight <= self._site.weight:
                # A small group that was cut off must not replace the site's model and its ids.
                self._start_after(call.epoch, 0)
            else:
                self._enter(call.epoch, call.to, born, min(depth + 1, 0xFFFF), repairs)
        elif self._spare:
            self.offer(self._spare, call.epoch, True)
        else:
            self.on_lag()

    def _enter(
        self, epoch: bytes, parent: bytes | None, born: int, depth: int, repairs: int
    ) -> None:
        station = self._station
        self.before = self.current, self.born
        self.current = self._site.floor = epoch
        self.parent = parent
        self.depth = depth
        self.born = born
        self.joined = station.clock.now
        self.repairs = min(repairs, _MAX_REPAIRS)
        self._broken = False
        for call in self._calls:
            call.cancel()
        if parent:
            self.rest()
        else:
            self._next.after(self.allowance)
        guest = not self.began_after(0)
        station.roster.forget(station.clock.uptime_ms - 2 * station.config.epoch_ms)
        station.log("epoch", number=epoch_number(epoch), depth=depth, guest=int(guest))
        self.ledger.begin(self._seed(guest))
        for listener in self.listeners:
            listener()
        if guest:
            self._broken = True  # ask to be counted, once this epoch has had its chance
            self._repair((0 if self.has_model() else _MODEL_WAIT) * ROUND)

    def _seed(self, guest: bool) -> Iterator[object]:
        if not guest:
            yield from self.ledger.pool.add_tree(self._tree, quanta(self._station.config))
        for seeder in self.seeders:
            yield from seeder()

    def _on_answer(self, sender: bytes, message: bytes) -> None:
        for call in self._calls:
            call.on_answer(sender, message)
