"""Writes a log's readings as CSV."""

import csv
from typing import IO

from motewise_host.log.reader import Readings
from motewise_host.text.terminal import spreadsheet_text

FIXED_COLUMNS = ["time", "mote", "class", "verdict", "score", "alarm"]
LAST_COLUMN = "why"


def write_csv(readings: Readings, file: IO[str]) -> int:
    """Returns the number of readings."""
    writer = csv.writer(file, lineterminator="\n")
    headings = [
        f"{name}_value" if name.lower() in (*FIXED_COLUMNS, LAST_COLUMN) else name
        for name in readings.features
    ]
    writer.writerow(FIXED_COLUMNS + [*map(spreadsheet_text, headings)] + [LAST_COLUMN])

    db = readings.db
    db.execute("CREATE TEMP TABLE labels (id TEXT PRIMARY KEY, label TEXT) WITHOUT ROWID")
    labels = [(mote, spreadsheet_text(name)) for mote, name in readings.names.items()]
    db.executemany("INSERT INTO labels VALUES (?, ?)", labels)
    db.create_function("cell", 1, spreadsheet_text)
    columns = [
        "strftime('%Y-%m-%dT%H:%M:%fZ', time, 'unixepoch')",
        "coalesce((SELECT label FROM labels WHERE id = mote), mote)",
        *FIXED_COLUMNS[2:],
        *map(readings.value, readings.features),
        "iif(why IS NULL, NULL, cell(why))",
    ]
    count = 0
    for rows in readings.slices(", ".join(columns), "ORDER BY line", "Exporting"):
        writer.writerows(rows)
        count += len(rows)
    return count
