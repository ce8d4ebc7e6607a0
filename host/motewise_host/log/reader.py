"""Reads a log's readings in slices, so that memory does not grow with the log."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from motewise_host.log.database import VALUE_COLUMNS, opened
from motewise_host.text import terminal
from motewise_host.text.wording import suggestion
from motewise_sim.errors import InputError

SLICE_LINES = 50_000
SLICE = """(SELECT * FROM readings WHERE line BETWEEN :low AND :high
    AND (:only = 'null' OR mote IN (SELECT value FROM json_each(:only))))"""
_AT_ONCE = 2  # more only wait for the lock on SQLite's memory


class Readings:
    """Those of the last `last_s` seconds of the log and of the named motes; by default, all.

    Lines that a running monitor adds from here on are left out.
    """

    def __init__(self, db: sqlite3.Connection, last_s: float | None, motes: list[str]) -> None:
        self.db = db
        self.last_line, self.end = self._one("SELECT id, time FROM lines ORDER BY id DESC LIMIT 1")
        self.first_line, self.start = self._one("SELECT id, time FROM lines ORDER BY id LIMIT 1")
        if last_s and self.end - last_s > self.start:
            self.start = self.end - last_s
            self.first_line = self._first_line_from(self.start)
        self.names: dict[str, str] = dict(db.execute("SELECT id, coalesce(name, id) FROM motes"))
        self.only = self._ids_of(motes) if motes else None

        sets = db.execute("SELECT id, names FROM feature_sets ORDER BY id")
        self._sets: dict[int, list[str]] = {number: json.loads(names) for number, names in sets}
        self.features = list(dict.fromkeys(name for names in self._sets.values() for name in names))

    def value(self, feature: str) -> str:
        """SQL for a feature's value. Its column differs if the fleet's features have changed."""
        columns = {
            number: VALUE_COLUMNS[names.index(feature)]
            for number, names in self._sets.items()
            if feature in names
        }
        if len(columns) == len(self._sets) and len(set(columns.values())) == 1:
            return next(iter(columns.values()))
        return f"CASE feature_set {' '.join(f'WHEN {n} THEN {c}' for n, c in columns.items())} END"

    def slices(
        self, query: str, label: str, *functions: Callable[..., str], **given: str
    ) -> Iterator[list[tuple]]:
        """The rows that `query` gives for each SLICE of the readings, in the log's order.

        SQLite works outside Python's lock, so several slices are under way at once.
        """
        path = Path(self.db.execute("PRAGMA database_list").fetchone()[2])
        given["only"] = json.dumps(self.only)

        def rows_from(low: int) -> list[tuple]:
            lines = {"low": low, "high": min(low + SLICE_LINES - 1, self.last_line)}
            with opened(path) as db:
                for function in functions:
                    db.create_function(function.__name__, -1, function)
                return db.execute(query, given | lines).fetchall()

        starts = range(self.first_line, self.last_line + 1, SLICE_LINES)
        with ThreadPoolExecutor(_AT_ONCE) as pool, terminal.progress(label, len(starts)) as update:
            for done in range(0, len(starts), _AT_ONCE):
                update(done)
                yield from pool.map(rows_from, starts[done : done + _AT_ONCE])

    def _one(self, query: str, *given: object) -> tuple[int, float]:
        return self.db.execute(query, given).fetchone() or (0, 0.0)

    def _first_line_from(self, time: float) -> int:
        low, high = self.first_line, self.last_line
        while low < high:
            middle = (low + high) // 2
            if self._one("SELECT id, time FROM lines WHERE id >= ? LIMIT 1", middle)[1] < time:
                low = middle + 1
            else:
                high = middle
        return low

    def _ids_of(self, motes: list[str]) -> list[str]:
        for mote in motes:
            if mote not in self.names and mote not in self.names.values():
                hint = (
                    f"; {suggestion(mote, list(self.names.values())[:200])}" if self.names else ""
                )
                raise InputError(f"--mote: the log has no mote {mote}{hint}")
        return [mote for mote, name in self.names.items() if mote in motes or name in motes]
