"""`motewise replay`: try the motes' verdicts and alarms on a log."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from motewise_host.cli import options
from motewise_host.cli.outputs import Force
from motewise_host.cli.program import command
from motewise_host.cli.sim_options import FaultOptions, MoteOptions, SimOptions
from motewise_host.tables.cells import numbered
from motewise_host.text import kinds, terminal, writing
from motewise_sim.errors import InputError, JobError

if TYPE_CHECKING:
    from motewise_host.tables.table import Table
    from motewise_sim.timetable import Log

_MOST_BANDS = 200_000  # rows at which the report has what a mote expected
_EXAMPLES = """\b
Examples:
  motewise replay log.csv --time-column time --verdicts out.csv --report replay.html
  motewise replay log.csv --mote-column node --interval 5s --epoch 10m --verdicts out.csv
  motewise replay log.csv --config fleet.toml --labels fault --report replay.html
"""


@command(_EXAMPLES)
@terminal.outliving_its_readers()
def replay(
    network: SimOptions,
    faults: FaultOptions,
    data: options.TableOptions,
    verdicts: Annotated[
        Path | None, options.text_option("OUT.csv", "Write a line for each row of DATA.")
    ] = None,
    interval: Annotated[
        float | None,
        options.duration_option(help="Time between one mote's rows, if DATA has none."),
    ] = None,
    epoch: Annotated[
        float | None,
        options.duration_option(
            help="Time between models. Default: 10m, growing to 2.6h over a log's first week."
        ),
    ] = None,
    labels: Annotated[
        str | None, options.text_option("COLUMN", "Score the alarms against a column of 0 and 1.")
    ] = None,
    tolerances: Annotated[
        str,
        options.text_option(
            "70,150", "For --report: also replay with these tolerances, in percent, or `none`."
        ),
    ] = "70,150",
    *,
    kind: MoteOptions,
    report: options.Report = None,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Play a log through simulated motes, and give each reading a verdict.

    The motes start blank, and judge each reading before they learn it. OUT.csv has the columns
    row, mote, class, verdict, score (unusual from 1000 up), alarm and time, and then the reason,
    feature, value and expected value of the gravest alarm.
    """
    keywords = faults.keywords() | vars(kind)
    network.check()
    percents = _percents(tolerances)
    if interval and data.time_column:
        raise InputError("give --time-column or --interval, not both")
    outputs = (verdicts, kinds.VERDICTS), (report, kinds.PAGE)
    writing.check_writable(*outputs, inputs=network.inputs(data), force=force)
    table = network.read(data, times=not interval, labels=labels)
    log = _log(table, interval or network.settings.get("interval_ms", 0) / 1000)
    keywords |= network.keywords(table)
    del keywords["cold"]  # a replay always is
    keywords |= {"mote_settings": network.mote_settings(log.names), "epoch": epoch}

    from motewise_host.reports import replay_text
    from motewise_sim import replaying
    from motewise_sim.labels import checked_labels, score

    if table.labels is not None:
        checked_labels(table.labels, table.rows)
    terminal.announce_compiling()
    with terminal.progress("Replaying") as update:
        bands = _MOST_BANDS if report else 0
        result = replaying.replay(log, bands=bands, progress=update, **keywords)
    scored = None if table.labels is None else score(result, table.labels)
    if verdicts:
        with writing.output_file(verdicts) as file:
            replay_text.write_verdicts(result, file)
    table.report()  # only now, so that bad input gets its one line and no more
    for note in replay_text.notes(result):
        terminal.note(note)
    if as_json:
        terminal.print_json(result.summary() | ({"labels": scored} if scored else {}))
    else:
        replay_text.print_result(result, scored)
    if report:
        from motewise_host.reports.replay_page import replay_page
        from motewise_sim.tolerances import trials

        tried = []
        with terminal.progress("Trying other tolerances", len(percents) + 1) as update:
            for trial in trials(result, keywords, percents, table.labels) if percents else ():
                tried.append(trial)
                update(len(tried))
        with terminal.progress("Drawing the report"):
            replay_page(result, table.paths, scored, tried).write(report)
    for path in filter(None, (verdicts, report)):
        terminal.note(f"Wrote {path}.")
    if result.classes and not result.converged:
        raise JobError(
            f"the motes did not agree in the last epoch (seed {network.seed});"
            " a longer --epoch or --max-rounds gives them more time"
        )


def _percents(text: str) -> list[int]:
    parts = [] if text == "none" else [part.strip(" %") for part in text.split(",")]
    if not all(part.isdecimal() and len(part) < 5 and 25 <= int(part) <= 1000 for part in parts):
        raise InputError(f"--tolerances takes percents from 25 to 1000, like 70,150, not {text!r}")
    return [int(part) for part in parts]


def _log(table: "Table", interval: float) -> "Log":
    import numpy as np

    from motewise_sim.timetable import Log, spaced

    names, owners = table.owners()
    seconds = table.seconds
    if seconds is None:
        if not interval:
            raise InputError(
                f"{table.paths[0]} has no column of times that is plain to see: name one with"
                " --time-column, or give the --interval between a mote's rows"
            )
        seconds = spaced(owners, interval)
    if table.repeats is not None:
        # With a row per sensor, a row that is not yet a reading is no sensor's fault.
        seconds = np.where(np.isnan(table.values).all(axis=1), np.nan, seconds)
    return Log(
        numbered(dict.fromkeys(names)),
        table.values,
        owners.astype(np.int64),
        seconds,
        repeats=table.repeats,
    )
