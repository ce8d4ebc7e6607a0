"""A new key for the attached boards, where it cannot go by radio."""

from collections.abc import Callable
from dataclasses import replace

from motewise_host.config import key
from motewise_host.config.fleet_file import Fleet
from motewise_host.flash import preflight, view
from motewise_host.flash.job import Job, Wishes
from motewise_host.text import terminal


def by_cable(
    fleet: Fleet,
    old: key.Secrets | None,
    revoked: list[str],
    patterns: list[str],
    confirm: Callable[[str], bool],
    as_json: bool,
) -> None:
    path, fresh = fleet.key_path, key.fresh_key()
    if not old:  # there is nothing to lose, and the user may need the file for a password
        key.write(path, fresh)
    keys = preflight.keys_with_owner(fleet)
    keys = replace(keys, key=fresh)
    wishes = Wishes(confirm, left_out=[chip.lower() for chip in revoked])
    job = Job(fleet, preflight.choose_ports(patterns, confirm), wishes)
    job.run(keys, before_writing=lambda: key.write(path, fresh, revoked))

    changed = key.read(path).key == fresh
    done = {target.name for target in job.targets if target.booted}
    motes = job.fleet.file.motes.items()
    kept = [name for name, mote in motes if mote.chip and mote.chip not in revoked]
    left = [name for name in kept if changed and name not in done]
    terminal.note(f"{path} has a new key." if changed else "The key is unchanged.")
    if left:
        terminal.note(f"Attach these and run `motewise flash`, not rekey: {', '.join(left)}")
    view.conclude(job.fleet, job.targets, as_json, changed=changed, remaining=left)
