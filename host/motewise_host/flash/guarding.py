"""What `flash` does for updates by radio: it installs their guard, and clears up after them."""

from motewise_host.boards.bundle import GUARD
from motewise_host.flash import payload
from motewise_host.flash.agent import Files

BOOT_LINE = f"""\
if "motewise.trial" in __import__("os").listdir(): __import__("{GUARD}").boot()  # motewise push
""".encode()
LEFTOVERS = ("motewise.new", "motewise.trial", "motewise.push", "motewise.head")


def boot_file(files: Files, given: bytes | None) -> bytes:
    """The guard's line goes before the user's own boot.py, or else before the board's."""
    rest = files.head(payload.BOOT_FILE, -1) if given is None else given
    return BOOT_LINE + rest.replace(BOOT_LINE, b"")


def pushed(files: Files) -> dict[str, str]:
    """The digests of the files that an update has written, which the ledger does not have."""
    if not files.stored(payload.SECRETS_FILE, "counter"):
        return {}
    ours = [payload.CONFIG_FILE, payload.SECRETS_FILE, payload.INVENTORY_FILE, *files.bundles()]
    listed = files.stored(payload.INVENTORY_FILE, "files")
    return files.digests(ours) | (listed if isinstance(listed, dict) else {})
