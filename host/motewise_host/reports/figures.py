"""The look of every report's figures, and the parts that several of them draw."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike

from motewise_host.text import terminal

if TYPE_CHECKING:
    from motewise_sim.classes import Class

INK, FAINT, NO_CLASS = "#1f2933", "#d5dbe1", "#9aa5b1"
# The first six stay apart under the common kinds of colour blindness.
PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#6f4ba8", "#8c6d31", "#a3123a", "#7a9a01", "#1b3a6b", "#00a6b6"),
)

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a user's column name is a dollar
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "motewise",  # the same run gives the same file
    "savefig.dpi": 150,
    "agg.path.chunksize": 10_000,
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": NO_CLASS,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": NO_CLASS,
    "ytick.color": NO_CLASS,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
}


@contextmanager
def new_figure(size: tuple[float, float]) -> Iterator[Figure]:
    """A figure in the house style, which holds while it is drawn and saved."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # Text stays text in an SVG, so the browser finds the glyphs that matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield Figure(figsize=size, layout="constrained")


def save(figure: Figure, file: IO[bytes], kind: str, maker: str | None = None) -> None:
    for text in figure.findobj(Text):
        # XML has no way to write a control character.
        text.set_text("\n".join(map(terminal.harmless, text.get_text().split("\n"))))
    undated = dict.fromkeys(["Date", "Creator", "Format", "Type"]) if kind == "svg" else {}
    signed = {"Software" if kind == "png" else "Creator": maker} if maker else {}
    figure.savefig(file, format=kind, metadata=undated | signed)


def plain_log_labels(axis: Axis) -> None:
    """Label a logarithmic axis 1, 10, 100: its own labels need the math text that is off here."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
    axis.set_major_formatter(lambda value, _: f"{value:,.12g}")
    axis.set_minor_formatter(NullFormatter())


def class_colour(class_id: int) -> str:
    """The same colour for a class or cluster on every page; grey for none (-1)."""
    return NO_CLASS if class_id < 0 else PALETTE[class_id % len(PALETTE)]


def class_colours(class_ids: ArrayLike) -> list[str]:
    return [class_colour(class_id) for class_id in np.asarray(class_ids).tolist()]


def class_legend(figure: Figure, labels: dict[int, str]) -> None:
    """A legend under the figure, from {class id: label}."""
    dots = [Line2D([], [], marker="o", linestyle="", color=class_colour(i)) for i in labels]
    figure.legend(dots, labels.values(), loc="outside lower center", ncols=min(len(dots), 6))


def draw_ellipses(axes: Axes, classes: Iterable["Class"], x: int, y: int) -> None:
    """On the plane of two features, each class's centre and the ellipse that holds 95% of it."""
    for each in classes:
        centre, colour = (each.mean[x], each.mean[y]), class_colour(each.id)
        variances, directions = np.linalg.eigh(np.array(each.covariance)[np.ix_([x, y], [x, y])])
        width, height = 2 * np.sqrt(-2 * np.log(0.05) * variances.clip(0))
        angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
        axes.add_patch(
            Ellipse(centre, width, height, angle=angle, fill=False, ec=colour, lw=1.8, zorder=3)
        )
        axes.plot(*centre, "o", color=colour, markeredgecolor="white", markersize=7)


def draw_dots(axes: Axes, places: ArrayLike, class_ids: ArrayLike, **style: Any) -> None:
    """Points (n x 2) in their classes' colours, the smallest class on top."""
    places, class_ids = np.asarray(places), np.asarray(class_ids)
    ids, counts = np.unique(class_ids, return_counts=True)
    for class_id in ids[np.argsort(-counts, kind="stable")].tolist():
        x, y = places[class_ids == class_id].T
        axes.plot(x, y, "o", color=class_colour(class_id), rasterized=len(places) > 1000, **style)


def draw_network(axes: Axes, places: ArrayLike, links: ArrayLike, class_ids: ArrayLike) -> None:
    """Motes at `places` (n x 2), coloured by class, over `links` (pairs of indexes)."""
    places = np.asarray(places, float)
    ends = places[np.asarray(links, int).reshape(-1, 2)]
    # One line with gaps in it is drawn many times faster than a line for each link.
    gaps = np.full((len(ends), 1, 2), np.nan)
    x, y = np.concatenate([ends, gaps], axis=1).reshape(-1, 2).T
    axes.plot(x, y, color=FAINT, linewidth=0.6, zorder=1, rasterized=len(ends) > 3000)
    size = float(np.clip(126 / np.sqrt(len(places)), 1, 12))
    edge = 0 if len(places) > 1000 else 0.8
    draw_dots(axes, places, class_ids, ms=size, mec="white", mew=edge)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
