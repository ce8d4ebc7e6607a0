"""A pool whose components each carry a summary of the user's own, beside their moments.

Weight stays in the rows, where the user's code cannot reach it.
"""

from __future__ import annotations

from array import array
from collections.abc import Generator
from typing import Any

from motewise.base.arithmetic import bit_length
from motewise.base.config import Config
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.mixture.model import Model
from motewise.mixture.packing import component_bits, pack, packed_count
from motewise.mixture.pool import QUANTA
from motewise.mixture.rule import Component, Rule, RuledPool, rows_of
from motewise.mixture.trailer import END_BYTES, packings_in, trailer, without_trailer
from motewise.plugins.checked import CheckedSummary

_LEAST_WIDTH = const(6)  # with a length byte, so that no more arrive at once than in any pool


class _CostOnly:
    """The summary's own `merge` is not one of moments."""

    def __init__(self, kind: CheckedSummary) -> None:
        self.cost = kind.cost


class OwnPool(RuledPool):
    """`_summaries` has one for each row, and then for rows that are about to be added."""

    def __init__(self, config: Config, kind: CheckedSummary, rule: Rule | None) -> None:
        super().__init__(config, rule or _CostOnly(kind))
        self._kind = kind
        self._summaries: list[Any] = []
        self._of_classes = b""

    def components(self) -> list[Component]:
        parts = super().components()
        for part, summary in zip(parts, self._summaries):
            part.summary = summary
        return parts

    def hold(self, parts: list[Component]) -> None:
        self._summaries[: self.count] = [part.summary for part in parts]
        super().hold(parts)

    def union_of(self, a: Component, b: Component) -> Component:
        union = super().union_of(a, b)
        union.summary = self._kind.of_pair(a, b)
        return union

    def _expect(self, summaries: list[Any]) -> None:
        self._summaries[self.count :] = summaries

    def add_tree(self, tree: Any, weight: int = QUANTA) -> Generator[None, None, None]:
        self._expect(tree.in_order())
        yield from super().add_tree(tree, weight)

    @seldom
    def pour(self, payload: bytes) -> bool:
        bare, packings = without_trailer(payload, self.config), packings_in(payload, self.config)
        if len(packings) != packed_count(bare, self.config.dims):
            return False
        self._expect([self._kind.of_packing(packing) for packing in packings])
        return super().pour(bare)

    @seldom
    def take(self, room: int, half: bool = False) -> list[bytes]:
        width = max(bit_length(self.weight >> half), _LEAST_WIDTH)
        loads = self._loads(room, width, half)
        while self.config.power == "battery" and len(loads) > 1:  # it lodges a single payload
            self.reduce(self.count - 1)
            loads = self._loads(room, width, half)
        payloads = [
            pack(self.words, row, end, width, half) + trailer(packings, self.config)
            for row, end, packings in loads
        ]
        self.weight = sum([self.words[row] for row in range(self.first, self.end, self.stride)])
        if not half:
            self.clear()
        return payloads

    def _loads(self, room: int, width: int, half: bool) -> list[list[Any]]:
        """Each payload's first row, the end of its rows, and their packed summaries."""
        loads: list[list[Any]] = []
        bits_left = 0
        for row, summary in zip(range(self.first, self.end, self.stride), self._summaries):
            if self.words[row] >> half:
                packing = self._kind.packing_of(summary)
                bits = width + component_bits(self.config.dims) + 8 * (1 + len(packing))
                if bits > bits_left:
                    loads.append([row, row, []])
                    bits_left = 8 * (room - 1 - END_BYTES)
                bits_left -= bits
                loads[-1][1] = row + self.stride
                loads[-1][2].append(packing)
        return loads

    def classify(self, previous: Model | None) -> Generator[None, None, array[int]]:
        parts = self.components()
        yield from self.merge_down(parts, self.config.classes)
        packings = [self._kind.packing_of(part.summary) for part in parts]
        self._of_classes = trailer(packings, self.config)
        return rows_of(parts)

    def read_out(self, previous: Model | None = None) -> Generator[None, None, Model | None]:
        model = yield from super().read_out(previous)
        if model:
            model.data += self._of_classes
        return model


def summaries_by_id(model: Model, config: Config, kind: CheckedSummary) -> dict[int, Any]:
    packings = packings_in(model.data, config)
    return {class_id: kind.of_packing(each) for class_id, each in zip(model.ids, packings)}
