"""`motewise push` and `motewise rekey`: change a whole fleet through one cable."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import typer

from motewise_host.cli import fleet_options, options
from motewise_host.cli.program import command
from motewise_host.text import terminal, wording
from motewise_sim.errors import InputError, JobError


@dataclass(frozen=True, kw_only=True)
class Change(fleet_options.Ports):
    config: fleet_options.Config = None
    wait: Annotated[
        float | None,
        options.duration_option(
            help="How long to wait for motes that are not heard. "
            "Default: about 60 rounds, and an epoch and a quarter for battery motes."
        ),
    ] = None
    yes: fleet_options.Yes = False
    as_json: options.Json = False


@command("Example: motewise push --firmware")
def push(
    change: Change,
    firmware: Annotated[
        bool, typer.Option("--firmware", help="Also bring the motes to this version's firmware.")
    ] = False,
) -> None:
    """Bring every mote to fleet.toml, by radio. It works while `monitor` runs.

    Only what differs is sent. A mote that does not start, or is not heard afterwards, goes back
    by itself. One that is off gets the change at the next push. If it is interrupted, run it again.
    """
    from motewise_host.config import doubts, key
    from motewise_host.flash import payload, preflight
    from motewise_host.push import job, view
    from motewise_host.push.goal import PARTS, Goal

    fleet = preflight.checked_fleet(change.config)
    for note in doubts.about(fleet):
        terminal.note(note)
    if payload.BOOT_FILE in payload.user_files(fleet):
        terminal.note("boot.py starts the guard of updates, so only `motewise flash` changes it.")
    keys = key.read(fleet.key_path)
    preflight.require_wifi(fleet, keys)
    goal = Goal(fleet, keys, [part for part in PARTS if firmware or part != "firmware"])
    wishes = job.Wishes(partial(terminal.confirm, yes=change.yes), change.wait)
    view.conclude(job.run(goal, change.patterns, wishes), change.as_json)


@command("Example: motewise rekey --leave-out gate")
def rekey(
    change: Change,
    leave_out: Annotated[
        list[str] | None,
        options.text_option("MOTE", "A lost or stolen board, which gets nothing (repeatable)."),
    ] = None,
    by_cable: Annotated[
        bool, typer.Option("--by-cable", help="Flash the attached boards, and use no radio.")
    ] = False,
) -> None:
    """Give the fleet a new key, by radio. The motes keep their summaries.

    Each board gets the key under a secret of its own, so whoever has the old key, or another
    board, learns nothing. With no fleet.key, or one from before `push`, it goes by cable.
    """
    from motewise_host.config import key
    from motewise_host.flash import preflight, rekeying
    from motewise_host.push import job, view
    from motewise_host.push.goal import Goal
    from motewise_host.text.writing import check_writable

    fleet = preflight.checked_fleet(change.config)
    flashed = {name: mote.chip for name, mote in fleet.file.motes.items() if mote.chip}
    left_out = list(dict.fromkeys(leave_out or ()))
    for name in left_out:
        if name not in flashed:
            raise InputError(f"there is no mote {name}; {wording.suggestion(name, list(flashed))}")
    revoked = [flashed[name] for name in left_out]
    path, confirm = fleet.key_path, partial(terminal.confirm, yes=change.yes)
    check_writable(path)
    old = key.read(path) if path.exists() else None
    if by_cable or not old or not old.owner or not flashed:
        rekeying.by_cable(fleet, old, revoked, change.patterns, confirm, change.as_json)
        return

    new = replace(old, key=key.fresh_key())
    wishes = job.Wishes(confirm, change.wait, left_out, lambda: key.write(path, new.key, revoked))
    campaign = job.run(Goal(fleet, new, ["key"], is_key_fresh=True), change.patterns, wishes)
    changed = key.read(path).key == new.key
    remaining = view.outcome(campaign)["pending"] if changed else []
    terminal.note(f"{path} has a new key." if changed else "The key is unchanged.")
    if remaining:
        terminal.note(f"Attach these and run `motewise push`, not rekey: {', '.join(remaining)}")
    view.conclude(campaign, change.as_json, changed=changed, remaining=remaining)
    if not changed:
        raise JobError("no mote was ready for a new key; --by-cable flashes it instead")
