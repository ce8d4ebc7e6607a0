"""`motewise birch`: cluster a table of any size in bounded memory."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from motewise_host.cli import options
from motewise_host.cli.options import size_option, text_option
from motewise_host.cli.outputs import Force
from motewise_host.cli.program import command
from motewise_host.text import kinds, terminal, writing

if TYPE_CHECKING:
    from motewise_sim.birch.streaming import StreamResult

_MOST_LINES = 30
_MOST_COLUMNS = 6


@command("Example: motewise birch data.csv -k 100 --memory 80k --labels out.txt")
@terminal.outliving_its_readers()
def birch(
    table: options.TableOptions,
    clusters: Annotated[
        int,
        Option(
            "-k",
            "--clusters",
            "--classes",
            metavar="K",
            min=1,
            max=10_000,
            help="How many clusters.",
        ),
    ],
    labels: Annotated[
        Path | None, text_option("OUT", "Write each row's cluster here; -1 is an outlier.")
    ] = None,
    memory: Annotated[
        int | None, size_option(help="The tree's budget, like 80k. Default: 2,000 entries.")
    ] = None,
    max_entries: Annotated[int | None, text_option("N", "Or its budget in entries.")] = None,
    threshold: Annotated[
        float, text_option("T", "The radius that entries start with, in DATA's units; it can rise.")
    ] = 0.0,
    threshold_on: Annotated[
        Literal["radius", "diameter"], Option(help="What the threshold limits.")
    ] = "radius",
    distance: Annotated[
        Literal["d0", "d1", "d2", "d3", "d4"],
        Option(case_sensitive=False, help="How a row finds its way down the tree."),
    ] = "d0",
    page_size: Annotated[
        int | None, size_option(help="Bytes per node. Default: 16 children.")
    ] = None,
    merge_refinement: Annotated[
        bool, Option("--merge-refinement", help="Merge the two closest nodes after each split.")
    ] = False,
    method: Annotated[
        Literal["kmeans", "ward", "complete"], Option(help="How the tree's entries are clustered.")
    ] = "kmeans",
    refine: Annotated[
        bool, Option(help="Move the centres to the means of their rows before labelling.")
    ] = True,
    outlier_radii: Annotated[
        float, text_option("R", "An outlier is over R radii from its centre; 0: none is.")
    ] = 6.0,
    *,
    limits: options.RangeOptions,
    report: options.Report = None,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Cluster a table with BIRCH, in bounded memory however many rows it has."""
    outputs = (labels, kinds.LABELS), (report, kinds.PAGE)
    writing.check_writable(*outputs, inputs=[*(table.data or ()), limits.config], force=force)

    from motewise_host.tables.table import TableStream

    valid = limits.read()
    stream = TableStream(table.picking(valid.configured))

    from motewise_sim.birch import Birch
    from motewise_sim.birch.streaming import cluster_stream

    model = Birch(
        clusters,
        memory=memory,
        max_entries=max_entries,
        threshold=threshold,
        threshold_on=threshold_on,
        distance=distance,
        page_size=page_size,
        merge_refinement=merge_refinement,
        method=method,
        refine=2 if refine else 0,
        outlier_radii=outlier_radii or None,
    )
    model.check(len(stream.features))
    terminal.announce_compiling()
    with (
        writing.output_file(labels) if labels else nullcontext() as file,
        terminal.progress("Reading", 1) as update,
    ):
        result = cluster_stream(
            model,
            valid.blank_codes(stream, stream.features),
            file,
            lambda stage, share: update(share or stream.share_read, label=stage),
        )
    if labels:
        kinds.remember_labels(labels)
    stream.report()
    valid.report()
    valid.report_codes("Those rows are skipped; a --range that holds it keeps them.")
    for warning in result.warnings:
        terminal.note(f"Warning: {warning}.")
    if report:
        from motewise_host.reports.birch_page import birch_page

        birch_page(result, stream.features).write(report)
    if as_json:
        terminal.print_json(result.summary() | {"features": stream.features})
    else:
        _describe(result, stream.features)


def _describe(result: "StreamResult", features: list[str]) -> None:
    terminal.say(result.headline)
    terminal.say(result.about_tree)
    terminal.say()
    header, rows = result.table(features, _MOST_LINES, _MOST_COLUMNS)
    terminal.print_table(header, rows)
    if len(rows) < len(result.sizes) or len(features) > _MOST_COLUMNS:
        terminal.say("This table is cut short; --json has every cluster and column.")
