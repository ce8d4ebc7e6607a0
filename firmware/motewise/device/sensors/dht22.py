"""The DHT22, through MicroPython's own driver, which blocks for 275 ms."""

from __future__ import annotations

from dht import DHT22
from machine import Pin

from motewise.device.sampler import Measurement, Settings


def measure(settings: Settings) -> Measurement:
    sensor = DHT22(Pin(settings["pin"]))
    yield 0
    sensor.measure()
    if not any(sensor.buf):  # zeros have a good checksum
        raise OSError("the sensor has not measured yet")
    return sensor.temperature(), sensor.humidity()
