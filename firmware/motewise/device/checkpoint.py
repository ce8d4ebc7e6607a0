"""The mote's state in flash. Two files take turns, so a power cut can spoil only the newer.

    0       4        5         9
    CRC-32  version  sequence  the mote's own bytes

Nothing here counts on the file system to rename or to write atomically.
"""

from __future__ import annotations

from binascii import crc32
from collections.abc import Iterator

from motewise.base.kernel import const

_VERSION = b"\x01"
_PATH = "motewise.state%d"
_PIECE = const(2048)  # at most one erase of a flash sector per step


class Checkpoints:
    def __init__(self) -> None:
        self.sequence = 0

    def load(self) -> bytes:
        """The newest state that is whole, or nothing."""
        state = b""
        for slot in range(2):
            try:
                with open(_PATH % slot, "rb") as file:
                    crc, head, body = file.read(4), file.read(5), file.read()
            except OSError:
                continue
            sequence = int.from_bytes(head[1:], "big")
            if head[:1] == _VERSION and crc == _crc(head, body) and sequence > self.sequence:
                self.sequence, state = sequence, body
        return state

    def write(self, state: bytes) -> Iterator[int]:
        sequence = self.sequence + 1
        head = _VERSION + sequence.to_bytes(4, "big")
        with open(_PATH % (sequence % 2), "wb") as file:
            file.write(_crc(head, state) + head)
            for start in range(0, len(state), _PIECE):
                yield 0
                file.write(memoryview(state)[start : start + _PIECE])
            yield 0
        self.sequence = sequence


def _crc(head: bytes, body: bytes) -> bytes:
    return crc32(body, crc32(head)).to_bytes(4, "big")
