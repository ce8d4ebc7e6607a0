"""The log: one SQLite file that holds every line, and tables of what the lines say.

It is in WAL mode, so a killed writer loses only its open transaction, and readers never hold the
writer up.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from motewise.base.config import MAX_FEATURES
from motewise_sim.errors import InputError, JobError

LOG_VERSION = 3
APPLICATION_ID = int.from_bytes(b"mote", "big")
VALUE_COLUMNS = [f"v{axis}" for axis in range(MAX_FEATURES)]
BUSY_PATIENCE_S = 30
PRESENCE = ("silence", "blind", "back")  # the kinds of incident that say who is heard

_VERSION_1 = f"""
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
PRAGMA user_version = 1;
"""

# What each later version adds: columns by table, and then anything else
_ADDED_COLUMNS = {
    2: {
        "readings": {"why": "TEXT"},
        "incidents": {
            **dict.fromkeys(("event_id", "reason", "feature"), "TEXT"),
            **dict.fromkeys(("value", "expected", "low", "high", "start"), "REAL"),
            "snoozed": "INTEGER",
        },
    },
    3: {"readings": {"bands": "TEXT"}, "incidents": {"approximate": "INTEGER"}},
}
_ADDED = {
    2: [
        "CREATE UNIQUE INDEX event_ids ON incidents (event_id)",
        """CREATE TABLE causes (
            mote TEXT NOT NULL, cause TEXT NOT NULL, detail TEXT NOT NULL, start REAL NOT NULL,
            event_id TEXT NOT NULL, told INTEGER NOT NULL
        )""",
    ],
    3: [
        """CREATE TABLE changes (
            mote TEXT, id TEXT, line INTEGER NOT NULL, confirmed INTEGER NOT NULL,
            PRIMARY KEY (mote, id)
        ) WITHOUT ROWID""",
        "CREATE INDEX latest_changes ON changes (mote, line)",
        "CREATE INDEX incidents_by_mote ON incidents (mote, id)",
        f"CREATE INDEX presences ON incidents (mote, id) WHERE kind IN {PRESENCE}",
        """CREATE TABLE outbox (
            id INTEGER PRIMARY KEY, time REAL NOT NULL, destination TEXT NOT NULL,
            event_id TEXT NOT NULL, event TEXT NOT NULL, tries INTEGER NOT NULL DEFAULT 0,
            overtaken INTEGER NOT NULL DEFAULT 0, due REAL NOT NULL DEFAULT 0,
            done REAL, given_up INTEGER NOT NULL DEFAULT 0, UNIQUE (event_id, destination)
        )""",
        "CREATE INDEX waiting ON outbox (destination, id) WHERE done IS NULL",
        "CREATE INDEX least_tried ON outbox (destination, overtaken, tries) WHERE done IS NULL",
    ],
}


def _columns_after(version: int, table: str) -> list[str]:
    later = (tables for number, tables in _ADDED_COLUMNS.items() if number > version)
    return [name for tables in later for name in tables.get(table, ())]


EVENT_COLUMNS = _columns_after(1, "incidents")


@contextmanager
def opened(path: Path, mode: str = "ro") -> Iterator[sqlite3.Connection]:
    """`mode` is SQLite's: ro, rw, or rwc to start a log or bring it up to date. Nothing is
    committed implicitly, and the database's failures come out as one clear line."""
    if path.is_dir() or not (path.parent.is_dir() if mode == "rwc" else path.exists()):
        what = "cannot write a log to" if mode == "rwc" else "there is no log"
        raise InputError(f"{what} {path}" + (": it is a folder" if path.is_dir() else ""))
    uri = f"{path.resolve().as_uri()}?mode={mode}"
    try:
        with closing(sqlite3.connect(uri, BUSY_PATIENCE_S, isolation_level=None, uri=True)) as db:
            if mode == "rwc" and not _has_tables(db):
                db.execute("PRAGMA journal_mode = WAL")
                db.executescript(f"BEGIN IMMEDIATE; {_VERSION_1} COMMIT;")
            if (version := _version(db, path)) < LOG_VERSION:
                if mode == "rwc":
                    _upgrade(db, path)
                else:
                    _read_as_upgraded(db, version)
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA journal_size_limit = 16000000")
            yield db
    except sqlite3.Error as error:
        raise _explain(error, path) from error


def touch(db: sqlite3.Connection) -> None:
    """A write that changes nothing."""
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")


def files(path: Path) -> list[Path]:
    """The log and SQLite's two files beside it."""
    return [path, Path(f"{path}-wal"), Path(f"{path}-shm")]


def _has_tables(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master").fetchone() is not None


def _version(db: sqlite3.Connection, path: Path) -> int:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise InputError(f"{path} is not a log that `motewise monitor` wrote")
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if not 1 <= version <= LOG_VERSION:
        raise InputError(
            f"{path} is a version {version} log; this motewise reads up to {LOG_VERSION}"
        )
    return version


def _upgrade(db: sqlite3.Connection, path: Path) -> None:
    """Whole or not at all. No row is rewritten, so a year's log takes no longer than a day's."""
    db.execute("BEGIN IMMEDIATE")
    with db:
        for version in range(
            _version(db, path) + 1, LOG_VERSION + 1
        ):  # another may have been first
            for table, columns in _ADDED_COLUMNS[version].items():
                for name, kind in columns.items():
                    db.execute(f"ALTER TABLE {table} ADD COLUMN {name} {kind}")
            for statement in _ADDED[version]:
                db.execute(statement)
            db.execute(f"PRAGMA user_version = {version}")


def _read_as_upgraded(db: sqlite3.Connection, version: int) -> None:
    """Leaves the file as it is, since an older monitor may be writing it."""
    for table in ("readings", "incidents"):
        empty = "".join(f", NULL AS {name}" for name in _columns_after(version, table))
        db.execute(f"CREATE TEMP VIEW {table} AS SELECT *{empty} FROM main.{table}")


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
