"""The example of a summary that is no Gaussian: a class is the box that holds its readings."""

from __future__ import annotations

import struct

from motewise.base.config import Feature
from motewise.mixture.pairing import Part


class Boxes:
    """A summary is a (low, high) for each feature."""

    def configure(self, features: list[Feature]) -> None:
        self._spans = [feature["high"] - feature["low"] for feature in features]

    def summarise(self, reading: list[float]) -> list[tuple[float, float]]:
        return [(value, value) for value in reading]

    def merge(self, a: Part, b: Part) -> list[tuple[float, float]]:
        return [(min(p[0], q[0]), max(p[1], q[1])) for p, q in zip(a.summary, b.summary)]

    def cost(self, a: Part, b: Part) -> float:
        """The sides of the joint box, each as a share of its feature's range."""
        return sum([(high - low) / of for (low, high), of in zip(self.merge(a, b), self._spans)])

    def pack(self, summary: list[tuple[float, float]]) -> bytes:
        return b"".join([struct.pack(">ff", *side) for side in summary])

    def unpack(self, data: bytes) -> list[tuple[float, float]]:
        return [struct.unpack_from(">ff", data, at) for at in range(0, len(data), 8)]
