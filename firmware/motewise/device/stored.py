"""Finds the checkpoint to boot from, and reads it in small pieces."""

from __future__ import annotations

from binascii import crc32

from motewise.base.kernel import const
from motewise.device.checkpoint import CHECKPOINT_PATH, CHECKPOINT_VERSION

_HEADER_BYTES = const(9)
_PIECE_BYTES = const(256)


class Stored:
    """The newest checkpoint that is whole. Its slices are the mote's bytes; it is empty if none."""

    def __init__(self, folder: str = "") -> None:
        self.sequence = self._length = 0
        for slot in range(2):
            try:
                self._consider(folder + CHECKPOINT_PATH % slot)
            except OSError:
                pass

    def _consider(self, path: str) -> None:
        with open(path, "rb") as file:
            header = file.read(_HEADER_BYTES)
            crc, length = crc32(header[4:]), 0
            while piece := file.read(_PIECE_BYTES):
                crc = crc32(piece, crc)
                length += len(piece)
        sequence = int.from_bytes(header[5:], "big")
        whole = header[:5] == crc.to_bytes(4, "big") + bytes((CHECKPOINT_VERSION,))
        if whole and sequence > self.sequence:
            self.sequence, self._path, self._length = sequence, path, length

    def later_journal(self, folder: str) -> bytes | None:
        """That of a trial which went back, if its features were ours. See `Mote.pieces`."""
        later = Stored(folder)
        ahead = later.sequence - self.sequence
        if ahead <= 0 or not self or later[:5] != self[:5]:
            return None
        self.sequence += ahead + ahead % 2  # so the next checkpoint outdates it, in the other file
        return later[17 : 9 + int.from_bytes(later[5:9], "big")]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, span: slice) -> bytes:
        start = span.start or 0
        with open(self._path, "rb") as file:
            file.seek(_HEADER_BYTES + start)
            return file.read(min(span.stop or self._length, self._length) - start)
