"""The voltage on a pin."""

import sys

from machine import ADC, Pin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from motewise.device.sampler import Measurement, Settings


def measure(settings: "Settings") -> "Measurement":
    yield 0
    return (volts(settings["pin"]),)


def volts(pin: int) -> float:
    """The mean of 16 conversions, as these converters are noisy."""
    if sys.platform == "esp32":
        adc = ADC(Pin(pin), atten=ADC.ATTN_11DB)  # the widest range
        return sum(adc.read_uv() for _ in range(16)) / 16e6
    adc = ADC(Pin(pin))
    return sum(adc.read_u16() for _ in range(16)) / (16 * 65535) * 3.3
