"""The bus that I2C sensors share."""

from __future__ import annotations

from typing import Any

from machine import Pin, SoftI2C


def connect(settings: dict[str, Any], *usual: int) -> tuple[SoftI2C, int]:
    """The bus, and the first address that answers. Software I2C works on any two pins."""
    bus = SoftI2C(scl=Pin(settings["scl"]), sda=Pin(settings["sda"]), freq=100000)
    addresses = (settings["address"],) if "address" in settings else usual
    for address in addresses:
        try:
            bus.writeto(address, b"")
            return bus, address
        except OSError:
            pass
    raise OSError("nothing answers at I2C address " + " or ".join(map(hex, addresses)))


def checked(data: bytes) -> int:
    """The number in all bytes but the last, which is their CRC-8 as Sensirion and Aosong use it."""
    crc = 0xFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc << 1 ^ (0x131 if crc & 0x80 else 0)
    if crc:
        raise OSError("CRC error")
    return int.from_bytes(data[:-1], "big")
