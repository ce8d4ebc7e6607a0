"""Sensirion's SHT30, SHT31 and SHT35."""

from __future__ import annotations

from motewise.device.files import Settings
from motewise.device.sampler import Measurement
from motewise.device.sensors.i2c import connect


def measure(settings: Settings) -> Measurement:
    bus, address = connect(settings, 0x44, 0x45)
    bus.writeto(address, b"\x24\x00")  # single shot, high repeatability, no clock stretching
    yield 17  # at most 15.5 ms
    data = bus.readfrom(address, 6)
    return 175 * _fraction(data[:3]) - 45, 100 * _fraction(data[3:])


def _fraction(word: bytes) -> float:
    crc = 0xFF
    for byte in word:
        crc ^= byte
        for _ in range(8):
            crc = crc << 1 ^ (0x131 if crc & 0x80 else 0)
    if crc:
        raise OSError("CRC error")
    return (word[0] << 8 | word[1]) / 65535
