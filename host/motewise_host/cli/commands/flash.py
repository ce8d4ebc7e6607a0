"""`motewise flash`: writes to attached boards."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from motewise_host.cli import fleet_options, options
from motewise_host.cli.program import command
from motewise_host.text import terminal
from motewise_sim.errors import InputError


@command("Example: motewise flash --port '/dev/ttyUSB*'")
def flash(
    ports: fleet_options.Ports,
    config: fleet_options.Config = None,
    image: Annotated[
        Path | None,
        options.text_option("FILE", "The MicroPython image to install, not the official one."),
    ] = None,
    reinstall: Annotated[
        bool, typer.Option("--reinstall", help="Install MicroPython even where there is one.")
    ] = False,
    name: Annotated[
        str | None,
        options.text_option("NAME", "Name one board; it may take over a dead one's.", "--name"),
    ] = None,
    yes: fleet_options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Put MicroPython, the firmware and the config on boards, all at once.

    Only what has changed is copied, and checkpoints and your own files stay. New boards are
    added to fleet.toml. If it is interrupted, run it again.
    """
    from motewise_host.config import doubts
    from motewise_host.config.schema import MOTE_NAME, MOTE_NAME_RULE
    from motewise_host.flash import preflight, view
    from motewise_host.flash.job import Job, Wishes

    if image and not image.is_file():
        raise InputError(f"--image: there is no file {image}")
    if name is not None and not re.fullmatch(MOTE_NAME, name):
        raise InputError(f"--name: {MOTE_NAME_RULE}")
    fleet = preflight.checked_fleet(config)
    for note in doubts.about(fleet):
        terminal.note(note)
    keys = preflight.keys_with_owner(fleet)
    confirm = partial(terminal.confirm, yes=yes)
    chosen = preflight.choose_ports(ports.patterns, confirm)
    if name and len(chosen) > 1:
        raise InputError(f"--name is for one board, not {len(chosen)}; give its --port")
    job = Job(fleet, chosen, Wishes(confirm, image, reinstall, name))
    job.run(keys)
    view.conclude(job.fleet, job.targets, as_json)
