"""`motewise sweep`: a grid of settings and seeds, on local cores or a Dask cluster."""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from motewise_host.cli import options
from motewise_host.cli.options import text_option
from motewise_host.cli.outputs import Force
from motewise_host.cli.program import app, command, run
from motewise_host.text import kinds, terminal, writing
from motewise_sim.errors import InputError, JobError

_EXAMPLES = """\b
Example: motewise sweep loss.toml --out loss.csv, where loss.toml is
  command = "sim"
  seeds = 5
  [options]
  topology = "grid"
  [grid]
  motes = [25, 100, 400]
  loss = [0, 0.3]
"""


@command(_EXAMPLES)
@terminal.outliving_its_readers()
def sweep(
    sweep_file: Annotated[Path, typer.Argument(metavar="SWEEP.toml", help="What to run.")],
    out: Annotated[Path, text_option("FILE.csv", "Where to write a row for each run.")],
    scheduler: Annotated[
        str | None, text_option("ADDRESS", "Run on this Dask cluster, like tcp://host:8786.")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=1024, help="Local workers. Default: one a core."),
    ] = None,
    plot: Annotated[
        Path | None, text_option("FILE", "The plot: .png, .svg or .pdf. Default: beside --out.")
    ] = None,
    report: options.Report = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not reuse finished runs.")] = False,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Run sim, replay, pens or birch over a grid of settings and seeds.

    The same command again carries on where an interrupted sweep stopped.
    """
    from motewise_host.sweep import workers
    from motewise_host.sweep.plan import read_plan
    from motewise_host.sweep.results import Results

    plan = read_plan(sweep_file, app, run)
    inputs = [sweep_file, *plan.inputs.values()]
    writing.check_writable((out, kinds.SWEEP), inputs=inputs, force=force)
    if out.exists() and not out.is_file():
        raise InputError(f"--out must be a file, to resume from; {out} is not")
    plot = plot or out.with_suffix(".png")
    if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot must end in .png, .svg or .pdf, not {plot.name}")
    results = Results(out, plan.runs, resume=not fresh)
    outputs = (results.partial, kinds.SWEEP), (plot, kinds.PLOT), (report, kinds.PAGE)
    writing.check_writable(*outputs, inputs=[*inputs, out], force=force)
    total, reused = len(plan.runs), len(results)
    if reused:
        terminal.note(f"{reused:,} of {total:,} runs are already done (--fresh repeats them).")

    if remaining := results.remaining():
        outcomes = (
            workers.on_cluster(remaining, plan.inputs, scheduler)
            if scheduler
            else workers.on_cores(remaining, plan.inputs, jobs or _cores())
        )
        try:
            with terminal.progress("Sweeping", total) as update, closing(outcomes):
                update(reused)
                for done, (row, has_result) in enumerate(outcomes, reused + 1):
                    results.add(row, has_result)
                    update(done)
        except BaseException as error:
            results.save()
            if results and isinstance(error, KeyboardInterrupt):
                terminal.note(
                    f"{len(results):,} of {total:,} runs are kept; run it again to go on."
                )
            raise
    results.finish()

    from motewise_host.sweep.measures import summarise

    rows = results.rows()
    faults = [row["error"] for row in rows if row["error"]]
    if not results:
        raise JobError(f"no run gave a result: {faults[0]}")
    summary = summarise(plan.file, rows)
    summary.write_plot(plot)
    if report:
        summary.write_report(report, total)
    if as_json:
        counts = {"runs": total, "reused": reused, "failed": len(faults)}
        terminal.print_json(counts | {"out": out, "plot": plot})
    else:
        terminal.print_table(*summary.table(), left=len(summary.keys))
        terminal.say(f"Medians over the seeds. Every run is in {out}, and the plot in {plot}.")
    if len(results) < total:
        raise JobError(f"{total - len(results):,} runs gave no result; see `error` in {out}")
    if faults:
        terminal.note(f"{len(faults):,} of {total:,} runs fell short; see `error` in {out}.")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
