"""The report of `motewise birch`: the rows by cluster, and the tree's entries that found them."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection

from motewise_host.reports import figures
from motewise_host.reports.page import Page, Swatch
from motewise_sim.birch.grid import Floats
from motewise_sim.birch.streaming import StreamResult

_MOST_LINES = 500
_MOST_COLUMNS = 12
_MOST_NUMBERED = 40


def birch_page(result: StreamResult, features: list[str]) -> Page:
    model = result.model
    page = Page("BIRCH clusters", result.about_tree)
    facts = {"Rows": result.points, "Clusters": len(result.sizes), "Outliers": result.outliers}
    if result.skipped:
        facts["Skipped"] = result.skipped
    page.facts({name: f"{count:,}" for name, count in facts.items()})
    for warning in result.warnings:
        page.text(f"{warning[0].upper()}{warning[1:]}.", warning=True)

    drawn = len(result.sample)
    some = f"{drawn:,} rows drawn at random" if drawn < result.points else "All rows"
    page.section("Rows", f"{some}, coloured by cluster. Outliers are grey, if they are in view.")
    if len(features) == 1:
        with page.figure("A histogram of the rows, coloured by cluster.") as figure:
            _draw_histogram(figure.subplots(), result, features[0])
    else:
        project, names = _projection(result, features)
        with page.figure("The rows and the clusters' centres.", size=(9, 7)) as figure:
            view = _draw_rows(figure.subplots(), result, project, names)
        page.section(
            "The tree's entries",
            "Each circle stands for the rows of one entry, and has their radius. The clusters were"
            " found from these alone; if a circle spans two, give the tree more memory.",
        )
        with page.figure("The entries of the tree as circles.", size=(9, 7)) as figure:
            axes = figure.subplots()
            places = project(model.subcluster_centers_)
            colours = figures.class_colours(model.subcluster_labels_)
            widths = 2 * model.subcluster_radii_ * (2 / len(features)) ** 0.5
            circles = EllipseCollection(
                widths, widths, 0, units="xy", offsets=places, offset_transform=axes.transData
            )
            circles.set(facecolor="none", edgecolor=colours, linewidth=0.7, rasterized=True)
            axes.add_collection(circles)
            axes.scatter(places[:, 0], places[:, 1], c=colours, s=2, linewidths=0, rasterized=True)
            _frame(axes, view, names)

    header, lines = result.table(features, _MOST_LINES, _MOST_COLUMNS)
    cut = len(lines) < len(result.sizes) or len(features) > _MOST_COLUMNS
    page.section("Clusters", "The largest first." + " The table is cut short." * cut)
    page.table(header, [[Swatch(label), *cells] for label, *cells in lines])
    return page


def _projection(
    result: StreamResult, features: list[str]
) -> tuple[Callable[[Floats], Floats], list[str]]:
    """Two columns as they are; more, on the plane where the clustered rows spread most."""
    if len(features) == 2:
        return lambda rows: rows, features
    rows = np.concatenate([result.sample[result.sample_labels >= 0], result.model.cluster_centers_])
    middle = rows.mean(axis=0)
    directions = np.linalg.eigh((rows - middle).T @ (rows - middle))[1][:, :-3:-1]
    names = [
        f"{order} principal axis (most like {features[np.abs(direction).argmax()]})"
        for order, direction in zip(("First", "Second"), directions.T, strict=True)
    ]
    return lambda rows: (rows - middle) @ directions, names


def _draw_rows(
    axes: Axes, result: StreamResult, project: Callable[[Floats], Floats], names: list[str]
) -> Floats:
    """Returns the corners of the view, which a far outlier does not stretch."""
    places, centres = project(result.sample), project(result.model.cluster_centers_)
    size = float(np.clip(40_000 / max(len(places), 1), 3, 25))
    colours = figures.class_colours(result.sample_labels)
    axes.scatter(
        places[:, 0], places[:, 1], c=colours, s=size, linewidths=0, alpha=0.7, rasterized=True
    )
    axes.scatter(centres[:, 0], centres[:, 1], c=figures.INK, marker="+", s=30, linewidths=1)
    if len(centres) <= _MOST_NUMBERED:
        for label, centre in enumerate(centres):
            axes.annotate(str(label), centre, xytext=(4, 4), textcoords="offset points")
    clustered = np.concatenate([places[result.sample_labels >= 0], centres])
    low, high = clustered.min(axis=0), clustered.max(axis=0)
    margin = 0.05 * (high - low).max() or max(1, 1e-6 * np.abs(low).max())
    view = np.array([low - margin, high + margin])
    _frame(axes, view, names)
    return view


def _frame(axes: Axes, view: Floats, names: list[str]) -> None:
    axes.set(xlim=view[:, 0], ylim=view[:, 1], xlabel=names[0], ylabel=names[1], aspect="equal")


def _draw_histogram(axes: Axes, result: StreamResult, name: str) -> None:
    values, labels = result.sample[:, 0], result.sample_labels
    clustered = np.concatenate([values[labels >= 0], result.model.cluster_centers_[:, 0]])
    edges = np.linspace(clustered.min(), clustered.max(), 121)
    for label in np.unique(labels).tolist():
        counts = np.histogram(values[labels == label], edges)[0]
        axes.stairs(counts, edges, fill=True, color=figures.class_colour(label), alpha=0.8)
    axes.set(xlabel=name, ylabel="Rows")
