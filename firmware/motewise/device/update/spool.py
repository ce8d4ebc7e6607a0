"""The stream in flash, where it outlasts a reset: a few files that are only ever added to."""

from __future__ import annotations

import os

from motewise.base.kernel import const
from motewise.device.update.guard import exists
from motewise.device.update.messages import CHUNK_BYTES, PAGE_CHUNKS
from motewise.device.update.storage import require_room

SPOOL = "motewise.push"
HEAD = "motewise.head"  # the stream's name and its last beat
LIVE = "motewise.push/live"  # while this exists, a boot takes the stream up again
_SEGMENT = "motewise.push/%d"
_SEGMENT_BYTES = const(8 * PAGE_CHUNKS * CHUNK_BYTES)  # four blocks of littlefs


def read_spool(at: int, size: int) -> bytes:
    with open(_SEGMENT % (at // _SEGMENT_BYTES), "rb") as file:
        file.seek(at % _SEGMENT_BYTES)
        data = file.read(size)
    return data + read_spool(at + len(data), size - len(data)) if 0 < len(data) < size else data


def add_to_spool(held: int, chunks: list[bytes]) -> None:
    at = held * CHUNK_BYTES
    if not at % _SEGMENT_BYTES:
        require_room()
    with open(_SEGMENT % (at // _SEGMENT_BYTES), "ab") as file:
        for chunk in chunks:
            file.write(chunk)


def chunks_held() -> int:
    """A file that a power cut has torn is fetched again."""
    size = 0
    while exists(path := _SEGMENT % (size // _SEGMENT_BYTES)):
        length = os.stat(path)[6]
        if length % CHUNK_BYTES:
            os.remove(path)
            break
        size += length
        if length < _SEGMENT_BYTES:
            break
    return size // CHUNK_BYTES
