"""What figures over time have in common."""

from datetime import UTC

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from numpy.typing import NDArray

from motewise_host.reports import figures

VERDICT_COLOURS = {
    "learning": figures.FAINT,
    "normal": "#8fd3bd",
    "changed": "#e69f00",
    "rare": "#56b4e9",
    "novel": "#c2340a",
    "missing": "#7b8794",
    "out_of_range": "#6f4ba8",
    "frozen": "#1b3a6b",
    "apart": "#cc79a7",
}


def extent(seconds: NDArray[np.float64]) -> tuple[float, float]:
    """The times to show, without the few far ones that a board with an unset clock writes."""
    low, high = np.percentile(seconds, [1, 99], method="nearest")
    reach = 5 * (high - low)
    near = seconds[(seconds >= low - reach) & (seconds <= high + reach)]
    return float(near.min()), float(max(near.max(), near.min() + 1))


def time_axis(axes: Axes, first: float, last: float, dated: bool) -> float:
    """Set up the x axis, and return the seconds in one of its units."""
    if dated:
        unit = 86400
        locator = AutoDateLocator(tz=UTC)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz=UTC))
    else:
        units = {"days": 86400, "hours": 3600, "minutes": 60}
        name = next((name for name in units if last - first > 3 * units[name]), "seconds")
        unit = units.get(name, 1)
        axes.set_xlabel(name)
    axes.set_xlim(first / unit, last / unit)
    return unit
