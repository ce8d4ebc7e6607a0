"""motewise report"""

from pathlib import Path
from typing import Annotated

import typer

from motewise_host.cli import fleet_options, options
from motewise_host.text import terminal


def register(app: typer.Typer) -> None:
    @app.command(epilog="Example: motewise report fleet.db --out fleet.html")
    @options.grouped
    def report(
        db: fleet_options.Log,
        out: Annotated[Path, options.text_option("FILE.html", "The page to write.", "--out")],
        part: fleet_options.PartOfLog,
        as_json: options.Json = False,
    ) -> None:
        """Write one self-contained page on what a log holds. `monitor` may still be running."""
        from motewise_host.log import database
        from motewise_host.log.overview import survey
        from motewise_host.log.reader import Readings

        terminal.check_writable(out, inputs=database.files(db))
        with database.opened(db) as log:
            overview = survey(Readings(log, part.last, part.mote or []))

        from motewise_host.reports.log_page import log_page

        log_page(overview, db.name).write(out)
        counts = {"lines": overview.lines, "readings": overview.readings}
        if as_json:
            more = {"motes": list(overview.motes), "incidents": overview.incident_counts}
            terminal.print_json({"out": out} | counts | more)
        else:
            terminal.note(f"Wrote {out}, on {terminal.counted(overview.readings, 'reading')}.")
