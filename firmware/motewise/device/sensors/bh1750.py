"""Rohm's BH1750, at its shortest exposure: at the usual one it is full at half of full sun."""

from __future__ import annotations

from motewise.base.kernel import const
from motewise.device.files import Settings
from motewise.device.sampler import Measurement
from motewise.device.sensors.i2c import connect

_POWER_ON = const(0x01)
_MEASURE_ONCE = const(0x20)  # at high resolution, and then power down
_EXPOSURE_HIGH_BITS = const(0x40)
_EXPOSURE_LOW_BITS = const(0x60)
_EXPOSURE = const(31)
_USUAL_EXPOSURE = const(69)  # which gives 1.2 counts a lux, in at most 180 ms


def measure(settings: Settings) -> Measurement:
    bus, address = connect(settings, 0x23, 0x5C)
    for command in _POWER_ON, _EXPOSURE_HIGH_BITS, _EXPOSURE_LOW_BITS | _EXPOSURE, _MEASURE_ONCE:
        bus.writeto(address, bytes((command,)))  # it takes one at a time
    yield 90  # at most 81 ms
    counts = int.from_bytes(bus.readfrom(address, 2), "big")
    return (counts * _USUAL_EXPOSURE / (1.2 * _EXPOSURE),)
