"""`motewise export` and `motewise report`: what a log holds, as a table or a page."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from motewise_host.cli import options
from motewise_host.cli.outputs import Force
from motewise_host.cli.program import command
from motewise_host.text import kinds, terminal, wording, writing

if TYPE_CHECKING:
    from motewise_host.log.reader import Readings

Log = Annotated[Path, typer.Argument(metavar="DB", help="A log that `monitor` wrote or writes.")]


@dataclass(frozen=True, kw_only=True)
class PartOfLog:
    last: Annotated[
        float | None, options.duration_option(help="Only the end of the log, like 24h or 7d.")
    ] = None
    mote: Annotated[
        list[str] | None, options.text_option("NAME", "Only this mote (repeatable).", "--mote")
    ] = None

    @contextmanager
    def read(self, db: Path, out: Path, kind: kinds.Kind, force: bool) -> Iterator["Readings"]:
        """That part of the log, once it is sure that `out` can be written."""
        from motewise_host.log import database
        from motewise_host.log.reader import Readings

        writing.check_writable((out, kind), inputs=database.files(db), force=force)
        with database.opened(db) as log:
            yield Readings(log, self.last, self.mote or [])


@command("Example: motewise export fleet.db --out readings.csv --last 7d")
@terminal.outliving_its_readers()
def export(
    db: Log,
    out: Annotated[Path, options.text_option("FILE.csv", "The table to write.", "--out")],
    part: PartOfLog,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Write a log's readings as CSV, which `replay` takes. `monitor` may still be running."""
    from motewise_host.log.csv_file import write_csv

    with part.read(db, out, kinds.EXPORT, force) as readings, writing.output_file(out) as file:
        count = write_csv(readings, file)
    if as_json:
        terminal.print_json({"out": out, "readings": count, "features": readings.features})
    else:
        terminal.note(f"Wrote {wording.counted(count, 'reading')} to {out}.")


@command("Example: motewise report fleet.db --out fleet.html")
@terminal.outliving_its_readers()
def report(
    db: Log,
    out: Annotated[Path, options.text_option("FILE.html", "The page to write.", "--out")],
    part: PartOfLog,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Write one self-contained page on what a log holds. `monitor` may still be running."""
    from motewise_host.log.overview import survey

    with part.read(db, out, kinds.PAGE, force) as readings:
        overview = survey(readings)

    from motewise_host.reports.log_page import log_page

    log_page(overview, db.name).write(out)
    counts = {"lines": overview.lines, "readings": overview.readings}
    if as_json:
        more = {"motes": list(overview.motes), "incidents": overview.incident_counts}
        terminal.print_json({"out": out} | counts | more)
    else:
        terminal.note(f"Wrote {out}, on {wording.counted(overview.readings, 'reading')}.")
