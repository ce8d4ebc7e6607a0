"""Adds to the log."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from motewise_host.log.database import EVENT_COLUMNS, PRESENCE, VALUE_COLUMNS, touch
from motewise_host.serial.lines import Model, Reading, Status

ORDER_LIFE_S = 10  # an order that no monitor took at the time is not obeyed days later

_ADD_READING = f"INSERT INTO readings VALUES ({','.join('?' * (8 + len(VALUE_COLUMNS)))},NULL,?)"
_ADD_INCIDENT = f"""INSERT OR IGNORE INTO incidents
    VALUES (NULL, {",".join("?" * (4 + len(EVENT_COLUMNS)))})"""
_NO_VALUES = (None,) * len(VALUE_COLUMNS)


class LogWriter:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.feature_set = lru_cache(maxsize=64)(self._find_feature_set)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def make_durable(self) -> None:
        """What has been committed now outlasts a power cut. Other commits spare the disk that."""
        self._db.execute("PRAGMA synchronous = FULL")
        touch(self._db)
        self._db.execute("PRAGMA synchronous = NORMAL")

    def path(self) -> Path:
        return Path(self._one("SELECT file FROM pragma_database_list")).resolve()

    def last_line(self) -> int:
        return self._one("SELECT max(id) FROM lines") or 0

    def lines_after(self, line: int) -> Iterator[tuple[int, float, str, str]]:
        return self._db.execute("SELECT id, time, port, text FROM lines WHERE id > ?", (line,))

    def line(self, time: float, port: str, mote: str | None, event: str | None, text: str) -> int:
        row = (time, port, mote, event, text)
        return self._db.execute("INSERT INTO lines VALUES (NULL,?,?,?,?,?)", row).lastrowid or 0

    def reading(self, line: int, time: float, mote: str, reading: Reading, bands: object) -> None:
        values = reading.values
        judged = (reading.class_id, reading.verdict, reading.score, reading.alarm)
        measured = (self.feature_set(tuple(values)), *values.values(), *_NO_VALUES[len(values) :])
        usual = json.dumps(bands, separators=(",", ":")) if bands else None
        self._db.execute(_ADD_READING, (line, time, mote, *judged, *measured, usual))

    def explain_reading(self, line: int, words: str) -> None:
        self._db.execute("UPDATE readings SET why = ? WHERE line = ? AND alarm", (words, line))

    def status(self, time: float, status: Status) -> bool:
        """False if another port has heard this record already."""
        key = (status.sender, status.boot, status.seq)
        row = (*key, time, status.uptime_s, status.battery_mv, status.link)
        added = self._db.execute("INSERT OR IGNORE INTO statuses VALUES (?,?,?,?,?,?,?)", row)
        return added.rowcount > 0

    def is_overtaken(self, status: Status) -> bool:
        query = "SELECT 1 FROM statuses WHERE mote = ? AND boot = ? AND seq > ?"
        return bool(self._one(query, status.sender, status.boot, status.seq))

    def heard_boot_before(self, status: Status, other_boot: str) -> bool:
        first = "SELECT time FROM statuses WHERE mote = ?1 AND {} ORDER BY seq LIMIT 1"
        own, other = first.format("boot = ?2 AND seq != ?3"), first.format("boot = ?4")
        given = status.sender, status.boot, status.seq, other_boot
        return bool(self._one(f"SELECT ({own}) < ({other})", *given))

    def change(self, mote: str, change: str, line: int, is_confirmed: bool) -> bool:
        """False if the log has it already."""
        self._db.execute(
            "INSERT INTO changes VALUES (?,?,?,?)"
            " ON CONFLICT DO UPDATE SET confirmed = max(confirmed, excluded.confirmed)",
            (mote, change, line, is_confirmed),
        )
        return self.line_of(mote, change) == line

    def line_of(self, mote: str, change: str) -> int | None:
        return self._one("SELECT line FROM changes WHERE mote = ? AND id = ?", mote, change)

    def had(self, mote: str, change: str, time: float) -> bool:
        """Whether the log had that change by then. Only an old one has lost its line."""
        line = self.line_of(mote, change)
        later = "SELECT 1 FROM lines WHERE id = ? AND time > ?"
        return line is not None and not self._one(later, line, time)

    def is_confirmed(self, mote: str, change: str) -> bool:
        return self._one("SELECT confirmed FROM changes WHERE mote = ? AND id = ?", mote, change)

    def last_confirmed(self, mote: str) -> str | None:
        return self._one(
            "SELECT id FROM changes WHERE mote = ? AND confirmed ORDER BY line DESC", mote
        )

    def model(self, line: int, time: float, model: Model, features: list[str]) -> None:
        row = (line, time, model.mote, model.epoch, model.motes, model.digest, json.dumps(features))
        self._db.execute("INSERT INTO models VALUES (?,?,?,?,?,?,?)", row)

    def incident(
        self, time: float, mote: str | None, kind: str, detail: str, known: Mapping[str, object]
    ) -> None:
        """`known` has what there is of EVENT_COLUMNS. An `event_id` is stored once."""
        row = (time, mote, kind, detail, *map(known.get, EVENT_COLUMNS))
        self._db.execute(_ADD_INCIDENT, row)

    def presence(self, mote: str | None) -> tuple[str, str]:
        """The kind and id of the last word on whether a mote, or for None the fleet, is heard."""
        query = f"SELECT kind, event_id FROM incidents WHERE mote IS ? AND kind IN {PRESENCE}"
        last = self._db.execute(f"{query} ORDER BY id DESC LIMIT 1", (mote,)).fetchone()
        return last or ("back", "")

    def causes(self) -> list[tuple[Any, ...]]:
        """Each with whether its start is approximate."""
        query = "SELECT causes.*, approximate FROM causes LEFT JOIN incidents USING (event_id)"
        return self._db.execute(query).fetchall()

    def set_causes(self, mote: str, rows: list[tuple[str, str, float, str, bool]]) -> None:
        self._db.execute("DELETE FROM causes WHERE mote = ?", (mote,))
        self._db.executemany("INSERT INTO causes VALUES (?,?,?,?,?,?)", [(mote, *r) for r in rows])

    def mote(self, mote: str, **known: object) -> None:
        """Set the columns of `motes` that are not None."""
        known = {column: value for column, value in known.items() if value is not None}
        self._db.execute("INSERT OR IGNORE INTO motes (id) VALUES (?)", (mote,))
        if known:
            settings = ", ".join(f"{column} = ?" for column in known)
            self._db.execute(f"UPDATE motes SET {settings} WHERE id = ?", (*known.values(), mote))

    def motes(self) -> list[str]:
        return [mote for (mote,) in self._db.execute("SELECT id FROM motes")]

    def names(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT id, name FROM motes WHERE name IS NOT NULL"))

    def order(self, time: float, command: str, mote: str) -> None:
        self._db.execute("INSERT INTO orders VALUES (NULL,?,?,?,NULL)", (time, command, mote))

    def take_orders(self, now: float) -> list[tuple[str, str]]:
        """Each as (command, mote)."""
        waiting = "sent IS NULL AND time > ?", (now - ORDER_LIFE_S,)
        query = f"SELECT command, mote FROM orders WHERE {waiting[0]}"
        if orders := self._db.execute(query, waiting[1]).fetchall():
            self._db.execute(f"UPDATE orders SET sent = ? WHERE {waiting[0]}", (now, *waiting[1]))
        return orders

    def _one(self, query: str, *given: object) -> Any:
        row = self._db.execute(f"{query} LIMIT 1", given).fetchone()
        return row and row[0]

    def _find_feature_set(self, names: tuple[str, ...]) -> int:
        key = (json.dumps(names),)
        self._db.execute("INSERT OR IGNORE INTO feature_sets VALUES (NULL, ?)", key)
        return self._db.execute("SELECT id FROM feature_sets WHERE names = ?", key).fetchone()[0]
