"""The user's own function, which returns a number for each feature, or None for a missing one."""

from __future__ import annotations

from motewise.device.files import Settings
from motewise.device.sampler import Measurement


def measure(settings: Settings) -> Measurement:
    yield from ()
    read = settings.get("function", "read")
    if isinstance(read, str):
        read = getattr(__import__(settings["module"], None, None, (read,)), read)
    values = read()
    return (values,) if isinstance(values, (int, float)) else values
