"""Hands a staged update to the guard, in one step."""

from __future__ import annotations

import json
import os
from binascii import crc32
from collections.abc import Iterator

import machine

from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.device.checkpoint import CHECKPOINT_PATH
from motewise.device.node import Node
from motewise.device.update.guard import ERROR_FILE, STAGED, TRIAL, WENT_BACK, exists
from motewise.device.update.storage import (
    PIECE,
    SECRETS,
    TREE,
    content_of,
    is_folder,
    require_intact,
    write_file,
    write_json,
)

_GRACE_MS = const(30000)  # the guard waits longer than the firmware, which knows a better reason


@seldom
def write_plan(gone: list[str]) -> None:
    """A line at a time, and before the mote is ready, so that the switch itself needs little."""
    for slot in range(2):
        write_file(STAGED + TREE + CHECKPOINT_PATH % slot, b"")
    written = 0
    with open(STAGED + "/plan", "wb") as file:
        for move in _moves(gone):
            line = (json.dumps(move) + "\n").encode()
            written = crc32(line, written)
            file.write(line)
    require_intact(STAGED + "/plan", 0, written)


def _moves(gone: list[str]) -> Iterator[tuple[str, str]]:
    yield SECRETS, TRIAL + "/revoked"
    yield TRIAL + "/key", SECRETS
    for number, path in enumerate(gone):
        yield path, "%s/gone%d" % (TRIAL, number)
    for number, path in enumerate(_topmost("")):
        yield path, "%s/old%d" % (TRIAL, number)
        yield TRIAL + TREE + path, path


def _topmost(folder: str) -> Iterator[str]:
    """The staged files, but a folder whole if the board has none of its name."""
    for name in os.listdir((STAGED + TREE + folder)[:-1]):
        path = folder + name
        if is_folder(path) and is_folder(STAGED + TREE + path):
            yield from _topmost(path + "/")
        else:
            yield path


@seldom
def switch(node: Node, trial_ms: int) -> None:
    """The trial gets copies of the checkpoints, so going back loses nothing that it converts."""
    for path in CHECKPOINT_PATH % 0, CHECKPOINT_PATH % 1:
        if exists(path):
            with open(path, "rb") as old, open(STAGED + TREE + path, "wb") as new:
                while piece := old.read(PIECE):
                    new.write(piece)
                    node.watchdog.feed()
    terms = {"version": 1, "lasting": 2, "faults": len(faults_of(node))}
    write_json(STAGED + "/terms", terms | {"trial_ms": trial_ms, "limit_ms": trial_ms + _GRACE_MS})
    if why_it_went_back():
        os.remove(ERROR_FILE)
    os.rename(STAGED, TRIAL)
    machine.reset()


def faults_of(node: Node) -> list[str]:
    return [fault for sensor in node.sensors if (fault := getattr(sensor, "cause", ""))]


def why_it_went_back() -> str:
    said = content_of(ERROR_FILE)
    return said[len(WENT_BACK) :].decode() if said.startswith(WENT_BACK.encode()) else ""
