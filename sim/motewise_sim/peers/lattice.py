"""Puts a table on an integer grid that moves no pair of points across eps.

The step is the table's own last decimal digit, so a distance of exactly eps stays exact. Numbers
with no last digit get as many as a double has, 15 or so. Stretches of an axis that are empty and
wider than eps are closed up first, which changes no neighbours, so a stray 1e30 does no harm.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewise.pens.space import FINE_BITS

Floats = NDArray[np.float64]

_WIDE = 2**12  # an axis of more than this many eps is worth closing up
_SAMPLE = 256


@dataclass(frozen=True)
class Lattice:
    steps: NDArray[np.int64]  # rows x axes, from 0
    eps_squared: int
    bits: int  # that a whole coordinate may have
    landmarks: list[tuple[Floats, Floats]]  # for each axis: (steps, values) to interpolate between

    @property
    def fine(self) -> bool:
        return int(self.steps.max(initial=0)) >> self.bits > 0

    def words(self) -> NDArray[np.int64]:
        """The columns of coordinates, as `Space` lays a row out."""
        if not self.fine:
            return self.steps
        steps = self.steps << self._spare()
        return np.hstack([steps >> FINE_BITS, steps & (1 << FINE_BITS) - 1])

    def space(self, peers: int) -> dict[str, Any]:
        """Arguments for `Space`, with room to give each peer a zone whatever the data."""
        dims = self.steps.shape[1]
        top = int(self.steps.max(initial=0))
        eps_squared = min(self.eps_squared, dims * top**2)
        if not self.fine:
            side = max(top + 1, math.ceil((4 * peers) ** (1 / dims)))
            return {"dims": dims, "side": side, "eps_squared": eps_squared}
        top <<= self._spare()
        eps_squared <<= 2 * self._spare()
        eps = math.isqrt(eps_squared) >> FINE_BITS
        slack = math.isqrt(dims) + 2  # dropping the fine digits moves a distance by under √dims
        return {
            "dims": dims,
            "side": (top >> FINE_BITS) + 1,
            "eps_squared": eps_squared,
            "band": (max(0, eps - slack) ** 2, (eps + slack) ** 2),
        }

    def values(self, corners: Floats) -> Floats:
        """Whole coordinates (... x axes) in the table's units, clipped to the data's extent."""
        steps = corners * 2.0 ** (FINE_BITS - self._spare()) if self.fine else corners
        axes = [np.interp(steps[..., axis], *marks) for axis, marks in enumerate(self.landmarks)]
        return np.stack(axes, axis=-1)

    def share_within_eps(self, rows: NDArray[np.intp]) -> float:
        """An estimate of the share of pairs of these rows that are neighbours."""
        pairs = rows[np.random.default_rng(0).integers(len(rows), size=(2, 16 * _SAMPLE))]
        gaps = (self.steps[pairs[0]] - self.steps[pairs[1]]).astype(float)
        near = (gaps**2).sum(axis=1) <= min(self.eps_squared, 2**120)
        return float(np.mean(near & (pairs[0] != pairs[1])))

    def _spare(self) -> int:
        """A shift that leaves the whole coordinates as many bits as they can take."""
        return self.bits + FINE_BITS - int(self.steps.max()).bit_length()


def place(values: Floats, eps: float) -> Lattice:
    bits = (61 - (values.shape[1] - 1).bit_length()) // 2
    stretches = [_stretches(column, eps) for column in values.T]
    bases = np.column_stack([lows[which] for which, lows, _ in stretches])
    span = max(
        float((highs - lows).sum()) + 2 * eps * (len(lows) - 1) for _, lows, highs in stretches
    )
    digits = _digits(values, bases, span, eps, bits + FINE_BITS - 1)
    scale = 10.0**digits
    exact_eps = Fraction(repr(eps)) * Fraction(10) ** digits

    steps = np.rint((values - bases) * scale).astype(np.int64)
    landmarks = []
    for axis, (which, lows, highs) in enumerate(stretches):
        lengths = np.rint((highs - lows) * scale).astype(np.int64)
        starts = np.zeros_like(lengths)
        if len(lows) > 1:
            starts[1:] = np.cumsum(lengths[:-1] + math.floor(exact_eps) + 1)
            steps[:, axis] += starts[which]
        marks = np.c_[starts, starts + lengths].ravel().astype(float)
        landmarks.append((marks, np.c_[lows, highs].ravel()))
    return Lattice(steps, math.floor(exact_eps**2), bits, landmarks)


def _stretches(column: Floats, eps: float) -> tuple[NDArray[np.intp], Floats, Floats]:
    """Which stretch of the axis each value is in, and the stretches' ends."""
    low, high = column.min(keepdims=True), column.max(keepdims=True)
    if high / 2 - low / 2 <= _WIDE * eps:
        return np.zeros(len(column), np.intp), low, high
    ordered = np.sort(column)
    breaks = np.flatnonzero(np.diff(ordered / 2) > eps)
    lows, highs = ordered[np.r_[0, breaks + 1]], ordered[np.r_[breaks, -1]]
    return np.searchsorted(lows, column, side="right") - 1, lows, highs


def _digits(values: Floats, bases: Floats, span: float, eps: float, bits: int) -> int:
    """The fewest decimals that hold every value, or else the most that fit in `bits`."""
    if not span:
        return 0
    most = math.floor(math.log10(2**bits) - math.log10(span))
    sample = slice(None, None, len(values) // _SAMPLE + 1)
    for digits in range(min(most, -math.floor(math.log10(min(eps, span)))), min(most, 300)):
        if _whole(values[sample], bases[sample], digits) and _whole(values, bases, digits):
            return digits
    return min(most, 300)


def _whole(values: Floats, bases: Floats, digits: int) -> bool:
    """Whether the values lie on this grid, but for the rounding of decimals to doubles."""
    scaled = (values - bases) * 10.0**digits
    error = np.abs(scaled - np.rint(scaled)) / 10.0**digits
    return bool((error <= 2.0**-51 * np.maximum(np.abs(values), np.abs(bases))).all())
