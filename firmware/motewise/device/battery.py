"""The loop of a mote with `"power": "battery"`: the radio is off unless the mote asks for it, and
the chip sleeps between deadlines.

Deep sleep loses RAM. The summary then goes into an ordinary checkpoint, and what makes the waking
no reboot goes into RTC memory, which a power cut loses, as it must. waking.py reads it.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from struct import pack
from time import sleep_ms, ticks_add, ticks_diff, ticks_ms  # type: ignore[attr-defined]

import machine

from motewise.base.clock import TICKS_MASK
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.device import console
from motewise.device.links.link import START_MS
from motewise.device.node import Node

_LIGHT_SLEEP_MS = const(50)  # shorter waits are not worth a sleep
_DEEP_SLEEP_MS = const(120000)  # nor a boot and a checkpoint; this also bounds the flash's wear
_AWAKE_AT_BOOT_MS = const(10000)  # a sleeping board cannot hear a host
_AWAKE_FOR_HOST_MS = const(35000)
_VISIT_START_MS = const(15000)
_LONGEST_SLEEP_MS = const(3600000)  # a Pico refuses more than 71 minutes

# version, checkpoint's sequence, boot, readings, uptime, the mote's ticks, length of the sleep,
# time until the next reading, battery; then the last reading's point, and the leaf's own state
SLEEP_STATE = ">BI4sIQIIiI"
SLEEP_VERSION = const(2)


class BatteryNode(Node):
    sleeps_deeply = False
    ticks_offset = 0
    _radio: list[Iterator[int]] | None = None  # the links' tasks, while the radio is on
    _radio_since = 0
    _on_trial = False
    _awake_until: int | None = None

    def power_on(self) -> None:
        """Stay awake for a host, and start the links once, so that it learns whether they can."""
        self._awake_until = ticks_add(ticks_ms(), _AWAKE_AT_BOOT_MS)
        self._on_trial = True
        self._start_radio()

    def now(self) -> int:
        return (ticks_ms() + self.ticks_offset) & TICKS_MASK

    def turn(self) -> int:
        if self._radio and not all(link.up for link in self.links):
            patience_ms = START_MS if self._on_trial else _VISIT_START_MS
            if ticks_diff(ticks_ms(), self._radio_since) < patience_ms:
                # The mote is not stepped, or it would use up its tries while Wi-Fi is being joined.
                self.watchdog.feed()
                return 0 if self.run_task() else 10
        self._on_trial = False
        return super().turn()

    def _start_radio(self) -> None:
        self._radio = [self.start(link.keep(self.mote.config.epoch_ms)) for link in self.links]
        self._radio_since = ticks_ms()

    def send(self) -> int:
        # An LED goes dark in sleep, and a Pico W's is on its radio chip.
        wanted = self.mote.listening or self.mote.outbox or self.flashes
        if wanted and self._radio is None:
            self._start_radio()
            return 0
        if not wanted and self._radio is not None:
            for task in self._radio:
                self.cancel(task)
            for link in self.links:
                link.stop()
            self._radio = None
        return super().send()

    def wait(self, wait_ms: int) -> None:
        if self.host_spoke:
            self.host_spoke = False
            self._awake_until = ticks_add(ticks_ms(), _AWAKE_FOR_HOST_MS)
        if self._awake_until is not None and ticks_diff(self._awake_until, ticks_ms()) <= 0:
            self._awake_until = None
        needed = self._radio is not None or self._awake_until is not None
        if needed or wait_ms < _LIGHT_SLEEP_MS or not hasattr(machine, "lightsleep"):
            super().wait(wait_ms)
            return
        until = ticks_add(ticks_ms(), wait_ms)
        # Pins float in deep sleep, so a mote whose alarm drives one sleeps lightly.
        drives_pin = self.alarm_pin and self.mote.judge().alarm
        if self.sleeps_deeply and wait_ms >= _DEEP_SLEEP_MS and not drives_pin:
            self._sleep_deeply(until)
        self._sleep_lightly(until)
        super().wait(0)

    def _sleep_lightly(self, until: int) -> None:
        held = None
        if sys.platform == "esp32":
            sleep_ms(3)  # the serial port's last bytes
            held = self.alarm_pin  # on an S3 or a C3 it would float
        watched = self.watchdog.stop()
        try:
            if held:
                held.init(hold=True)
            machine.lightsleep(min(max(ticks_diff(until, ticks_ms()), 1), _LONGEST_SLEEP_MS))
        finally:  # a hold outlasts a soft reset
            if held:
                held.init(hold=False)
        if watched:
            self.watchdog.start()

    @seldom
    def _sleep_deeply(self, until: int) -> None:
        """Returns only if the checkpoint cannot be written."""
        before = self.checkpoints
        self.save_now()
        if self.checkpoints == before:
            return
        mote = self.mote
        console.age()
        mote.station.clock.advance(self.now())
        length_ms = max(ticks_diff(until, ticks_ms()), 1)
        head = pack(
            SLEEP_STATE,
            SLEEP_VERSION,
            self.checkpoints,
            self.boot,
            self.readings,
            console.uptime_ms,
            self.now(),
            length_ms,
            ticks_diff(self.next_reading, ticks_ms()),
            mote.station.battery_mv,
        )
        leaf = mote.leaf.suspend() if mote.leaf else b""
        machine.RTC().memory(head + bytes(mote.judge().point) + leaf)
        machine.deepsleep(length_ms)
