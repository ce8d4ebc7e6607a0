"""Gathers one reading from the sensors.

A driver is a generator, `measure(settings)`: it yields the milliseconds that it must wait and
returns its outputs. Drivers set their hardware up each time, so a sensor that was unplugged or
lost power works again as soon as it is back.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, Protocol, TypeAlias

from motewise.device.console import cause_of, say
from motewise.device.files import Settings

Measurement: TypeAlias = Generator[int, None, Sequence[Any]]
Driver: TypeAlias = Callable[[Settings], Measurement]
Reading: TypeAlias = list[float | None]


class Source(Protocol):
    def fill(self, reading: Reading) -> Iterator[int]:
        """Measure, yielding the milliseconds to wait, and put the features into the reading."""


class Sensor:
    def __init__(
        self,
        measure: Driver,
        settings: Settings,
        wiring: list[tuple[int, int, float, float]],
    ) -> None:
        """Each item of `wiring` is (output, feature, scale, offset)."""
        self._measure = measure
        self._settings = settings
        self._wiring = wiring
        self.cause = ""

    def fill(self, reading: Reading) -> Iterator[int]:
        """A feature stays None if the driver fails. A lasting fault is logged once."""
        try:
            outputs = yield from self._measure(self._settings)
            for output, feature, scale, offset in self._wiring:
                if outputs[output] is not None:
                    reading[feature] = float(outputs[output]) * scale + offset
            self.cause = ""
        except Exception as error:
            cause = "%s: %s" % (self._settings["kind"], cause_of(error))
            if cause != self.cause:
                say("error", where="sensor", cause=cause)
            self.cause = cause
