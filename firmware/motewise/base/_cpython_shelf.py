"""A list of arrays that machine code can index too, at no cost for its length."""

from array import array
from collections.abc import Iterable
from typing import Any, SupportsIndex


class Shelf(list[Any]):
    """Of arrays of 32-bit words. One may be replaced, but none added or taken away."""

    def __init__(self, arrays: "Iterable[array[int]]" = ()) -> None:
        super().__init__(arrays)
        self._pins: list[memoryview | None] = [None] * len(self)  # a viewed array cannot move
        self._places = array("q", bytes(16 * len(self)))  # each one's address and length
        self.address = self._places.buffer_info()[0]
        for index, words in enumerate(self):
            self[index] = words

    def __setitem__(self, index: Any, words: Any) -> None:
        if words.typecode != "i":
            raise TypeError("a shelf holds arrays of 32-bit words")
        super().__setitem__(index, words)
        self._pins[index] = memoryview(words)
        self._places[2 * index], self._places[2 * index + 1] = words.buffer_info()

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return Shelf, (list(self),)
