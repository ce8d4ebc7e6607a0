"""Several files as one table, whole or in batches."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.typing import NDArray

from motewise_host.tables import cells, chronology, long_form
from motewise_host.tables.codes import Codes
from motewise_host.tables.columns import split_names, words
from motewise_host.tables.contents import Table
from motewise_host.tables.scan import Scan
from motewise_host.tables.source import FleetSource, Source
from motewise_host.tables.times import seconds_of
from motewise_host.text import terminal
from motewise_host.text.wording import listing
from motewise_sim.errors import InputError

MAX_CELLS = 50_000_000
_SPOOL_IN_MEMORY = 64 << 20


def read_table(
    options: Source,
    *,
    motes: bool = False,
    times: bool = False,
    max_features: int | None = None,
) -> Table:
    """Read DATA... whole, with progress on a terminal. At least one row is complete.

    `motes`: read --mote-column, or else a column with a name like mote_id, into `Table.motes`.
    `times`: read --time-column, or else the column (or date,time pair) that holds times, into
    `Table.seconds`. Either stays None if the table has no such column.
    """
    motes = motes or bool(options.mote_column)
    paths = _paths(options)
    labelled = isinstance(options, FleetSource) and options.labels
    mote_codes, sensor_codes = Codes(cells.mote_name), Codes(str.strip)
    count = 0
    sizes: list[int] = []
    readers, notes, faults = [], [], {}
    # Values wait on disk, so that a table past the limit is refused before it fills the memory.
    with (
        SpooledTemporaryFile(_SPOOL_IN_MEMORY) as spool,
        terminal.progress("Reading", len(paths)) as update,
    ):
        for number, scan in enumerate(_scans(options, motes, times)):
            if number == 0:
                first = scan
                _check_count(
                    scan.names[: -1 if labelled else None], max_features, options, scan.path
                )
            for rows in scan:
                spool.write(rows.values.reshape(-1).data)
                count += len(rows.values)
                mote_codes.add(rows.motes)
                sensor_codes.add(rows.sensors)
                if count * len(first.names) > MAX_CELLS:
                    raise InputError(f"the table has more than {MAX_CELLS:,} values, the limit")
                update(number + rows.share_read)
            sizes.append(count - sum(sizes))
            readers += [scan.time] if scan.time else []
            notes.append(scan.notes)
            faults.update({name.strip(): fault for name, fault in scan.words.items()})
        values = np.empty((count, len(first.names)))
        spool.seek(0)
        spool.readinto(values.reshape(-1).data)

    files = np.repeat(np.arange(len(paths), dtype=np.int32), sizes)
    table = Table(first.names, values, files, paths)
    table.is_fleet = isinstance(options, FleetSource)
    if labelled:
        table.features, table.values, table.labels = first.names[:-1], values[:, :-1], values[:, -1]
    if first.mote is not None:
        table.mote_names, table.motes = mote_codes.finish()
        if words(first.layout.names[first.mote]) == "entity id" and len(first.names) == 1:
            long_form.check_alike(table.mote_names, first.path)
    sensor_names, sensors = sensor_codes.finish()
    if readers:
        table.seconds = seconds_of(readers)
        dealt = options.dealt if isinstance(options, FleetSource) else None
        series = table.owners(dealt)[1].astype(np.int64)
        series = series * len(sensor_names) + sensors if sensor_names else series
        kinds = {reader.kind for reader in readers}
        table.notes += chronology.mend(table.seconds, series, kinds, readers[0].name)
    table.notes[:0] = dict.fromkeys(note for own in notes for note in own)
    if first.roles.sensor is not None:
        long_form.widen(table, first, options, sensor_names, sensors, faults)
        _check_count(table.features, max_features, options, first.path)
    if not motes:
        table.mote_names, table.motes = [], None

    chosen = [] if options.features else [f"Features: {listing(table.features)}."]
    if motes and first.mote is not None and not options.mote_column:
        chosen.append(f"Motes: {first.layout.names[first.mote]}.")
    elif first.mote is None and table.motes is not None:
        chosen.append(f"Motes: {listing(table.mote_names, 6)}.")
    if times and first.time and not options.time_column:
        chosen.append(f"Times: {first.time.name}.")
    table.notes += [" ".join(chosen)] if chosen else []
    table.notes += _left_out(first)
    gaps = np.array([*map(np.count_nonzero, table.gaps.T)])
    table.notes += _skips(paths, table.features, gaps, table.skipped, table.rows)
    return table


class TableStream:
    """A table of any size, as batches like `Table.values`. Each iteration reads it afresh.

    `features` is known at once; `rows` and `skipped` after a whole pass. `share_read` (0 to 1)
    follows the pass under way, for a progress bar.
    """

    def __init__(self, options: Source) -> None:
        self._options = options
        self._paths = _paths(options)
        self.rows = self.skipped = 0
        self.share_read = 0.0
        self.notes: list[str] = []
        # A pipe can be read only once, a long-form log is joined across all its rows, and other
        # formats than text are slow to convert.
        self._whole: Table | None = None
        if all(path.is_file() for path in self._paths):
            scan = next(_scans(options))
            self.features = scan.names
            if scan.roles.sensor is None and not scan.is_converted:
                return
        self._whole = whole = read_table(options)
        self.features, self.notes = whole.features, whole.notes
        self.rows, self.skipped = whole.rows, whole.skipped

    def __iter__(self) -> Iterator[NDArray[np.float64]]:
        if self._whole:
            self.share_read = 1.0
            yield self._whole.values
            return
        rows = skipped = 0
        gaps = np.zeros(len(self.features), int)
        notes = [] if self._options.features else [f"Features: {listing(self.features)}."]
        for number, scan in enumerate(_scans(self._options)):
            notes += [] if number else _left_out(scan)
            for batch in scan:
                missing = np.isnan(batch.values)
                rows += len(missing)
                if missing.any():
                    skipped += int(missing.any(axis=1).sum())
                    gaps += missing.sum(axis=0)
                self.share_read = (number + batch.share_read) / len(self._paths)
                if len(missing):
                    yield batch.values
            notes += scan.notes
        if self.rows and rows != self.rows:
            raise InputError(f"{_named(self._paths)} changed while it was being read")
        self.rows, self.skipped = rows, skipped
        self.notes = notes + _skips(self._paths, self.features, gaps, skipped, rows)

    def report(self) -> None:
        """As `Table.report`; call it after a pass."""
        for note in self.notes:
            terminal.note(note)


def _paths(options: Source) -> list[Path]:
    if not options.data:
        raise InputError("no DATA: name one or more table files")
    return [Path(path, sheet) for path in options.data for sheet in options.sheet or [""]]


def _named(paths: list[Path]) -> str:
    return listing([str(path) for path in paths], 2) if len(paths) > 1 else str(paths[0])


def _scans(options: Source, motes: bool = False, times: bool = False) -> Iterator[Scan]:
    """The first file settles the features; the others must have them, in any order."""
    features = None if options.features is None else split_names(options.features, "--features")
    head, *others = _paths(options)
    first = Scan(head, options, features, motes, times)
    for owner, _, _ in (code.rpartition("=") for code in options.missing or ()):
        if owner and words(owner) not in map(words, first.layout.names):
            raise InputError(f"--missing: {head} has no column {owner!r}")
    yield first
    guess = [] if first.roles.mote is None else [first.layout.names[first.roles.mote]]
    for path in others:
        scan = Scan(path, options, features or first.names, motes, times, guess)
        if not (first.layout.named or features) and scan.layout.width != first.layout.width:
            raise InputError(
                f"{path} has {scan.layout.width} columns, but {head} has {first.layout.width}"
            )
        for role, own, settled in (
            ("motes", scan.mote, first.mote),
            ("times", scan.time, first.time),
            ("sensors", scan.roles.sensor, first.roles.sensor),
        ):
            if (own is None) != (settled is None):
                raise InputError(f"only one of {head} and {path} has a column of {role}")
        yield scan


def _check_count(features: list[str], most: int | None, options: Source, path: Path) -> None:
    if most is None or len(features) <= most:
        return
    taker = "a fleet" if isinstance(options, FleetSource) else "a mote"
    if options.features:
        raise InputError(f"--features names {len(features)} columns; {taker} takes at most {most}")
    raise InputError(
        f"{path} has {len(features)} columns of readings and {taker} takes at most {most}:"
        f" pick some with --features from {listing(features, 40)}"
    )


def _left_out(scan: Scan) -> list[str]:
    reasons: dict[str, list[str]] = {}
    for column, why in sorted(scan.roles.left_out.items()):
        reasons.setdefault(why, []).append(scan.layout.names[column])
    parts = [f"{listing(names, 40)} ({why})" for why, names in reasons.items()]
    return [f"Not used: {'; '.join(parts)}."] if parts else []


def _skips(
    paths: list[Path], features: list[str], gaps: NDArray[np.int_], skipped: int, rows: int
) -> list[str]:
    if not rows:
        raise InputError(f"{_named(paths)} has no data rows")
    worst = [n for n in np.argsort(-gaps, kind="stable") if gaps[n]]
    causes = listing([f"{features[n]} in {gaps[n]:,}" for n in worst], 4) or "the mote"
    if skipped == rows:
        raise InputError(
            f"no row of {_named(paths)} has every feature (missing: {causes});"
            " pick others with --features"
        )
    return [f"{skipped:,} of {rows:,} rows lack a value: {causes}."] if skipped else []
