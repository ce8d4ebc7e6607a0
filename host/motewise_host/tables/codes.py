"""A column of names, such as the motes', as a number for each row."""

import itertools
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from motewise_host.tables import cells


class Codes:
    def __init__(self, tidy: Callable[[str], str]) -> None:
        self._tidy = tidy
        self._seen: dict[str, int] = defaultdict(itertools.count().__next__)
        self._batches: list[NDArray[np.int32]] = []

    def add(self, texts: list[str]) -> None:
        self._batches.append(np.fromiter(map(self._seen.__getitem__, texts), "i4", len(texts)))

    def finish(self) -> tuple[list[str], NDArray[np.int32]]:
        """The names in order, and each row's index into them; -1 where there is no name."""
        names = [self._tidy(text) for text in self._seen]
        keys = [cells.mote_key(name) for name in names]
        rows = np.concatenate(self._batches)
        rarest_first = np.argsort(-np.bincount(rows), kind="stable")[::-1].tolist()
        spelling = {keys[n]: names[n] for n in rarest_first if names[n]}
        rank = {key: n for n, key in enumerate(sorted(spelling))}
        codes = np.array([rank.get(key, -1) for key in keys], np.int32)
        return [spelling[key] for key in rank], codes[rows]
