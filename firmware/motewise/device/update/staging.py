"""Writes an update beside what runs, and checks it.

These are steps, and no generator, so that the code makes way for other overlays between them.
"""

from __future__ import annotations

import os
from binascii import crc32
from collections.abc import Callable
from io import BytesIO

from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.device.update.guard import STAGED, exists
from motewise.device.update.messages import DEFLATED, RECORD_HEADER, REMOVE, WINDOW_BITS
from motewise.device.update.storage import (
    INVENTORY,
    PIECE,
    SECRETS,
    TREE,
    content_of,
    load,
    require_intact,
    require_room,
    write_json,
)

_SPANS_AT = const(22)


@seldom
def begin_staging(order: bytes) -> list[tuple[int, int]]:
    """Returns where in the stream its records start and end."""
    if int.from_bytes(order[1:5], "big") <= load(SECRETS).get("counter", 0):
        raise ValueError("it has had a later update")
    if not (exists("update_guard.mpy") and b"update_guard" in content_of("boot.py")):
        raise ValueError("its guard is gone, and it needs motewise flash")
    os.mkdir(STAGED)
    os.mkdir(STAGED + TREE[:-1])
    spans = []
    for at in range(_SPANS_AT, _SPANS_AT + 6 * order[_SPANS_AT - 1], 6):
        start = int.from_bytes(order[at : at + 3], "big")
        spans.append((start, start + int.from_bytes(order[at + 3 : at + 6], "big")))
    return spans


@seldom
def stage_record(
    read: Callable[[int, int], bytes], at: int, path: str, gone: list[str]
) -> tuple[int, str]:
    """Returns where the next record starts, and this one's path."""
    header = read(at, RECORD_HEADER)
    size = int.from_bytes(header[1:], "big")
    at += RECORD_HEADER
    if header[0]:
        path = read(at, header[0]).decode()
        at += header[0]
    if size == REMOVE:
        gone.append(path)
        return at, path
    end = at + size % DEFLATED
    if size < DEFLATED:
        _add(path, read, at, end)
    else:
        import deflate

        content = deflate.DeflateIO(BytesIO(read(at, end - at)), deflate.RAW, WINDOW_BITS).read()
        _add(path, lambda start, size: content[start : start + size], 0, len(content))
    return end, path


def _add(path: str, read: Callable[[int, int], bytes], start: int, end: int) -> None:
    """To a staged file, which is read back."""
    folder = STAGED + TREE
    for name in path.split("/")[:-1]:
        if not exists(folder + name):
            os.mkdir(folder + name)
        folder += name + "/"
    path = STAGED + TREE + path
    before = os.stat(path)[6] if exists(path) else 0
    written = 0
    with open(path, "ab") as file:
        for at in range(start, end, PIECE):
            piece = read(at, min(PIECE, end - at))
            written = crc32(piece, written)
            file.write(piece)
    require_intact(path, before, written)


@seldom
def end_staging(order: bytes, path: str, gone: list[str]) -> None:
    """With the records that the order itself holds."""
    at = _SPANS_AT + 6 * order[_SPANS_AT - 1]
    while at < len(order):
        at, path = stage_record(lambda start, size: order[start : start + size], at, path, gone)
    listed = load(STAGED + TREE + INVENTORY).get("files")
    if listed:
        gone.extend([each for each in load(INVENTORY).get("files", ()) if each not in listed])
    # The counter and the key hold even if the update goes back. A password may be the mistake.
    secrets, changes = load(SECRETS), load(STAGED + TREE + SECRETS)
    secrets["counter"] = int.from_bytes(order[1:5], "big")
    secrets["key"] = changes.get("key", secrets["key"])
    write_json(STAGED + "/key", secrets)
    secrets.update(changes)
    write_json(STAGED + TREE + SECRETS, secrets)
    require_room()
