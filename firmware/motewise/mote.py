"""One mote as a state machine: readings, frames and ticks go in; frames and events come out.

A driver (the device loop, the simulator, a test) calls `sense` and `receive` as things happen,
and `step` after either and whenever the wait that `step` last returned is over. It then empties
`outbox` onto its links and `events` into its log.

In the field, a driver also calls `attend` while a host listens, and `command` and `confirm` for it;
saves a checkpoint when the `journal` needs one; sets the station's `battery_mv`; and keeps the
radio on only while `listening`. A battery mote's `leaf` can `suspend` and `resume` around a deep
sleep.

A mote has one of three roles, and loads only that: a `member` of a fleet, on mains; a `leaf` of
one, on a battery; or alone.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from struct import pack
from typing import TYPE_CHECKING, Any

from motewise.base.config import Config, Feature
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.base.saved import Piece, Saved, load_words, reader, size_of
from motewise.birch.entries import BUSY, SETTINGS, Entries
from motewise.journal import Journal
from motewise.mixture.model import Model
from motewise.mixture.pool import Pool
from motewise.mixture.summary import Summary
from motewise.notes import (
    ALARM,
    CAUSE_FORMAT,
    CHANGE,
    COMMANDS,
    CONFIRMING,
    MAX_SNOOZE_S,
    describe_change,
)
from motewise.site import Site
from motewise.verdict.layout import DUE, DUE_TICK, FOR_NEIGHBOURS
from motewise.wire.frames import Cipher
from motewise.wire.station import Station

if TYPE_CHECKING:
    from motewise.alone import Alone
    from motewise.field.leaf import Leaf
    from motewise.member import Member
    from motewise.mixture.rule import Rule
    from motewise.plugins.kit import Plugins
    from motewise.verdict.causes import Cause
    from motewise.verdict.judge import Judge

_SAVE_VERSION = const(2)  # in version 1, every mote kept a CF tree


class Mote:
    def __init__(
        self,
        config: Config,
        mote_id: bytes,
        boot: bytes,
        cipher: Cipher,
        ticks_ms: int,
        rule: Rule | None = None,
        plugins: Plugins | None = None,
    ) -> None:
        """`rule` is short for `plugins` with only that."""
        if rule is not None:
            from motewise.plugins.kit import Plugins

            plugins = Plugins(config, None, rule, None)
        self.config = config
        self.station = station = Station(config, mote_id, boot, cipher, ticks_ms)
        self.receive = station.receive
        self.outbox = station.outbox
        self.events = station.events
        self.site = site = Site(station)
        site.listeners.append(self._on_model)
        if config.mode == "pens":  # it takes entries for points, so they must be round and small
            from motewise.birch.tree import CFTree

            tree: Entries = CFTree(config.dims, config.entries)
        elif plugins and plugins.own_kind:
            from motewise.plugins.entries import OwnEntries

            tree = OwnEntries(config, plugins.own_kind)
        else:
            tree = Summary(config)
        self.tree = tree
        self.pool = pool = plugins.make_pool(config) if plugins else Pool(config)
        self.journal = journal = Journal(station)
        self._judge: Judge | None = None
        self._tell_host: Callable[[int], object] | None = None
        self._speak: Callable[[], object] | None = None

        self.member: Member | None = None
        self.leaf: Leaf | Alone | None = None
        if config.mode == "alone":
            from motewise.alone import Alone

            alone = Alone(station, site, tree, pool, journal)
            self.leaf = alone if config.power == "battery" else None
        elif config.power == "battery":
            from motewise.field.leaf import Leaf

            self.leaf = Leaf(station, site, tree, pool, self.judge, journal, self._obey)
            self._tell_host = self.leaf.tell
            self._speak = self.leaf.speak
        else:
            from motewise.member import Member

            self.member = Member(station, site, tree, pool, self.judge, journal, self._obey)
            self._tell_host = self.member.tell
            self._speak = self.member.news.speak
        if plugins:
            plugins.fit_to(self)

    # Readings

    def judge(self) -> Judge:
        if self._judge is None:  # a simulated mote that only gossips never needs one
            from motewise.verdict.judge import Judge

            self._judge = Judge(self.config, self.tree)
            self._judge.on_change = self._on_change
            self._judge.on_news = self._speak
            if self.site.model:
                self._judge.adopt(self.site.model)
        return self._judge

    def sense(self, reading: Sequence[float | None] | None, ticks_ms: int) -> Judge:
        """Judge and learn a reading in the user's units."""
        point = self.judge().point
        self.config.own_grid.place(reading, point)
        return self.observe(point, ticks_ms)

    def observe(self, point: array[int], ticks_ms: int) -> Judge:
        judge = self._judge or self.judge()
        judge.observe(point, ticks_ms)
        station = self.station
        if station.snooze_ms:  # counted in readings, which go on through deep sleep
            station.snooze_ms = max(station.snooze_ms - self.config.interval_ms, 0)
            if not station.snooze_ms:
                self._tell(ALARM)
        return judge

    @seldom
    def _on_change(self, event: int, cause: Cause) -> None:
        config = self.config
        reason, axis = cause[:2]
        ids = b"".join(self.judge().predictors(axis)) if 1 << reason == FOR_NEIGHBOURS else b""
        self.journal.add(event, pack(CAUSE_FORMAT, reason, config.own_keys[axis], *cause[2:]), ids)
        self.station.log("cause", **self.change(1))
        self._tell(CHANGE)

    @seldom
    def change(self, from_end: int) -> dict[str, Any]:
        """An entry of the journal, as the fields of a `cause` event. The last is 1."""
        known = dict(zip(self.config.own_keys, self.config.own))
        return describe_change(known, self.journal.telling(from_end))

    def _tell(self, why: int) -> None:
        if self._tell_host:
            self._tell_host(why)

    def _on_model(self, model: Model) -> None:
        if self._judge:
            self._judge.adopt(model)

    # Time

    def step(self, ticks_ms: int) -> int:
        """Do a bounded piece of what is due, and return the milliseconds until more is."""
        station = self.station
        clock, jobs = station.clock, None if station.is_cramped else station.jobs
        clock.advance(ticks_ms)
        # Only a reading can leave the judge or the tree with work.
        # A tick waits for the jobs, as a small heap has no room for its code beside a read-out's.
        judge = self._judge
        due = judge and judge.state[DUE]
        if due and not (jobs and due & DUE_TICK):
            judge.step()  # type: ignore[union-attr]
        elif judge and self.tree.words[BUSY]:
            self.tree.step()
        elif jobs:
            try:
                next(jobs[0])
            except StopIteration:
                jobs.pop(0)
        wait_ms = clock.fire()
        return 0 if jobs or (judge and (judge.state[DUE] or self.tree.words[BUSY])) else wait_ms

    # In the field

    @property
    def listening(self) -> bool:
        return not self.leaf or self.leaf.visiting or bool(self.station.update)

    def attend(self, ticks_ms: int) -> None:
        """A host listens here: other motes' records come as `status` events for the next 35 s."""
        self.station.clock.advance(ticks_ms)
        if self.member:
            self.member.start_relay().route.attach()

    @seldom
    def command(self, name: str, target: bytes, ticks_ms: int, seconds: int = 0) -> None:
        """Have the mote of that id carry out one of COMMANDS; it logs a `command` event."""
        if (name == "snooze") != (0 < seconds <= MAX_SNOOZE_S):
            raise ValueError("a snooze takes 1 to %d seconds" % MAX_SNOOZE_S)
        order = 1 << COMMANDS.index(name) | (seconds << 8 if name == "snooze" else 0)
        self.station.clock.advance(ticks_ms)
        if target == self.station.id:
            self._obey(order)
        elif self.member:
            self.member.start_commands().give(order, target)
        else:
            raise ValueError("a mote that is alone or on a battery cannot pass commands on")

    @seldom
    def confirm(self, target: bytes, word: bytes, ticks_ms: int) -> None:
        """Give the mote of that id a host's word. A driver prints what it asks of this one."""
        self.station.clock.advance(ticks_ms)
        if target == self.station.id:
            self.journal.confirm(word)
            self.journal.unsent = 0
        elif self.member:
            self.member.start_relay().pass_word(target, word)

    @seldom
    def _obey(self, order: int) -> None:
        """The driver blinks when it sees the event."""
        station = self.station
        for number, command in enumerate(COMMANDS):
            if order >> number & 1:
                judge = self.judge()
                if command == "relearn":
                    judge.forget()
                elif command == "accept":
                    judge.accept()
                elif command == "snooze":
                    station.snooze_ms = 1000 * min(order >> 8, MAX_SNOOZE_S)
                if not judge.state[DUE] & DUE_TICK:  # tell what has ended before the confirmation
                    judge.step()
                station.log("command", command=command, target=station.id.hex())
                self._tell(CONFIRMING + number)

    # Checkpoints

    def save(self) -> bytes:
        return b"".join([bytes(piece) for piece in self.pieces()])

    @seldom
    def pieces(self) -> list[Piece]:
        """What is worth keeping through a reboot. No safety depends on how recent it is."""
        site = self.site
        pieces: list[Piece] = [bytes((_SAVE_VERSION,)) + self.config.summary_tag]
        parts: tuple[list[Piece], ...] = (
            [site.floor[:4] + self.station.snooze_ms.to_bytes(4, "big") + self.journal.save()],
            self._judge.pieces() if self._judge else [],
            [site.stamp + site.age_s().to_bytes(4, "big")],
            [site.model.data] if site.model else [],
        )
        for part in parts:
            pieces.append(size_of(part).to_bytes(4, "big"))
            pieces += part
        return pieces + [self.tree.words]

    def restore(self, data: Saved, ticks_ms: int, former: list[Feature] | None = None) -> bool:
        """Take up what `save` gave, as far as it applies. False if it is damaged, or none does.

        One of version 1 for other features or ranges needs to be told them, as `former`.
        """
        if len(data) < 5 or not 0 < data[:1][0] <= _SAVE_VERSION:
            return False
        parts = []
        at = 5
        for _ in range(4):
            end = at + 4 + int.from_bytes(data[at : at + 4], "big")
            parts.append((at + 4, end))
            at = end
        judge = parts.pop(1)
        self.journal.restore(data[min(parts[0][0] + 8, parts[0][1]) : parts[0][1]])
        if data[1:5] != self.config.summary_tag:
            from motewise.carrying import carry_over

            if not carry_over(self.config, self.judge(), self.tree, data, judge, at, former):
                return False
            parts[2] = at, at  # no model
        elif not self._restore_tree(data, at):
            return False
        elif judge[0] < judge[1]:
            self.judge().restore(data, *judge)
        if not self.config.in_model:
            self.tree.clear()
        number, stamp, model = [data[start:end] for start, end in parts]
        self.station.clock.advance(ticks_ms)
        self.site.floor = number[:4] + bytes(4)
        self.station.snooze_ms = int.from_bytes(number[4:8], "big")
        self.site.install(stamp[:12], model, int.from_bytes(stamp[12:], "big"))
        return True

    def _restore_tree(self, data: Saved, at: int) -> bool:
        read = reader(data, at)
        words = self.tree.words
        length = (len(data) - at) // 4
        if length < SETTINGS:
            return False
        if read(0, SETTINGS) != words[:SETTINGS]:
            from motewise.birch.refitting import refit

            return refit(self.tree, read, length)
        if len(data) - at != 4 * len(words):
            return False
        load_words(words, data, at)
        return True
