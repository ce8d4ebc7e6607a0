"""The default schedule: all weight flows up the epoch's tree, and the sink reads out the model.

A mote holds its weight until its children have delivered theirs. That only saves frames: late
weight is passed on too. It then watches its parent until the parent has passed everything on and
has the model, since a parent that dies before that takes the weight with it.
"""

from __future__ import annotations

from motewise.base.clock import ROUND, Timer
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.gossip.call import HOLDING, JOINING, WATCHING, Answer
from motewise.gossip.handoff import ROOM, account_of
from motewise.gossip.schedule import Schedule

# In rounds
_SETTLE = const(5)  # for children to show up
_JOINING_LEASE = const(9)  # for a child that has just asked to say whether it is holding
_HOLDING_LEASE = const(40)  # for a holding child to say so again
_HOLDING_ASK = const(16)
_WATCHING_ASK = const(24)
_STRAGGLERS = const(20)  # the sink's wait when it has less weight than the last model had

_PATIENCE = const(80)  # unanswered tries before the parent counts as dead


class Funnel(Schedule):
    def prepare(self) -> None:
        self._awaited: dict[int, int] = {}  # a child's account: the end of its lease
        self._timer = Timer(self.station.clock, self._work)

    def begin(self) -> None:
        self._awaited.clear()
        self.courier.reset()
        self._last_weight_at = self.station.clock.now
        self._ask_at = 0
        self._published = 0
        self._watching = True
        self._orphaned = False
        self._timer.after(_SETTLE * ROUND)

    def on_ask(self, child: bytes, purpose: int) -> bool:
        """Note that a child is to be waited for."""
        if purpose != WATCHING and not self.epochs.ledger.has_heard_from(child):
            self._await(child, _JOINING_LEASE if purpose == JOINING else _HOLDING_LEASE)
        if self.epochs.parent:
            return self.epochs.has_model() and not (self.pool.weight or self.courier.parts)
        return self.pool.weight == self._published

    def on_weight(self, child: bytes, whole: bool) -> None:
        if whole:
            self._awaited.pop(account_of(child), None)
        else:
            self._await(child, _JOINING_LEASE)
        self._last_weight_at = self.station.clock.now
        self._timer.within(ROUND // 10)

    def _await(self, child: bytes, lease: int) -> None:
        account = account_of(child)
        until = self.station.clock.now + lease * ROUND
        self._awaited[account] = max(until, self._awaited.get(account, 0))

    @seldom
    def _work(self) -> None:
        epochs = self.epochs
        now = self.station.clock.now
        if self._orphaned or self.courier.parts:
            return
        if epochs.ledger.busy() or now < epochs.joined + _SETTLE * ROUND:
            self._timer.after(max(ROUND // 4, epochs.joined + _SETTLE * ROUND - now))
            return
        # The ceiling keeps replayed asks from holding an epoch up for good.
        ceiling = epochs.born + epochs.allowance // 2
        hold = min(max(self._awaited.values()), ceiling) - now if self._awaited else 0
        if not epochs.parent:
            self._publish_when_quiet(hold)
        elif hold > 0:
            self._ask_parent(HOLDING, hold)
        elif self.pool.weight:
            self.call.cancel()
            self._watching = True
            self.courier.carry(epochs.current, epochs.parent, self.pool.take(ROOM), _PATIENCE)
        elif self._watching:
            self._ask_parent(WATCHING, _WATCHING_ASK * ROUND)

    def _ask_parent(self, purpose: int, longest_wait: int) -> None:
        epochs = self.epochs
        wait = self._ask_at - self.station.clock.now
        if wait <= 0 and purpose == WATCHING and self.station.back_off > ROUND:
            # In a crowd, leave the air to those with weight to move.
            self.station.back_off >>= 1
            wait = longest_wait
        elif wait <= 0 and not self.call.open:
            self._purpose = purpose
            self.call.begin(epochs.parent, epochs.current, purpose, 1, _PATIENCE)  # type: ignore[arg-type]
        self._timer.after(min(wait, longest_wait) if wait > 0 else longest_wait)

    @seldom
    def on_answer(self, answer: Answer | None) -> None:
        if answer is None:
            self.on_delivery(False)
            return
        holding = self._purpose == HOLDING
        self._watching = holding or not answer[4]
        self._ask_at = self.station.clock.now + (_HOLDING_ASK if holding else _WATCHING_ASK) * ROUND
        self._timer.after(0)

    @seldom
    def on_delivery(self, arrived: bool) -> None:
        if arrived:
            self._ask_at = self.station.clock.now + _WATCHING_ASK * ROUND
            self._timer.after(0)
        else:
            self._orphaned = True
            self.station.log("orphaned")
            self.epochs.suspect()

    def _publish_when_quiet(self, hold: int) -> None:
        weight = self.pool.weight
        if weight and weight == self._published:
            return
        expected = self.site.heritage
        if weight < expected:
            quiet = _STRAGGLERS if 2 * weight > expected else 3 * _STRAGGLERS
        else:
            quiet = 1 if expected and not self._published else _SETTLE
        wait = max(hold, self._last_weight_at + quiet * ROUND - self.station.clock.now)
        if wait > 0:
            self._timer.after(wait)
        else:
            self._published = weight
            self.epochs.ledger.work(self.read_out(self.site.model))
