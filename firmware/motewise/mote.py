"""One mote as a state machine: readings, frames and ticks go in; frames and events come out.

A driver (the device loop, the simulator, a test) calls `sense` and `receive` as things happen,
and `step` after either and whenever the wait that `step` last returned is over. It then empties
`outbox` onto its links and `events` into its log.

In the field, a driver also calls `attend` while a host listens, and `command` for it; sets
`battery_mv`; and keeps the radio on only while `listening`. A battery mote's `leaf` can `suspend`
and `resume` around a deep sleep. These parts are imported when they are first needed.

The protocol is made of *services*: objects built with the mote, which then use

- `mote.on(kind, size, handler)` to get messages of that first byte and at least that size, as
  `handler(sender_address, message)`, which may return False if it needs no step to follow;
- `mote.send(address, message)`;
- `Timer(mote.clock, action)`, and `mote.pacer` to hold requests back;
- `mote.jobs.append(generator)` for long work, which gets one step per call of `step`;
- `mote.epochs` for the epoch's tree (`current`, `parent`, `depth`), and its `listeners`;
- `mote.log(name, **fields)`.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from motewise.base.clock import NEVER, Clock
from motewise.base.config import Config
from motewise.base.kernel import const
from motewise.base.rng import Rng
from motewise.birch.tree import CFTree
from motewise.mixture.model import Model
from motewise.mixture.pool import QUANTA, Pool
from motewise.mixture.summary import Summary
from motewise.verdict import Judge
from motewise.wire.frames import EVERYONE, MALFORMED, Cipher, Framer, sender_id
from motewise.wire.roster import MAX_NAMES, Roster

_SAVE_VERSION = const(1)
_MAX_OUTBOX = const(32)  # past it, frames are dropped as the air might drop them
_MAX_EVENTS = const(32)  # past it, the oldest goes
_CROWD = const(25)  # frames heard in 256 ms, from which requests wait
_FIELD_SERVICES = {16: "relay", 17: "relay", 20: "commands", 24: "lodging"}  # by first message


class Mote:
    def __init__(
        self,
        config: Config,
        mote_id: bytes,
        boot: bytes,
        cipher: Cipher,
        ticks_ms: int,
        rule: Any = None,
    ) -> None:
        self.config = config
        self.id = mote_id
        self.framer = Framer(config.fingerprint, mote_id, boot, cipher)
        self.address = self.framer.address
        self.clock = Clock(ticks_ms, config.round_ms, Rng(int.from_bytes(boot[4:], "big")))
        self.outbox: list[bytes] = []
        self.events: list[tuple[str, dict[str, Any]]] = []
        self.jobs: list[Iterator[object]] = []
        self.roster = Roster()
        self.last_frame = b""
        self.services: dict[str, Any] = {}
        self._handlers: dict[int, tuple[int, Callable[[bytes, bytes], object]]] = {}
        self._window = self._heard = self._heard_before = 0

        # PENS takes entries for points, so they must be round and small.
        pens = config.mode == "pens"
        self.tree = CFTree(config.dims, config.entries) if pens else Summary(config)
        self.pool = Pool(config, rule)
        self.model: Model | None = None
        self._judge: Judge | None = None
        self.point: array[int] | None = None  # the last reading
        self.alarm = 0
        self.urgent = False  # the alarm has changed, and the next step will tell
        self.alarm_listeners: list[Callable[[], object]] = []
        self.battery_mv = 0
        self.leaf: Any = None
        if config.mode != "alone":
            self._join_fleet()
        else:
            self._stay_alone()

    def _join_fleet(self) -> None:
        from motewise.gossip.call import Pacer
        from motewise.gossip.epochs import Epochs
        from motewise.gossip.spread import Spread

        config = self.config
        self.pacer = Pacer(self)
        self.epochs = Epochs(self)
        self.spread = Spread(self)
        if config.power == "battery":
            from motewise.field.leaf import Leaf

            self.leaf = Leaf(self)
            return
        self.schedule = self._make_schedule()
        if config.mode == "pens":
            from motewise.pens.fleet import FleetPens

            self.pens = FleetPens(self)

    def _stay_alone(self) -> None:
        from motewise.alone import Alone

        alone: Any = Alone(self)
        self.epochs = self.spread = alone
        self.leaf = alone if self.config.power == "battery" else None

    def _make_schedule(self) -> Any:
        if self.config.schedule == "diffuse":
            from motewise.gossip.diffuse import Diffuse

            return Diffuse(self)
        from motewise.gossip.funnel import Funnel

        return Funnel(self)

    # Readings

    @property
    def judge(self) -> Judge:
        if self._judge is None:  # a simulated mote that only gossips never needs one
            from motewise.verdict import Judge

            self._judge = Judge(self.config, self.tree)
            if self.model:
                self._judge.adopt(self.model)
        return self._judge

    def sense(self, reading: Sequence[float | None] | None, ticks_ms: int) -> Judge:
        """Judge and learn a reading in the user's units."""
        point = self.point or array("i", bytes(4 * self.config.dims))
        self.config.grid.place(reading, point)
        return self.observe(point, ticks_ms)

    def observe(self, point: array[int], ticks_ms: int) -> Judge:
        judge = self.judge
        judge.observe(point, ticks_ms)
        self.point = point
        if judge.alarm != self.alarm:
            self.alarm = judge.alarm
            self.urgent = True
        return judge

    def adopt(self, model: Model) -> None:
        self.model = model
        if self._judge:
            self._judge.adopt(model)

    # Frames and time

    def receive(self, frame: bytes, ticks_ms: int) -> bool:
        """Take any bytes from a link. If this returns False, there is no need to `step`."""
        window = ticks_ms >> 8
        if window == self._window:
            self._heard += 1
        else:
            self._heard_before = self._heard if window == self._window + 1 else 0
            self._window = window
            self._heard = 1
        self.last_frame = frame
        to = frame[3:7]
        if to != EVERYONE and to != self.address:
            return False  # most frames end here, before any decryption

        message = self.framer.unwrap(frame)
        if message is None:
            return self._refuse(frame, self.framer.refusal)
        sender = frame[11:15]
        entry = self._handlers.get(message[0])
        if entry is None and message[0] in _FIELD_SERVICES and self._relays():
            self.service(_FIELD_SERVICES[message[0]])
            entry = self._handlers[message[0]]
        if entry is None or sender == self.address:  # some links echo our own broadcasts
            return False
        if len(message) < entry[0]:
            return self._refuse(frame, MALFORMED)
        clock = self.clock
        clock.advance(ticks_ms)
        name = frame[7:11]
        heard_ms = self.roster.heard_ms
        if name in heard_ms or len(heard_ms) < MAX_NAMES:
            heard_ms[name] = clock.uptime_ms
        return entry[1](sender, message) is not False

    def step(self, ticks_ms: int) -> int:
        """Do a bounded piece of what is due, and return the milliseconds until more is."""
        self.clock.advance(ticks_ms)
        if self.urgent:
            self.urgent = False
            for listener in self.alarm_listeners:
                listener()
        if self.point and self.tree.busy:  # only a reading can leave the tree with work
            self.tree.step()
            self.clock.fire()
            return 0
        if self.jobs:
            try:
                next(self.jobs[0])
            except StopIteration:
                self.jobs.pop(0)
        wait_ms = self.clock.fire()
        return 0 if self.jobs else wait_ms

    def _refuse(self, frame: bytes, reason: str) -> bool:
        name = sender_id(frame)
        if not self.roster.refuse(name, reason):
            return False
        self.log("stranger", mote=name.hex(), reason=reason)
        return True

    # For services

    def on(self, kind: int, size: int, handler: Callable[[bytes, bytes], object]) -> None:
        self._handlers[kind] = size, handler

    def service(self, name: str) -> Any:
        if name not in self.services:
            module = __import__("motewise.field." + name, None, None, (name,))
            self.services[name] = getattr(module, name[0].upper() + name[1:])(self)
        return self.services[name]

    def stand_down(self) -> None:
        """Stop every service so far: no more messages for them, and no timers."""
        self._handlers.clear()
        self.clock.deadlines[:] = [NEVER] * len(self.clock.deadlines)

    def send(self, to: bytes, message: bytes) -> None:
        if len(self.outbox) < _MAX_OUTBOX:
            self.outbox.append(self.framer.wrap(to, message))

    def crowded(self) -> bool:
        """Whether more than about 100 frames a second are on the air."""
        age = (self.clock.ticks_ms >> 8) - self._window
        if age == 0 and self._heard_before > _CROWD:
            return True
        return 0 <= age <= 1 and self._heard > _CROWD

    def log(self, event: str, **fields: Any) -> None:
        if len(self.events) == _MAX_EVENTS:
            self.events.pop(0)
        self.events.append((event, fields))

    # For drivers

    @property
    def listening(self) -> bool:
        return not self.leaf or self.leaf.visiting

    def attend(self, ticks_ms: int) -> None:
        """A host listens here: other motes' records come as `status` events for the next 35 s."""
        self.clock.advance(ticks_ms)
        if self._relays():
            self.service("relay").route.attach()

    def command(self, name: str, target: bytes, ticks_ms: int) -> None:
        """Have the mote of that id `identify` or `relearn`; it logs a `command` event."""
        self.clock.advance(ticks_ms)
        if target == self.id:
            from motewise.field.commands import ACTIONS, carry_out

            carry_out(self, ACTIONS.index(name))
        elif self._relays():
            self.service("commands").give(name, target)
        else:
            raise ValueError("a mote that is alone or on a battery cannot pass commands on")

    def _relays(self) -> bool:
        return not self.leaf and self.config.mode != "alone"

    @property
    def refused(self) -> dict[str, int]:
        return self.roster.refused

    def neighbours(self) -> list[str]:
        """The ids of up to 32 motes heard in the last two or three epochs."""
        return sorted([name.hex() for name in self.roster.heard_ms])

    def model_info(self) -> dict[str, Any]:
        """Where the model comes from. Only the fleet's size can tell that it is complete."""
        if not self.model:
            return {"epoch": 0, "motes": 0, "age_s": 0, "state": "none"}
        motes = self.spread.motes(QUANTA)
        return {
            "epoch": int.from_bytes(self.spread.stamp[:4], "big"),
            "motes": motes,
            "age_s": self.spread.age_s(),
            "state": "complete" if 0 < self.config.fleet_size <= motes else "settled",
        }

    def save(self) -> bytes:
        """What is worth keeping through a reboot. No safety depends on how recent it is."""
        head = bytes((_SAVE_VERSION,)) + self.config.summary_tag
        for part in (
            self.epochs.floor[:4],
            self._judge.save() if self._judge else b"",
            self.spread.stamp + self.spread.age_s().to_bytes(4, "big"),
            self.model.data if self.model else b"",
        ):
            head += len(part).to_bytes(4, "big") + part
        return head + self.tree.words  # the one large block, which is copied only once

    def restore(self, data: bytes, ticks_ms: int) -> bool:
        """Take up what `save` gave. False if it is damaged or for other features or ranges."""
        if data[:5] != bytes((_SAVE_VERSION,)) + self.config.summary_tag:
            return False
        parts = []
        at = 5
        for _ in range(4):
            end = at + 4 + int.from_bytes(data[at : at + 4], "big")
            parts.append(data[at + 4 : end])
            at = end
        if len(data) - at != 4 * len(self.tree.words):
            return False
        number, judge, stamp, model = parts
        self.tree.words[:] = array("i", data[at:])
        self.clock.advance(ticks_ms)
        self.epochs.floor = number + bytes(4)
        self.spread.install(stamp[:12], model, int.from_bytes(stamp[12:], "big"))
        if judge:
            self.judge.restore(judge)
        return True
