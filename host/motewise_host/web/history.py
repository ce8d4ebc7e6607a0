"""What the log has to say: a mote's readings and alarms, and the site's latest events."""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any

from motewise_host.log import spells
from motewise_host.log.reader import Readings
from motewise_host.monitor.events import KINDS
from motewise_host.text.dates import iso
from motewise_host.web.hours import HOUR_S, Hours, summing

# The length of each span and of its steps, in seconds
SPANS = {
    "hour": (3600, 10),
    "day": (86400, 180),
    "week": (7 * 86400, HOUR_S),
    "month": (30 * 86400, 2 * HOUR_S),
    "year": (365 * 86400, 24 * HOUR_S),
}
SHORTEST_S = 300
MOST_ALARMS = 2000
SHOWN_EVENTS = 30
SEARCHED_INCIDENTS = 5000
_COLUMNS = ("time", "mean", "least", "most", "low", "high")


def is_hourly(span: str) -> bool:
    return SPANS[span][1] >= HOUR_S


def of_mote(
    db: sqlite3.Connection, hours: Hours, name: str, span: str, now: float
) -> dict[str, Any]:
    """A board that replaces another under its name carries its history on."""
    readings = Readings(db, sum(SPANS[span]), [])
    length, step = _fitted(span, now - readings.start)
    since = (now - length) // step * step
    ids = [mote for mote, known in readings.names.items() if known == name]
    features = {}
    for feature in readings.features:
        if step >= HOUR_S:
            rows = hours.rows(ids, feature, since, step)
        else:
            rows = _summed(readings, ids, feature, since, step)
        if rows:
            features[feature] = _series(rows, step, now)
    where = "mote IN (SELECT value FROM json_each(?)) OR mote IS NULL"
    alarms = spells.newest(db, where, [json.dumps(ids)], MOST_ALARMS + 1, now - SPANS[span][0])
    return {
        "start": now - length,
        "end": now,
        "step": step,
        "features": features,
        "alarms": [alarm._asdict() for alarm in alarms[:MOST_ALARMS]],
        "has_more_alarms": len(alarms) > MOST_ALARMS,
    }


def latest_events(db: sqlite3.Connection) -> list[dict[str, Any]]:
    """By when they happened, which for some is hours before they were logged."""
    query = f"""SELECT time, kind, mote, coalesce(name, mote), detail, approximate
        FROM (SELECT * FROM incidents ORDER BY id DESC LIMIT {SEARCHED_INCIDENTS}) AS latest
        LEFT JOIN motes ON motes.id = mote WHERE kind IN (SELECT value FROM json_each(?))
        ORDER BY time DESC, latest.id DESC LIMIT {SHOWN_EVENTS}"""
    return [
        {"time": iso(time), "event": kind, "id": mote, "mote": name, "detail": detail}
        | {"approximate": bool(is_approximate)}
        for time, kind, mote, name, detail, is_approximate in db.execute(query, [json.dumps(KINDS)])
    ]


def _fitted(span: str, age_s: float) -> tuple[float, int]:
    """The length and step. A log that is younger than the span still fills the chart."""
    length = min(max(age_s, SHORTEST_S), SPANS[span][0])
    return length, next(step for most, step in SPANS.values() if most >= length)


def _summed(
    readings: Readings, ids: list[str], feature: str, since: float, step: int
) -> list[tuple]:
    where = "line >= :first AND mote IN (SELECT value FROM json_each(:ids)) AND time >= :since"
    given = {"first": readings.first_line, "ids": json.dumps(ids), "since": since}
    given |= {"feature": feature, "step": step}
    return readings.db.execute(summing(readings, feature, where, "NULL"), given).fetchall()


def _series(rows: Iterable[tuple], step: int, now: float) -> dict[str, Any]:
    points = sorted(
        (
            (min((at + 0.5) * step, now), total / count, *extremes)
            for _, _, at, count, total, *extremes in rows
        ),
        key=lambda point: point[0],
    )
    return dict(zip(_COLUMNS, zip(*points, strict=True), strict=True))
