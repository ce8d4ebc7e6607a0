"""Deletes the log's old rows, a few at a time, so that the monitor is never held up.

SQLite uses the freed pages again, so the file stops growing, and does not shrink.
"""

import json
import sqlite3
import time
from collections.abc import Iterator

from motewise_host.monitor.outlet import Outlet

BATCH_ROWS = 500
SWEEP_GAP_S = 600

# An event stays while it is on, or on its way, since its id is what tells a repeat.
_IS_OVER = """event_id IS NULL OR (event_id NOT IN (SELECT event_id FROM causes) AND NOT EXISTS (
    SELECT 1 FROM outbox AS o WHERE o.event_id = {0}.event_id AND o.done IS NULL))"""
# The newest row stays, or ids would start again from 1.
_IS_NOT_LAST = "id < (SELECT max(id) FROM {0})"
# Tables whose rows are in the order of time, and what else holds of a row that may go
_TABLES = {
    "lines": _IS_NOT_LAST,
    "incidents": f"{_IS_NOT_LAST} AND ({_IS_OVER})",
    "outbox": _IS_OVER,
    "orders": "1",
}
_PARTS_OF_LINES = ("readings", "models")


class Retention(Outlet):
    def __init__(self, db: sqlite3.Connection, keep_s: float) -> None:
        super().__init__()
        self._db, self._keep_s = db, keep_s
        self._steps: Iterator[bool] = iter(())
        self._sweep_due = 0.0

    def committed(self) -> None:
        if time.monotonic() < self._sweep_due:
            return
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            if self._sweep_due >= 0:
                self._steps, self._sweep_due = self.sweep(time.time()), -1
            if not next(self._steps, False):
                self._sweep_due = time.monotonic() + SWEEP_GAP_S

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
        may_go = f"SELECT id FROM {table} WHERE id {chosen} AND ({_TABLES[table].format(table)})"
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
        """They are in the order of time only within one boot of one mote. The last of each mote's
        boots loses none that it could send again, as `changes` has those."""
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
