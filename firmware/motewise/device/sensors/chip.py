"""The chip's own temperature, which runs some degrees above the air's."""

from __future__ import annotations

import sys

from machine import ADC

from motewise.device.files import Settings
from motewise.device.sampler import Measurement


def measure(settings: Settings) -> Measurement:
    yield from ()
    if sys.platform == "rp2":
        diode = ADC(ADC.CORE_TEMP)
        volts = sum(diode.read_u16() for _ in range(16)) / (16 * 65535) * 3.3
        return (27 - (volts - 0.706) / 0.001721,)
    import esp32

    if hasattr(esp32, "mcu_temperature"):
        return (esp32.mcu_temperature(),)
    return ((esp32.raw_temperature() - 32) / 1.8,)  # the first ESP32 speaks Fahrenheit
