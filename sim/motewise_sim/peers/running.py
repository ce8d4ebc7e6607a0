"""Deals a table to the peers, runs them, and gathers their labels."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motewise.base._cpython_collector import no_collections
from motewise.base._cpython_kernels import expect
from motewise.pens.space import ID, MAX_WEIGHT, NONE, WEIGHT
from motewise_sim import unix_port
from motewise_sim.engine.air import CERTAIN
from motewise_sim.engine.pens import PHASES, Run
from motewise_sim.errors import (
    InputError,
    JobError,
    check_callback,
    choice,
    expecting,
    flag,
    number,
    whole,
)
from motewise_sim.peers.central import central_load
from motewise_sim.peers.lattice import Lattice, place
from motewise_sim.peers.result import AssemblyMessage, PeerZone, PensResult

MAX_PEERS = 16_384
MAX_POINTS = 8_000_000
MAX_AXES = 32
MAX_LOSS = 0.5
MAX_LEAVE_NEWS = 1_000_000  # leavers times peers: every peer hears of each leaver
MAX_HOPS = 300_000  # from every peer to the root of the radio tree, in all
MAX_COPIES = 50_000_000  # of points, in all the peers' halos
_STRIDE = 2048  # leaves in a step: a few milliseconds, so that Ctrl-C is prompt


def pens(
    x: ArrayLike,
    eps: float,
    min_points: int,
    peers: int = 1,
    *,
    weights: ArrayLike | None = None,
    boundary: str = "push",
    loss: float = 0.0,
    duplicate: float = 0.0,
    topology: str | None = None,
    leave: int = 0,
    max_points: int | None = None,
    deaths: Sequence[tuple[int, int]] = (),
    seed: int = 0,
    seal: bool = False,
    runtime: str = "cpython",
    progress: Callable[[str, int], object] | None = None,
) -> PensResult:
    """Cluster the rows of `x` exactly as DBSCAN does. Only the cost depends on the peers.

    A point counts in its own neighbourhood, `weights` times, and distance `eps` is inside it.
    `boundary` is "push", "query" or "index". `leave` peers leave again after publishing. A peer
    that would hold more than `max_points`, or one of `deaths` (tick, peer), raises a JobError.
    `seal` does sealing's arithmetic, whose bytes are always counted. `progress` gets the phase
    and the number of peers that have joined.
    """
    values = _table(x)
    eps = number("eps", eps, 1e-100, 1e100)
    min_points = whole("min_points", min_points, 1, MAX_WEIGHT)
    peers = whole("peers", peers, 1, MAX_PEERS)
    seed = whole("seed", seed, 0, 2**63)
    choice("boundary", boundary, ("push", "query", "index"))
    choice("runtime", runtime, ("cpython", "micropython"))
    check_callback("progress", progress)
    with expecting("deaths", "a list of (tick, peer)", deaths):
        deaths = [
            (whole("a death's tick", tick, 0), whole("a dying peer", peer, 0, peers - 1))
            for tick, peer in deaths
        ]
    plan: dict[str, Any] = {
        "peers": peers,
        "leavers": whole("leave", leave, 0, min(peers - 1, MAX_LEAVE_NEWS // peers)),
        "boundary": boundary,
        "seed": seed,
        "loss": round(number("loss", loss, 0, MAX_LOSS) * CERTAIN),
        "duplicate": round(number("duplicate", duplicate, 0, 1) * CERTAIN),
        "seal": flag("seal", seal),
        "deaths": deaths,
        "parents": _radio_tree(topology, peers, seed),
    }
    capacity = NONE if max_points is None else whole("max_points", max_points, 1, MAX_POINTS)
    counts = _weights(weights, len(values))

    lattice = place(values, eps)
    rows, point_of = _distinct_rows(lattice, counts)
    if peers > 1:
        _check_copies(lattice, point_of, peers)
        rows = rows[np.random.default_rng(seed).permutation(len(rows))]
    limits = {"min_points": min_points, "capacity": capacity, "stride": _STRIDE}
    plan["space"] = lattice.space(peers) | limits
    tables = {"rows": array("i", rows.tobytes())}
    if runtime == "cpython":
        expect(rows.size)
        with no_collections():
            run = Run(plan, tables)
            outcome, words = run.run(progress), run.words.tobytes()
    else:
        heap_mb = 256 + 100 * rows.nbytes // 2**20 + peers // 8
        outcome, words = unix_port.run_plan("pens", plan, tables, heap_mb)
    if "failure" in outcome:
        raise JobError(f"{outcome['failure']} (seed {seed})")
    return _gather(outcome, words, lattice, rows, point_of, peers)


def _table(x: ArrayLike) -> NDArray[np.float64]:
    try:
        if np.iscomplexobj(x):
            raise TypeError("complex numbers have no order")
        values = np.asarray(x, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"x must be a table of numbers: {error}") from None
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2 or not values.size:
        raise InputError(f"x must have rows and columns, not the shape {values.shape}")
    if values.shape[1] > MAX_AXES:
        raise InputError(f"PENS takes at most {MAX_AXES} features, not {values.shape[1]:,}")
    if len(values) > MAX_POINTS:
        raise InputError(f"PENS takes at most {MAX_POINTS:,} rows, not {len(values):,}")
    if not np.isfinite(values).all():
        raise InputError(f"row {np.argwhere(~np.isfinite(values))[0, 0]} of x is NaN or infinite")
    return values


def _weights(weights: ArrayLike | None, rows: int) -> NDArray[np.float64] | None:
    if weights is None:
        return None
    with expecting("weights", "a whole number for each row", weights):
        counts = np.asarray(weights)
    numeric = counts.shape == (rows,) and counts.dtype.kind in "iuf"
    if not numeric or not ((counts >= 1) & (counts == np.floor(counts))).all():
        raise InputError(f"weights must be {rows:,} whole numbers from 1 up, one for each row")
    return counts.astype(np.float64)


def _radio_tree(topology: str | None, peers: int, seed: int) -> list[int] | None:
    """Each peer's parent in the tree of an epoch that peer 0 started; None if all are in range."""
    if topology is None or isinstance(topology, str) and topology == "complete":
        return None
    from scipy.sparse.csgraph import breadth_first_order

    from motewise_sim.topology import build

    network = build(str(topology), peers, seed)
    if (hops := int(network.hops_from(0).sum())) > MAX_HOPS:
        raise InputError(
            f"in a {topology} of {peers:,} peers a message takes about {hops // peers:,} radio"
            " hops, too many to simulate: use fewer peers or another topology"
        )
    return breadth_first_order(network.chances, 0)[1].tolist()


def _distinct_rows(
    lattice: Lattice, weights: NDArray[np.float64] | None
) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """The core's rows, with repeats as one weighted point, and each table row's point.

    Ids follow the order of the coordinates, so ties do not depend on the order of the table.
    """
    steps = lattice.steps
    order = np.argsort(steps[:, 0])
    fresh = np.r_[True, np.diff(steps[:, 0].take(order)) != 0]
    # Sorting and comparing on every axis is slow, so only the rows that need it get it.
    tied = np.flatnonzero(~(fresh & np.r_[fresh[1:], True]))
    order[tied] = order[tied][np.lexsort(steps.take(order[tied], 0).T[::-1])]
    fresh[tied[1:]] = np.diff(steps.take(order[tied], 0), axis=0).any(axis=1)
    point_of = np.empty(len(order), np.intp)
    point_of[order] = np.cumsum(fresh) - 1
    totals = np.minimum(np.bincount(point_of, weights), MAX_WEIGHT)
    coordinates = lattice.words().take(order[fresh], 0)
    rows = np.empty((len(totals), coordinates.shape[1] + 2), np.int32)
    rows[:, :ID], rows[:, ID], rows[:, WEIGHT] = coordinates, np.arange(len(totals)), totals
    return rows, point_of


def _check_copies(lattice: Lattice, point_of: NDArray[np.intp], peers: int) -> None:
    """Refuse a run in which all peers would exchange much of the table with each other."""
    row_of = np.empty(point_of.max() + 1, np.intp)
    row_of[point_of] = np.arange(len(point_of))
    share = lattice.share_within_eps(row_of)
    if share * (peers - 1) * (len(row_of) + 10 * peers) > MAX_COPIES:
        raise InputError(
            f"eps takes in {share:.0%} of the points around each one, and all {peers:,} peers"
            " would need their copies: use a smaller eps or fewer peers"
        )


def _gather(
    outcome: dict[str, Any],
    words: bytes,
    lattice: Lattice,
    dealt: NDArray[np.int32],
    point_of: NDArray[np.intp],
    peers: int,
) -> PensResult:
    shape = dealt.shape
    zones = outcome["zones"]
    held = [zone["held"] for zone in zones]
    table = np.frombuffer(words, np.int32)
    levels, parents, labels = table[: 3 * sum(held)].reshape(3, -1)
    rows = table[3 * sum(held) :]
    holder = np.repeat(np.arange(len(zones)), held)
    own = levels == np.array([len(zone["code"]) for zone in zones])[holder]
    ids = rows.reshape(-1, shape[1])[:, ID][own]
    names, core = np.empty(shape[0], np.int64), np.empty(shape[0], bool)
    names[ids], core[ids] = labels[own], parents[own] != NONE
    dealt_names = np.minimum(names[dealt[:, ID]], shape[0])
    names, core = names[point_of], core[point_of]

    # A cluster's name is a point's id; number them in the order of their first core rows.
    first_row = np.full(shape[0], len(names))
    np.minimum.at(first_row, names[core], np.flatnonzero(core))
    named = np.flatnonzero(first_row < len(names))
    numbers = np.full(shape[0] + 1, -1)
    numbers[named[np.argsort(first_row[named])]] = np.arange(len(named))

    boxes = np.array([zone["box"] for zone in zones], float).reshape(len(zones), 2, -1)
    corners = lattice.values(boxes + [[-0.5], [0.5]])
    owned = np.bincount(holder[own], minlength=len(zones)).tolist()
    return PensResult(
        labels=numbers[np.minimum(names, shape[0])],
        core=core,
        peers=len(zones),
        messages=dict(zip(PHASES, outcome["messages"], strict=True)),
        frames=dict(zip(PHASES, outcome["frames"], strict=True)),
        bytes=dict(zip(PHASES, outcome["bytes"], strict=True)),
        central=central_load(dealt, numbers[dealt_names], peers),
        zones=[
            PeerZone(
                n,
                zone["code"],
                corners[n, 0],
                corners[n, 1],
                zone["neighbours"],
                mine,
                held[n] - mine,
                zone["frames"],
                zone["messages"],
                zone["bytes"],
            )
            for n, (zone, mine) in enumerate(zip(zones, owned, strict=True))
        ],
        assembly=[
            AssemblyMessage(sender, arbiter, zones[arbiter]["code"].rfind("1"), size)
            for sender, arbiter, size in outcome["assembly"]
        ],
    )
