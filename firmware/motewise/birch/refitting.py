"""Taking up entries that were saved in another layout: a CF tree's in a summary, or the reverse."""

from __future__ import annotations

from array import array
from collections.abc import Callable

from motewise.birch.entries import (
    COUNT,
    END,
    ENTRY_WORDS,
    HEADER_WORDS,
    MAX_ENTRIES,
    PROBE,
    THRESHOLD,
    WEIGHT,
    Entries,
    first_entry,
    start_pass,
)
from motewise.birch.feature import ALL, CENTRE, MOMENTS


def refit(target: Entries, read: Callable[[int, int], array[int]], length: int) -> bool:
    """Make `target` hold the entries in `length` words, which `read(first, count)` gives.

    They must be on its grid. False, with nothing changed, if they are cut short or were saved with
    another `max_entries`.
    """
    if length < HEADER_WORDS:
        return False
    saved = read(0, HEADER_WORDS)
    if saved[MAX_ENTRIES] != target.max_entries or length < saved[END]:
        return False
    target.clear()
    w = target.words
    size = CENTRE + 2 * (target.dims + w[MOMENTS])
    entry = first_entry(w)
    for row in range(saved[PROBE] + saved[ENTRY_WORDS], saved[END], saved[ENTRY_WORDS]):
        w[entry : entry + size] = read(row, size)
        entry += w[ENTRY_WORDS]
    for word in THRESHOLD, COUNT, WEIGHT:
        w[word] = saved[word]
    start_pass(w, ALL)  # in which a tree gives the entries nodes
    target.settle()
    return True
