"""Sensirion's SHT40, SHT41 and SHT45."""

from __future__ import annotations

from motewise.device.files import Settings
from motewise.device.sampler import Measurement
from motewise.device.sensors.i2c import checked, connect


def measure(settings: Settings) -> Measurement:
    bus, address = connect(settings, 0x44, 0x45, 0x46)
    bus.writeto(address, b"\xfd")  # high repeatability, no heater
    yield 10  # at most 8.3 ms
    data = bus.readfrom(address, 6)
    humidity = 125 * checked(data[3:]) / 65535 - 6  # its scale runs past both ends
    return 175 * checked(data[:3]) / 65535 - 45, min(max(humidity, 0), 100)
