"""Readings that take no part in the classes, and whose they are."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewise_sim.bulk import GLITCH_SHARE, HANDFUL, RARE_SHARE, real_extent
from motewise_sim.classes import Class

_FAR = 6  # deviations, from which a mote too keeps a reading out of its summary


def outside_ranges(
    rows: NDArray[np.float64],
    owners: NDArray[Any],
    names: Sequence[Any],
    features: Sequence[Mapping[str, Any]],
) -> list[dict[str, Any]]:
    """An Outcome's `outside`. An owner of -1 is nobody."""
    found = []
    for column, feature in zip(rows.T, features, strict=True):
        beyond = (column < feature["low"]) | (column > feature["high"])
        at = np.flatnonzero(beyond & np.isfinite(column) & (owners >= 0))
        at = at[np.lexsort((column[at], owners[at]))]
        motes, starts, counts = np.unique(owners[at], return_index=True, return_counts=True)
        found += [
            {
                "mote": names[mote],
                "feature": feature["name"],
                "rows": int(count),
                "least": float(column[at[start]]),
                "greatest": float(column[at[start + count - 1]]),
            }
            for mote, start, count in zip(motes, starts, counts, strict=True)
        ]
    return found


def usurpers(
    classes: Sequence[Class], rows: NDArray[np.float64], owners: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """Which rows have won a class without being a regime: a far handful, or a repeated glitch.

    A mote's judge keeps such readings from its summary. A simulation learns them unjudged.
    """
    found = np.zeros(len(rows), bool)
    for small in (each for each in classes if each.share < RARE_SHARE):
        members = np.flatnonzero(_deviations(small, rows) < _FAR)
        for other in classes:
            if other.share > small.share:
                members = members[_deviations(other, rows[members]) >= _FAR]
        if len(members) and _is_regime(members, rows, owners):
            # Glitches may still have joined a rare regime's class, and widened it past knowing.
            lows, highs = np.transpose([real_extent(column, owners) for column in rows.T])
            members = members[((rows[members] < lows) | (rows[members] > highs)).any(axis=1)]
            members = members[_mote_shares(members, owners)[owners[members]] <= GLITCH_SHARE]
        found[members] = True
    return found


def _deviations(of: Class, rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Mahalanobis distances."""
    scale = np.sqrt(np.diag(of.covariance))
    gaps = (rows - of.mean) / scale
    inverse = np.linalg.pinv(of.covariance / np.outer(scale, scale), hermitian=True)
    return np.sqrt(((gaps @ inverse) * gaps).sum(axis=1).clip(0))


def _mote_shares(members: NDArray[np.intp], owners: NDArray[np.int64]) -> NDArray[np.float64]:
    """By mote, the share of its rows that are among the members."""
    rows = np.bincount(owners)
    return np.bincount(owners[members], minlength=len(rows)) / np.maximum(rows, 1)


def _is_regime(
    members: NDArray[np.intp], rows: NDArray[np.float64], owners: NDArray[np.int64]
) -> bool:
    shares = _mote_shares(members, owners)
    if len(members) < HANDFUL:
        return bool((shares > 1 - RARE_SHARE).sum() > 1)
    if shares.max() > GLITCH_SHARE:
        return True
    # An event lasts. A few lone rows, as when a decimal point is lost, are glitches that waver.
    is_few = len(members) < min(3 * HANDFUL, len(rows) / 100)
    if is_few and 2 * (np.diff(members) == 1).sum() < len(members):
        return False
    # A switch is constant in its own class too, but has few other values.
    constant = np.ptp(rows[members], axis=0) == 0
    return not any(len(np.unique(column)) > HANDFUL for column in rows.T[constant])
