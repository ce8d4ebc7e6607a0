"""What a mote does at its orders and on leaving a push. Meanwhile this code is not in the heap."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from hashlib import sha256
from struct import unpack

from motewise.base.clock import NEVER, ROUND
from motewise.base.overlay import seldom
from motewise.device.console import cause_of
from motewise.device.node import Node
from motewise.device.update.guard import STAGED
from motewise.device.update.messages import (
    ENDED,
    FAILED,
    IDLE,
    KEEP,
    ON_TRIAL,
    READY,
    REST,
    STAGE,
    SWITCH,
    SWITCH_FORMAT,
)
from motewise.device.update.spool import HEAD, LIVE, SPOOL, read_spool
from motewise.device.update.spreader import Spreader
from motewise.device.update.staging import begin_staging, end_staging, stage_record
from motewise.device.update.storage import PIECE, wipe, write_file
from motewise.device.update.switching import switch, write_plan
from motewise.verdict.layout import DUE, SINCE_TICK_S, TICK_S


@seldom
def obey(
    node: Node, spreader: Spreader, order: bytes, state: int, staged_at: int
) -> Generator[int, None, tuple[int, str] | None]:
    """Returns the state that the order leads to, if any, and the reason for a failure."""
    try:
        if state == ON_TRIAL:
            if order[0] == KEEP:
                getattr(__import__("update_guard"), "confirm")()  # noqa: B009
                state = IDLE
                yield from wipe(STAGED)
                return IDLE, ""
        elif order[0] == STAGE:
            yield from _stage(order)
            return READY, ""
        elif order[0] == SWITCH and state == READY:
            _, stage_at, rounds, trial_ms = unpack(SWITCH_FORMAT, order)
            if stage_at == staged_at:
                spreader.urgent = True
                spreader.stir()
                yield rounds * ROUND
                node.save_now()
                switch(node, trial_ms)
        elif order[0] == REST:
            spreader.beat, spreader.is_leaving = ENDED, True
    except (OSError, ValueError) as error:
        if state != ON_TRIAL:
            spreader.urgent = False
            yield from wipe(STAGED)
            return FAILED, cause_of(error)
    return None


def _stage(order: bytes) -> Iterator[int]:
    yield from wipe(STAGED)
    spans, digest, path = begin_staging(order), sha256(), ""
    for start, end in spans:
        for at in range(start, end, PIECE):
            digest.update(read_spool(at, min(PIECE, end - at)))
            yield 1
    if digest.digest()[:16] != order[5:21]:
        raise ValueError("the update was altered on its way")
    gone: list[str] = []
    for at, end in spans:
        while at < end:
            at, path = stage_record(read_spool, at, path, gone)
            yield 1
    end_staging(order, path, gone)
    write_plan(gone)


@seldom
def leave(node: Node, spreader: Spreader, name: bytes, timers: range) -> Iterator[int]:
    """The stream stays in flash unless it has ended, since its host may come back."""
    station, judge = node.mote.station, node.mote.judge()
    spreader.stalled = True
    if spreader.beat == ENDED and not spreader.is_leaving:
        spreader.urgent = True
        yield 5 * ROUND
    for slot in timers[:-1]:
        station.clock.deadlines[slot] = NEVER
    station.update = lambda *_: None
    yield from wipe(STAGED)
    yield from wipe(SPOOL if spreader.beat == ENDED else LIVE)
    write_file(HEAD, name + spreader.beat.to_bytes(2, "big"))
    if judge.state[SINCE_TICK_S] >= TICK_S:
        judge.state[DUE] |= judge.put_off
    station.update, station.is_cramped, judge.put_off = None, False, 0
    for slot in timers:
        station.clock.actions[slot] = int  # so that nothing keeps the updater in the heap
    yield NEVER
