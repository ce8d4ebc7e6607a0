"""`motewise identify`, `relearn`, `accept` and `snooze`: orders for one mote."""

import math
from dataclasses import dataclass
from typing import Annotated

import typer

from motewise_host.cli import fleet_options, options
from motewise_host.cli.program import command
from motewise_host.text import terminal, units
from motewise_sim.errors import InputError, JobError


@dataclass(frozen=True, kw_only=True)
class Order(fleet_options.Ports):
    config: fleet_options.Config = None
    wait: Annotated[
        float, options.duration_option(help="How long to wait for the mote to confirm.")
    ] = 60
    as_json: options.Json = False


Mote = Annotated[str, typer.Argument(metavar="MOTE", help="A mote's name or id.")]


@command("Example: motewise identify north-bench")
def identify(mote: Mote, order: Order) -> None:
    """Blink a mote's LED, over the radio if need be. It works while `monitor` runs."""
    _give("identify", mote, order, "is blinking")


@command("Example: motewise relearn north-bench")
def relearn(mote: Mote, order: Order) -> None:
    """Make a mote that was moved or repaired forget its history, over the radio if need be. It
    works while `monitor` runs."""
    _give("relearn", mote, order, "has forgotten its history, and is learning")


@command("Example: motewise accept north-bench")
def accept(mote: Mote, order: Order) -> None:
    """Say that an alarm was fine: what the mote reads now becomes normal too, and it keeps the rest
    of what it knows. A limit, and a sensor that gives no value, stay alarms."""
    _give("accept", mote, order, "now takes what it reads for normal too; its limits still hold")


@command("Example: motewise snooze north-bench --for 2h")
def snooze(
    mote: Mote,
    length: Annotated[float, options.duration_option("How long, up to 7d.", "--for")],
    order: Order,
) -> None:
    """Send no notifications of a mote's learned alarms for a while. Limits and sensor faults still
    tell, and so does an alarm that is still on at the end."""
    from motewise.notes import MAX_SNOOZE_S

    if length > MAX_SNOOZE_S:
        raise InputError("--for can be at most 7d; for a lasting change, use `motewise accept`")
    seconds = math.ceil(length)
    done = f"is snoozed for {units.period(1000 * seconds)}; limits and sensor faults still tell"
    _give(f"snooze {seconds}", mote, order, done)


def _give(name: str, mote: str, order: Order, done: str) -> None:
    """`done` completes a sentence that starts with the mote's name."""
    from motewise_host.config import fleet_file
    from motewise_host.monitor import orders

    fleet = fleet_file.read_if_any(order.config)
    sleeps = fleet is not None and fleet.settings(mote).get("power") == "battery"
    wait = min(order.wait, 5) if sleeps else order.wait
    with terminal.progress(f"Waiting for {mote}"):
        outcome = orders.give(name, mote, fleet, order.patterns, wait)
    if order.as_json:
        terminal.print_json(outcome)
    elif outcome.confirmed:
        terminal.say(f"{mote} {done}.")
    if not outcome.confirmed and sleeps:
        terminal.note(f"Sent. {mote} sleeps, and will get it when it next uses its radio.")
    elif not outcome.confirmed:
        raise JobError(f"{mote} did not confirm in {wait:g} s; it may be off or out of range")
