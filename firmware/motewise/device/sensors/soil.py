"""A soil probe with an analogue output, in percent of the way from its `dry` voltage to `wet`."""

from __future__ import annotations

from motewise.device.files import Settings
from motewise.device.sampler import Measurement
from motewise.device.sensors.adc import volts


def measure(settings: Settings) -> Measurement:
    yield from ()
    dry, wet = settings["dry"], settings["wet"]
    percent = 100 * (volts(settings["pin"]) - dry) / (wet - dry)
    if not -30 <= percent <= 130:  # or a probe without power would pass for wet soil
        raise OSError("the voltage is far beyond dry or wet")
    return (min(max(percent, 0), 100),)
