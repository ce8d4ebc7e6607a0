"""`motewise sim`: simulated motes summarise their readings and agree on classes."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from motewise_host.cli import options
from motewise_host.cli.sim_options import FaultOptions, SimOptions
from motewise_host.text import terminal
from motewise_sim.errors import InputError, JobError

if TYPE_CHECKING:
    from motewise_sim.simulation import Simulation

_EPILOG = """\b
Examples:
  motewise sim --report demo.html
  motewise sim log.csv --mote-column node --features temperature,humidity -k 4 --loss 0.2
"""


def register(app: typer.Typer) -> None:
    app.command(epilog=_EPILOG)(sim)


@options.grouped
def sim(
    network: SimOptions,
    faults: FaultOptions,
    data: options.TableOptions,
    battery: Annotated[float, options.text_option("P", "Share of motes that sleep.")] = 0,
    seal: Annotated[
        bool, typer.Option("--seal", help="Really seal frames; their size is counted either way.")
    ] = False,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Simulate motes that gossip their way to one set of classes.

    Each mote summarises its rows of DATA, and the network runs until all agree. Without DATA, a
    field of motes watches a fire.
    """
    weather = faults.keywords()
    network.check()
    terminal.check_writable(report, inputs=network.inputs(data))
    result = _simulate(network, data, weather | {"seal": seal, "battery": battery})

    from motewise_host.reports import sim_text

    for note in sim_text.notes(result):
        terminal.note(note)
    if as_json:
        terminal.print_json(result.summary())
    else:
        sim_text.print_result(result)
    if report:
        with terminal.progress("Drawing the report"):
            from motewise_host.reports.sim_page import sim_page

            sim_page(result, data.data or []).write(report)
        terminal.note(f"Wrote {report}.")
    if not result.converged:
        raise JobError(
            f"the motes did not agree within {terminal.counted(result.rounds, 'round')}"
            f" (seed {network.seed}); --max-rounds gives them longer"
        )


def _simulate(
    network: SimOptions, data: options.TableOptions, keywords: dict[str, Any]
) -> "Simulation":
    import dataclasses

    from motewise_sim.simulation import simulate

    table = None
    readings: dict[Any, Any] | None
    if data.data:
        table = network.read(data)
        readings = _numbered(table.by_mote())
    elif given := [name for name, value in vars(data).items() if value and name != "encoding"]:
        raise InputError(f"--{given[0].replace('_', '-')} describes DATA, and none is given")
    else:
        readings = _fire(network)
    keywords |= network.keywords(table)
    if readings and not table:
        from motewise_sim.fire import FEATURES

        keywords["features"] = FEATURES

    terminal.announce_compiling()
    with terminal.progress("Summarising") as update:
        result = simulate(
            readings,
            motes=network.motes,
            progress=lambda at, share: update(share, total=1, label=f"Gossiping, round {at:,}"),
            **keywords,
        )
    if not table:
        return result
    table.report()  # only now, so that bad input gets its one line and no more
    return dataclasses.replace(result, skipped=result.skipped + table.skipped)


def _numbered(by_name: dict[str, Any]) -> dict[Any, Any]:
    """Motes that are all numbers stay numbers in the JSON."""
    if all(name.isdecimal() and len(name) < 16 and name == str(int(name)) for name in by_name):
        return {int(name): readings for name, readings in by_name.items()}
    return by_name


def _fire(network: SimOptions) -> dict[Any, Any] | None:
    """The built-in scenario's readings, if the user's own files say which motes there are."""
    from motewise_sim import fire, topology

    names = network.named_motes[: network.motes]
    if not names:
        return None
    if len(names) < (network.motes or 0):
        source = network.positions or network.links
        raise InputError(f"--motes is {network.motes:,}, but {source} names {len(names):,}")
    site, kept = topology.connect(
        names, network.topology, network.link_list, network.position_map, network.seed
    )
    readings = dict(zip(kept, fire.readings(site.positions, network.seed), strict=True))
    return _numbered({name: readings.get(index, []) for index, name in enumerate(names)})
