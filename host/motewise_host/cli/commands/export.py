"""motewise export"""

from pathlib import Path
from typing import Annotated

import typer

from motewise_host.cli import fleet_options, options
from motewise_host.text import terminal


def register(app: typer.Typer) -> None:
    @app.command(epilog="Example: motewise export fleet.db --out readings.csv --last 7d")
    @options.grouped
    def export(
        db: fleet_options.Log,
        out: Annotated[Path, options.text_option("FILE.csv", "The table to write.", "--out")],
        part: fleet_options.PartOfLog,
        as_json: options.Json = False,
    ) -> None:
        """Write a log's readings as CSV, which `replay` takes. `monitor` may still be running."""
        from motewise_host.log import database
        from motewise_host.log.csv_file import write_csv
        from motewise_host.log.reader import Readings

        terminal.check_writable(out, inputs=database.files(db))
        with database.opened(db) as log:
            readings = Readings(log, part.last, part.mote or [])
            with terminal.output_file(out) as file:
                count = write_csv(readings, file)
        if as_json:
            terminal.print_json({"out": out, "readings": count, "features": readings.features})
        else:
            terminal.note(f"Wrote {terminal.counted(count, 'reading')} to {out}.")
