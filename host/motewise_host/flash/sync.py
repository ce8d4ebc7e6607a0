"""Brings a board's files up to date, and knows which of them are ours to replace.

The board keeps a ledger of the digests of what we wrote. New digests enter it before their files
are written, so that after an interruption at any point every file of ours is still known as ours.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass

from motewise_host.flash.agent import Files
from motewise_host.flash.payload import digest
from motewise_sim.errors import JobError

LEDGER = "motewise.files"
LEDGER_VERSION = 1


@dataclass(frozen=True)
class Plan:
    wanted: dict[str, bytes]
    ours: dict[str, str]  # digests of the files on the board that we wrote
    changed: list[str]
    foreign: list[str]  # those of `changed` that someone else wrote or edited
    stale: list[str]

    @property
    def bytes_to_copy(self) -> int:
        return sum(len(self.wanted[path]) for path in self.changed)


def plan(files: Files, wanted: dict[str, bytes], also_ours: dict[str, str]) -> Plan:
    ledger = _read_ledger(files)
    for path, known in also_ours.items():
        ledger.setdefault(path, []).append(known)
    present = files.digests(wanted.keys() | ledger.keys())
    ours = {path: found for path, found in present.items() if found in ledger.get(path, ())}
    changed = [path for path, content in wanted.items() if present.get(path) != digest(content)]
    foreign = [path for path in changed if path in present and path not in ours]
    made = Plan(wanted, ours, changed, foreign, sorted(ours.keys() - wanted.keys()))
    _require_room(files, made)
    return made


def apply(files: Files, plan: Plan, sent: Callable[[int], None]) -> list[str]:
    """Returns the names under which foreign files were kept."""
    digests = {path: digest(content) for path, content in plan.wanted.items()}
    if digests == plan.ours:
        return []
    _write_ledger(files, plan.ours, digests)
    kept = [files.set_aside(path) for path in plan.foreign]
    for path in plan.changed:
        files.write(path, plan.wanted[path], digests[path], sent)
    for path in plan.stale:  # last, so that until the new firmware is whole, the old one is
        files.remove(path)
    return kept


def _read_ledger(files: Files) -> dict[str, list[str]]:
    version = files.stored(LEDGER, "version")
    if version not in (None, LEDGER_VERSION):
        raise JobError("a newer motewise flashed this board; upgrade motewise")
    ledger = files.stored(LEDGER, "files")
    if not isinstance(ledger, dict):
        return {}
    return {path: known for path, known in ledger.items() if isinstance(known, list)}


def _write_ledger(files: Files, *generations: dict[str, str]) -> None:
    paths = sorted({path for generation in generations for path in generation})
    known = {path: sorted({g[path] for g in generations if path in g}) for path in paths}
    content = json.dumps({"version": LEDGER_VERSION, "files": known}).encode()
    files.write(LEDGER, content, digest(content), lambda _: None)


def _require_room(files: Files, plan: Plan) -> None:
    """A file that is replaced is there twice for a moment."""
    free, block = files.free_bytes()
    sizes = {path: -(-len(plan.wanted[path]) // block) * block for path in plan.changed}
    new = sum(size for path, size in sizes.items() if path not in plan.ours)
    replaced = [size for path, size in sizes.items() if path in plan.ours]
    if (needed := new + max(replaced, default=0)) > free:
        raise JobError(
            f"the board has {free // 1024} kB of flash free, and needs {needed // 1024}; "
            "remove some of your files from it"
        )
