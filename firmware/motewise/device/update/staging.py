"""Writes an update beside what runs, and hands it to the guard in one step."""

from __future__ import annotations

import json
import os
from binascii import crc32
from collections.abc import Callable, Generator, Iterator
from hashlib import sha256
from typing import Any

import machine

from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.device.checkpoint import CHECKPOINT_PATH
from motewise.device.node import Node
from motewise.device.update.guard import ERROR_FILE, STAGED, TRIAL, WENT_BACK, exists
from motewise.device.update.messages import RECORD_HEADER, REMOVE
from motewise.device.update.spool import is_folder, read_spool, require_room, wipe, write_file

INVENTORY = "motewise.own"  # the user's files that the host has put here
SECRETS = "motewise.key"
_TREE = "/new/"  # in the update's folder, each file is at its path on the board
_PIECE = const(512)
_SPANS_AT = const(22)
_GRACE_MS = const(30000)  # the guard waits longer than the firmware, which knows a better reason


@seldom
def stage(order: bytes) -> Generator[int, None, list[str]]:
    """Returns the paths that are to go."""
    counter = int.from_bytes(order[1:5], "big")
    secrets = load(SECRETS)
    if counter <= secrets.get("counter", 0):
        raise ValueError("it has had a later update")
    if not (exists("update_guard.mpy") and b"update_guard" in content_of("boot.py")):
        raise ValueError("its guard is gone, and it needs motewise flash")
    own_at = _SPANS_AT + 6 * order[_SPANS_AT - 1]
    numbers = [int.from_bytes(order[at : at + 3], "big") for at in range(_SPANS_AT, own_at, 3)]
    spans = [(numbers[i], numbers[i] + numbers[i + 1]) for i in range(0, len(numbers), 2)]
    digest = sha256()
    for start, end in spans:
        for at in range(start, end, _PIECE):
            digest.update(read_spool(at, min(_PIECE, end - at)))
            yield 1
    if digest.digest()[:16] != order[5 : _SPANS_AT - 1]:
        raise ValueError("the update was altered on its way")

    yield from wipe(STAGED)
    os.mkdir(STAGED)
    os.mkdir(STAGED + _TREE[:-1])
    gone: list[str] = []
    path = ""
    for start, end in spans:
        path = yield from _unpack(read_spool, start, end, path, gone)
    yield from _unpack(lambda at, size: order[at : at + size], own_at, len(order), path, gone)

    listed = load(STAGED + _TREE + INVENTORY).get("files")
    if listed:
        gone += [path for path in load(INVENTORY).get("files", ()) if path not in listed]
    # The counter and the key hold even if the update goes back. A password may be the mistake.
    changes = load(STAGED + _TREE + SECRETS)
    secrets["counter"] = counter
    secrets["key"] = changes.get("key", secrets["key"])
    write_file(STAGED + "/key", json.dumps(secrets).encode())
    secrets.update(changes)
    write_file(STAGED + _TREE + SECRETS, json.dumps(secrets).encode())
    require_room()
    return gone


def _unpack(
    read: Callable[[int, int], bytes], at: int, end: int, path: str, gone: list[str]
) -> Generator[int, None, str]:
    while at < end:
        header = read(at, RECORD_HEADER)
        size = int.from_bytes(header[1:], "big")
        at += RECORD_HEADER
        if header[0]:
            path = read(at, header[0]).decode()
            at += header[0]
        if size == REMOVE:
            gone.append(path)
        else:
            yield from _add(path, read, at, at + size)
            at += size
    return path


def _add(path: str, read: Callable[[int, int], bytes], start: int, end: int) -> Iterator[int]:
    """To a staged file, which is read back."""
    folder = STAGED + _TREE
    for name in path.split("/")[:-1]:
        if not exists(folder + name):
            os.mkdir(folder + name)
        folder += name + "/"
    path = STAGED + _TREE + path
    before = os.stat(path)[6] if exists(path) else 0
    written = found = 0
    with open(path, "ab") as file:
        for at in range(start, end, _PIECE):
            piece = read(at, min(_PIECE, end - at))
            written = crc32(piece, written)
            file.write(piece)
            yield 1
    with open(path, "rb") as file:
        file.seek(before)
        while piece := file.read(_PIECE):
            found = crc32(piece, found)
            yield 1
    if found != written:
        raise OSError("a file did not read back as written")


@seldom
def switch(node: Node, gone: list[str], trial_ms: int) -> None:
    """The trial gets copies of the checkpoints, so going back loses nothing that it converts."""
    node.save_now()
    for path in CHECKPOINT_PATH % 0, CHECKPOINT_PATH % 1:
        if exists(path):
            with open(path, "rb") as old, open(STAGED + _TREE + path, "wb") as new:
                while piece := old.read(_PIECE):
                    new.write(piece)
                    node.watchdog.feed()
    coming = list(_topmost(""))
    going = [path for path in gone + coming if exists(path)]
    moves = [(path, "%s/%d" % (TRIAL, number)) for number, path in enumerate(going)]
    plan = {
        "version": 1,
        "lasting": [(SECRETS, TRIAL + "/revoked"), (TRIAL + "/key", SECRETS)],
        "moves": moves + [(TRIAL + _TREE + path, path) for path in coming],
        "trial_ms": trial_ms,
        "limit_ms": trial_ms + _GRACE_MS,
        "faults": len(faults_of(node)),
    }
    write_file(STAGED + "/plan", json.dumps(plan).encode())
    if load(STAGED + "/plan").get("trial_ms") != trial_ms:
        raise OSError("the plan did not read back")
    if why_it_went_back():
        os.remove(ERROR_FILE)
    os.rename(STAGED, TRIAL)
    machine.reset()


def _topmost(folder: str) -> Iterator[str]:
    """The staged files, but a folder whole if the board has none of its name."""
    for name in os.listdir((STAGED + _TREE + folder)[:-1]):
        path = folder + name
        if is_folder(path) and is_folder(STAGED + _TREE + path):
            yield from _topmost(path + "/")
        else:
            yield path


def faults_of(node: Node) -> list[str]:
    return [fault for sensor in node.sensors if (fault := getattr(sensor, "cause", ""))]


def why_it_went_back() -> str:
    said = content_of(ERROR_FILE)
    return said[len(WENT_BACK) :].decode() if said.startswith(WENT_BACK.encode()) else ""


def content_of(path: str) -> bytes:
    if not exists(path):
        return b""
    with open(path, "rb") as file:
        return file.read()


def load(path: str) -> dict[str, Any]:
    return json.loads(content_of(path) or b"{}")
