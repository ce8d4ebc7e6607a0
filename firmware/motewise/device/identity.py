"""How a board's ids follow from its chip. The host tool uses this too."""

from hashlib import sha256


def mote_id(chip_id: bytes) -> bytes:
    """Hashed, because chips of one batch differ in only a few bits."""
    return sha256(chip_id).digest()[:4]
