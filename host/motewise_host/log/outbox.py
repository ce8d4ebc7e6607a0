"""The log's table of events that wait for a destination, and of those that have reached it."""

import json
import sqlite3
from dataclasses import dataclass
from typing import Any

_WAITING = """SELECT id, tries, overtaken, event FROM outbox INDEXED BY {}
    WHERE destination = ? AND done IS NULL AND {} LIMIT ?"""


@dataclass(frozen=True)
class Letter:
    id: int
    tries: int  # that have failed
    overtaken: int  # 0 while it holds up those behind it; from then on, it counts its tries
    event: dict[str, Any]


class Outbox:
    """One destination's part of the table."""

    def __init__(self, db: sqlite3.Connection, destination: str) -> None:
        self._db, self._destination = db, destination

    def add(self, now: float, event: dict[str, Any]) -> None:
        """Unless it has had that `event_id`."""
        self._db.execute(
            "INSERT OR IGNORE INTO outbox (destination, time, event_id, event) VALUES (?,?,?,?)",
            (self._destination, now, event["event_id"], json.dumps(event)),
        )

    def forget(self, event_id: str, done_before: float) -> None:
        self._db.execute(
            "DELETE FROM outbox WHERE destination = ? AND event_id = ? AND done < ?",
            (self._destination, event_id, done_before),
        )

    def inherit(self, other: str) -> int:
        """Take over what waits for another destination, but for what this one has had."""
        return self._db.execute(
            """UPDATE OR IGNORE outbox SET destination = ?, tries = 0, overtaken = 0, due = 0
            WHERE destination = ? AND done IS NULL""",
            (self._destination, other),
        ).rowcount

    def first(self, now: float, most: int) -> list[Letter]:
        return self._letters("waiting", "due <= ? ORDER BY id", now, most)

    def least_tried(self, behind: Letter) -> Letter | None:
        which = "overtaken = 0 AND id > ? ORDER BY tries, id"
        return next(iter(self._letters("least_tried", which, behind.id, 1)), None)

    def count(self) -> int:
        query = "SELECT count(*) FROM outbox WHERE destination = ? AND done IS NULL"
        return self._db.execute(query, (self._destination,)).fetchone()[0]

    def finish(self, letters: list[Letter], now: float, given_up: bool = False) -> None:
        self._set(letters, "done = ?, given_up = ?", now, given_up)

    def count_try(self, letters: list[Letter]) -> None:
        self._set(letters, "tries = tries + 1")

    def put_off(self, letter: Letter, until: float) -> None:
        self._set([letter], "overtaken = overtaken + 1, due = ?", until)

    def overtake(self, by: Letter) -> None:
        self._db.execute(
            """UPDATE outbox SET overtaken = 1
            WHERE destination = ? AND done IS NULL AND overtaken = 0 AND id < ?""",
            (self._destination, by.id),
        )

    def _letters(self, index: str, which: str, *given: float) -> list[Letter]:
        rows = self._db.execute(_WAITING.format(index, which), (self._destination, *given))
        return [
            Letter(at, tries, overtaken, json.loads(text)) for at, tries, overtaken, text in rows
        ]

    def _set(self, letters: list[Letter], settings: str, *given: float) -> None:
        self._db.execute(
            f"UPDATE outbox SET {settings} WHERE id IN (SELECT value FROM json_each(?))",
            (*given, json.dumps([letter.id for letter in letters])),
        )


def owed(db: sqlite3.Connection) -> list[str]:
    """The destinations for which anything waits."""
    rows = db.execute("SELECT DISTINCT destination FROM outbox WHERE done IS NULL")
    return [destination for (destination,) in rows]
