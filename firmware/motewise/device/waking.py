"""Carries a battery mote on from a deep sleep, with what it left in RTC memory."""

from __future__ import annotations

from array import array
from struct import calcsize, pack, unpack
from time import ticks_add, ticks_ms  # type: ignore[attr-defined]

import machine

from motewise.base.clock import TICKS_MASK
from motewise.device import console
from motewise.device.battery import SLEEP_STATE, SLEEP_VERSION, BatteryNode


def wake(node: BatteryNode, restored: bool) -> bool:
    """False if this start is no waking."""
    memory = machine.RTC().memory
    kept = memory()
    memory(b"")  # it is good for one waking
    head = pack(SLEEP_STATE[:3], SLEEP_VERSION, node.checkpoints)
    if not restored or machine.reset_cause() != machine.DEEPSLEEP_RESET or kept[:5] != head:
        return False

    mote = node.mote
    point_at = calcsize(SLEEP_STATE)
    leaf_at = point_at + 4 * len(mote.judge().point)
    fields = unpack(SLEEP_STATE, kept[:point_at])
    node.boot, node.readings, uptime_ms, ticks, slept_ms, until_reading_ms = fields[2:8]
    mote.station.battery_mv = fields[8]
    slept_ms += ticks_ms()  # they count from the waking
    console.uptime_ms = uptime_ms + slept_ms
    mote.station.clock.ticks_ms = (ticks + slept_ms) & TICKS_MASK
    node.ticks_offset = mote.station.clock.ticks_ms - ticks_ms()
    node.next_reading = ticks_add(ticks_ms(), until_reading_ms - slept_ms)
    mote.judge().point = array("i", kept[point_at:leaf_at])
    mote.judge().resume()
    if mote.leaf:
        mote.leaf.resume(kept[leaf_at:], slept_ms)
    node.shown_model = mote.site.model
    return True
