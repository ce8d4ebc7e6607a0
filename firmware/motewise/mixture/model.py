"""A site's classes, in the packed form that motes spread and store.

classes | former classes | next unused id          1, 1 and 2 bytes
each class's id                                    2 bytes
each former class's outline (readout/naming.py)    2 + 4 * dims bytes
the classes as components (packing.py)
"""

from __future__ import annotations

from struct import unpack_from
from typing import TypeAlias

from motewise.base.arithmetic import BIAS
from motewise.base.config import Config
from motewise.base.overlay import seldom
from motewise.mixture.moments import NOTES, SCRATCH
from motewise.mixture.packing import component_bits, packed_count, unpack_factor, weigh
from motewise.mixture.rows import table
from motewise.mixture.trailer import without_trailer

Class: TypeAlias = tuple[int, int, list[int], list[int]]
Outline: TypeAlias = tuple[int, ...]


class Model:
    def __init__(self, data: bytes, dims: int) -> None:
        """Takes the bytes on trust; `parse` checks them."""
        self.data = data
        self.dims = dims
        self.weight = weigh(self.packed, data[0], component_bits(dims))

    @staticmethod
    @seldom
    def parse(data: bytes, config: Config) -> Model | None:
        data = bytes(data)
        if len(data) < 4 or not 0 < data[0] <= config.classes or data[1] > config.classes:
            return None
        packed = without_trailer(data, config)[_packed_at(data, config.dims) :]
        if packed_count(packed, config.dims) != data[0]:
            return None
        model = Model(data, config.dims)
        ids = list(model.ids)
        if data[1]:
            ids += [outline[0] for outline in model.former()]
        return model if model.weight and len(set(ids)) == len(ids) else None

    @property
    def next_id(self) -> int:
        return self.data[2] << 8 | self.data[3]

    @property
    def ids(self) -> tuple[int, ...]:
        return unpack_from(">%dH" % self.data[0], self.data, 4)

    @property
    def packed(self) -> bytes:
        return self.data[_packed_at(self.data, self.dims) :]

    def former(self) -> list[Outline]:
        """The classes that vanished last, the latest first."""
        data, size = self.data, 1 + 2 * self.dims
        starts = range(4 + 2 * data[0], _packed_at(data, self.dims), 2 * size)
        return [unpack_from(">%dH" % size, data, start) for start in starts]

    def factors(self) -> list[Class]:
        """As `classes`, with each covariance's exact Cholesky factor, in 1/32768 grid steps."""
        dims, packed = self.dims, self.packed
        words = table(0, False, [0] * dims)
        found = []
        at = 8
        for class_id in self.ids:
            at = unpack_factor(packed, at, words, SCRATCH)
            row = list(words[SCRATCH:-NOTES])
            found.append((class_id, row[0], row[1 : 1 + dims], [x - BIAS for x in row[1 + dims :]]))
        return sorted(found)

    @seldom
    def classes(self) -> list[Class]:
        """By id: (id, weight, mean * 256, lower triangle of the covariance in steps squared).

        Variances are rounded up by enough to keep the whole numbers positive definite.
        """
        found = self.factors()
        for _, _, _, triangle in found:
            lines = [triangle[i * (i + 1) // 2 :][: i + 1] for i in range(self.dims)]
            word = 0
            for i, line in enumerate(lines):
                for j in range(i + 1):
                    exact = sum(a * b for a, b in zip(line, lines[j]))
                    triangle[word] = (exact + ((self.dims + 1 if i == j else 1) << 29)) >> 30
                    word += 1
        return found


def _packed_at(data: bytes, dims: int) -> int:
    return 4 + 2 * data[0] + (2 + 4 * dims) * data[1]
