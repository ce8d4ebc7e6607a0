"""Valid ranges for `birch` and `pens`, which have no motes' grid to apply them."""

import contextlib
import dataclasses
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motewise_host.tables.columns import find_name
from motewise_host.text import terminal, wording
from motewise_host.text.wording import listing
from motewise_sim.errors import InputError

LARGEST = 1e150  # squares stay finite; some loggers write the largest double for no value


@dataclass
class ValidRanges:
    """What --range and --config give. `blank` applies it, and `report` says what that cost."""

    given: dict[str, tuple[float, float]]
    configured: dict[str, tuple[float, float]]
    outside: int = 0
    _broken: dict[str, str] = dataclasses.field(default_factory=dict)

    def blank(self, values: NDArray[np.float64], features: list[str]) -> NDArray[np.float64]:
        """The rows, with NaN for each value that is out of its range."""
        spans = self._spans(features)
        if not spans and not (np.abs(values) > LARGEST).any():
            return values
        lows, highs = np.array([spans.get(n, (-LARGEST, LARGEST)) for n in range(len(features))]).T
        bad = (values < lows) | (values > highs)
        self.outside += int((bad.any(axis=1) & ~np.isnan(values).any(axis=1)).sum())
        for n in np.flatnonzero(bad.any(axis=0)):
            self._broken[features[n]] = f"{features[n]} {lows[n]:g} to {highs[n]:g}"
        return np.where(bad, np.nan, values)

    def report(self) -> None:
        if self.outside:
            terminal.note(
                f"Skipped {wording.counted(self.outside, 'row')} outside the valid ranges"
                f" ({listing(list(self._broken.values()))})."
            )

    def _spans(self, features: list[str]) -> dict[int, tuple[float, float]]:
        spans = {}
        for name, span in self.configured.items():
            with contextlib.suppress(InputError):  # --features may have left it out
                spans[find_name(name, features, "the table")] = span
        for name, span in self.given.items():
            spans[find_name(name, features, "the table", "feature")] = span
        return spans
