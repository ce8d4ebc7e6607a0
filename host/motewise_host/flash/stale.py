"""Which parts of what a mote runs are not what fleet.toml and this motewise would give it."""

import hashlib
import json
import zlib
from contextlib import suppress

from motewise_host.boards import linked
from motewise_host.config import hardware
from motewise_host.config.fleet_file import Fleet
from motewise_host.flash import payload
from motewise_host.text import wording
from motewise_host.text.writing import output_file
from motewise_sim.unix_port import cache_folder

PARTS = ("settings", "files", "firmware")


def expected(fleet: Fleet) -> dict[str, str]:
    """What each mote, by its id, should give as `runs`: four hex digits for each of PARTS."""
    inventory = payload.program_files(payload.user_files(fleet))[payload.INVENTORY_FILE]
    shared = _mark(inventory) + linked.bundle_id()[:4]
    return {
        mote: _mark(b"".join(payload.config_parts(hardware.setup(fleet, name)))) + shared
        for mote, name in fleet.names().items()
    }


def parts(runs: str, wanted: str) -> list[str]:
    """A firmware that does not say what it runs is not this one."""
    if len(runs) != len(wanted):
        return ["firmware"]
    return [part for n, part in enumerate(PARTS) if runs[4 * n :][:4] != wanted[4 * n :][:4]]


def in_words(stale: dict[str, list[str]]) -> list[str]:
    """A sentence for each part that is stale on any of these motes."""
    names = {part: [name for name in stale if part in stale[name]] for part in PARTS}
    return [
        f"Stale {part} on {wording.listing(names[part])}; run `motewise push"
        f"{' --firmware' * (part == 'firmware')}`."
        for part in PARTS
        if names[part]
    ]


def recall(fleet: Fleet, seen: dict[str, str]) -> dict[str, list[str]]:
    """Remember what these motes run, and give the stale parts of all that this computer has seen.

    A flash cannot wait for the radio, so that is all it can know of the boards that it leaves out.
    """
    folder = hashlib.sha256(bytes(fleet.path.resolve())).hexdigest()[:16]
    path = cache_folder() / "runs" / f"{folder}.json"
    with suppress(OSError, ValueError):
        seen = json.loads(path.read_bytes()) | seen
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        with output_file(path) as file:
            json.dump(seen, file)
    names, wanted = fleet.names(), expected(fleet)
    found = {names[mote]: parts(seen[mote], wanted[mote]) for mote in names if mote in seen}
    return {name: stale for name, stale in found.items() if stale}


def _mark(content: bytes) -> str:
    return f"{zlib.crc32(content) >> 16:04x}"
