"""Writes a log's readings as CSV. SQLite makes the lines, which is twice as fast as `csv` is."""

import csv
import io
import json
from typing import IO

from motewise_host.log.reader import SLICE, Readings
from motewise_host.text.terminal import spreadsheet_text

FIXED_COLUMNS = ["time", "mote", "class", "verdict", "score", "alarm"]
LAST_COLUMN = "why"


def write_csv(readings: Readings, file: IO[str]) -> int:
    """Returns the number of readings."""
    headings = [
        f"{name}_value" if name.lower() in (*FIXED_COLUMNS, LAST_COLUMN) else name
        for name in readings.features
    ]
    print(*map(cell, [*FIXED_COLUMNS, *headings, LAST_COLUMN]), sep=",", file=file)

    columns = [
        "strftime('%Y-%m-%dT%H:%M:%fZ', time, 'unixepoch')",
        "coalesce(label, mote)",
        *FIXED_COLUMNS[2:],
        *map(readings.value, readings.features),
        "iif(why != '', cell(why), '')",
    ]
    line = f"printf('{','.join(['%s'] * len(columns))}\n', {', '.join(columns)})"
    query = f"""
        WITH labels (id, label) AS MATERIALIZED (SELECT key, value FROM json_each(:labels))
        SELECT count(*), group_concat(text, '') FROM
            (SELECT {line} AS text FROM {SLICE} LEFT JOIN labels ON id = mote ORDER BY line)"""
    labels = json.dumps({mote: cell(name) for mote, name in readings.names.items()})
    total = 0
    for ((count, text),) in readings.slices(query, "Exporting", cell, labels=labels):
        file.write(text or "")
        total += count
    return total


def cell(text: str) -> str:
    quoted = io.StringIO()
    csv.writer(quoted, lineterminator="").writerow([spreadsheet_text(text)])
    return quoted.getvalue()
