"""Li, Lee, Lee and Sivasubramaniam's claims."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from motewise_host.reports import figures
from motewise_host.reports.page import Page
from motewise_host.sweep.scores import scores
from motewise_sim.peers import pens
from papers.lab import Finding, Lab, Sweep

PAPER = "PENS (Li, Lee, Lee and Sivasubramaniam, InfoScale 2006)"


def findings(lab: Lab) -> Iterator[Finding]:
    yield exact(lab)
    by_peers = lab.sweep("pens_messages", grid={"peers": [4, 16]})
    yield peers(by_peers)
    small = {"kind": "blobs", "points": 300, "blobs": 4}
    by_dims = lab.sweep("pens_dimensions", synthetic=small, grid={"dims": [2, 4], "peers": [8]})
    yield dimensions(by_dims)
    yield arbiters(by_peers, by_dims)
    yield load(lab)


def _rings(count: int) -> np.ndarray:
    """Three rings, and a twentieth of the points strewn over them."""
    rng = np.random.default_rng(1)
    angles, radii = (
        rng.uniform(0, 2 * np.pi, count),
        rng.normal(10 + np.arange(count) % 3 * 10, 0.6),
    )
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None]
    points[: count // 20] = rng.uniform(-35, 35, (count // 20, 2))
    return points.round(2)


def exact(lab: Lab) -> Finding:
    points, eps, least = _rings(4000), 1.505, 8  # no two points are exactly eps apart
    near = KDTree(points).sparse_distance_matrix(KDTree(points), eps, output_type="coo_matrix")
    near.data[:] = 1
    near = near.tocsr()
    core = np.diff(near.indptr) >= least
    noise = near @ core == 0
    count, truth = connected_components(near[core][:, core])
    runs = [pens(points, eps, least, size) for size in ((4, 16) if lab.small else (4, 64, 256))]
    same = [
        np.array_equal(run.core, core)
        and np.array_equal(run.labels < 0, noise)
        and scores(truth, run.labels[core])["ari"] == 1
        for run in runs
    ]

    def show(page: Page) -> None:
        run = runs[1]
        with page.figure(f"The clusters, over the zones of {run.peers} peers", (9, 4.5)) as figure:
            axes = figure.add_subplot(aspect="equal", title=f"The zones of {run.peers} peers")
            for zone in run.zones:
                x, y = np.transpose([zone.low, zone.high])
                axes.plot(x[[0, 1, 1, 0, 0]], y[[0, 0, 1, 1, 0]], color=figures.FAINT)
            figures.draw_dots(axes, points, run.labels, ms=1.5)
        rows: list[list[object]] = [["one site", count, core.sum(), noise.sum(), ""]]
        for run, is_same in zip(runs, same, strict=True):
            verdict = "yes" if is_same else "no"
            rows.append([f"{run.peers:,} peers", run.clusters, run.core.sum(), run.noise, verdict])
        page.table(["Run by", "Clusters", "Core points", "Noise", "The same"], rows)

    return Finding(
        "DBSCAN with no central site",
        "peers find DBSCAN's clusters with no central site and no flooding.",
        "three rings in noise, beside DBSCAN worked out at one site from every pair of points. It"
        " holds if the core points, their clusters and the noise are the same.",
        f"The same in {sum(same)} of {len(runs)} runs, with up to {runs[-1].peers:,} peers.",
        all(same),
        show,
    )


def peers(sweep: Sweep) -> Finding:
    each = sweep["messages.assembly"] / sweep["peers"]
    return Finding(
        "Messages against peers",
        "assembling the clusters of N peers costs O(N) messages.",
        "the same points on more and more peers. It holds if assembly never takes over 2 messages"
        " a peer. Publishing the points is not part of the claim, and costs more.",
        f"With {sweep['peers'].min():,.0f} to {sweep['peers'].max():,.0f} peers, assembly takes"
        f" {each.min():.2f} to {each.max():.2f} messages a peer.",
        each.max() <= 2,
        sweep.show,
    )


def dimensions(sweep: Sweep) -> Finding:
    each = sweep["messages.assembly"] / sweep["peers"]
    dims, boundary = sweep.medians("messages.boundary", "dims")
    return Finding(
        "Messages against dimensions",
        "assembly costs O(N) messages for N peers.",
        "as many points in more and more dimensions. It holds if assembly never takes over 2"
        " messages a peer. The plot also has the messages that tell peers of the points around"
        " their zones.",
        f"In {dims[0]:.0f} to {dims[-1]:.0f} dimensions, assembly takes {each.min():.2f} to"
        f" {each.max():.2f} messages a peer. Those for the zones' surroundings go from"
        f" {boundary[0]:,.0f} to {boundary[-1]:,.0f} in all.",
        each.max() <= 2,
        sweep.show,
    )


def arbiters(*sweeps: Sweep) -> Finding:
    most = [int(sweep["max_assembly_received"].max()) for sweep in sweeps]
    rows = [[f"sweeps/{s.name}.toml", len(s.rows), n] for s, n in zip(sweeps, most, strict=True)]
    return Finding(
        "At most two messages for an arbiter",
        "an arbiter gets two messages, and no peer serves as two arbiters.",
        "every run of the two sweeps above. It holds if no peer gets over 2 assembly messages.",
        f"The most that a peer got in {sum(len(s.rows) for s in sweeps)} runs is {max(most)}.",
        max(most) <= 2,
        lambda page: page.table(["Sweep", "Runs", "Most messages to one peer"], rows),
    )


def load(lab: Lab) -> Finding:
    sweep = lab.sweep("pens_load", grid={"points": [1000], "peers": [4, 16]})
    shares, points = sweep["load.max_bytes"] / sweep["central.bytes"], sweep["points"]
    by_size = {size: shares[points == size] for size in np.unique(points)}
    spans = [f"{s.min():.0%} to {s.max():.0%} with {n:,.0f} points" for n, s in by_size.items()]
    return Finding(
        "No peer bears a central site's load",
        "with no central site, no one machine has to take in all the data.",
        "the bytes to and from the busiest peer, in all phases, beside those of one site that"
        " collects every point and returns its label. It holds if the peer has fewer in every run"
        " on the largest table. A small table is shown too.",
        f"The busiest peer has, of the central site's bytes, {', and '.join(spans)}.",
        by_size[points.max()].max() < 1,
        sweep.show,
    )
