"""Eyal, Keidar and Rom's examples and claims."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from motewise_host.reports import figures
from motewise_host.reports.page import Page
from motewise_host.sweep.scores import likeliest
from motewise_sim.simulation import Simulation, simulate
from papers.lab import Finding, Lab

PAPER = "Gossip classification (Eyal, Keidar and Rom, PODC 2010)"
SAMPLES, MEANS = [-12, -11, -10, -6, -5, -4, 98, 120], [-8, 109]
TOPOLOGIES = "complete", "small-world", "geometric", "grid", "ring", "line"


def findings(lab: Lab) -> Iterator[Finding]:
    for experiment in eight_samples, variance, robust_mean, topologies, sizes, rules:
        yield experiment(lab)


def _means(run: Simulation) -> list[list[float]]:
    return sorted(each.mean for each in run.classes)


def _error(run: Simulation, truth: Any) -> float:
    """The furthest that a true mean is from every class."""
    return max(min(math.dist(mean, found) for found in _means(run)) for mean in truth)


def _yes(flag: bool) -> str:
    return "yes" if flag else "no"


def eight_samples(lab: Lab) -> Finding:
    runs = {
        (model, schedule): simulate(
            [[x] for x in SAMPLES],
            2,
            model=model,
            schedule=schedule,
            topology="ring",
            seed=1,
            record=True,
        )
        for model, schedule in itertools.product(("kmeans", "gaussian"), ("diffuse", "funnel"))
    }
    held = [[c.mean[0] for c in own] for run in runs.values() for own in run.history[-1].values()]
    worst = max(min(abs(x - mean) for x in [*means, math.inf]) for means in held for mean in MEANS)
    agreed = sum(run.converged for run in runs.values())
    rows = [
        [*how, ", ".join(f"{x:.2f}" for (x,) in _means(run)), _yes(run.converged), run.rounds]
        for how, run in runs.items()
    ]
    header = ["Model", "Schedule", "Means", "All agree", "Rounds"]
    return Finding(
        "The eight-sample example",
        f"{', '.join(map(str, SAMPLES))} with k = 2 give {MEANS[0]} and {MEANS[1]} on every node.",
        "eight motes on a ring, with a sample each. The schedule diffuse is the paper's, and funnel"
        " is motewise's default. It holds if every mote ends with means within 0.5 of those.",
        f"The motes agreed in {agreed} of {len(runs)} runs. No mote is over {worst:.2f} off.",
        agreed == len(runs) and worst <= 0.5,
        lambda page: page.table(header, rows, left=2),
    )


def variance(lab: Lab) -> Finding:
    rng = np.random.default_rng(1)
    centres, is_wide = np.array([[0, 0], [8, 0]]), np.arange(1200) % 2
    points = rng.normal(centres[is_wide], np.where(is_wide, 3.5, 0.4)[:, None])
    misleading = (is_wide == 1) & (points[:, 0] < centres[:, 0].mean())
    runs, labels, right = {}, {}, {}
    for model in "gaussian", "kmeans":
        runs[model] = run = simulate(np.split(points, 40), 2, model=model, seed=1)
        found = likeliest(points, [*map(asdict, run.classes)], spreads=model == "gaussian")
        labels[model] = np.array([each.id for each in run.classes])[found]
        wide = max(run.classes, key=lambda each: each.mean[0]).id
        right[model] = int((labels[model][misleading] == wide).sum())

    def show(page: Page) -> None:
        caption = "Ringed samples are from the wide cloud, but nearer to the tight one's mean."
        with page.figure("The samples by class, under each model", (9, 4), caption) as figure:
            for axes, (model, run) in zip(figure.subplots(1, 2), runs.items(), strict=True):
                figures.draw_dots(axes, points, labels[model], ms=2.5)
                axes.plot(*points[misleading].T, "o", ms=6, mfc="none", mec=figures.INK, mew=0.5)
                figures.draw_ellipses(axes, run.classes if model == "gaussian" else [], 0, 1)
                axes.set(title=f"model = {model}", aspect="equal")

    count = int(misleading.sum())
    return Finding(
        "Variance decides a class",
        "a sample nearer to the mean of a tight class can belong to a wide one.",
        f"40 motes share {len(points):,} samples of a tight cloud and a wide one."
        f" {count} of the latter's are nearer to the tight one's mean. It holds if Gaussians put"
        " nine tenths of those in the wide class, and centroids under half.",
        f"Of {count} samples nearer to the tight mean, Gaussians put {right['gaussian']} in the"
        f" wide class, and centroids {right['kmeans']}.",
        right["gaussian"] >= 0.9 * count and right["kmeans"] < 0.5 * count,
        show,
    )


def robust_mean(lab: Lab) -> Finding:
    sweep = lab.sweep("robust_mean", options={"motes": 50, "k": 2}, grid={"delta": [0, 6, 25]})
    far = sweep["delta"] >= 5
    pull = np.median(sweep["plain_error"][far] / sweep["delta"][far])
    worst = sweep["robust_error"][far].max()
    return Finding(
        "The robust mean",
        "a few outliers at distance Δ pull a plain average off in proportion to Δ; classified"
        " apart, they do not.",
        "950 points from N(0, I) and 50 from N((0, Δ), 0.1 I), with k = 2. It holds if, from Δ = 5"
        " up, every robust mean is within 0.05 of the good points' mean: what the plain one is off"
        " by at Δ = 1.",
        f"From Δ = 5 up, the plain mean is off by {pull:.3f} Δ, and the robust mean by at most"
        f" {worst:.3f}.",
        worst <= 0.05,
        sweep.show,
    )


def topologies(lab: Lab) -> Finding:
    motes = 9 if lab.small else 16
    runs = {
        name: [
            simulate(motes=motes, topology=name, schedule="diffuse", seed=seed)
            for seed in lab.seeds
        ]
        for name in TOPOLOGIES
    }
    every = [run for own in runs.values() for run in own]
    agreed = sum(run.converged for run in every)
    rounds = {name: np.median([run.rounds for run in own]) for name, own in runs.items()}
    quickest, *_, slowest = sorted(rounds, key=rounds.__getitem__)

    def show(page: Page) -> None:
        caption = "The first seed of each topology."
        with page.figure("Disagreement by round, for each topology", (9, 4), caption) as figure:
            axes = figure.add_subplot()
            for number, (name, own) in enumerate(runs.items()):
                at, _, agreement = own[0].curve[own[0].curve[:, 0] > 0].T
                axes.plot(at, 1 - agreement, color=figures.class_colour(number), label=name)
            axes.set(xlabel="round", ylabel="disagreement", xscale="log")
            figures.plain_log_labels(axes.xaxis)
            axes.grid()
            figure.legend(loc="outside lower center", ncols=len(runs))
        rows = [
            [name, f"{sum(run.converged for run in own)} of {len(own)}", f"{rounds[name]:,.0f}"]
            for name, own in runs.items()
        ]
        page.table(["Topology", "Runs that agree", "Median rounds"], rows)

    return Finding(
        "Convergence on any topology",
        "on any connected topology, all nodes converge on one classification of all the data.",
        f"{motes} motes watch the built-in fire, under the paper's schedule. It holds if every run"
        " ends in agreement.",
        f"{agreed} of {len(every)} runs agreed, taking {rounds[quickest]:,.0f} rounds ({quickest})"
        f" to {rounds[slowest]:,.0f} ({slowest}).",
        agreed == len(every),
        show,
    )


def sizes(lab: Lab) -> Finding:
    sweep = lab.sweep("convergence", grid={"topology": ["geometric", "grid"], "motes": [16, 64]})
    agreed = sum(row["converged"] == "true" for row in sweep.rows)
    return Finding(
        "Convergence in large networks",
        "all nodes converge, on any connected topology.",
        "the fire again, under motewise's own schedule, which funnels the weight to one mote and"
        " floods the model back. It holds if every run ends in agreement.",
        f"{agreed} of {len(sweep.rows)} runs agreed, with up to {sweep['motes'].max():,.0f} motes,"
        f" in at most {sweep['rounds'].max():,.0f} rounds.",
        agreed == len(sweep.rows),
        sweep.show,
    )


class Closest:
    """The paper's rule for centroids."""

    def cost(self, a: Any, b: Any) -> float:
        return math.dist(a.mean, b.mean)


class Lightest:
    """Light summaries go first, even if they are further apart."""

    def cost(self, a: Any, b: Any) -> float:
        return math.dist(a.mean, b.mean) * min(a.weight, b.weight) ** 0.5


def rules(lab: Lab) -> Finding:
    motes = 6 if lab.small else 15
    centres = np.array([[0, 0], [20, 0], [0, 20]])[np.arange(motes) % 3]
    readings = np.random.default_rng(1).normal(centres[:, None], 1, (motes, 5, 2))
    truth = [readings[first::3].mean(axis=(0, 1)) for first in range(3)]
    mixes: dict[str, list[Any]] = {
        "built-in": [None],
        "closest": [Closest()],
        "closest, built-in": [Closest(), None],
        "closest, lightest, built-in, closest": [Closest(), Lightest(), None, Closest()],
    }
    runs = {
        name: simulate(readings, 3, topology="grid", schedule="diffuse", rule=mix, seed=1)
        for name, mix in mixes.items()
    }
    agreed = sum(run.converged for run in runs.values())
    worst = max(_error(run, truth) for run in runs.values())
    rows = [
        [name, _yes(run.converged), run.rounds, f"{_error(run, truth):.3f}"]
        for name, run in runs.items()
    ]
    header = ["Rules, which the motes take in turn", "All agree", "Rounds", "Error of the means"]
    return Finding(
        "Motes with different rules",
        "nodes may use different merge rules, and still converge.",
        f"{motes} motes on a grid read three clouds of deviation 1, under the paper's schedule. One"
        " rule merges the closest pair, and another favours the lightest. It holds if all agree,"
        " on means within 0.1 of the clouds' own.",
        f"The motes agreed in {agreed} of {len(runs)} runs, on means at most {worst:.3f} off.",
        agreed == len(runs) and worst <= 0.1,
        lambda page: page.table(header, rows),
    )
