"""`motewise sim`: simulated motes summarise their readings and agree on classes."""

import dataclasses
from typing import TYPE_CHECKING, Any

from motewise_host.cli import options
from motewise_host.cli.outputs import Force
from motewise_host.cli.program import command
from motewise_host.cli.sim_options import FaultOptions, MoteOptions, SimOptions
from motewise_host.tables.cells import numbered
from motewise_host.text import kinds, terminal, wording, writing
from motewise_sim.errors import InputError, JobError

if TYPE_CHECKING:
    from motewise_sim.simulation import Simulation

_EXAMPLES = """\b
Examples:
  motewise sim --report demo.html
  motewise sim log.csv --mote-column node --features temperature,humidity -k 4 --loss 0.2
"""


@command(_EXAMPLES)
@terminal.outliving_its_readers()
def sim(
    network: SimOptions,
    faults: FaultOptions,
    data: options.TableOptions,
    kind: MoteOptions,
    report: options.Report = None,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Simulate motes that gossip their way to one set of classes.

    Each mote summarises its rows of DATA, and the network runs until all agree. Without DATA, a
    field of motes watches a fire.
    """
    weather = faults.keywords()
    network.check()
    writing.check_writable((report, kinds.PAGE), inputs=network.inputs(data), force=force)
    result = _simulate(network, data, weather | vars(kind))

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
            f"the motes did not agree within {wording.counted(result.rounds, 'round')}"
            f" (seed {network.seed}); --max-rounds gives them longer"
        )


def _simulate(
    network: SimOptions, data: options.TableOptions, keywords: dict[str, Any]
) -> "Simulation":
    from motewise_sim.fire import FEATURES
    from motewise_sim.simulation import simulate

    table = None
    readings: dict[Any, Any] | None
    if data.data:
        table = network.read(data)
        # A mote without a whole row is passed on too, so that the result names it.
        readings = _numbered(dict.fromkeys(table.owners()[0], ()) | table.by_mote())
    elif given := [name for name, value in vars(data).items() if value and name != "encoding"]:
        raise InputError(f"--{given[0].replace('_', '-')} describes DATA, and none is given")
    else:
        readings = _fire(network)
    keywords |= network.keywords(table)
    if readings and not table:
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
    return dict(zip(numbered(by_name), by_name.values(), strict=True))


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
