"""motewise rekey"""

from dataclasses import replace
from functools import partial

import typer

from motewise_host.cli import fleet_options, options
from motewise_host.text import terminal


def register(app: typer.Typer) -> None:
    @app.command(epilog="Example: motewise rekey --port '/dev/ttyUSB*'")
    @options.grouped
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
        from motewise_host.cli import flashing
        from motewise_host.config import key
        from motewise_host.flash.job import Job, Wishes

        fleet = flashing.checked_fleet(config)
        path = fleet.key_path
        keys = key.Secrets(key.fresh_key())
        if path.exists():
            keys = replace(key.read(path), key=keys.key)
        else:
            # With no key there is nothing to lose, and the user may need the file for a password.
            key.write(path, keys.key)
        flashing.require_wifi(fleet, keys)
        confirm = partial(fleet_options.confirm, yes=yes)
        job = Job(fleet, flashing.choose_ports(ports.patterns, confirm), Wishes(confirm))
        job.run(keys, before_writing=lambda: key.write(path, keys.key))

        changed = key.read(path).key == keys.key
        done = {target.name for target in job.targets if target.booted}
        motes = job.fleet.file.motes
        left = [name for name in motes if changed and motes[name].chip and name not in done]
        terminal.note(f"{path} has a new key." if changed else "The key is unchanged.")
        if left:
            terminal.note(f"Attach these and run `motewise flash`, not rekey: {', '.join(left)}")
        flashing.conclude(job, as_json, changed=changed, remaining=left)
