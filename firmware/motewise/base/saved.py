"""A checkpoint's bytes, which a board has no room to hold in one block."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from typing import Protocol, TypeAlias

from motewise.base.kernel import const

Piece: TypeAlias = "bytes | array[int]"

_PIECE_WORDS = const(64)


class Saved(Protocol):
    """Bytes, or a file that gives slices of them."""

    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> bytes: ...


def size_of(pieces: list[Piece]) -> int:
    return sum([len(piece) * (1 if isinstance(piece, bytes) else 4) for piece in pieces])


def load_words(words: array[int], data: Saved, at: int) -> int:
    """Fill `words` from the bytes at `at`, and return where they end."""
    for word in range(0, len(words), _PIECE_WORDS):
        end = min(word + _PIECE_WORDS, len(words))
        words[word:end] = array("i", data[at + 4 * word : at + 4 * end])
    return at + 4 * len(words)


def reader(data: Saved, at: int) -> Callable[[int, int], array[int]]:
    """Gives so many words from such a word on, of those that start at byte `at`."""
    return lambda word, count: array("i", data[at + 4 * word : at + 4 * (word + count)])
