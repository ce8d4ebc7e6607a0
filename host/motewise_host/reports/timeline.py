"""A figure of each mote's readings over time, with its verdicts and alarms.

tracks = [Track("north bed", seconds, temperatures, codes, alarms), ...]
with page.figure("...", timeline.size(tracks)) as figure:
    timeline.draw(figure, tracks, "temperature", dated=True)
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from motewise.verdict.judge import VERDICTS
from motewise_host.reports import figures

ALARM = "#f6c9bb"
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
_BINS = 700  # about one per pixel, so that the figure's size does not depend on the log's
_LONGEST_NAME = 18


@dataclass(frozen=True)
class Track:
    """One mote's readings, in time order. `codes` index VERDICTS; `values` may hold NaN."""

    name: str
    seconds: NDArray[np.float64]
    values: NDArray[np.float64]
    codes: NDArray[Any]
    alarms: NDArray[np.bool_]


def size(tracks: Sequence[Track]) -> tuple[float, float]:
    return 9, 1.2 + len(tracks) * (1.1 if len(tracks) <= 6 else 0.75)


def draw(figure: Figure, tracks: Sequence[Track], feature: str, dated: bool) -> None:
    """A panel per track, each on its own scale. With `dated`, the seconds are unix times."""
    first, last = extent(np.concatenate([track.seconds for track in tracks]))
    panels = figure.subplots(len(tracks), sharex=True, squeeze=False)[:, 0]
    unit = time_axis(panels[-1], first, last, dated)
    for axes, track in zip(panels, tracks, strict=True):
        _draw_track(axes, track, first, last, unit)
    panels[0].set_title(feature)
    codes = np.unique(np.concatenate([track.codes for track in tracks]))
    keys = {"alarm": ALARM} | {VERDICTS[code]: VERDICT_COLOURS[VERDICTS[code]] for code in codes}
    patches = [Patch(color=colour) for colour in keys.values()]
    figure.legend(
        patches, keys, loc="outside lower center", ncols=9, handlelength=1, columnspacing=1.2
    )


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


def _draw_track(axes: Axes, track: Track, first: float, last: float, unit: float) -> None:
    shown = (track.seconds >= first) & (track.seconds <= last)
    count = int(np.clip(shown.sum() // 2, 1, _BINS))
    edges = np.linspace(first, last, count + 1) / unit
    bins = np.minimum((track.seconds[shown] - first) * count // (last - first), count - 1).astype(
        int
    )
    values = np.where(np.abs(track.values[shown]) < 1e150, track.values[shown], np.nan)

    lows, highs = np.full((2, count), np.nan)
    np.fmin.at(lows, bins, values)
    np.fmax.at(highs, bins, values)
    middles = (edges[:-1] + edges[1:]) / 2
    line = np.column_stack([lows, highs]).ravel()
    axes.plot(np.repeat(middles, 2), line, color=figures.INK, linewidth=0.8, rasterized=True)

    alarmed = np.bincount(bins, track.alarms[shown], count) > 0
    runs = edges[np.flatnonzero(np.diff(alarmed, prepend=False, append=False))].reshape(-1, 2)
    bars = [(start, end - start) for start, end in runs]
    axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), color=ALARM, zorder=0)

    # A bin takes its commonest verdict, but a quarter of it is enough for an unusual one.
    votes = np.zeros((count, len(VERDICTS)))
    np.add.at(votes, (bins, track.codes[shown]), 1)
    votes[:, : VERDICTS.index("changed")] /= 3
    colours = to_rgba_array([VERDICT_COLOURS[name] for name in VERDICTS])[votes.argmax(axis=1)]
    colours[:, 3] = votes.any(axis=1)
    strip = axes.inset_axes((0, 0, 1, 0.11))
    strip.imshow(colours[None], aspect="auto", interpolation="nearest")
    strip.set_axis_off()

    low, high = axes.get_ylim()
    axes.set_ylim(low - 0.16 * (high - low), high)
    axes.yaxis.set_major_locator(MaxNLocator(3))
    axes.tick_params(axis="y", labelsize=8)
    name = track.name if len(track.name) <= _LONGEST_NAME else track.name[: _LONGEST_NAME - 1] + "…"
    axes.set_ylabel(name, rotation=0, horizontalalignment="right", verticalalignment="center")
