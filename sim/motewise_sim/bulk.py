"""Where a feature's real readings end, and wild values begin. No code is known by its value.

The bulk starts as the middle half of the readings, and grows outward until it meets a gap. What
lies beyond is real if it behaves as a measurement does: it comes often enough, it wavers, and it is
no further off than its own spread, or the motes that live there, make likely.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

HANDFUL = 8  # fewer readings than this, or fewer distinct values, show no regime
RARE_SHARE = 0.1
GLITCH_SHARE = 0.06  # of a mote's rows; a value that it holds for longer is a state

# A gap is over so many of the bulk's spans, and of the spacings between its outermost values.
_GAP_SPANS = 0.5
_GAP_SPACINGS = 24
# An event lies within so many of the bulk's spans and of its own widths, added up.
_EVENT_SPANS = 6
_EVENT_WIDTHS = 30
# Each mote that lives in a group vouches for so many spans, until the bulk has 16 grid steps left.
_SPANS_PER_RESIDENT = 100
_MOST_SPANS = 1000
_STUCK_SPANS = 3  # this near, a stuck sensor costs little of the scale, and a judge names it
_RUN = 4  # readings in a row that are alike, as those of an event are and junk is not


def real_extent(column: Floats, owners: NDArray[Any]) -> tuple[float, float]:
    """The least and greatest real reading. Each mote's readings are in time order."""
    upper = _Side(column, owners, *np.unique(column, return_counts=True))
    if (junk := upper.junk() | upper.mirrored().junk()).any():
        column, owners = column[~junk], owners[~junk]
        upper = _Side(column, owners, *np.unique(column, return_counts=True))
    lower, top = upper.mirrored(), len(upper.values) - 1
    first, last = upper.middle()
    while True:
        grown = top - lower.grow(top - last, top - first), upper.grow(first, last)
        if grown == (first, last):
            return float(upper.values[first]), float(upper.values[last])
        first, last = grown


@dataclass(frozen=True)
class _Side:
    """A column, looking upward. Its distinct `values` ascend, and come `counts` times."""

    column: Floats
    owners: NDArray[Any]
    values: Floats
    counts: NDArray[np.intp]

    def mirrored(self) -> "_Side":
        return _Side(-self.column, self.owners, -self.values[::-1], self.counts[::-1])

    @cached_property
    def _rows_of_mote(self) -> NDArray[np.intp]:
        return np.bincount(self.owners)

    def middle(self) -> tuple[int, int]:
        """The quartiles, as places in `values`. No one value weighs enough to be both by right."""
        held = np.cumsum(np.minimum(self.counts, max(RARE_SHARE * len(self.column), 1)))
        first, last = np.searchsorted(held, [held[-1] / 4, held[-1] * 3 / 4]).tolist()
        if first < last or len(held) == 1:
            return first, last
        below, above = np.diff(self.values, prepend=-np.inf, append=np.inf)[first : first + 2]
        return (first - 1, last) if below < above else (first, last + 1)

    def junk(self) -> NDArray[np.bool_]:
        """Which rows are random words, as from a bad wire. Enough of those would bridge any gap."""
        junk = np.zeros(len(self.column), bool)
        marks = np.array([0.05, 0.95]) * len(junk)
        low, high = self.values[np.searchsorted(np.cumsum(self.counts), marks)]
        if low == high or self.values[-1] - high <= _EVENT_SPANS * (high - low):
            return junk
        order = np.argsort(self.owners, kind="stable")
        beyond = self.column[order] - high
        alike = np.abs(np.diff(beyond)) < np.minimum(beyond[1:], beyond[:-1]) / 4
        runs = np.convolve(alike, np.ones(_RUN - 1))[: len(alike)] == _RUN - 1
        lasting = np.convolve(runs, np.ones(_RUN))[_RUN - 2 :][: len(junk)] > 0
        lasting |= self._rows_of_mote[self.owners[order]] < HANDFUL  # too few to tell
        erratic = ~lasting & (beyond > _GAP_SPANS * (high - low))
        if len(distinct := np.unique(beyond[erratic])) >= HANDFUL:
            near, usual, far = np.quantile(distinct, [0.25, 0.5, 0.75])
            if usual > _EVENT_SPANS * (high - low) and far - near > usual / 4:
                junk[order[erratic]] = True
        return junk

    def grow(self, first: int, last: int) -> int:
        """The last place of the bulk from `first` to `last`, once it has crossed up to one gap."""
        values = self.values
        steps = np.diff(values[last:])
        edges = last + np.flatnonzero(steps > _GAP_SPANS * (values[last:-1] - values[first]))
        inner = np.maximum(edges - HANDFUL, first)
        spacings = (values[edges] - values[inner]) / (edges - inner)
        edges = edges[steps[edges - last] > _GAP_SPACINGS * spacings]
        return self._cross(first, int(edges[0])) if len(edges) else len(values) - 1

    def _cross(self, first: int, edge: int) -> int:
        """The end of the nearest real group beyond the gap at `edge`; or `edge` if none is."""
        span = self.values[edge] - self.values[first]
        values, counts = self.values[edge + 1 :], self.counts[edge + 1 :]
        beyond = values - self.values[edge]
        starts = np.flatnonzero(np.r_[True, np.diff(beyond) > _GAP_SPANS * beyond[:-1]])
        ends = np.r_[starts[1:], len(values)] - 1
        rows = np.add.reduceat(counts, starts)
        distinct, widths = ends - starts + 1, values[ends] - values[starts]
        distances = beyond[(starts + ends) // 2]
        residents, visits, is_held = self._residents(values[starts])
        common = RARE_SHARE * len(self.column)

        # In a table of a few rows, each may be all that a mote has read.
        is_sample = (rows < HANDFUL) & (rows > common)
        residents = np.maximum(residents, is_sample)
        often = (rows >= HANDFUL) | (residents > 1) | is_sample
        # A coarse sensor wavers among a few values, but those lie close together.
        wavers = (distinct >= HANDFUL) | ((widths > 0) & (widths < distances / HANDFUL)) | is_sample
        if len(self.values) <= np.count_nonzero(self._rows_of_mote):  # no mote shows any wavering
            wavers |= residents > 0
        reach = np.maximum(
            _EVENT_SPANS * span + _EVENT_WIDTHS * widths,
            span * np.minimum(_SPANS_PER_RESIDENT * residents, _MOST_SPANS),
        )
        # A lamp or a pump is off for much of the time, and then reads about zero.
        is_off = (visits >= common) & (np.abs(values[starts]) < distances / HANDFUL)
        is_stuck = is_held & (distances <= _STUCK_SPANS * span)
        real = np.flatnonzero(often & (wavers & (distances <= reach) | is_stuck) | is_off)
        return edge + 1 + int(ends[real[0]]) if len(real) else edge

    def _residents(self, lows: Floats) -> tuple[NDArray[Any], ...]:
        """For the group from each low up: how many motes are nearly always in it, how many rows
        the others have there, and whether any has more there than a glitch explains.
        """
        rows = np.flatnonzero(self.column >= lows[0])
        groups = np.searchsorted(lows, self.column[rows], side="right") - 1
        motes = len(self._rows_of_mote)
        pairs, counts = np.unique(groups * motes + self.owners[rows], return_counts=True)
        groups, owners = np.divmod(pairs, motes)
        shares = counts / self._rows_of_mote[owners]
        lives = shares >= 1 - RARE_SHARE
        return (
            np.bincount(groups[lives], minlength=len(lows)),
            np.bincount(groups[~lives], counts[~lives], len(lows)),
            np.bincount(groups[shares > GLITCH_SHARE], minlength=len(lows)) > 0,
        )
