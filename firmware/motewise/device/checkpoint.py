"""The mote's state in flash. Two files take turns, so a power cut can spoil only the newer.

    0       4        5         9
    CRC-32  version  sequence  the mote's own bytes

Nothing here counts on the file system to rename or to write atomically. stored.py reads them.
"""

from __future__ import annotations

from array import array
from binascii import crc32
from collections.abc import Generator

from motewise.base.kernel import const

CHECKPOINT_VERSION = const(1)
CHECKPOINT_PATH = "motewise.state%d"
_PIECE_WORDS = const(512)  # at most one erase of a flash sector per step


def write_checkpoint(sequence: int, head: bytes, words: array[int]) -> Generator[int, None, bool]:
    """Straight from `words`, with no copy. False if they changed meanwhile: the file is void."""
    prefix = bytes((CHECKPOINT_VERSION,)) + sequence.to_bytes(4, "big")
    written = crc32(head, crc32(prefix))
    crc = crc32(words, written)
    with open(CHECKPOINT_PATH % (sequence % 2), "wb") as file:
        file.write(crc.to_bytes(4, "big") + prefix)
        file.write(head)
        for start in range(0, len(words), _PIECE_WORDS):
            yield 0
            piece = memoryview(words)[start : start + _PIECE_WORDS]
            file.write(piece)
            written = crc32(piece, written)
        yield 0
    return written == crc
