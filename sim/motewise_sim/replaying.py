"""`replay`: a log goes through real motes and the real protocol, and each row gets a verdict."""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motewise.base._cpython_kernels import expect
from motewise.base.config import MAX_EPOCH_MS, Config
from motewise.verdict.judge import VERDICTS
from motewise.verdict.settings import HALF_LIFE_HOURS
from motewise_sim import arguments, plugins, timetable, unix_port
from motewise_sim import topology as topologies
from motewise_sim.alarms import Alarm, SiteEvent, as_data, join_site_events
from motewise_sim.cast import Bands, Cast
from motewise_sim.classes import Class
from motewise_sim.engine.feeding import NOT_JUDGED, RESULT_WORDS
from motewise_sim.engine.playback import BAND_WORDS, Playback
from motewise_sim.errors import InputError, number, whole
from motewise_sim.faults import Faults
from motewise_sim.features import check_room, features_read, left_out
from motewise_sim.outcome import Outcome, as_plain, classes_in, measured
from motewise_sim.simulation import heap_mb, make_config, make_plan
from motewise_sim.strays import outside_ranges
from motewise_sim.timetable import Log
from motewise_sim.topology import Link, Network, Positions, to_words

MAX_MOTES = 10_000
_EPOCH_ROUNDS = 600  # rounds follow the epoch: enough to agree in, and few enough to be quick
_LEAST_EPOCH_S = 5
_SNAPSHOTS = 600
_TICK_MS = 600_000  # a judge's bands move no more often

Progress = Callable[[int, int], object]  # readings done, and readings in all


@dataclass(frozen=True)
class Replay(Outcome):
    """The Outcome is the last whole epoch's, and its `skipped` includes the rows not judged.

    The arrays have an element per row, in input order: mote after mote, if they were given so.
    """

    not_judged: int  # rows without a mote or a time, or whose mote was down
    alarmed: int
    alarms_per_mote_month: float | None
    verdict_counts: dict[str, int]

    class_ids: NDArray[np.int32] = field(repr=False)  # -1 for none
    codes: NDArray[np.int32] = field(repr=False)  # indexes into motewise.verdict.VERDICTS
    scores: NDArray[np.int32] = field(repr=False)
    alarms: NDArray[np.bool_] = field(repr=False)
    # Of the gravest cause: an index into REASONS and a column of the log, -1 for no alarm
    reasons: NDArray[np.int32] = field(repr=False)
    columns: NDArray[np.int8] = field(repr=False)
    expected: NDArray[np.float64] = field(repr=False)
    causes: list[Alarm] = field(repr=False)  # every alarm, in time order
    site_events: list[SiteEvent] = field(repr=False)
    bands: Bands = field(repr=False)
    # By mote and each feature that it has: the neighbours that predict it best as the log ends
    predictors: dict[Any, dict[str, list[Any]]] = field(repr=False)
    models: list[tuple[float, list[Class]]] = field(repr=False)  # samples of (seconds, classes)
    log: Log = field(repr=False)

    @property
    def verdicts(self) -> NDArray[np.str_]:
        return np.array(VERDICTS)[self.codes]

    def summary(self) -> dict[str, Any]:
        lists: dict[str, list[Any]] = {"alarms": self.causes, "site_events": self.site_events}
        return super().summary() | as_plain({key: [*map(as_data, lists[key])] for key in lists})

    def rows_by_mote(self) -> dict[Any, NDArray[np.intp]]:
        """Where each mote's rows are in the arrays, in time order."""
        rows = self.log.in_order()
        ends = np.searchsorted(self.log.owners[rows], np.arange(1, len(self.log.names)))
        return dict(zip(self.log.names, np.split(rows, ends), strict=True))


def replay(
    readings: Log | Mapping[Any, ArrayLike] | Iterable[ArrayLike] | ArrayLike,
    k: int | None = None,
    *,
    motes: ArrayLike | None = None,
    times: Any = None,
    interval: float | None = None,
    epoch: float | None = None,
    model: str | None = None,
    schedule: str | None = None,
    topology: str | None = None,
    links: Iterable[Link] | None = None,
    positions: Positions | None = None,
    features: Sequence[str] | None = None,
    model_features: Sequence[str] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    settings: Mapping[str, Any] | None = None,
    mote_settings: Mapping[Any, Mapping[str, Any]] | None = None,
    bands: int = 0,
    seed: int = 0,
    max_rounds: int | None = None,
    battery: float = 0,
    seal: bool = False,
    runtime: str = "cpython",
    summary: Any = None,
    rule: Any = None,
    neighbour: Any = None,
    progress: Progress | None = None,
    **faults: Any,
) -> Replay:
    """Play a log through a network of blank motes, judging each reading before it is learned.

    `readings` maps each mote's name to its rows, as for `simulate`; or it is one table, and
    `motes` names each row's mote. `times` (seconds or datetime64, in any order) is laid out the
    same way; without it, a mote's rows are `interval` seconds apart. `epoch` is in seconds; without
    it, epochs begin at 600 s and lengthen to some 2.6 hours over the first week, which keeps long
    logs quick. `mote_settings` maps names to settings whose limits, `verdict` and `rule` replace
    the fleet's. `bands` asks for what the motes expected, at up to so many rows.
    The other keywords are `simulate`'s, with faults falling anywhere in the log.
    """
    weather = Faults.among(faults, replay)
    arguments.check_run(seed, max_rounds, runtime, seal, progress)
    settings, bands = arguments.plain_settings("settings", settings), whole("bands", bands, 0)
    log = (
        readings
        if isinstance(readings, Log)
        else timetable.gather(readings, motes, times, interval)
    )
    if len(log.names) > MAX_MOTES:
        raise InputError(f"a replay takes at most {MAX_MOTES:,} motes, not {len(log.names):,}")
    chosen: dict[str, Any] = {"k": k, "model": model, "schedule": schedule}
    chosen |= {"mode": "gossip", "power": "mains"}
    chosen |= _periods(settings, epoch) | {"interval_ms": log.usual_interval_ms()}
    has = features_read(log.rows, log.owners, len(log.names))
    check_room(log.names, has)
    features = arguments.feature_names("features", features) or log.columns
    by_time = np.lexsort((log.seconds, log.owners))
    config = make_config(
        log.rows[by_time],
        features,
        ranges,
        settings,
        log.owners[by_time],
        has,
        model_features,
        **chosen,
    )
    own = plugins.Chosen(config, summary, rule, neighbour)
    config, by_mote = own.config, arguments.settings_by_mote(mote_settings, log.names)
    expect(log.rows.size)
    cast = Cast(log, config, has, by_mote)
    times_table = timetable.timetable(log, config.epoch_ms, _longest_epoch_ms(config))
    order = times_table.order

    # A mote that no link reaches still judges its readings, by itself.
    network, linked = topologies.connect(log.names, topology, links, positions, seed)
    owners = np.concatenate([linked, np.setdiff1d(np.arange(len(log.names)), linked)])
    names = [log.names[owner] for owner in owners]  # in the engine's order
    own.give_rules([by_mote.get(name, {}) for name in names])
    plan = _plan(config, network, weather, seed, seal, max_rounds, battery, times_table.span_ms)
    plan["loners"] = list(range(network.size, len(names)))
    plan["kinds"] = [kind.settings for kind in cast.kinds]
    plan["kind_of"] = cast.kind_of[owners].tolist()
    points, is_whole = cast.points(order)
    watched = _watched(log, order, bands)
    tables = network.tables()
    tables["spans"] += array("i", [0, 0] * len(plan["loners"]))
    tables |= {
        "rows": to_words(np.zeros(len(names) + 1)),
        "points": to_words(points),
        "owners": to_words(np.argsort(owners)[log.owners[order]]),
        "waits": to_words(times_table.waits),
        "gaps": to_words(times_table.gaps),
        "watched": to_words(watched),
    }
    if runtime == "micropython":
        band_words = 2 * BAND_WORDS * len(config.known) * len(watched)
        heap = heap_mb(tables, RESULT_WORDS * len(order) + band_words)
        raw, packed = unix_port.run_plan("playback", plan | own.for_unix_port(), tables, heap)
    else:
        playback = Playback(plan, tables, own.kits())
        with plugins.blamed():
            raw, packed = playback.play(progress), playback.words.tobytes()

    words, band_table = np.split(np.frombuffer(packed, np.int32), [RESULT_WORDS * len(order)])
    results = np.full((len(log.rows), RESULT_WORDS), NOT_JUDGED, np.int32)
    results[order] = words.reshape(-1, RESULT_WORDS)
    usable = np.zeros(len(log.rows), bool)
    usable[order] = is_whole
    if log.repeats is not None:
        rows = log.in_order()
        originals = np.maximum.accumulate(np.where(log.repeats[rows], 0, np.arange(len(rows))))
        results[rows], usable[rows] = results[rows[originals]], usable[rows[originals]]
    judged = results[:, 1] != NOT_JUDGED
    results[~judged] = -1, VERDICTS.index("missing"), 0, 0
    class_ids, codes, scores, gravest = results.T
    causes = cast.causes(raw["changes"], order, names)
    alarms = [cause for cause in causes if cause.reason != "site"]
    months = log.mote_days() / 30
    heard = order[judged[order]]
    last_heard = np.full(len(names), -np.inf)
    np.maximum.at(last_heard, log.owners[heard], log.seconds[heard])
    figures = measured(raw, config, network.size)
    dead = [index for index in raw["dead"] if index < network.size]
    cut_off = sorted(set(range(len(names))) - set(raw["group"]) - set(dead))
    return Replay(
        **figures,
        **left_out(config, log.names, has),
        **cast.gravest(gravest),
        outside=outside_ranges(log.rows, log.owners, log.names, config.known),
        readings=int((usable & judged).sum()),
        skipped=int((~usable | ~judged).sum()),
        unreachable=[names[index] for index in cut_off],
        dead=[names[index] for index in dead],
        not_judged=int((~judged).sum()),
        alarmed=int(np.count_nonzero(gravest)),
        alarms_per_mote_month=len(alarms) / months if months else None,
        verdict_counts=dict(
            zip(VERDICTS, np.bincount(codes, minlength=len(VERDICTS)).tolist(), strict=True)
        ),
        class_ids=class_ids,
        codes=codes,
        scores=scores,
        alarms=gravest > 0,
        causes=alarms,
        site_events=join_site_events(
            [c for c in causes if c.reason == "site"],
            dict(zip(log.names, last_heard.tolist(), strict=True)),
        ),
        bands=cast.bands(order[watched], band_table),
        predictors={
            log.names[owner]: {
                feature["name"]: [names[index] for index in best]
                for feature, best in zip(cast.of(owner).own, lists, strict=False)
            }
            for owner, lists in sorted(zip(owners, raw["predictors"], strict=True))
        },
        models=[
            (log.seconds[order[row]], classes_in(data, config)) for row, data in raw["snapshots"]
        ],
        log=log,
    )


def _watched(log: Log, order: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """Up to about `most` places in `order`, evenly spread over each mote's rows."""
    if not most:
        return order[:0]
    stride = max(-(-len(order) // most), _TICK_MS // log.usual_interval_ms())
    return np.sort(np.argsort(log.owners[order], kind="stable")[::stride])


def _periods(settings: Mapping[str, Any], epoch: float | None) -> dict[str, Any]:
    if epoch is None:
        return {}
    if not _LEAST_EPOCH_S <= number("epoch, in seconds,", epoch) <= MAX_EPOCH_MS / 1000:
        raise InputError(
            f"the epoch must be from {_LEAST_EPOCH_S} s to {MAX_EPOCH_MS // 86_400_000} days,"
            f" not {epoch:g} s"
        )
    epoch_ms = round(epoch * 1000)
    round_ms = min(
        whole("round_ms", settings.get("round_ms", 60_000), 1), max(epoch_ms // _EPOCH_ROUNDS, 50)
    )
    return {"epoch_ms": epoch_ms, "round_ms": round_ms}


def _longest_epoch_ms(config: Config) -> int:
    """An epoch that the user chose is kept; the default grows with what the motes remember."""
    if "epoch_ms" in config.settings:
        return config.epoch_ms
    hours = config.settings.get("verdict", {}).get("half_life_hours", HALF_LIFE_HOURS)
    return 3_600_000 * min(hours, HALF_LIFE_HOURS) // timetable.FRESH_PARTS


def _plan(
    config: Config,
    network: Network,
    faults: Faults,
    seed: int,
    seal: bool,
    max_rounds: int | None,
    battery: float,
    span_ms: int,
) -> dict[str, Any]:
    """A cold start with the user's own epoch, and with faults spread over the whole log."""
    plan = make_plan(config, network, faults, seed, True, seal, max_rounds, battery)
    victim = int(np.random.default_rng([seed, 4]).integers(network.size))
    plan["late"], plan["faults"] = faults.schedule(network, victim, span_ms, config.round_ms, seed)
    plan["settings"] = config.settings
    plan["snapshot_ms"] = max(span_ms // _SNAPSHOTS, config.epoch_ms // 2)
    # The last epoch may need repairs; under diffuse, the next one would start it all again.
    epochs = 5 if config.schedule == "funnel" else 1
    plan["max_rounds"] = int(max_rounds or 0) or min(
        plan["max_rounds"], epochs * config.epoch_ms // config.round_ms - 1
    )
    return plan
