"""`motewise monitor`: watch a fleet, and log it."""

import math
import sys
import time
from typing import Annotated

from motewise_host.cli import options
from motewise_host.cli.program import command
from motewise_host.cli.stopping import stopping_gently
from motewise_host.cli.watch_options import Watch
from motewise_host.text import terminal, wording


@command("Example: motewise monitor --mqtt mqtt://homeassistant.local --on-event ./notify.sh")
def monitor(
    watch: Watch,
    duration: Annotated[
        float | None, options.duration_option(help="Stop after this long, like 40s or 2h.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show the fleet live, and store every line. One attached mote shows all the others."""
    from motewise_host.config.fleet_file import read_if_any
    from motewise_host.deliver.dispatcher import Dispatcher
    from motewise_host.log import database
    from motewise_host.log.writer import LogWriter
    from motewise_host.monitor import display, picture, sheets
    from motewise_host.monitor.outlet import Outlet
    from motewise_host.monitor.retention import Retention
    from motewise_host.monitor.session import Session
    from motewise_host.serial import discover, sharing

    db, fleet = watch.db, read_if_any(watch.config)
    fleet_file = fleet.path if fleet else None
    destinations, keep_s = watch.destinations(fleet), watch.keep_s(fleet)
    outlets: list[Outlet] = [*destinations]
    # With someone to tell, finding no port is left to the session, which says that it is blind.
    discover.within_limit((discover.expand if destinations else discover.require)(watch.patterns))
    if watch.web is not None:
        from motewise_host.web.page import Page

        outlets.append(Page(watch.web, db, fleet_file))
    view: display.Display
    if as_json:
        view = display.PlainLines(sys.stderr, every_line=False)
    elif sys.stdout.isatty():
        from motewise_host.monitor.live import LiveTable

        view = LiveTable(db)
    else:
        view = display.PlainLines(sys.stdout, every_line=True)

    with database.opened(db, "rwc") as log, sharing.monitoring(db) as publish, view:
        outlets.append(Dispatcher(log, db, destinations))
        if keep_s:
            outlets.append(Retention(log, keep_s))
        session = Session(LogWriter(log), watch.patterns, fleet_file, view, outlets, publish)
        with stopping_gently() as asked_to_stop:
            session.run(duration or math.inf, lambda: asked_to_stop() or view.closed)

    stored = session.recorder.line_count
    if as_json:
        result = {"db": db, "lines": stored} | picture.take(session.site, time.monotonic())
        terminal.print_json(result)
    elif sys.stdout.isatty():
        sheets.print_all(session.site, time.monotonic())
    else:
        terminal.note(sheets.model_title(session.site))
    terminal.note(f"Stored {wording.counted(stored, 'line')} in {db}.")
