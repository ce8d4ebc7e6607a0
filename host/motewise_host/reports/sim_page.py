"""The page of `motewise sim --report`."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from motewise_host.reports import figures, outcome_text, sections, sim_text
from motewise_host.reports.figures import class_colour
from motewise_host.reports.page import Page
from motewise_host.text import wording
from motewise_sim.simulation import Simulation

MOST_DOTS = 6000
MOST_LINKS = 100_000
MOST_NAMES = 80
LEAST_ERROR = 1e-4  # a logarithmic axis has no zero


def sim_page(result: Simulation, sources: Sequence[Path]) -> Page:
    title = sections.title(sources) or "A field of motes, some near a fire"
    page = Page(title, sim_text.headline(result))
    page.facts(
        {
            "Motes": f"{result.motes:,}",
            "Readings": f"{result.readings:,}",
            "Rounds": f"{result.rounds:,}",
            "Frames per mote": wording.rounded(result.frames_per_mote),
            "Bytes per mote": f"{result.bytes_per_mote:,.0f}",
            "Coverage": wording.percent(result.coverage),
        }
    )
    if lacking := result.skipped - result.out_of_range:
        page.text(f"Skipped {wording.counted(lacking, 'row')} with a missing value.", warning=True)
    for note in sim_text.notes(result):
        page.text(note, warning=True)
    if result.classes:
        nearest = _nearest_classes(result)
        _add_classes(page, result, nearest)
        _add_network(page, result, nearest)
    if result.evidence:
        _add_evidence(page, result)
    _add_convergence(page, result)
    _add_errors(page, result)
    sections.add_settings(page, result, {})
    return page


def _nearest_classes(result: Simulation) -> NDArray[np.intp]:
    """Each reading's likeliest class, as an index into `result.classes`. For colour only."""
    steps = np.array(result.config.grid.steps)
    costs = []
    for each in result.classes:
        gaps = (result.rows - each.mean) / steps
        if result.config.model == "kmeans":
            costs.append((gaps**2).sum(axis=1))
            continue
        covariance = each.covariance / np.outer(steps, steps)
        distances = (gaps @ np.linalg.pinv(covariance) * gaps).sum(axis=1)
        costs.append(distances + np.linalg.slogdet(covariance)[1] - 2 * np.log(each.share))
    return np.argmin(costs, axis=0)


def _legend(figure: Figure, result: Simulation, others: dict[int, str] | None = None) -> None:
    labels = {each.id: f"class {each.id}, {wording.percent(each.share)}" for each in result.classes}
    figures.class_legend(figure, labels | (others or {}))


def _add_classes(page: Page, result: Simulation, nearest: NDArray[np.intp]) -> None:
    page.section("Classes", "Mean ± standard deviation. Every mote weighs one in a class's share.")
    rows = sections.swatched_rows(result.classes, result.config.grid.steps)
    rows.append(["Robust mean", "", *outcome_text.robust_mean(result)])
    page.table(["Class", "Share", *result.features], rows)
    sections.add_summaries(page, result.classes)
    if len(result.features) == 1:
        description = f"Histogram of {result.features[0]}, with each class's bell curve."
        with page.figure(description, (9, 4.5)) as figure:
            _draw_histogram(figure.subplots(), result, nearest)
            _legend(figure, result)
        return

    dims = len(result.features)
    pairs = list(itertools.combinations(range(dims), 2))
    if dims > 4:
        pairs = [(axis, (axis + 1) % dims) for axis in range(0, dims, 2)]
    across = 2 if len(pairs) == 4 else min(len(pairs), 3)
    down = len(pairs) // across
    shown = np.random.default_rng(0).permutation(len(nearest))[:MOST_DOTS]
    ids = np.array([each.id for each in result.classes])[nearest[shown]]
    sampled = f" {len(shown):,} of the readings are drawn." * (len(shown) < len(nearest))
    with page.figure(
        "The readings, coloured by class, with an ellipse round each class.",
        (9, 5.2 if dims == 2 else 0.6 + 3 * down),
        "Each ellipse holds 95% of its class." + sampled,
    ) as figure:
        for panel, (x, y) in enumerate(pairs):
            axes = figure.add_subplot(down, across, panel + 1)
            size = float(np.clip(20_000 / len(shown) / across, 2, 30)) ** 0.5
            figures.draw_dots(axes, result.rows[shown][:, [x, y]], ids, ms=size, mew=0, alpha=0.45)
            figures.draw_ellipses(axes, result.classes, x, y)
            axes.set(xlabel=result.features[x], ylabel=result.features[y])
            axes.locator_params(nbins=8 // across + 2)
        _legend(figure, result)


def _draw_histogram(axes: Axes, result: Simulation, nearest: NDArray[np.intp]) -> None:
    values = result.rows[:, 0]
    edges = np.histogram_bin_edges(values, 70)
    weights = 1 / (np.bincount(result.owners)[result.owners] * len(set(result.owners.tolist())))
    base = np.zeros(len(edges) - 1)
    for index, each in enumerate(result.classes):
        own, colour = nearest == index, class_colour(each.id)
        top = base + np.histogram(values[own], edges, weights=weights[own])[0]
        axes.stairs(top, edges, baseline=base, fill=True, color=colour, alpha=0.35)
        base = top
        deviation, z = np.sqrt(each.covariance[0][0]), np.linspace(-3.5, 3.5, 141)
        peak = each.share * (edges[1] - edges[0]) / (deviation * np.sqrt(2 * np.pi))
        axes.plot(each.mean[0] + deviation * z, peak * np.exp(-(z**2) / 2), color=colour)
    axes.set(xlabel=result.features[0], ylabel="share of the site", ylim=(0, 1.15 * base.max()))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _add_network(page: Page, result: Simulation, nearest: NDArray[np.intp]) -> None:
    votes = np.zeros((result.motes, len(result.classes)), int)
    np.add.at(votes, (result.owners, nearest), 1)
    ids = np.array([each.id for each in result.classes])[votes.argmax(axis=1)]
    dead = set(result.dead)
    ids[[name in dead for name in result.names]] = ids[votes.sum(axis=1) == 0] = -1
    links = result.network.pairs()
    crowded = len(links) > MOST_LINKS or (result.network.chances is None and result.motes > 60)
    few = result.motes <= MOST_NAMES
    if few:
        page.section("The network", "Each mote shows how its readings divide among the classes.")
    else:
        page.section(
            "The network", "Each mote has the colour of the class of most of its readings."
        )
    counts = {each.id: int((ids == each.id).sum()) for each in result.classes}
    tally = ", ".join(f"{count:,} in class {id}" for id, count in counts.items() if count)
    caption = (
        f"Motes by their commonest class: {tally}."
        + f" The {len(links):,} links are not drawn." * crowded
    )
    with page.figure("The motes and their links, coloured by class.", (9, 6), caption) as figure:
        axes = figure.subplots()
        places = result.network.positions[:, :2]
        figures.draw_network(axes, places, links[:0] if crowded else links, ids)
        for mote, name in enumerate(result.names if few else ()):
            place = tuple(places[mote])
            axes.annotate(
                str(name)[:24], place, (0, 11), textcoords="offset points", ha="center", size=8
            )
            if ids[mote] >= 0:
                _draw_pie(axes, place, votes[mote], [each.id for each in result.classes])
        _legend(figure, result, {-1: "crashed, or in no class"} if (ids < 0).any() else None)


def _draw_pie(
    axes: Axes, place: tuple[float, float], counts: NDArray[np.int_], ids: list[int]
) -> None:
    angles = 2 * np.pi * np.r_[0, np.cumsum(counts)] / counts.sum()
    for index in np.flatnonzero(counts):
        arc = np.linspace(angles[index], angles[index + 1], 30)
        wedge = np.vstack([(0, 0), np.column_stack([np.sin(arc), np.cos(arc)])])
        size = 18 * np.abs(wedge).max()  # matplotlib scales a marker to its own extent
        axes.plot(*place, marker=wedge, ms=size, mew=0, color=class_colour(ids[index]), zorder=3)


def _add_evidence(page: Page, result: Simulation) -> None:
    page.section(
        "How many classes",
        f"{sim_text.choice(result)} The network ran once for each. Fit is the log-likelihood of a"
        " reading, in nats above that of one class. Each further class has a penalty, and the"
        " highest score wins.",
    )
    rows = [
        [f"{each.k}{' (chosen)' * each.chosen}"]
        + [f"{value:z.3f}" for value in (each.fit, each.penalty, each.fit - each.penalty)]
        for each in result.evidence
    ]
    page.table(["Classes", "Fit", "Penalty", "Score"], rows)
    ks, fits, penalties = np.array([(e.k, e.fit, e.penalty) for e in result.evidence]).T
    with page.figure("Fit and score by the number of classes.", (9, 3.4)) as figure:
        axes = figure.subplots()
        axes.axvline(ks[np.argmax(fits - penalties)], color=figures.FAINT, lw=8, label="chosen")
        axes.plot(ks, fits, "o--", color=figures.NO_CLASS, label="fit")
        axes.plot(ks, fits - penalties, "o-", color=figures.INK, linewidth=2, label="score")
        axes.set(xlabel="classes", ylabel="nats a reading", xticks=ks)
        axes.grid(axis="y")
        figure.legend(loc="outside lower center", ncols=3)


def _add_convergence(page: Page, result: Simulation) -> None:
    rounds, joined, agreed = result.curve.T
    if result.config.schedule == "funnel":
        text = "An epoch spreads out, the weight funnels back to one mote, and its model spreads."
        label = "motes that hold the newest model"
    else:
        text = "Motes keep passing half their weight on, until their classes are alike."
        label = "agreement on shares, means and spreads"
    page.section("Convergence", text)
    description = f"Agreement by round, reaching {agreed[-1]:.0%} at round {rounds[-1]:,.0f}."
    with page.figure(description, (9, 3.4)) as figure:
        axes = figure.subplots()
        axes.plot(rounds, joined, "--", color=figures.NO_CLASS, label="motes in the newest epoch")
        axes.plot(rounds, agreed, color=figures.INK, linewidth=2, label=label)
        axes.set(xlabel="round", ylim=(-0.03, 1.05), xlim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y")
        figure.legend(loc="outside lower center", ncols=2)


def _add_errors(page: Page, result: Simulation) -> None:
    rounds, errors = result.curve[:, 0], result.errors
    with page.figure(
        f"Error by round, from {errors[0]:.2g} to {errors[-1]:.2g}.",
        (9, 3.4),
        "How far a mote's classes are from the final ones, on average: the largest difference in"
        " a share, or in a mean or spread as a fraction of the site's deviation. No model counts"
        f" as 1, and the axis ends at {LEAST_ERROR}.",
    ) as figure:
        axes = figure.subplots()
        axes.semilogy(rounds, errors.clip(LEAST_ERROR), color=figures.INK, linewidth=2)
        axes.set(xlabel="round", ylabel="error", ylim=(0.7 * LEAST_ERROR, 1.5), xlim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        figures.plain_log_labels(axes.yaxis)
        axes.grid(axis="y")
