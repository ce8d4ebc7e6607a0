"""Aosong's AHT20, which is also inside the DHT20."""

from __future__ import annotations

from motewise.base.kernel import const
from motewise.device.files import Settings
from motewise.device.sampler import Measurement
from motewise.device.sensors.i2c import checked, connect

_BUSY = const(0x80)
_CALIBRATED = const(0x08)


def measure(settings: Settings) -> Measurement:
    bus, address = connect(settings, 0x38)
    if not bus.readfrom(address, 1)[0] & _CALIBRATED:
        bus.writeto(address, b"\xbe\x08\x00")  # load the calibration
        yield 11
    bus.writeto(address, b"\xac\x33\x00")
    for _ in range(3):
        yield 81  # usually enough; the datasheet gives no maximum
        data = bus.readfrom(address, 7)
        if not data[0] & _BUSY:
            both = checked(data)  # the status, and 20 bits for each
            if not data[0] & _CALIBRATED:
                raise OSError("the sensor has no calibration")
            return 200 * (both & 0xFFFFF) / 0x100000 - 50, 100 * (both >> 20 & 0xFFFFF) / 0x100000
    raise OSError("the sensor stays busy")
