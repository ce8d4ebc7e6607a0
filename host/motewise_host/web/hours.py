"""The log's readings summed up by the hour, so that a year of one mote is a few pages of a file.

That file is a cache beside the log. It holds the log's lines from `first` to `last`, and grows a
slice at a time: on with the log, and then back to its start. So the monitor never waits for it,
the log needs no index, and recent weeks are there first.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from motewise_host.log import database
from motewise_host.log.reader import Readings

VERSION = 1  # a file of any other is made again
SLICE_LINES = 10_000
HOUR_S = 3600

_SCHEMA = f"""
DROP TABLE IF EXISTS hours;
DROP TABLE IF EXISTS extent;
CREATE TABLE hours (
    mote TEXT, feature TEXT, hour INTEGER, count INTEGER, total REAL, least REAL, most REAL,
    low REAL, high REAL, PRIMARY KEY (mote, feature, hour)
) WITHOUT ROWID;
CREATE TABLE extent (first INTEGER, last INTEGER, last_time REAL);
PRAGMA user_version = {VERSION};
"""
_ADD = """INSERT INTO hours VALUES (?,?,?,?,?,?,?,?,?) ON CONFLICT DO UPDATE SET
    count = count + excluded.count, total = total + excluded.total,
    least = min(least, excluded.least), most = max(most, excluded.most),
    low = coalesce(min(low, excluded.low), low, excluded.low),
    high = coalesce(max(high, excluded.high), high, excluded.high)"""


def summing(readings: Readings, feature: str, where: str, by: str) -> str:
    """SQL for rows like those of `hours`: of :feature, in steps of :step seconds, and with the
    expression `by` in place of the mote."""
    value = readings.value(feature)
    return f"""SELECT {by}, :feature, CAST(time / :step AS INT),
            count(*), total({value}), min({value}), max({value}),
            min(json_extract(band.value, '$[0]')), max(json_extract(band.value, '$[1]'))
        FROM readings LEFT JOIN json_each(bands) AS band ON band.key = :feature
        WHERE {where} AND {value} IS NOT NULL GROUP BY 1, 3"""


class Hours:
    def __init__(self, log: Path) -> None:
        self.log = log
        self.path = Path(f"{log}-hours")

    def grow(self) -> float:
        """Add one slice. Returns the share of the log that is summed up."""
        with database.opened(self.log) as log, self._opened() as db:
            db.execute("BEGIN IMMEDIATE")  # two monitors may share the log
            with db:
                return _grow(db, Readings(log, None, []))

    def rows(self, motes: list[str], feature: str, since: float, step: int) -> list[tuple]:
        """As `summing` gives them, for those motes as one, and steps of whole hours."""
        query = """SELECT NULL, feature, hour / ?, sum(count), total(total), min(least), max(most),
            min(low), max(high) FROM hours
            WHERE mote IN (SELECT value FROM json_each(?)) AND feature = ? AND hour >= ?
            GROUP BY 3"""
        given = step // HOUR_S, json.dumps(motes), feature, since // HOUR_S
        with self._opened() as db:
            return db.execute(query, given).fetchall()

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        patience_s = database.BUSY_PATIENCE_S
        if not self.path.exists():
            self.path.touch(self.log.stat().st_mode)  # no less private than the log
        try:
            with closing(sqlite3.connect(self.path, patience_s, isolation_level=None)) as db:
                if db.execute("PRAGMA user_version").fetchone()[0] != VERSION:
                    db.execute("PRAGMA journal_mode = WAL")
                    db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
                db.execute("PRAGMA synchronous = NORMAL")
                yield db
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                for file in database.files(self.path):
                    file.unlink(missing_ok=True)
            raise OSError(f"{self.path}: {error}") from error


def _grow(db: sqlite3.Connection, readings: Readings) -> float:
    oldest, newest = readings.first_line, readings.last_line
    extent = db.execute("SELECT * FROM extent").fetchone()
    if extent and _time_of(readings, extent[1]) == extent[2]:
        first, last, _ = extent
    else:  # it is new, or was made from another log
        db.execute("DELETE FROM hours")
        first, last = newest + 1, newest
    if first < oldest:
        _forget_before(db, readings)
        first = oldest
    if last < newest:
        query = "SELECT max(id) FROM (SELECT id FROM lines WHERE id > ? ORDER BY id LIMIT ?)"
        start, (last,) = last + 1, readings.db.execute(query, (last, SLICE_LINES)).fetchone()
        _add(db, readings, start, last)
    if last == newest and first > oldest:
        end, first = first - 1, max(first - SLICE_LINES, oldest)
        _add(db, readings, first, end)
    if newest and extent != (now := (first, last, _time_of(readings, last))):
        db.execute("DELETE FROM extent")
        db.execute("INSERT INTO extent VALUES (?,?,?)", now)
    return (last - first + 1) / (newest - oldest + 1)


def _add(db: sqlite3.Connection, readings: Readings, first: int, last: int) -> None:
    for feature in readings.features:
        query = summing(readings, feature, "line BETWEEN :first AND :last", "mote")
        given = {"feature": feature, "step": HOUR_S, "first": first, "last": last}
        db.executemany(_ADD, readings.db.execute(query, given))


def _forget_before(db: sqlite3.Connection, readings: Readings) -> None:
    """What has been deleted from the log, but for the hour in which it now starts."""
    hour = readings.start // HOUR_S
    given = ((mote, feature, hour) for mote in readings.names for feature in readings.features)
    db.executemany("DELETE FROM hours WHERE mote = ? AND feature = ? AND hour < ?", given)


def _time_of(readings: Readings, line: int) -> float | None:
    return readings.db.execute("SELECT max(time) FROM lines WHERE id = ?", (line,)).fetchone()[0]
