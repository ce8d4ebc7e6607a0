"""The log: one SQLite file that holds every line, and tables of what the lines say.

It is in WAL mode, so a killed writer loses only its open transaction, and readers never hold the
writer up.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from motewise_host.boards import MAX_FEATURES
from motewise_sim.errors import InputError, JobError

LOG_VERSION = 1
APPLICATION_ID = int.from_bytes(b"mote", "big")
VALUE_COLUMNS = [f"v{axis}" for axis in range(MAX_FEATURES)]
BUSY_PATIENCE_S = 30

_TABLES = f"""
CREATE TABLE lines (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, port TEXT NOT NULL, mote TEXT, event TEXT,
    text TEXT NOT NULL
);
CREATE TABLE motes (
    id TEXT PRIMARY KEY, name TEXT, chip TEXT, last_heard REAL, port TEXT,
    battery_mv INTEGER, link INTEGER
);
CREATE TABLE feature_sets (id INTEGER PRIMARY KEY, names TEXT NOT NULL UNIQUE);
CREATE TABLE readings (
    line INTEGER PRIMARY KEY, time REAL NOT NULL, mote TEXT NOT NULL,
    class INTEGER, verdict TEXT NOT NULL, score INTEGER NOT NULL, alarm INTEGER NOT NULL,
    feature_set INTEGER NOT NULL, {", ".join(f"{column} REAL" for column in VALUE_COLUMNS)}
);
CREATE TABLE statuses (
    mote TEXT, boot TEXT, seq INTEGER, time REAL NOT NULL, uptime_s INTEGER,
    battery_mv INTEGER, link INTEGER, PRIMARY KEY (mote, boot, seq)
) WITHOUT ROWID;
CREATE TABLE models (
    line INTEGER PRIMARY KEY, time REAL NOT NULL, mote TEXT NOT NULL, epoch INTEGER,
    motes INTEGER, digest TEXT, features TEXT
);
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, mote TEXT, kind TEXT NOT NULL, detail TEXT NOT NULL
);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, command TEXT NOT NULL, mote TEXT NOT NULL,
    sent REAL
);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {LOG_VERSION};
"""


@contextmanager
def opened(path: Path, mode: str = "ro") -> Iterator[sqlite3.Connection]:
    """`mode` is SQLite's: ro, rw, or rwc to start a log if there is none. Nothing is committed
    implicitly, and the database's failures come out as one clear line."""
    if path.is_dir() or not (path.parent.is_dir() if mode == "rwc" else path.exists()):
        what = "cannot write a log to" if mode == "rwc" else "there is no log"
        raise InputError(f"{what} {path}" + (": it is a folder" if path.is_dir() else ""))
    uri = f"{path.resolve().as_uri()}?mode={mode}"
    try:
        with closing(sqlite3.connect(uri, BUSY_PATIENCE_S, isolation_level=None, uri=True)) as db:
            if mode == "rwc" and not _has_tables(db):
                db.execute("PRAGMA journal_mode = WAL")
                db.executescript(f"BEGIN IMMEDIATE; {_TABLES} COMMIT;")
            _check_version(db, path)
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA journal_size_limit = 16000000")
            yield db
    except sqlite3.Error as error:
        raise _explain(error, path) from error


def files(path: Path) -> list[Path]:
    """The log and SQLite's two files beside it."""
    return [path, Path(f"{path}-wal"), Path(f"{path}-shm")]


def _has_tables(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master").fetchone() is not None


def _check_version(db: sqlite3.Connection, path: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise InputError(f"{path} is not a log that `motewise monitor` wrote")
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) != LOG_VERSION:
        raise InputError(f"{path} is a version {version} log; this motewise reads {LOG_VERSION}")


def _explain(error: sqlite3.Error, path: Path) -> Exception:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_NOTADB:
        return InputError(f"{path} is not a log that `motewise monitor` wrote")
    if code == sqlite3.SQLITE_CORRUPT:
        return InputError(f"{path} is damaged; `sqlite3 {path} .recover` can save what is left")
    if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
        return InputError(f"cannot open {path}: SQLite needs to write in its folder")
    if code == sqlite3.SQLITE_FULL:
        return JobError(f"the disk is full; what was stored in {path} until now is safe")
    if code == sqlite3.SQLITE_IOERR:
        return JobError(f"cannot use {path}: the disk is full or failing; what it holds is safe")
    return JobError(f"{path}: {error}")
