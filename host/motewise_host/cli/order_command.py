"""The command line that `identify` and `relearn` share. Nothing heavy is imported here."""

from collections.abc import Callable
from typing import Annotated

import typer

from motewise_host.cli import fleet_options, options
from motewise_host.text import terminal
from motewise_sim.errors import JobError


def order_command(name: str, done: str) -> Callable[..., None]:
    """`done` completes a sentence that starts with the mote's name."""

    @options.grouped
    def command(
        mote: Annotated[str, typer.Argument(metavar="MOTE", help="A mote's name or id.")],
        ports: fleet_options.Ports,
        config: fleet_options.Config = None,
        wait: Annotated[
            float, options.duration_option(help="How long to wait for the mote to confirm.")
        ] = 60,
        as_json: options.Json = False,
    ) -> None:
        from motewise_host.monitor import orders

        fleet = fleet_options.fleet_if_any(config)
        own = fleet.file.motes.get(mote) if fleet else None
        sleeps = fleet is not None and (own and own.power or fleet.file.power) == "battery"
        with terminal.progress(f"Waiting for {mote}"):
            outcome = orders.give(
                name, mote, fleet, ports.patterns, min(wait, 5) if sleeps else wait
            )
        if as_json:
            terminal.print_json(outcome)
        elif outcome.confirmed:
            terminal.say(f"{mote} {done}.")
        if not outcome.confirmed and sleeps:
            terminal.note(f"Sent. {mote} sleeps, and will get it when it next uses its radio.")
        elif not outcome.confirmed:
            raise JobError(f"{mote} did not confirm in {wait:g} s; it may be off or out of range")

    return command
