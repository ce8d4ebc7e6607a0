"""The voltage on a pin."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from machine import ADC, Pin

from motewise.device.files import Settings
from motewise.device.sampler import Measurement, Reading
from motewise.mote import Mote


def measure(settings: Settings) -> Measurement:
    yield from ()
    return (volts(settings["pin"]),)


def volts(pin: int) -> float:
    """The mean of 16 conversions, as these converters are noisy."""
    if sys.platform == "esp32":
        adc = ADC(Pin(pin), atten=ADC.ATTN_11DB)  # the widest range
        return sum(adc.read_uv() for _ in range(16)) / 16e6
    adc = ADC(Pin(pin))
    return sum(adc.read_u16() for _ in range(16)) / (16 * 65535) * 3.3


class Gauge:
    """Reads the battery's voltage along with the sensors, though it is no feature."""

    def __init__(self, mote: Mote, pin: int, scale: float) -> None:
        self._mote = mote
        self._pin = pin
        self._scale = scale
        ADC(Pin(pin))  # a wrong pin is refused now

    def fill(self, reading: Reading) -> Iterator[int]:
        yield from ()
        try:
            self._mote.station.battery_mv = round(1000 * self._scale * volts(self._pin))
        except OSError:  # Wi-Fi can be using an ESP32's second converter
            self._mote.station.battery_mv = 0
