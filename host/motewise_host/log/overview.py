"""Boils a log of any size down to what one page can show."""

import json
import random
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from motewise_host.log import spells
from motewise_host.log.reader import SLICE, Readings
from motewise_host.serial.lines import Model, parse
from motewise_host.text.sorting import natural

MOST_SPANS = 240
MOST_MOTES = 4096
MOST_FEATURES = 16
SAMPLE_READINGS = 4000
SHOWN_INCIDENTS = 100
SHOWN_ALARMS = 200
# From the least to the most worth seeing, for a span of time that holds several.
SEVERITY = (
    "normal", "learning", "rare", "changed", "apart", "novel", "missing", "frozen", "out_of_range",
)  # fmt: skip
ALARM = len(SEVERITY)
NOTHING = -1


@dataclass
class History:
    """One name's readings, in equal spans of time."""

    worst: NDArray[np.int8]  # an index into SEVERITY, ALARM or NOTHING
    sums: NDArray[np.float64]  # spans x features
    counts: NDArray[np.float32]
    verdicts: Counter[str] = field(default_factory=Counter)
    classes: Counter[int] = field(default_factory=Counter)
    in_alarm: int = 0
    last_heard: float | None = None
    link: int | None = None
    battery_mv: int | None = None

    @property
    def means(self) -> NDArray[np.float64]:
        return self.sums / np.where(self.counts, self.counts, np.nan)


@dataclass
class Overview:
    start: float
    end: float
    lines: int
    features: list[str]
    spans: int
    motes: dict[str, History] = field(default_factory=dict)
    model: Model | None = None
    model_features: list[str] = field(default_factory=list)
    agreeing: tuple[int, int] = (0, 0)  # of the motes that showed that epoch's model
    sample: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 1)))  # class, values
    incidents: list[tuple[float, str, str, str]] = field(default_factory=list)  # newest first
    # Start, mote and words; and the time and kind of the end, if any. The newest first
    alarms: list[tuple[float, str, str, float | None, str | None]] = field(default_factory=list)
    incident_counts: dict[str, int] = field(default_factory=dict)

    @property
    def readings(self) -> int:
        return sum(history.verdicts.total() for history in self.motes.values())


def survey(readings: Readings) -> Overview:
    line_count = readings.last_line - readings.first_line + 1 if readings.last_line else 0
    features = readings.features[-MOST_FEATURES:]
    # A short log gets few spans, or most would be empty.
    spans = int(np.clip(line_count / max(len(readings.names), 1) / 3, 1, MOST_SPANS))
    overview = Overview(readings.start, readings.end, line_count, features, spans)
    _add_motes(overview, readings)
    _add_readings(overview, readings)
    _add_model(overview, readings)
    _add_incidents(overview, readings)
    return overview


def _add_motes(overview: Overview, readings: Readings) -> None:
    query = "SELECT id, last_heard, link, battery_mv FROM motes ORDER BY last_heard DESC LIMIT ?"
    shape = overview.spans, len(overview.features)
    for mote, last_heard, link, battery_mv in readings.db.execute(query, (MOST_MOTES,)):
        name = readings.names.get(mote, mote)
        if name not in overview.motes and (not readings.only or mote in readings.only):
            worst = np.full(overview.spans, NOTHING, np.int8)
            history = History(worst, np.zeros(shape), np.zeros(shape, np.float32))
            history.last_heard, history.link, history.battery_mv = last_heard, link, battery_mv
            overview.motes[name] = history
    overview.motes = dict(sorted(overview.motes.items(), key=lambda m: natural(m[0])))


def _add_readings(overview: Overview, readings: Readings) -> None:
    per_second = overview.spans / max(overview.end - overview.start, 1e-3)
    span = (
        f"max(0, min({overview.spans - 1}, CAST((time - {overview.start}) * {per_second} AS INT)))"
    )
    values = [readings.value(feature) for feature in overview.features]
    totals = "".join(f", total({value}), count({value})" for value in values)
    columns = f"mote, {span}, verdict, class, sum(alarm), count(*){totals}"
    query = f"SELECT {columns} FROM {SLICE} GROUP BY 1, 2, 3, 4"
    for rows in readings.slices(query, "Reading the log"):
        for mote, at, verdict, class_id, alarms, count, *measured in rows:
            if not (history := overview.motes.get(readings.names.get(mote, mote))):
                continue
            verdict = verdict if verdict in SEVERITY else "novel"
            history.verdicts[verdict] += count
            history.in_alarm += alarms
            if class_id is not None:
                history.classes[class_id] += count
            history.worst[at] = max(history.worst[at], ALARM if alarms else SEVERITY.index(verdict))
            if verdict != "out_of_range":  # one wild value would flatten the picture
                history.sums[at] += measured[::2]
                history.counts[at] += measured[1::2]


def _add_model(overview: Overview, readings: Readings) -> None:
    db = readings.db
    query = """SELECT models.mote, epoch, digest, features, text FROM models
        JOIN lines ON lines.id = line WHERE line <= ? ORDER BY line DESC LIMIT 256"""
    latest: dict[str, list] = {}
    for mote, *shown in db.execute(query, (readings.last_line,)):
        latest.setdefault(mote, shown)
    if not latest:
        return
    epoch, digest, features, text = next(iter(latest.values()))
    digests = [shown[1] for shown in latest.values() if shown[0] == epoch]
    model = parse(text)[1]
    names = json.loads(features)
    if not isinstance(model, Model) or not set(names) <= set(readings.features):
        return
    overview.model, overview.model_features = model, names
    overview.agreeing = digests.count(digest), len(digests)

    # A model describes recent readings, so the sample leans that way.
    first = max(readings.first_line, readings.last_line - 1_000_000)
    choices = range(first, readings.last_line + 1)
    chosen = random.Random(0).sample(choices, min(len(choices), SAMPLE_READINGS))
    columns = ", ".join(["mote", "coalesce(class, -1)", *map(readings.value, names)])
    query = f"""SELECT {columns} FROM readings
        WHERE line IN (SELECT value FROM json_each(?)) AND verdict != 'out_of_range'"""
    rows = db.execute(query, (json.dumps(chosen),))
    kept = [row[1:] for row in rows if not readings.only or row[0] in readings.only]
    sample = np.array(kept, float).reshape(-1, 1 + len(names))
    overview.sample = sample[~np.isnan(sample).any(axis=1)]


def _add_incidents(overview: Overview, readings: Readings) -> None:
    where = f"""time >= ?1 AND {spells.IS_NO_REMINDER}
        AND (?2 = 'null' OR reason = 'site' OR mote IN (SELECT value FROM json_each(?2)))"""
    given = readings.start, json.dumps(readings.only)
    counts = readings.db.execute(
        f"SELECT kind, count(*) FROM incidents WHERE {where} GROUP BY 1", given
    )
    overview.incident_counts = dict(counts)
    query = f"""SELECT time, mote, kind, detail FROM incidents
        WHERE {where} AND kind NOT IN {spells.ALARM_KINDS}
            AND (kind != 'port' OR mote IS NOT NULL)
        ORDER BY id DESC LIMIT {SHOWN_INCIDENTS}"""
    overview.incidents = [
        (time, readings.names.get(mote, mote or ""), kind, detail)
        for time, mote, kind, detail in readings.db.execute(query, given)
    ]
    overview.alarms = [
        (time, readings.names.get(mote or "", mote or "the site"), words, ended, how)
        for time, mote, words, ended, how, *_ in spells.newest(
            readings.db, where, given, SHOWN_ALARMS
        )
    ]
