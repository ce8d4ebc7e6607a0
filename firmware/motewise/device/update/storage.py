"""The files that an update reads and writes, and the few ways in which it does."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import Any

from motewise.base.kernel import const
from motewise.device.update.guard import exists

INVENTORY = "motewise.own"  # the user's files that the host has put here
SECRETS = "motewise.key"
TREE = "/new/"  # in the update's folder, each file is at its path on the board
PIECE = const(256)  # bytes at a time, as a full heap has no larger gaps
_SPARE_BYTES = const(65536)  # for checkpoints, and for the copies of them that a switch makes


def require_room() -> None:
    system = os.statvfs(".")
    if system[0] * system[3] < _SPARE_BYTES:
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


def content_of(path: str) -> bytes:
    if not exists(path):
        return b""
    with open(path, "rb") as file:
        return file.read()


def load(path: str) -> dict[str, Any]:
    return json.loads(content_of(path) or b"{}")
