"""The loop of a mote with `"power": "battery"`: the radio is off unless the mote asks for it, and
the chip sleeps between deadlines.

Deep sleep loses RAM. The summary then goes into an ordinary checkpoint, and what makes the waking
no reboot goes into RTC memory, which a power cut loses, as it must.
"""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterator
from struct import calcsize, pack, unpack
from time import sleep_ms, ticks_add, ticks_diff, ticks_ms  # type: ignore[attr-defined]

import machine

from motewise.base.clock import TICKS_MASK
from motewise.base.kernel import const
from motewise.device import console
from motewise.device.node import Node

_LIGHT_SLEEP_MS = const(50)  # shorter waits are not worth a sleep
_DEEP_SLEEP_MS = const(120000)  # nor a boot and a checkpoint; this also bounds the flash's wear
_AWAKE_AT_BOOT_MS = const(10000)  # a sleeping board cannot hear a host
_AWAKE_FOR_HOST_MS = const(35000)
_LINK_START_MS = const(15000)

# version, checkpoint's sequence, boot, readings, uptime, the mote's ticks, length of the sleep,
# time until the next reading, battery; then the last reading's point, and the leaf's own state
_SLEEP_STATE = ">BI4sIQIIiI"
_VERSION = const(1)


class BatteryNode(Node):
    _radio: list[Iterator[int]] | None = None  # the links' tasks, while the radio is on
    _radio_since = 0
    _awake_until: int | None = None
    _ticks_offset = 0

    def wake(self, restored: bool) -> bool:
        """Carry on from a deep sleep, if that is what this start is."""
        if self.device.get("sleep") == "deep":
            memory = machine.RTC().memory
            kept = memory()
            memory(b"")  # it is good for one waking
            head = pack(_SLEEP_STATE[:3], _VERSION, self.store.sequence)
            if restored and machine.reset_cause() == machine.DEEPSLEEP_RESET and kept[:5] == head:
                self._resume(kept)
                return True
        self._awake_until = ticks_add(ticks_ms(), _AWAKE_AT_BOOT_MS)
        return False

    def _resume(self, kept: bytes) -> None:
        mote = self.mote
        point_at = calcsize(_SLEEP_STATE)
        leaf_at = point_at + 4 * self.config.dims
        fields = unpack(_SLEEP_STATE, kept[:point_at])
        self.boot, self.readings, uptime_ms, ticks, slept_ms, until_reading_ms = fields[2:8]
        mote.station.battery_mv = fields[8]
        slept_ms += ticks_ms()  # they count from the waking
        console.uptime_ms = uptime_ms + slept_ms
        mote.station.clock.ticks_ms = (ticks + slept_ms) & TICKS_MASK
        self._ticks_offset = mote.station.clock.ticks_ms - ticks_ms()
        self.next_reading = ticks_add(ticks_ms(), until_reading_ms - slept_ms)
        mote.judge().point = array("i", kept[point_at:leaf_at])
        mote.alarm = mote.judge().alarm
        if mote.leaf:
            mote.leaf.resume(kept[leaf_at:], slept_ms)
        self.shown_model = mote.site.model

    def now(self) -> int:
        return (ticks_ms() + self._ticks_offset) & TICKS_MASK

    def turn(self) -> int:
        starting = self._radio and not all(link.up for link in self.links)
        if starting and ticks_diff(ticks_ms(), self._radio_since) < _LINK_START_MS:
            # The mote is not stepped, or it would use up its tries while Wi-Fi is being joined.
            self.watchdog.feed()
            return 0 if self.run_task() else 10
        return super().turn()

    def send(self) -> int:
        wanted = self.mote.listening or self.mote.outbox
        if wanted and self._radio is None:
            self._radio = [self.start(link.keep(self.config.epoch_ms)) for link in self.links]
            self._radio_since = ticks_ms()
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
        drives_pin = self.alarm_pin and self.mote.alarm
        if self.device.get("sleep") == "deep" and wait_ms >= _DEEP_SLEEP_MS and not drives_pin:
            self._sleep_deeply(until)
        if sys.platform == "esp32":
            sleep_ms(3)  # the serial port's last bytes
        watched = self.watchdog.stop()
        machine.lightsleep(max(ticks_diff(until, ticks_ms()), 1))
        if watched:
            self.watchdog.start()
        super().wait(0)

    def _sleep_deeply(self, until: int) -> None:
        """Returns only if the checkpoint cannot be written."""
        sequence = self.store.sequence
        for _ in self.save():
            self.watchdog.feed()
        if self.store.sequence == sequence:
            return
        mote = self.mote
        console.age()
        mote.station.clock.advance(self.now())
        length_ms = max(ticks_diff(until, ticks_ms()), 1)
        head = pack(
            _SLEEP_STATE,
            *(_VERSION, self.store.sequence, self.boot, self.readings, console.uptime_ms),
            *(
                self.now(),
                length_ms,
                ticks_diff(self.next_reading, ticks_ms()),
                mote.station.battery_mv,
            ),
        )
        leaf = mote.leaf.suspend() if mote.leaf else b""
        machine.RTC().memory(head + bytes(mote.judge().point) + leaf)
        machine.deepsleep(length_ms)
