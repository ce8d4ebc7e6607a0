"""Sensirion's SHT30, SHT31 and SHT35."""

from __future__ import annotations

from motewise.device.files import Settings
from motewise.device.sampler import Measurement
from motewise.device.sensors.i2c import checked, connect


def measure(settings: Settings) -> Measurement:
    bus, address = connect(settings, 0x44, 0x45)
    bus.writeto(address, b"\x24\x00")  # single shot, high repeatability, no clock stretching
    yield 17  # at most 15.5 ms
    data = bus.readfrom(address, 6)
    return 175 * checked(data[:3]) / 65535 - 45, 100 * checked(data[3:]) / 65535
