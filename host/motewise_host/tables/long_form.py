"""Logs with a row per sensor, as Home Assistant writes them, turned into a column per sensor.

Such sensors report at their own moments, or only on a change. So each row becomes the reading
that its mote had at that moment: the latest value of every chosen sensor.
"""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from motewise_host.tables import cells
from motewise_host.tables.codes import Codes
from motewise_host.tables.columns import (
    KIND,
    find_name,
    known_kinds,
    split_names,
    those_present,
    words,
)
from motewise_host.tables.contents import Table
from motewise_host.tables.scan import Scan
from motewise_host.tables.source import FleetSource, Source
from motewise_host.text.wording import listing
from motewise_sim.errors import InputError

_QUALIFIER = r"(?:air|ambient|relative|atmospheric|barometric)_(?=temp|hum|pressure)"


def widen(
    table: Table,
    scan: Scan,
    options: Source,
    names: list[str],
    sensors: NDArray[np.int32],
    faults: dict[str, str],
) -> None:
    """Give a long-form log a column for each chosen sensor, or for each kind in its rooms."""
    assert scan.roles.sensor is not None
    values = table.values[:, 0]
    numeric = [n for n in np.unique(sensors[~np.isnan(values)]).tolist() if n >= 0]
    wanted = split_names(options.features, "--features") if options.features else []
    configured = options.configured if isinstance(options, FleetSource) and not wanted else ()
    if not wanted and (wordy := [name for n, name in enumerate(names) if n not in numeric]):
        table.notes.append(f"Left out, having no numbers: {listing(wordy)}.")
    split = None
    if table.motes is None and not {*map(words, [*wanted, *configured])} & {*map(words, names)}:
        split = _rooms_and_kinds([names[n] for n in numeric])
    if split and not (options.sensor_column and len({room for room, _ in split}) == 1):
        rooms, kinds = Codes(cells.mote_name), list(dict.fromkeys(kind for _, kind in split))
        rooms.add([room for room, _ in split])
        table.mote_names, codes = rooms.finish()
        places = np.full((2, len(names) + 1), -1, np.int32)
        places[:, numeric] = codes, [kinds.index(kind) for _, kind in split]
        table.motes, sensors = places[:, sensors]
        own = zip(numeric, split, strict=True)
        faults = {kind: faults[names[n]] for n, (_, kind) in own if names[n] in faults}
        names, numeric = kinds, list(range(len(kinds)))
    wanted = wanted or those_present(configured, names, scan.path)
    chosen = [find_name(name, names, scan.path, "sensor") for name in wanted] or numeric
    if len(chosen) > 1 and table.motes is None and not (wanted or options.sensor_column):
        raise InputError(
            f"{scan.path} has a row per sensor ({listing([names[n] for n in chosen], 6)}):"
            f" pick those that make one reading with --features, or, if they all measure the same,"
            f" make each a mote with --mote-column {scan.layout.names[scan.roles.sensor]}"
        )
    for name in [names[n] for n in chosen] or names:
        if name in faults:
            raise InputError(faults[name])
    if not chosen:
        raise InputError(f"{scan.path} has no sensor with a value")
    motes = np.zeros(table.rows, np.int32) if table.motes is None else table.motes
    seconds = np.arange(table.rows, dtype=float) if table.seconds is None else table.seconds
    table.features = [names[n] for n in chosen]
    table.values, table.repeats, partial = _spread(values, sensors, chosen, motes, seconds)
    seconds[partial] = np.nan


def check_alike(sensors: list[str], path: Path) -> None:
    known = [name for name in sensors if known_kinds([name])]
    if len(kinds := known_kinds(known)) > 1 and _rooms_and_kinds(known):
        raise InputError(
            f"the sensors of {path} measure unlike things ({listing(kinds)}): without"
            " --mote-column, each room is a mote with those features"
        )


def _rooms_and_kinds(names: list[str]) -> list[tuple[str, str]] | None:
    """For names like `sensor.shed_humidity` or `home/shed/humidity`. None if they are not so."""
    names = [re.sub(r"^[a-z_]*sensor\.", "", name) for name in names]
    plain = [re.sub(_QUALIFIER, "", name) for name in names]
    names = plain if len(set(plain)) == len(names) else names
    known = 2 * sum(bool(KIND.search(name)) for name in names) > len(names)
    splits = []
    # In `power_shed_humidity`, only the other names show which word is the kind.
    for pick in slice(-1, None), slice(1), slice(0):
        split = [_split(name, pick) for name in names]
        rooms, kinds = ({pair[n] for pair in split} for n in range(2))
        is_grid = 1 < len(rooms) < len(names) and 1 < len(kinds) < len(names)
        if (
            len(set(split)) == len(names) > 1
            and any(rooms)
            and (is_grid or known and pick.stop != 0)
        ):
            splits.append((len(rooms) * len(kinds), [(room or "-", kind) for room, kind in split]))
    return min(splits, key=lambda each: each[0])[1] if splits else None


def _split(name: str, pick: slice) -> tuple[str, str]:
    """At one of the known kinds in it, or else at its last word."""
    [kind] = list(KIND.finditer(name))[pick] or list(re.finditer(r"[^_/ .]*$", name))[:1]
    room = name[: kind.start()].rstrip("_/ .") + name[kind.end() :]
    return room.strip("_/ ."), kind[0]


def _spread(
    values: NDArray[np.float64],
    sensors: NDArray[np.int32],
    chosen: list[int],
    motes: NDArray[np.int32],
    seconds: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_]]:
    """The readings; which repeat an earlier row's, being of the same mote and moment; and which
    are no readings, being of other sensors or from before each of their mote's has reported.
    """
    readings = np.full((len(values), len(chosen)), np.nan)
    repeats = np.zeros(len(values), bool)
    partial = ~np.isin(sensors, chosen)
    rows = np.flatnonzero(~partial & ~np.isnan(seconds))
    rows = rows[np.lexsort((seconds[rows], motes[rows]))]
    mote, sensor = motes[rows], sensors[rows]
    opens = np.ones(len(rows), bool)
    opens[1:] = (np.diff(mote) != 0) | (np.diff(seconds[rows]) != 0)
    closes = np.flatnonzero(np.roll(opens, -1))[np.cumsum(opens) - 1]
    for column, code in enumerate(chosen):
        own = np.where(sensor == code, np.arange(len(rows)), -1)
        latest = np.where(own >= 0, own, np.maximum.accumulate(own)[closes])
        known = (latest >= 0) & (mote[latest] == mote)
        readings[rows[known], column] = values[rows[latest[known]]]
        partial[rows[~known & np.isin(mote, mote[known])]] = True
    same = np.isclose(readings[rows[1:]], readings[rows[:-1]], 0, 0, equal_nan=True).all(axis=1)
    repeats[rows[1:]] = ~opens[1:] & same & (len(chosen) > 1)
    return readings, repeats, partial
