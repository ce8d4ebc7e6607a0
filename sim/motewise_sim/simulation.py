"""`simulate`: motes summarise their readings and gossip until they agree."""

import time
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motewise.base._cpython_collector import no_collections
from motewise.base._cpython_kernels import expect
from motewise.base.config import MAX_CLASSES, MAX_EPOCH_MS, MAX_FLEET_FEATURES, Config
from motewise.base.grid import GRID_TOP, MISSING
from motewise_sim import arguments, fire, plugins, unix_port
from motewise_sim import topology as topologies
from motewise_sim.choosing import best_of
from motewise_sim.classes import Class, choose_ranges, to_grid
from motewise_sim.engine.scenario import SETTLED_MS, Scenario
from motewise_sim.errors import InputError, expecting, flag, refusal, whole
from motewise_sim.faults import Faults
from motewise_sim.features import check_room, columns_of, features_read, left_out, model_columns
from motewise_sim.outcome import Evidence, Outcome, history_of, measured
from motewise_sim.strays import outside_ranges, usurpers
from motewise_sim.topology import Link, Network, Positions, to_words

_DIFFUSE_ROUNDS = 20_000
_MOST_RUNS = 4  # each leaves out the strays that took a class in the one before
_MOST_STRAYS = 0.25  # of the rows: more are what the site is like, as when `k` is large

Progress = Callable[[int, float], object]  # the round, and how far along the run is, 0 to 1


@dataclass(frozen=True)
class Simulation(Outcome):
    out_of_range: int  # how many of `skipped` were outside a range
    strays: list[dict[str, Any]]  # each `mote` with `rows` skipped for taking a class from the rest
    evidence: list[Evidence]  # if k was "auto"
    names: list[Any] = field(repr=False)  # of the network's motes, in its order
    network: Network = field(repr=False)
    rows: NDArray[np.float64] = field(repr=False)  # the readings that were learned
    owners: NDArray[np.int64] = field(repr=False)  # each row's mote, as an index into `names`
    # Rows of: round, share of motes in the newest epoch, agreement. Agreement is the share of
    # motes that hold the newest model or, under diffuse, 1 minus the disagreement.
    curve: NDArray[np.float64] = field(repr=False)
    # At each of those rounds, how far a mote's classes are from the final ones, on average
    errors: NDArray[np.float64] = field(repr=False)
    history: list[dict[Any, list[Class]]] = field(repr=False)  # [round][mote], if recorded
    seconds: dict[str, float] = field(repr=False, compare=False)  # spent on each stage


def simulate(
    readings_by_mote: Mapping[Any, ArrayLike] | Iterable[ArrayLike] | None = None,
    k: int | Literal["auto"] | None = None,
    *,
    model: str | None = None,
    schedule: str | None = None,
    topology: str | None = None,
    links: Iterable[Link] | None = None,
    positions: Positions | None = None,
    features: Sequence[str] | None = None,
    model_features: Sequence[str] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    settings: Mapping[str, Any] | None = None,
    motes: int | None = None,
    seed: int = 0,
    max_rounds: int | None = None,
    cold: bool = False,
    battery: float = 0,
    seal: bool = False,
    runtime: str = "cpython",
    summary: Any = None,
    rule: Any = None,
    neighbour: Any = None,
    record: bool = False,
    progress: Progress | None = None,
    **faults: Any,
) -> Simulation:
    """Run a network until its motes agree on `k` classes (default 3), or as many as fit: "auto".

    `readings_by_mote` maps each mote's name to its readings, a row each and a column per feature;
    a list of them numbers the motes from 0. Without it, `motes` motes watch a built-in fire.
    A mote has the features that it ever reads. The classes are over `model_features`, by default
    those that keep most motes times features; a mote that lacks one of them only relays.
    `settings` are a Config's, as fleet.toml gives them; `k`, `model`, `schedule` and `ranges`
    override them. `links` are (sender, receiver, probability) and `positions` map names to (x, y).
    `summary`, `rule` and `neighbour` are objects of your own, or name a class as `file.py:Name`;
    `rule` may be a list, which the motes take from in turn. `battery` is the share of motes that
    sleep. `seal` does sealing's arithmetic as well as counting its bytes.
    `record` keeps every mote's classes of every round in the result's `history`.
    Further keywords are those of `Faults`.
    """
    if isinstance(k, str) and k == "auto":
        return _choose_k(**locals())
    clock = time.perf_counter()
    weather = Faults.among(faults, simulate)
    arguments.check_run(seed, max_rounds, runtime, seal, progress)
    cold = flag("cold", cold)
    features = arguments.feature_names("features", features)
    if readings_by_mote is None:
        size = fire.MOTES if motes is None else whole("motes", motes, 1, topologies.MAX_MOTES)
        names = list(range(size))
        network, kept = topologies.connect(names, topology, links, positions, seed)
        burning = fire.readings(network.positions, seed)
        rows, features = burning.reshape(-1, len(fire.FEATURES)), fire.FEATURES
        owners = np.repeat(kept, burning.shape[1])
    else:
        names, rows, owners, headings = gather_rows(readings_by_mote)
        features = features or headings
    has = features_read(rows, owners, len(names))
    check_room(names, has)
    chosen: dict[str, Any] = {"k": k, "model": model, "schedule": schedule}
    config = make_config(rows, features, ranges, settings, owners, has, model_features, **chosen)
    own = plugins.Chosen(config, summary, rule, neighbour)
    config, kits = own.config, own.kits()
    omitted = left_out(config, names, has)
    columns = columns_of(config.features, config)
    relays = np.asarray(has.any(axis=1) & ~has[:, columns].all(axis=1))
    rows, owners = rows[~relays[owners]][:, columns], owners[~relays[owners]]
    omitted["outside"] = outside_ranges(rows, owners, names, config.features)

    points = to_grid(rows, config)
    usable = (points <= GRID_TOP).all(axis=1)
    missing = int((points == MISSING).any(axis=1).sum())
    if not usable.any():
        raise InputError(f"none of the {len(rows):,} rows has every feature, within its range")
    present = np.union1d(owners[usable], np.flatnonzero(relays))
    if readings_by_mote is not None:
        network, kept = topologies.connect(
            [names[index] for index in present], topology, links, positions, seed
        )
        kept = present[kept].tolist()
    absent = [names[index] for index in np.setdiff1d(np.arange(len(names)), kept)]
    learned = usable & np.isin(owners, kept)
    rows, points, owners = rows[learned], points[learned], np.searchsorted(kept, owners[learned])
    names = [names[index] for index in kept]

    plan = make_plan(config, network, weather, seed, cold, seal, max_rounds, battery)
    plan["record"] = flag("record", record)
    tables = network.tables()
    seconds = {"prepare": time.perf_counter() - clock}
    strays = np.zeros(network.size, int)
    for reruns_left in reversed(range(_MOST_RUNS)):
        tables["points"] = to_words(points)
        tables["rows"] = to_words(np.searchsorted(owners, np.arange(network.size + 1)))
        if runtime == "micropython":
            plan |= own.for_unix_port()
            raw = unix_port.run_plan("scenario", plan, tables, heap_mb(tables))[0]
        else:
            with plugins.blamed():
                raw = _run(plan, tables, kits, progress, seconds)
        figures = measured(raw, config, network.size)
        # What a class means under a rule or summary of the user's own is not known here.
        may_rerun = reruns_left and not own.decides_classes
        gone = usurpers(figures["classes"] if may_rerun else [], rows, owners)
        if not gone.any() or strays.sum() + gone.sum() > _MOST_STRAYS * (strays.sum() + len(rows)):
            break
        strays += np.bincount(owners[gone], minlength=network.size)
        rows, points, owners = rows[~gone], points[~gone], owners[~gone]

    cut_off = set(range(network.size)) - set(raw["group"]) - set(raw["dead"])
    curve = np.array(raw["curve"], float).reshape(-1, 4)
    return Simulation(
        **figures,
        **omitted,
        readings=len(rows),
        skipped=int((~usable).sum() + strays.sum()),
        unreachable=absent + [names[index] for index in sorted(cut_off)],
        out_of_range=int((~usable).sum()) - missing,
        strays=[{"mote": names[at], "rows": int(strays[at])} for at in np.flatnonzero(strays)],
        dead=[names[index] for index in raw["dead"]],
        evidence=[],
        names=names,
        network=network,
        rows=rows,
        owners=owners,
        curve=np.column_stack([curve[:, 0], curve[:, 2] / curve[:, 1], curve[:, 3] / 1e6]),
        errors=np.array(raw["errors"]) / 1e6,
        history=history_of(raw, config, names),
        seconds=seconds,
    )


def _choose_k(k: str, faults: dict[str, Any], **given: Any) -> Simulation:
    given.update({key: list(to) for key, to in given.items() if isinstance(to, Iterator)})
    return best_of(lambda classes: simulate(k=classes, **given, **faults))


def gather_rows(
    readings_by_mote: Mapping[Any, ArrayLike] | Iterable[ArrayLike],
) -> tuple[list[Any], NDArray[np.float64], NDArray[np.int64], list[str] | None]:
    """The motes' names, all rows in their order, each row's mote, and any DataFrame's columns."""
    if hasattr(readings_by_mote, "ngroups"):  # pandas' groupby yields names with the groups
        readings_by_mote = dict(iter(readings_by_mote))  # type: ignore[arg-type]
    elif hasattr(readings_by_mote, "columns"):
        raise InputError("the readings are one table: part them by mote, as its groupby does")
    elif not isinstance(readings_by_mote, Mapping):
        expected = "a dict or a list with each mote's rows"
        if isinstance(readings_by_mote, str | bytes):
            raise refusal("the readings", expected, readings_by_mote)
        with expecting("the readings", expected, readings_by_mote):
            blocks_given = iter(readings_by_mote)
        readings_by_mote = dict(enumerate(blocks_given))
    topologies.check_size(len(readings_by_mote))
    columns = getattr(next(iter(readings_by_mote.values())), "columns", None)
    blocks: list[NDArray[np.float64]] = []
    width = 0
    for name, readings in readings_by_mote.items():
        try:
            block = np.asarray(readings if columns is None else readings[columns], float)  # type: ignore[index]
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            raise InputError(
                f"mote {name}: its readings are not rows of numbers: {error}"
            ) from None
        block = block.reshape(-1, 1) if block.ndim < 2 else block
        if block.ndim > 2 or (block.size and width and block.shape[1] != width):
            raise InputError(f"mote {name}: readings shaped {block.shape} do not match the others'")
        width = width or (block.shape[1] if block.size else 0)
        blocks.append(block)
    if not width:
        raise InputError("no mote has a reading")
    blocks = [block.reshape(-1, width) for block in blocks]
    owners = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    labels = None if columns is None else [str(column) for column in columns]
    return list(readings_by_mote), np.concatenate(blocks), owners, labels


def make_config(
    rows: NDArray[np.float64],
    features: Sequence[str] | None,
    ranges: Mapping[str, tuple[float, float]] | None,
    settings: Mapping[str, Any] | None,
    owners: NDArray[np.int64] | None = None,
    has: NDArray[np.bool_] | None = None,
    model_features: Sequence[str] | None = None,
    k: int | None = None,
    **overrides: Any,
) -> Config:
    """The Config of a mote with the model's features. Ranges not given come from the rows.

    `owners` numbers the rows' motes, and `has` says which features each has; without it, all.
    """
    width = rows.shape[1]
    if width > MAX_FLEET_FEATURES:
        raise InputError(
            f"a fleet takes at most {MAX_FLEET_FEATURES} features, not {width}; pick some"
        )
    if k is not None:
        overrides["classes"] = whole("k", k, 1, MAX_CLASSES)
    chosen = arguments.plain_settings("settings", settings)
    chosen |= {key: to for key, to in overrides.items() if to is not None}
    for key in "model", "schedule":
        if not isinstance(chosen.get(key, ""), str):
            raise refusal(key, "a name", chosen[key])
    known = {feature["name"].casefold(): feature for feature in chosen.get("features", ())}
    if features is None:
        named = [feature["name"] for feature in known.values()]
        features = named if len(named) == width else [f"x{axis + 1}" for axis in range(width)]
    if len(features) != width:
        raise InputError(f"{len(features)} features are named, but a reading has {width}")
    spelling = {name.casefold(): name for name in features}
    given = {spelling[key]: (f["low"], f["high"]) for key, f in known.items() if key in spelling}
    for name, span in arguments.feature_ranges(ranges).items():
        if name.casefold() not in spelling:
            raise InputError(f"a range is given for {name}; the features are {', '.join(features)}")
        given[spelling[name.casefold()]] = span
    if model_features := arguments.feature_names("model_features", model_features):
        if unknown := [name for name in model_features if name.casefold() not in spelling]:
            raise InputError(f"the model cannot have {unknown[0]}, only {', '.join(features)}")
        model = [list(spelling).index(name.casefold()) for name in model_features]
    else:
        model = model_columns(np.ones((1, width), bool) if has is None else has)
    chosen["features"] = [
        known.get(feature["name"].casefold(), {})
        | feature
        | dict.fromkeys(("own", "model"), column in model)
        for column, feature in enumerate(choose_ranges(rows, list(features), given, owners))
    ]
    return arguments.checked_config(chosen)


def make_plan(
    config: Config,
    network: Network,
    faults: Faults,
    seed: int,
    cold: bool = False,
    seal: bool = False,
    max_rounds: int | None = None,
    battery: float = 0,
) -> dict[str, Any]:
    """What the engine's Scenario runs."""
    leaves = network.sleepers(battery, seed)
    awake = np.setdiff1d(np.arange(network.size), leaves)
    sink = int(awake[np.random.default_rng([seed, 4]).integers(len(awake))])
    # About as long as a clean epoch takes: out, back and out again. Faults fall within it.
    span = 12 + 2 * int(network.hops_from(sink).max())
    # One epoch is measured, so the next routine one must leave it time even at heavy loss.
    period = max(600, 12 * span)
    funnel = config.schedule == "funnel"
    if not funnel:  # battery motes count only from the second epoch on
        period = 4 * period if leaves else _DIFFUSE_ROUNDS
    epoch_ms = min(period * config.round_ms, MAX_EPOCH_MS)
    late, events = faults.schedule(network, sink, span * config.round_ms, config.round_ms, seed)
    mode = {"mode": "gossip", "power": "mains", "epoch_ms": epoch_ms}
    return {
        "settings": config.settings | mode,
        "radio": faults.radio(0 if cold else SETTLED_MS, seal),
        "seed": int(seed),
        "max_rounds": int(max_rounds or 0)
        or ((10 if leaves else 5) * period if funnel else _DIFFUSE_ROUNDS),
        "starter": -1 if cold else sink,
        "both_ways": network.is_symmetric(),
        "leaves": leaves,
        "late": late,
        "faults": events,
    }


def _run(
    plan: dict[str, Any],
    tables: dict[str, "array[int]"],
    kits: list[Any] | None,
    progress: Progress | None,
    seconds: dict[str, float],
) -> dict[str, Any]:
    expect(sum(map(len, tables.values())))
    with no_collections():
        clock = time.perf_counter()
        scenario = Scenario(plan, tables, kits)
        scenario.start()
        seconds["learn"] = time.perf_counter() - clock
        raw = scenario.run(progress)
        seconds["gossip"] = time.perf_counter() - clock - seconds["learn"]
    return raw


def heap_mb(tables: Mapping[str, "array[int]"], result_words: int = 0) -> int:
    """Enough for the unix port to run a Scenario of those tables."""
    words = sum(map(len, tables.values())) + result_words
    return 32 + len(tables["rows"]) // 8 + words // 50_000
