"""A sweep's rows on disk: in FILE.csv.partial until all are in, then in FILE.csv.

Each row carries its run's key, so either file tells a later sweep which runs it can skip.
"""

import csv
import time
from pathlib import Path

from motewise_host.sweep.run import Row, Run
from motewise_host.text import terminal, writing


class Results:
    def __init__(self, out: Path, runs: list[Run], resume: bool) -> None:
        self.out = out
        self.partial = out.with_name(out.name + ".partial")
        self._runs = runs
        self._rows: dict[str, Row] = {}
        self._failed: dict[str, Row] = {}
        self._next_save = 0.0
        stored = _read(out) | _read(self.partial) if resume else {}
        for run in runs:
            row = stored.get(run.key, {})
            if any(row[name] for name in row.keys() - {*run.settings, "error", "run"}):
                self._rows[run.key] = run.row({}) | row

    def __len__(self) -> int:
        return len(self._rows)

    def remaining(self) -> list[Run]:
        return [run for run in self._runs if run.key not in self._rows]

    def add(self, row: Row, has_result: bool) -> None:
        (self._rows if has_result else self._failed)[row["run"]] = row
        if time.monotonic() >= self._next_save:
            self.save()

    def rows(self) -> list[Row]:
        """In the order of the grid, all with the same columns, whatever order they came in."""
        known = self._rows | self._failed
        rows = [known[run.key] for run in self._runs if run.key in known]
        settings = list(self._runs[0].settings)
        filled = {name for row in rows for name, value in row.items() if value}
        names = [*settings, *sorted(filled - {*settings, "error", "run"}), "error", "run"]
        return [{name: row.get(name, "") for name in names} for row in rows]

    def save(self) -> None:
        start = time.monotonic()
        if self._rows:
            _write(self.partial, self.rows())
        # However many rows there are, saving takes no more than a twentieth of the time.
        self._next_save = start + 20 * (time.monotonic() - start)

    def finish(self) -> None:
        _write(self.out, self.rows())
        self.partial.unlink(missing_ok=True)


def _read(path: Path) -> dict[str, Row]:
    if not path.is_file():
        return {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        try:
            return {row["run"]: row for row in csv.DictReader(file) if row.get("run")}
        except csv.Error:
            return {}


def _write(path: Path, rows: list[Row]) -> None:
    with writing.output_file(path) as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writerow({name: terminal.spreadsheet_text(name) for name in rows[0]})
        writer.writerows(rows)
