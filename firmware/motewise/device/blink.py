"""Shows a person which board this is."""

from __future__ import annotations

from collections.abc import Iterator

from machine import Pin


def blink(pin: int | str) -> Iterator[int]:
    """For 15 s, so that there is time to look round."""
    led = Pin(pin, Pin.OUT)
    for flash in range(100):
        led.value(1 - flash % 2)
        yield 150
