"""`motewise flash` and `motewise rekey`: write to attached boards."""

import re
from dataclasses import replace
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
    from motewise_host.config import doubts, key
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
    keys = key.read(fleet.key_path)
    preflight.require_wifi(fleet, keys)
    confirm = partial(terminal.confirm, yes=yes)
    chosen = preflight.choose_ports(ports.patterns, confirm)
    if name and len(chosen) > 1:
        raise InputError(f"--name is for one board, not {len(chosen)}; give its --port")
    job = Job(fleet, chosen, Wishes(confirm, image, reinstall, name))
    job.run(keys)
    view.conclude(job.targets, as_json)


@command("Example: motewise rekey --port '/dev/ttyUSB*'")
def rekey(
    ports: fleet_options.Ports,
    config: fleet_options.Config = None,
    yes: fleet_options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Give the fleet a new key. The motes keep their summaries.

    The key goes by cable only, since whoever has the old one can read the radio. Boards that
    are not attached now get it from `motewise flash`, and until then hear only one another.
    """
    from motewise_host.config import key
    from motewise_host.flash import preflight, view
    from motewise_host.flash.job import Job, Wishes

    fleet = preflight.checked_fleet(config)
    path = fleet.key_path
    keys = key.Secrets(key.fresh_key())
    if path.exists():
        keys = replace(key.read(path), key=keys.key)
    else:
        # With no key there is nothing to lose, and the user may need the file for a password.
        key.write(path, keys.key)
    preflight.require_wifi(fleet, keys)
    confirm = partial(terminal.confirm, yes=yes)
    job = Job(fleet, preflight.choose_ports(ports.patterns, confirm), Wishes(confirm))
    job.run(keys, before_writing=lambda: key.write(path, keys.key))

    changed = key.read(path).key == keys.key
    done = {target.name for target in job.targets if target.booted}
    motes = job.fleet.file.motes
    left = [name for name in motes if changed and motes[name].chip and name not in done]
    terminal.note(f"{path} has a new key." if changed else "The key is unchanged.")
    if left:
        terminal.note(f"Attach these and run `motewise flash`, not rekey: {', '.join(left)}")
    view.conclude(job.targets, as_json, changed=changed, remaining=left)
