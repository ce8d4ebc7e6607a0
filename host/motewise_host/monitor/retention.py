"""Deletes the log's old rows, a few at a time, so that the monitor is never held up.

SQLite uses the freed pages again, so the file stops growing, and does not shrink.
"""

import json
import sqlite3
import time
from collections.abc import Iterator

from motewise_host.log.database import PRESENCE
from motewise_host.log.writer import LogWriter
from motewise_host.monitor.outlet import Outlet

BATCH_ROWS = 500
SWEEP_GAP_S = 600

# An event's id is what tells a repeat. So it stays while it is on, while it is on its way, and
# while it is the last word on whether a mote is heard.
_IS_OVER = f"""event_id IS NULL OR (
    event_id NOT IN (SELECT event_id FROM causes)
    AND NOT EXISTS (SELECT 1 FROM outbox WHERE event_id = old.event_id AND done IS NULL)
    AND NOT EXISTS (
        SELECT 1 FROM incidents AS it WHERE event_id = old.event_id AND kind IN {PRESENCE}
        AND NOT EXISTS (
            SELECT 1 FROM incidents WHERE mote IS it.mote AND id > it.id AND kind IN {PRESENCE}
        )
    )
)"""
# Tables whose rows are in the order of time, and what else holds of a row that may go
_TABLES = {
    "lines": "id < (SELECT max(id) FROM lines)",  # or ids would start again from 1
    "incidents": _IS_OVER,
    "outbox": _IS_OVER,
    "orders": "1",
}
_PARTS_OF_LINES = ("readings", "models")


class Retention(Outlet):
    def __init__(self, db: sqlite3.Connection, keep_s: float) -> None:
        super().__init__()
        self._db, self._keep_s = db, keep_s
        self._steps: Iterator[bool] | None = None
        self._sweep_due = 0.0

    def committed(self) -> None:
        if time.monotonic() < self._sweep_due:
            return
        self._steps = self._steps or self.sweep(time.time())
        with LogWriter(self._db).transaction():
            if not next(self._steps, False):
                self._steps, self._sweep_due = None, time.monotonic() + SWEEP_GAP_S

    def sweep(self, now: float) -> Iterator[bool]:
        """Yields after each batch."""
        for table in _TABLES:
            yield from self._sweep_table(table, now)
        yield from self._sweep_statuses(now - self._keep_s)

    def _sweep_table(self, table: str, now: float) -> Iterator[bool]:
        """Rows that a wrong clock dated in the future are passed over."""
        db, cutoff, after = self._db, now - self._keep_s, 0
        batch = f"SELECT id, time FROM {table} WHERE id > ? ORDER BY id LIMIT {BATCH_ROWS}"
        chosen = "IN (SELECT value FROM json_each(?))"
        may_go = f"SELECT id FROM {table} AS old WHERE id {chosen} AND ({_TABLES[table]})"
        while rows := db.execute(batch, (after,)).fetchall():
            old = json.dumps([row for row, at in rows if at < cutoff])
            going = (json.dumps([row for (row,) in db.execute(may_go, (old,))]),)
            db.execute(f"DELETE FROM {table} WHERE id {chosen}", going)
            for part in _PARTS_OF_LINES if table == "lines" else ():
                db.execute(f"DELETE FROM {part} WHERE line {chosen}", going)
            yield True
            if all(cutoff <= at <= now for _, at in rows):
                return
            after = rows[-1][0]

    def _sweep_statuses(self, cutoff: float) -> Iterator[bool]:
        """They are in the order of time only within one boot of one mote."""
        db, boot, work = self._db, ("", ""), 0
        following = (
            "SELECT mote, boot FROM statuses WHERE (mote, boot) > (?, ?) ORDER BY 1, 2 LIMIT 1"
        )
        first = "SELECT seq FROM statuses WHERE mote = ?1 AND boot = ?2 ORDER BY seq LIMIT ?4"
        old = (
            f"DELETE FROM statuses WHERE mote = ?1 AND boot = ?2 AND time < ?3 AND seq IN ({first})"
        )
        while boot := db.execute(following, boot).fetchone():
            deleted = BATCH_ROWS
            while deleted == BATCH_ROWS:
                deleted = db.execute(old, (*boot, cutoff, BATCH_ROWS)).rowcount
                if (work := work + max(deleted, BATCH_ROWS // 10)) >= BATCH_ROWS:
                    work = 0
                    yield True
