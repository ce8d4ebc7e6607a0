"""A mote's readings under a summary of the user's own.

Each reading starts an entry, and the cheapest pair by the user's cost makes room. An entry is a
feature as ever, so it has exact moments and fades. Its notes hold the packed summary, so
checkpoints and deep sleep need to know nothing of this:

    the config's tag[2] | length | bytes
"""

from __future__ import annotations

from array import array
from typing import Any

from motewise.base.config import Config
from motewise.base.kernel import const
from motewise.birch.entries import (
    COUNT,
    END,
    ENTRY_WORDS,
    MAX_WEIGHT,
    PASS_AT,
    PROBE,
    VACANT,
    WEIGHT,
    Entries,
    first_entry,
    occupy,
    pass_one,
    review,
    settings_for,
    start_pass,
)
from motewise.birch.feature import ALL, add_many, set_centre
from motewise.mixture.pairing import Part, next_pair
from motewise.mixture.trailer import MAX_PACKED
from motewise.plugins.checked import CheckedSummary

_NOTES = const((3 + MAX_PACKED + 3) // 4)


class _Entry(Part):
    def __init__(self, words: array[int], offset: int, summary: Any, is_noted: bool) -> None:
        super().__init__(words[offset], summary)
        self.offset = offset
        self.is_noted = is_noted


class OwnEntries(Entries):
    def __init__(self, config: Config, kind: CheckedSummary) -> None:
        settings = settings_for(config.dims, config.entries, False, config.dims, _NOTES)
        super().__init__(settings, settings[END], False)
        self._config = config
        self._kind = kind
        self._parts: list[_Entry] = []

    def learn(self, point: array[int]) -> None:
        self._take_in(point, 0)
        self._write_notes()

    def learn_many(self, points: array[int], count: int) -> None:
        self._require(points, count)
        for at in range(0, count * self.dims, self.dims):
            self._take_in(points, at)
        self._write_notes()

    def _take_in(self, points: array[int], at: int) -> None:
        w, grid = self.words, self._config.grid
        self.settle()
        self._catch_up()
        summary = self._kind.of_reading([grid.value(i, points[at + i]) for i in range(self.dims)])
        set_centre(w, w[PROBE], points, at)
        w[WEIGHT] += 1
        self._admit(occupy(w, w[PROBE]), summary, False)
        review(w)
        self.settle()

    def step(self) -> None:
        w = self.words
        self._catch_up()
        if w[PASS_AT]:
            while w[PASS_AT]:
                pass_one(w)
            live = [each for each in self._parts if w[each.offset]]
            self._parts = [_Entry(w, each.offset, each.summary, each.is_noted) for each in live]
        elif self.count > self.max_entries:
            pair = next_pair(self._parts, self._kind.cost)
            if pair:
                self._join(*pair)
        elif w[WEIGHT] >= w[MAX_WEIGHT]:
            start_pass(w, ALL >> 1)
        review(w)

    def in_order(self) -> list[Any]:
        """The summaries of the rows that `export` gives."""
        self._catch_up()
        return [each.summary for each in sorted(self._parts, key=lambda each: each.offset)]

    def _join(self, a: _Entry, b: _Entry) -> None:
        summary = self._kind.of_pair(a, b)
        add_many(self.words, a.offset, b.offset)
        self._vacate(b.offset)
        self._admit(a.offset, summary, False)

    def _admit(self, offset: int, summary: Any, is_noted: bool) -> None:
        """An entry without a summary is forgotten."""
        if summary is None:
            self.words[WEIGHT] -= self.words[offset]
            self._vacate(offset)
        else:
            self._parts.append(_Entry(self.words, offset, summary, is_noted))

    def _vacate(self, offset: int) -> None:
        w = self.words
        w[offset] = 0
        w[COUNT] -= 1
        w[VACANT] = min(w[VACANT], offset)

    def _write_notes(self) -> None:
        for each in self._parts:
            if not each.is_noted:
                packing = self._kind.packing_of(each.summary)
                notes = self._config.trailer_tag + bytes((len(packing),)) + packing
                end = each.offset + self.words[ENTRY_WORDS]
                self.words[end - _NOTES : end] = array("i", notes + bytes(4 * _NOTES - len(notes)))
                each.is_noted = True

    def _catch_up(self) -> None:
        """After the words were cleared or restored. Those of another class's entries are no use."""
        if len(self._parts) == self.count:
            return
        w = self.words
        self._parts = []
        for offset in range(first_entry(w), w[END], w[ENTRY_WORDS]):
            if w[offset]:
                end = offset + w[ENTRY_WORDS]
                notes = bytes(w[end - _NOTES : end])
                packing = notes[3 : 3 + notes[2]] if notes[:2] == self._config.trailer_tag else b""
                self._admit(offset, self._kind.of_packing(packing), True)
