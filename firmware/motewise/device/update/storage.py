"""The files that an update reads and writes, and the few ways in which it does."""

from __future__ import annotations

import json
import os
from binascii import crc32
from collections.abc import Iterator
from typing import Any

from motewise.base.kernel import const
from motewise.device.update.guard import exists

INVENTORY = "motewise.own"  # the user's files that the host has put here
SECRETS = "motewise.key"
TREE = "/new/"  # in the update's folder, each file is at its path on the board
PIECE = const(256)  # bytes at a time, as a full heap has no larger gaps
_SPARE_BYTES = const(40960)  # for checkpoints, and for the copies of them that a switch makes


def room() -> int:
    system = os.statvfs(".")
    return system[0] * system[3] - _SPARE_BYTES


def require_room() -> None:
    if room() < 0:
        raise OSError(28)  # ENOSPC, as the file system would


def is_folder(path: str) -> bool:
    return exists(path) and bool(os.stat(path)[0] & 0x4000)


def wipe(path: str) -> Iterator[int]:
    if is_folder(path):
        for name in os.listdir(path):
            yield from wipe(path + "/" + name)
        os.rmdir(path)
    elif exists(path):
        os.remove(path)
    yield 1


def write_file(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)


def write_json(path: str, value: dict[str, Any]) -> None:
    content = json.dumps(value).encode()
    write_file(path, content)
    require_intact(path, 0, crc32(content))


def require_intact(path: str, start: int, written: int) -> None:
    """From there on, the file must have that CRC."""
    found = 0
    with open(path, "rb") as file:
        file.seek(start)
        while piece := file.read(PIECE):
            found = crc32(piece, found)
    if found != written:
        raise OSError("a file did not read back as written")


def content_of(path: str) -> bytes:
    if not exists(path):
        return b""
    with open(path, "rb") as file:
        return file.read()


def load(path: str) -> dict[str, Any]:
    return json.loads(content_of(path) or b"{}")
