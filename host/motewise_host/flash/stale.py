"""Which parts of what a mote runs are not what fleet.toml and this motewise would give it."""

import zlib

from motewise_host.boards import linked
from motewise_host.config import hardware
from motewise_host.config.fleet_file import Fleet
from motewise_host.flash import payload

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


def advice(stale: set[str]) -> str:
    return "motewise push --firmware" if "firmware" in stale else "motewise push"


def _mark(content: bytes) -> str:
    return f"{zlib.crc32(content) >> 16:04x}"
