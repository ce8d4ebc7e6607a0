"""Made-up readings from one of three zones, for trying a fleet with no sensors."""

from __future__ import annotations

from random import random

from motewise.device.files import Settings
from motewise.device.sampler import Measurement


def measure(settings: Settings) -> Measurement:
    yield from ()
    settings["taken"] = taken = settings.get("taken", 0) + 1
    faulty = taken > settings.get("fault_after", taken)
    values = []
    for axis, (low, high) in enumerate(settings["ranges"]):
        centre = 0.92 if faulty else 0.3 + 0.2 * ((settings["zone"] + axis) % 3)
        noise = 0.02 * (random() + random() + random() - 1.5)
        values.append(low + (high - low) * (centre + noise))
    return values
