"""Alarms and site events from beginning to end, which the log has as two incidents each."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

ALARM_KINDS = "('alarm', 'clear', 'adopted', 'site', 'site_end')"
# An alarm that is told again after a snooze is the same alarm.
IS_NO_REMINDER = "NOT (kind = 'alarm' AND coalesce(start, time) < time)"


class Spell(NamedTuple):
    start: float
    mote: str | None  # None for a site event
    detail: str
    end: float | None
    how: str | None  # the kind of its end
    reason: str | None
    feature: str | None
    approximate: int | None


def newest(
    db: sqlite3.Connection, where: str, given: Sequence[object], most: int, on_since: float = 0
) -> list[Spell]:
    """Of the incidents that `where` picks. Those that ended before `on_since` are left out."""
    query = f"""SELECT time, mote, detail, ended, how, reason, feature, approximate FROM (
            SELECT *, lead(time) OVER cause AS ended, lead(kind) OVER cause AS how FROM incidents
            WHERE ({where}) AND kind IN {ALARM_KINDS} AND {IS_NO_REMINDER}
            WINDOW cause AS (PARTITION BY mote, reason, feature ORDER BY id)
        ) WHERE kind IN ('alarm', 'site') AND (ended IS NULL OR ended >= {on_since})
        ORDER BY time DESC, id DESC LIMIT {most}"""
    return [Spell(*row) for row in db.execute(query, given)]
