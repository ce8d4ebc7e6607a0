"""The mote's state in flash. Two files take turns, so a power cut can spoil only the newer.

    0       4        5         9
    CRC-32  version  sequence  the mote's own bytes

Nothing here counts on the file system to rename or to write atomically. stored.py reads them.
"""

from __future__ import annotations

from binascii import crc32
from collections.abc import Generator

from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.base.saved import Piece

CHECKPOINT_VERSION = const(1)
CHECKPOINT_PATH = "motewise.state%d"
_PART_WORDS = const(512)  # at most one erase of a flash sector per step


@seldom
def write_checkpoint(sequence: int, pieces: list[Piece]) -> Generator[int, None, bool]:
    """Straight from the pieces, with no copy. False if they changed meanwhile: the file is void."""
    prefix = bytes((CHECKPOINT_VERSION,)) + sequence.to_bytes(4, "big")
    crc = written = crc32(prefix)
    for piece in pieces:
        crc = crc32(piece, crc)
    with open(CHECKPOINT_PATH % (sequence % 2), "wb") as file:
        file.write(crc.to_bytes(4, "big") + prefix)
        for piece in pieces:
            for start in range(0, len(piece), _PART_WORDS):
                part = memoryview(piece)[start : start + _PART_WORDS]
                file.write(part)
                written = crc32(part, written)
                yield 0
    return written == crc
