"""The page for a run of PENS: its clusters, its zones, and the traffic of assembly."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from motewise_host.reports.figures import INK, NO_CLASS, PALETTE, class_colours
from motewise_host.reports.page import Page, Swatch
from motewise_host.text.wording import counted
from motewise_sim.peers import PensResult

Floats = NDArray[np.float64]

_MOST_DOTS = 40_000
_MOST_ROWS = 24
_MOST_COLUMNS = 6
_FAR_SPANS = 10  # of the clusters, beyond which noise is out of view
_CROWDED = 500  # shapes, from which a figure is drawn as pixels


def pens_page(
    result: PensResult, values: Floats, names: Sequence[str], eps: float, min_points: int
) -> Page:
    page = Page(
        "Clusters found by PENS",
        f"{counted(result.peers, 'peer')} found {counted(result.clusters, 'cluster')} in"
        f" {counted(len(values), 'row')}, with eps {eps:g} and at least"
        f" {counted(min_points, 'point')} around a core point.",
    )
    page.facts(
        {
            "Clusters": f"{result.clusters:,}",
            "Noise": f"{result.noise / len(values):.1%}",
            "Peers": f"{result.peers:,}",
            "Messages per peer": f"{sum(result.messages.values()) / result.peers:,.0f}",
            "kB per peer": f"{sum(result.bytes.values()) / result.peers / 1000:,.1f}",
        }
    )
    view = _view(result, values)
    _clusters(page, result, values, names, view)
    if result.peers > 1:
        _zones(page, result, names, view)
        _assembly(page, result)
        page.section(
            "Traffic",
            "A message goes from one peer to the next. Frames and bytes are all that was on the"
            " air: fragments, radio hops, retries, acknowledgements and sealing.",
        )
        page.table(["Phase", "Messages", "Frames", "Bytes"], result.traffic())
        page.section(
            "The busiest peer",
            "The most that any one peer had to do, beside one site that collects every point and"
            " returns its label. The site's messages are packed and framed as PENS's are, and it"
            " loses none.",
        )
        page.table(["Load", "Busiest peer", "One central site"], result.busiest())
    return page


def _view(result: PensResult, values: Floats) -> Floats:
    """The corners of what is drawn: all rows, but for noise so far out that it hides the rest."""
    places = values[:, :2]
    clustered = places[result.labels >= 0]
    if len(clustered):
        low, high = clustered.min(axis=0), clustered.max(axis=0)
        reach = _FAR_SPANS * (high - low).max() or np.inf
        places = places[((places >= low - reach) & (places <= high + reach)).all(axis=1)]
    return np.array([places.min(axis=0), places.max(axis=0)])


def _outlines(result: PensResult, view: Floats) -> Floats:
    """Each zone's rectangle on the first two axes; with one axis, a strip of height 1."""
    low = np.array([[*zone.low[:2].clip(*view), 0][:2] for zone in result.zones])
    high = np.array([[*zone.high[:2].clip(*view), 1][:2] for zone in result.zones])
    return np.stack([low, np.c_[high[:, 0], low[:, 1]], high, np.c_[low[:, 0], high[:, 1]]], 1)


def _name_axes(axes: Axes, names: Sequence[str]) -> None:
    axes.set_xlabel(names[0])
    if len(names) > 1:
        axes.set_ylabel(names[1])
    else:
        axes.set_yticks([])


def _clusters(
    page: Page, result: PensResult, values: Floats, names: Sequence[str], view: Floats
) -> None:
    in_view = np.flatnonzero((values[:, :2] == values[:, :2].clip(*view)).all(axis=1))
    shown = np.random.default_rng(0).permutation(in_view)[:_MOST_DOTS]
    notes = ["Noise is grey, and the lines are the edges of the peers' zones."]
    if len(names) > 2:
        notes.append(f"Only the first two of {len(names)} features are drawn, so zones overlap.")
    if len(in_view) < len(values):
        notes.append(f"Too far out to draw: {counted(len(values) - len(in_view), 'noise point')}.")
    if len(shown) < len(in_view):
        notes.append(f"{len(shown):,} rows are drawn, picked at random.")
    page.section("Clusters", " ".join(notes))
    with page.figure("The rows coloured by cluster, under the zones' edges.", (9, 6)) as figure:
        axes = figure.subplots()
        heights = values[shown, 1] if len(names) > 1 else np.linspace(0, 1, len(shown))
        axes.scatter(
            values[shown, 0],
            heights,
            c=class_colours(result.labels[shown]),
            s=float(np.clip(40_000 / len(shown), 1.5, 24)),
            linewidths=0,
            rasterized=len(shown) > _CROWDED,
        )
        edges = PolyCollection(
            list(_outlines(result, view)),
            facecolors="none",
            edgecolors=INK,
            linewidths=0.5 if result.peers <= 128 else 0.15,
            rasterized=result.peers > _CROWDED,
        )
        axes.add_collection(edges)
        _name_axes(axes, names)

    if not result.clusters:
        return
    members = result.labels >= 0
    labels = result.labels[members]
    sizes = np.bincount(labels)
    cores = np.bincount(result.labels[result.core])
    means = [np.bincount(labels, column[members]) / sizes for column in values.T[:_MOST_COLUMNS]]
    page.table(
        ["Cluster", "Rows", "Core rows", *(f"Mean {name}" for name in names[:_MOST_COLUMNS])],
        [
            [Swatch(n), f"{sizes[n]:,}", f"{cores[n]:,}", *(f"{mean[n]:.6g}" for mean in means)]
            for n in np.argsort(-sizes, kind="stable")[:_MOST_ROWS].tolist()
        ],
    )
    if result.clusters > _MOST_ROWS:
        page.text(f"These are the {_MOST_ROWS} largest of {result.clusters:,}.")


def _zones(page: Page, result: PensResult, names: Sequence[str], view: Floats) -> None:
    load = result.load
    page.section(
        "Zones and load",
        f"Zones are cut where the points are. They hold {load['mean_points']:,g} distinct points"
        f" on average and {load['max_points']:,} at most; with the points within eps around its"
        f" zone, the fullest peer holds {load['max_held']:,}.",
    )
    points = np.array([zone.points for zone in result.zones])
    with page.figure("The zones shaded by their points, and a histogram.", (9, 4)) as figure:
        plan, spread = figure.subplots(1, 2, width_ratios=[3, 2])
        zones = PolyCollection(
            list(_outlines(result, view)),
            array=points,
            cmap="Blues",
            clim=(0, points.max()),
            edgecolors=NO_CLASS,
            linewidths=0.3,
            rasterized=result.peers > _CROWDED,
        )
        plan.add_collection(zones)
        plan.autoscale_view()
        _name_axes(plan, names)
        figure.colorbar(zones, ax=plan, label="Points in the zone")
        width = points.max() // 30 + 1
        spread.hist(points, np.arange(0, points.max() + width + 1, width) - 0.5, color=PALETTE[0])
        spread.set(xlabel="Points in the zone", ylabel="Peers")
        spread.yaxis.set_major_locator(MaxNLocator(integer=True))


def _assembly(page: Page, result: PensResult) -> None:
    page.section(
        "Assembly",
        f"Expansion sets went up the tree of zones in {counted(len(result.assembly), 'message')},"
        f" and no peer received more than {result.max_assembly_received}. A line's width shows its"
        " bytes; a thin grey line is an arbiter taking up its own sets, which needs no message.",
    )
    sizes = {(message.sender, message.arbiter): message.size for message in result.assembly}
    largest = max(sizes.values())
    arbiters = {zone.code.rstrip("0"): zone.peer for zone in result.zones}
    # A node is (code, the peer that speaks for it, its place); buddies are next to each other.
    stack: list[tuple[str, int, float]] = []
    lines, sent = [], []
    for place, zone in enumerate(sorted(result.zones, key=lambda zone: zone.code)):
        stack.append((zone.code, zone.peer, place))
        while stack[-1][0].endswith("1"):
            high, low = stack.pop(), stack.pop()
            code, middle = high[0][:-1], (low[2] + high[2]) / 2
            arbiter = arbiters[high[0]]
            for child, speaker, spot in (low, high):
                lines.append([(spot, len(child)), (middle, len(code))])
                sent.append(sizes.get((speaker, arbiter), 0))
            stack.append((code, arbiter, middle))

    levels = [message.level for message in result.assembly]
    means = np.bincount(levels, list(sizes.values())) / np.bincount(levels).clip(1)
    with page.figure("The assembly tree, and the mean message at each level.", (9, 4.5)) as figure:
        tree, bars = figure.subplots(1, 2, width_ratios=[3, 1], sharey=True)
        links = LineCollection(
            lines,
            linewidths=[0.4 + 5 * size / largest for size in sent],
            colors=[PALETTE[0] if size else NO_CLASS for size in sent],
            capstyle="round",
            rasterized=result.peers > _CROWDED,
        )
        tree.add_collection(links)
        tree.autoscale_view()
        tree.set(xticks=[], xlabel="Zones, in the order of their codes", ylabel="Depth")
        tree.yaxis.set_major_locator(MaxNLocator(integer=True))
        bars.barh(np.arange(len(means)) + 0.5, means, color=PALETTE[0])
        bars.set_xlabel("Mean bytes in a message")
        tree.invert_yaxis()
