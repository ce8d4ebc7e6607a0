"""The device loop: one mote, its sensors, its links and its serial port.

Besides the mote, the loop runs *tasks*: generators that do a short piece of work and yield the
milliseconds until their next. A turn takes in one frame, or runs one task or one step of the mote,
so that links are drained and the watchdog fed between any two pieces of work.
"""

from __future__ import annotations

import select
import sys
from collections.abc import Callable, Iterator
from time import ticks_add, ticks_diff, ticks_ms  # type: ignore[attr-defined]
from typing import Any, TypeAlias

from machine import Pin

from motewise.base.clock import TICKS_MASK
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.base.saved import size_of
from motewise.device.checkpoint import write_checkpoint
from motewise.device.console import cause_of, say, say_text
from motewise.device.host import Host
from motewise.device.links.link import Link
from motewise.device.polling import READABLE, Poller
from motewise.device.reports import say_health, say_model, say_reading
from motewise.device.sampler import Reading, Source
from motewise.device.watchdog import Watchdog
from motewise.mote import Mote
from motewise.notes import COMMANDS, ID_BYTES
from motewise.verdict.judge import VERDICTS

OnVerdict: TypeAlias = Callable[[str, int, bool], object]

_LONGEST_WAIT_MS = const(2000)  # the watchdog must be fed
_FRAMES_IN_A_ROW = const(4)  # and then other work has a turn
_FLASHES = const(100)  # on or off, for 15 s: there must be time to look round
_QUICK_CHECKPOINTS = const(16)  # per boot; after these, the flash's life sets the pace
_CHECKPOINT_PACE_MS = const(300000)
_SPARE_CHECKPOINTS = const(100)  # for causes that begin or end; each pace earns one checkpoint
_RESERVE = const(8)  # of those, which a checkpoint that nothing waits for leaves alone


class Node:
    def __init__(self, mote: Mote, watchdog: Watchdog, checkpoints: int) -> None:
        self.mote = mote
        self.boot = mote.station.address  # as the boot line gives it; it outlasts a deep sleep
        self.checkpoints = checkpoints  # the sequence number of the last
        self.watchdog = watchdog
        self.info = ""  # the boot line's members
        self.sensors: list[Source] = []
        self.links: list[Link] = []
        self.alarm_pin: Pin | None = None
        self.led_pin: Pin | None = None
        self.flashes = 0  # of the LED, still to come
        self.on_verdict: OnVerdict | None = None
        self.host_spoke = False
        self.readings = 0
        self.next_reading = ticks_ms()
        self.changing = False  # if Ctrl-C comes now, the summary may be half updated
        self.shown_model: object = None
        self.poller: Poller = select.poll()  # type: ignore[assignment]
        self.poller.register(sys.stdin, READABLE)
        self._host = Host(self.poller)
        self._tasks: list[list[Any]] = []  # [when due, generator]
        self._saving: Iterator[int] | None = None
        self._showing: Iterator[int] | None = None
        self._spare = _SPARE_CHECKPOINTS
        self._stepped = False
        self._heard = 0

    def start(self, task: Iterator[int]) -> Iterator[int]:
        self._tasks.append([ticks_ms(), task])
        return task

    def cancel(self, task: Iterator[int] | None) -> None:
        self._tasks = [entry for entry in self._tasks if entry[1] is not task]

    def now(self) -> int:
        return ticks_ms() & TICKS_MASK  # the unix port's do not wrap by themselves

    def turn(self) -> int:
        """Do a little of what is due, and return the milliseconds until more is."""
        self.watchdog.feed()
        mote = self.mote
        wait_ms = 0
        if self._heard < _FRAMES_IN_A_ROW and self._receive():
            self._heard += 1
        else:
            self._stepped = not (self._stepped and self.run_task())
            if self._stepped:
                self.changing = True
                wait_ms = mote.step(self.now())
                self.changing = False
            if self._heard:  # a link may hold more than poll() can see
                self._heard = wait_ms = 0

        wait_ms = min(wait_ms, self.send())
        if mote.events:
            self._tell(*mote.events.pop(0))
            wait_ms = 0
        if mote.site.model is not self.shown_model and not self._showing:
            self._showing = self.start(self._show_model())
        now = ticks_ms()
        for entry in self._tasks:
            wait_ms = min(wait_ms, ticks_diff(entry[0], now))
        return max(wait_ms, 0)

    def _receive(self) -> bool:
        for index, link in enumerate(self.links):
            frame = link.receive(self.mote.station.address)
            if frame:
                self.links.append(self.links.pop(index))  # the others go first next time
                self.mote.receive(frame, self.now())
                return True
        return False

    def send(self) -> int:
        """Put one frame on all links, and return the milliseconds until the next can go."""
        outbox = self.mote.outbox
        if not outbox:
            return TICKS_MASK
        for link in self.links:
            if link.busy():
                return 2
        frame = outbox.pop(0)
        for link in self.links:
            link.send(frame)
        return 0

    def wait(self, wait_ms: int) -> None:
        """Sleep until then, or until a link or the host has something."""
        for ready in self.poller.ipoll(min(wait_ms, _LONGEST_WAIT_MS)):
            if ready[0] is sys.stdin:
                words = self._host.read()
                if words and words[0] == "push":
                    self.mote.station.hear_push(b"", words[1].encode(), self.now())
                elif words:
                    self._obey(*words)
                break

    @seldom
    def _obey(self, command: str, target: str, argument: str) -> None:
        self.host_spoke = True
        if command == "hello":
            say_text("info", self.info)
            say_health(self.mote)
            self.shown_model = None
        elif command == "host":
            self.mote.attend(self.now())
        elif command == "save":
            self.save()
        elif command in COMMANDS or command in ("stored", "resend"):
            try:
                if len(target) != 8:
                    raise ValueError("a mote's id is 8 hex digits")
                if command in COMMANDS:
                    self.mote.command(
                        command, bytes.fromhex(target), self.now(), int(argument or 0)
                    )
                else:
                    self._confirm(
                        bytes.fromhex(target), bytes.fromhex(argument), command == "resend"
                    )
            except ValueError as error:
                say("error", where="command", cause=str(error))
        else:
            say("error", where="command", cause="there is no command " + command)

    @seldom
    def _confirm(self, target: bytes, stored: bytes, wants_rest: bool) -> None:
        word = (stored + bytes(ID_BYTES))[:ID_BYTES] + bytes((wants_rest,))
        self.mote.confirm(target, word, self.now())
        if wants_rest and target == self.mote.station.id:
            for from_end in range(self.mote.journal.count(), 0, -1):
                self.watchdog.feed()
                say("cause", **self.mote.change(from_end))

    def run_task(self) -> bool:
        now = ticks_ms()
        for index, entry in enumerate(self._tasks):
            if ticks_diff(entry[0], now) <= 0:
                self._tasks.append(self._tasks.pop(index))  # the others go first next time
                try:
                    wait_ms = next(entry[1])
                    entry[0] = ticks_add(ticks_ms(), wait_ms)
                except StopIteration:
                    self.cancel(entry[1])
                return True
        return False

    def _tell(self, event: str, fields: dict[str, Any]) -> None:
        if "mote" in fields:  # on the serial line, that key names the board that speaks
            fields["from"] = fields.pop("mote")
        if event == "epoch":
            fields["epoch"] = fields.pop("number")
        if event in ("cause", "command"):
            self._act_on(event, fields)
        if event != "model":  # the loop prints all of the model
            say(event, **fields)

    @seldom
    def _act_on(self, event: str, fields: dict[str, Any]) -> None:
        if event == "cause":
            if self.alarm_pin:
                self.alarm_pin.value(self.mote.judge().alarm)
            if self._spare and not self.mote.journal.is_saved:  # what is told outlasts a power cut
                self._spare -= 1
                began = ticks_ms()
                self.save_now()
                fields["ago_ms"] += ticks_diff(ticks_ms(), began)
        elif fields["command"] != "identify":
            self.save()  # or a reboot would undo it
        elif self.led_pin:
            if not self.flashes:
                self.start(self._blink(self.led_pin))
            self.flashes = _FLASHES

    @seldom
    def _blink(self, led: Pin) -> Iterator[int]:
        led.init(led.OUT)
        while self.flashes:
            self.flashes -= 1
            led.value(self.flashes % 2)
            yield 150

    @seldom
    def _show_model(self) -> Iterator[int]:
        self.shown_model = self.mote.site.model
        yield from say_model(self.mote)
        self._showing = None

    def sample(self, constants: Reading) -> Iterator[int]:
        interval_ms = self.mote.config.interval_ms
        while True:
            yield max(ticks_diff(self.next_reading, ticks_ms()), 0)
            reading = constants[:]
            for sensor in self.sensors:
                yield from sensor.fill(reading)
            while self._saving:  # it is written from the tree itself
                yield 10
            self._judge(reading)
            # Readings that were missed are not made up in a burst.
            missed = ticks_diff(ticks_ms(), self.next_reading) // interval_ms
            self.next_reading = ticks_add(self.next_reading, (missed + 1) * interval_ms)

    def _judge(self, reading: Reading) -> None:
        self.changing = True
        judge = self.mote.sense(reading, self.now())
        self.changing = False
        while self.mote.events:  # a cause's end goes before the first reading that lacks it
            self._tell(*self.mote.events.pop(0))
        verdict = VERDICTS[judge.verdict]
        self.readings += 1
        if self.alarm_pin:
            self.alarm_pin.value(judge.alarm)
        say_reading(self.mote, self.readings, reading, verdict)
        if self.on_verdict:
            try:
                self.on_verdict(verdict, judge.class_id, bool(judge.alarm))
            except Exception as error:
                say("error", where="on_verdict", cause=cause_of(error))

    def report(self, period_ms: int) -> Iterator[int]:
        while True:
            yield period_ms
            say_health(self.mote)

    def keep_saving(self, period_ms: int) -> Iterator[int]:
        for _ in range(_QUICK_CHECKPOINTS):
            yield period_ms
            self.save()
        period_ms = max(period_ms, _CHECKPOINT_PACE_MS)
        while True:
            yield period_ms
            self._spare = min(self._spare + period_ms // _CHECKPOINT_PACE_MS, _SPARE_CHECKPOINTS)
            if self._spare > _RESERVE or not self.mote.journal.is_saved:
                self._spare -= 1
                self.save()

    @seldom
    def save_now(self) -> None:
        for _ in self.save():
            self.watchdog.feed()

    def save(self) -> Iterator[int]:
        """Start a checkpoint in place of any that is under way. A caller may run it to its end."""
        if self._saving:
            self.cancel(self._saving)
            self._saving.close()  # type: ignore[attr-defined]
        self._saving = self.start(self._save())
        return self._saving

    @seldom
    def _save(self) -> Iterator[int]:
        tree = self.mote.tree
        try:
            whole = False
            while not whole:  # a neighbour's news, or a command, can come at any moment
                while tree.busy:
                    tree.step()
                    yield 0
                pieces = self.mote.pieces()
                whole = yield from write_checkpoint(self.checkpoints + 1, pieces)
            self.checkpoints += 1
            say("checkpoint", bytes=size_of(pieces), weight=tree.weight)
        except (OSError, MemoryError) as error:
            say("error", where="checkpoint", cause=cause_of(error))
        self._saving = None
