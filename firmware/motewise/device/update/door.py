"""Decides whether a mote joins a push, and gathers what it has to tell the host."""

from __future__ import annotations

import gc
import os
import sys
from binascii import crc32
from collections.abc import Iterator
from struct import pack

from motewise import BUNDLE
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.device.node import Node
from motewise.device.update.guard import STAGED, TRIAL, exists
from motewise.device.update.messages import (
    CHUNK_BYTES,
    ENDED,
    FACTS_FORMAT,
    MAX_FILE_MARKS,
    PUSH_BYTES,
    air_mark,
    features_mark,
    file_mark,
    from_cable,
)
from motewise.device.update.spool import HEAD, LIVE, SPOOL, chunks_held
from motewise.device.update.storage import (
    INVENTORY,
    SECRETS,
    content_of,
    load,
    room,
    wipe,
    write_file,
)
from motewise.device.update.switching import faults_of, why_it_went_back
from motewise.device.update.updater import follow
from motewise.site import NO_EPOCH
from motewise.verdict.layout import DUE_TICK
from motewise.wire.frames import WIRE_VERSION
from motewise.wire.kinds import PUSH

_VISIT_MS = const(5000)
_ROOMY_BYTES = const(32768)  # for the updater, and beside it a tick or a read-out


@seldom
def knock(node: Node, sender: bytes, message: bytes) -> bool:
    """An advert counts only if its label shows that it is no recording."""
    message = message if sender else from_cable(message)
    if len(message) < PUSH_BYTES or message[0] != PUSH:
        return False
    if not node.readings or node.mote.judge().busy:
        return False
    head, label = message[1:11], message[14:PUSH_BYTES]
    member = node.mote.member
    if member:
        fresh = label == member.epochs.current != NO_EPOCH
    else:  # the challenge of its own hello
        age = node.mote.station.clock.uptime_ms - int.from_bytes(label[:4], "big")
        fresh = age & 0xFFFFFFFF < _VISIT_MS and label[4:] == node.mote.station.id
    last = content_of(HEAD)
    is_known = last[:8] == head[:8]
    if (sender and not fresh) or (is_known and head <= last) or head[8] << 8 | head[9] == ENDED:
        return False
    try:
        if not is_known:
            _wipe_now(node, SPOOL)
        if not exists(SPOOL):
            os.mkdir(SPOOL)
        write_file(HEAD, head)
        write_file(LIVE, b"")
    except OSError:  # the host will name it as not heard
        return False
    _begin(node, head)
    return True


@seldom
def resume(node: Node) -> Iterator[int]:
    """The task that takes a push up again after a reset."""
    while not node.readings or node.mote.station.jobs:
        yield 100
    if not node.mote.station.update:
        _begin(node, (content_of(HEAD) + bytes(10))[:10])


def _wipe_now(node: Node, path: str) -> None:
    for _ in wipe(path):
        node.watchdog.feed()


def _begin(node: Node, head: bytes) -> None:
    terms = load(TRIAL + "/terms") if exists(TRIAL + "/tried") else {}
    faults = faults_of(node)
    if terms and len(faults) > terms["faults"]:
        raise RuntimeError("sensor " + "; ".join(faults))
    _wipe_now(node, STAGED)  # what a reset has left would count against the room
    held = chunks_held()
    secrets = load(SECRETS)
    config = node.mote.config
    links = load("motewise.json").get("device", {}).get("links", ())
    files = sorted(load(INVENTORY).get("files", {}).items())[:MAX_FILE_MARKS]
    facts = pack(
        FACTS_FORMAT,
        secrets.get("counter", 0),
        crc32(content_of("motewise.json")),
        crc32(content_of(INVENTORY)),
        crc32(secrets.get("key", "").encode()),
        crc32(secrets.get("wifi_password", "").encode()),
        air_mark(config.fingerprint, links),
        features_mark(config),
        bytes.fromhex(BUNDLE),
        exists("lib/motewise_%s.pack" % BUNDLE),
        sys.implementation._mpy & 0xFFFF,
        WIRE_VERSION,
        config.round_ms,
        max(0, min((room() + held * CHUNK_BYTES) >> 10, 0xFFFF)),
        len(files),
    )
    facts += b"".join([file_mark(*each) for each in files])
    # With no secret of its own it still passes the stream on, and no order can be for it.
    secret = bytes.fromhex(secrets.get("secret", "")) or os.urandom(16)
    why = why_it_went_back()
    gc.collect()  # so that what stays for the whole push fills gaps, and splits no large block
    if gc.mem_free() < _ROOMY_BYTES:  # type: ignore[attr-defined]
        node.mote.station.is_cramped, node.mote.judge().put_off = True, DUE_TICK
    follow(node, head, held, secret, facts, why, terms.get("trial_ms", 0))
