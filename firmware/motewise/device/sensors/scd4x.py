"""Sensirion's SCD40, SCD41 and SCD43.

The sensor measures by itself, every 5 s or with `low_power` every 30, and a reading takes its
latest result. It is started only when it gives none, so it runs on through a mote's reboots.
"""

from __future__ import annotations

from collections.abc import Generator

from machine import SoftI2C

from motewise.device.files import Settings
from motewise.device.sampler import Measurement
from motewise.device.sensors.i2c import checked, connect


def measure(settings: Settings) -> Measurement:
    bus, address = connect(settings, 0x62)
    start, patience_s = (b"\x21\xac", 35) if settings.get("low_power") else (b"\x21\xb1", 7)
    if not (yield from _has_result(bus, address, settings.pop("patience_s", 0))):
        bus.writeto(address, b"\x3f\x86")  # stop, as it takes the next commands only when idle
        yield 501
        if not settings.get("self_calibration", True):
            bus.writeto(address, b"\x24\x16\x00\x00\x81")  # until it loses power
            yield 2
        bus.writeto(address, start)
        yield 2
        if not (yield from _has_result(bus, address, patience_s)):
            raise OSError("the sensor does not measure")
    settings["patience_s"] = patience_s  # it runs, so the next result is worth waiting for
    bus.writeto(address, b"\xec\x05")
    yield 2
    data = bus.readfrom(address, 9)
    ppm = checked(data[:3]) or None  # no air has 0
    return ppm, 175 * checked(data[3:6]) / 65535 - 45, 100 * checked(data[6:]) / 65535


def _has_result(bus: SoftI2C, address: int, patience_s: int) -> Generator[int, None, bool]:
    for second in range(patience_s + 1):
        if second:
            yield 1000
        bus.writeto(address, b"\xe4\xb8")
        yield 2
        if checked(bus.readfrom(address, 3)) & 0x7FF:
            return True
    return False
