"""The DHT22, through MicroPython's own driver, which blocks for 275 ms."""

from __future__ import annotations

from dht import DHT22
from machine import Pin

from motewise.base.kernel import const
from motewise.device.files import Settings
from motewise.device.sampler import Measurement

_REST_MS = const(2000)


def measure(settings: Settings) -> Measurement:
    sensor = DHT22(Pin(settings["pin"]))
    yield 0
    sensor.measure()
    if not any(sensor.buf):  # it answers with its last measurement, and zeros have a good checksum
        yield _REST_MS
        sensor.measure()
        if not any(sensor.buf):
            raise OSError("the sensor gives only zeros")
    # The datasheet has a sign bit, but some sensors send two's complement. Only then is bit 14 set.
    tenths = sensor.buf[2] << 8 | sensor.buf[3]
    if tenths & 0x8000:
        tenths = tenths - 0x10000 if tenths & 0x4000 else 0x8000 - tenths
    return tenths / 10, sensor.humidity()
