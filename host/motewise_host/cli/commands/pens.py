"""`motewise pens`: DBSCAN by simulated peers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from motewise_host.cli import options
from motewise_host.cli.options import text_option
from motewise_host.cli.outputs import Force
from motewise_host.cli.program import command
from motewise_host.text import kinds, terminal, writing
from motewise_host.text.wording import counted
from motewise_sim.errors import InputError

if TYPE_CHECKING:
    from motewise_sim.peers import PensResult


@command("Example: motewise pens data.csv --eps 8 --min-points 15 --peers 64 --labels out.txt")
@terminal.outliving_its_readers()
def pens(
    table: options.TableOptions,
    eps: Annotated[
        float, text_option("E", "Neighbours are up to this far apart, in DATA's units.")
    ],
    min_points: Annotated[
        int, text_option("T", "A core point has this many neighbours, itself included.")
    ],
    peers: Annotated[int, text_option("N", "How many peers share the work.")] = 16,
    labels: Annotated[
        Path | None, text_option("OUT", "Write each row's cluster here; -1 is noise.")
    ] = None,
    boundary: Annotated[
        Literal["push", "query", "index"],
        Option(help="How a peer learns the points around its zone."),
    ] = "push",
    topology: options.Topology = None,
    loss: Annotated[float, text_option("P", "Chance that a frame is lost, up to 0.5.")] = 0.0,
    duplicate: Annotated[float, text_option("P", "Chance that a frame arrives twice.")] = 0.0,
    leave: Annotated[
        int, text_option("N", "Peers that leave again, handing over their zones.")
    ] = 0,
    max_points: Annotated[
        int | None, text_option("N", "Fail if a peer must hold more points, as a board would.")
    ] = None,
    seal: Annotated[
        bool, Option("--seal", help="Encrypt each frame for real; its bytes always count.")
    ] = False,
    *,
    limits: options.RangeOptions,
    seed: options.Seed = 0,
    runtime: options.Runtime = "cpython",
    report: options.Report = None,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Find clusters of any shape with peers and no centre, exactly as DBSCAN would."""
    outputs = (labels, kinds.LABELS), (report, kinds.PAGE)
    writing.check_writable(*outputs, inputs=[*(table.data or ()), limits.config], force=force)

    import numpy as np

    from motewise_host.tables.table import read_table
    from motewise_sim import peers as simulator

    valid = limits.read()
    data = read_table(table.picking(valid.configured))
    valid.codes(data.values, data.features)
    data.values = valid.blank(data.values, data.features)
    usable = data.complete
    if not usable.any():
        raise InputError("no row has every feature, within its range")
    values = data.values[usable]
    terminal.announce_compiling()
    with terminal.progress("PENS", peers) as update:
        result = simulator.pens(
            values,
            eps,
            min_points,
            peers,
            boundary=boundary,
            loss=loss,
            duplicate=duplicate,
            topology=topology,
            leave=leave,
            max_points=max_points,
            seed=seed,
            seal=seal,
            runtime=runtime,
            progress=lambda phase, members: update(members, label=f"PENS: {phase}"),
        )
    data.report()  # only now, so that bad input gets its one line and no more
    valid.report()
    valid.report_codes("Those rows are clustered too; --missing={code:g} leaves them out.")

    if labels:
        by_row = np.full(data.rows, -1)
        by_row[usable] = result.labels
        with writing.output_file(labels) as file:
            file.write("\n".join(map(str, by_row.tolist())) + "\n")
        kinds.remember_labels(labels)
    if report:
        from motewise_host.reports.pens_page import pens_page

        pens_page(result, values, data.features, eps, min_points).write(report)
    if as_json:
        read = {"points": len(values), "skipped": data.skipped, "features": data.features}
        terminal.print_json(result.summary() | read)
    else:
        _describe(result)


def _describe(result: "PensResult") -> None:
    load = result.load
    terminal.say(
        f"{counted(result.clusters, 'cluster')} and {counted(result.noise, 'noise point')}"
        f" in {counted(len(result.labels), 'row')}, on {counted(result.peers, 'peer')}."
    )
    terminal.say(
        f"Points in a zone: {load['mean_points']:,g} on average, {load['max_points']:,} at most"
        f" ({load['max_held']:,} with those around it)."
    )
    terminal.say()
    terminal.print_table(["Phase", "Messages", "Frames", "Bytes"], result.traffic(), left=1)
    if result.peers > 1:
        terminal.say()
        terminal.print_table(["Load", "Busiest peer", "One central site"], result.busiest(), left=1)
