"""Valid ranges for `birch` and `pens`, which have no motes' grid to apply them."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motewise_host.tables.columns import find_name
from motewise_host.text import terminal, wording
from motewise_host.text.wording import listing
from motewise_sim.errors import InputError

Floats = NDArray[np.float64]

LARGEST = 1e150  # squares stay finite; some loggers write the largest double for no value
# What loggers write for no value. In a column that has other values near it, a code is a reading.
_CODES = (-99999, -32768, -9999, -999.9, -999, -127, -99.99, 999.9, 9999, 32767, 65535, 99999)
_NEAR = 0.25  # of the code


@dataclass
class ValidRanges:
    """What --range and --config give. `blank` applies it, and `report` says what that cost."""

    given: dict[str, tuple[float, float]]
    configured: dict[str, tuple[float, float]]
    outside: int = 0
    _broken: dict[str, str] = dataclasses.field(default_factory=dict)
    _codes: Counter[tuple[str, float]] = dataclasses.field(default_factory=Counter)
    _readings: set[tuple[int, float]] = dataclasses.field(default_factory=set)

    def blank(self, values: Floats, features: list[str]) -> Floats:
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

    def blank_codes(self, batches: Iterable[Floats], features: list[str]) -> Iterator[Floats]:
        """As `blank` for each batch, with NaN for loggers' codes too."""
        rows = 0
        for values in batches:
            rows += len(values)
            codes = self.codes(values, features)
            yield self.blank(np.where(codes, np.nan, values) if codes.any() else values, features)
        for (feature, code), count in self._codes.items():
            if count == rows:
                raise InputError(
                    f"{feature} is {code:g} in every row, as loggers write for no value;"
                    " pick other columns with --features"
                )

    def codes(self, values: Floats, features: list[str]) -> NDArray[np.bool_]:
        """Which cells hold a logger's code, in a feature without a valid range."""
        found = np.zeros(values.shape, bool)
        whole = np.isin(values, _CODES)
        if not whole.any():
            return found
        for n in set(np.flatnonzero(whole.any(axis=0)).tolist()) - set(self._spans(features)):
            column = values[:, n]
            others = column[~whole[:, n] & ~np.isnan(column)]
            for code in np.unique(column[whole[:, n]]).tolist():
                if (np.abs(others - code) < _NEAR * abs(code)).any():
                    self._readings.add((n, code))
                if (n, code) not in self._readings:
                    found[:, n] |= column == code
                    self._codes[features[n], code] += int((column == code).sum())
        return found

    def report_codes(self, consequence: str) -> None:
        """`consequence` may name the `{code}`."""
        for (feature, code), rows in self._codes.items():
            terminal.note(
                f"{feature} is {code:g} in {wording.counted(rows, 'row')}, as loggers write for no"
                f" value. {consequence.format(code=code)}"
            )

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
