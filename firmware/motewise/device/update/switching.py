"""Hands a staged update to the guard, in one step."""

from __future__ import annotations

import json
import os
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
    load,
    write_file,
)

_GRACE_MS = const(30000)  # the guard waits longer than the firmware, which knows a better reason


@seldom
def switch(node: Node, gone: list[str], trial_ms: int) -> None:
    """The trial gets copies of the checkpoints, so going back loses nothing that it converts."""
    for path in CHECKPOINT_PATH % 0, CHECKPOINT_PATH % 1:
        if exists(path):
            with open(path, "rb") as old, open(STAGED + TREE + path, "wb") as new:
                while piece := old.read(PIECE):
                    new.write(piece)
                    node.watchdog.feed()
    coming = list(_topmost(""))
    going = [path for path in gone + coming if exists(path)]
    moves = [(path, "%s/%d" % (TRIAL, number)) for number, path in enumerate(going)]
    plan = {
        "version": 1,
        "lasting": [(SECRETS, TRIAL + "/revoked"), (TRIAL + "/key", SECRETS)],
        "moves": moves + [(TRIAL + TREE + path, path) for path in coming],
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
    for name in os.listdir((STAGED + TREE + folder)[:-1]):
        path = folder + name
        if is_folder(path) and is_folder(STAGED + TREE + path):
            yield from _topmost(path + "/")
        else:
            yield path


def faults_of(node: Node) -> list[str]:
    return [fault for sensor in node.sensors if (fault := getattr(sensor, "cause", ""))]


def why_it_went_back() -> str:
    said = content_of(ERROR_FILE)
    return said[len(WENT_BACK) :].decode() if said.startswith(WENT_BACK.encode()) else ""
