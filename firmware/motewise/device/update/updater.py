"""One mote's part in a push: it follows the stream, obeys its own orders, and reports.

All of this is one overlay, which the station holds for as long as the push lasts. In a small heap,
jobs and ticks wait meanwhile. For a tick the mote leaves, and joins again at the host's next beat.
"""

from __future__ import annotations

from collections.abc import Iterator
from struct import pack, unpack_from

from motewise.base.clock import ROUND, Timer
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.device.console import cause_of
from motewise.device.node import Node
from motewise.device.update.messages import (
    CHUNK_BYTES,
    ENDED,
    ENTRY_HEADER,
    FAILED,
    IDLE,
    ON_TRIAL,
    PROGRESS_CHUNKS,
    PUSH_BYTES,
    PUSH_FORMAT,
    SALT_BYTES,
    STATE_FORMAT,
    from_cable,
    order_nonce,
    report_nonce,
)
from motewise.device.update.obeying import leave, obey
from motewise.device.update.spool import read_spool
from motewise.device.update.spreader import Spreader
from motewise.device.update.uplink import Uplink
from motewise.verdict.layout import SINCE_TICK_S, TICK_S
from motewise.wire.ccm import TAG_BYTES, Ccm
from motewise.wire.kinds import CHUNK, HELLO, PUSH, REPORTS, REPORTS_RECEIPT, WANT

_SILENCE = const(120 * ROUND)  # without a new beat, and half a minute more: the host has gone
_LONGEST_ORDER = const(2048)
_LONGEST_FACTS = const(196)  # that fit a frame


@seldom
def follow(
    node: Node, head: bytes, held: int, secret: bytes, facts: bytes, why: str, trial_ms: int
) -> None:
    """`trial_ms` is 0 unless this boot is an update's trial."""
    node.mote.station.update = Updater(node, head, held, secret, facts, why, trial_ms).hear


class Updater:
    def __init__(
        self,
        node: Node,
        head: bytes,
        held: int,
        secret: bytes,
        facts: bytes,
        why: str,
        trial_ms: int,
    ) -> None:
        self._node = node
        self._station = station = node.mote.station
        self._name = name = head[:8]
        self._cipher = Ccm(secret)
        self._facts = facts
        self._trial_ms = trial_ms
        self._enter(ON_TRIAL if trial_ms else IDLE, 0, why)
        clock = station.clock
        first = len(clock.actions)
        self._uplink = Uplink(station)
        self._spreader = Spreader(node.mote, self._uplink, name, head[8] << 8 | head[9], held)
        work = self._work()
        timer = Timer(clock, lambda: timer.after(next(work)))
        timer.after(0)
        self._timers = range(first, len(clock.actions))

    def _enter(self, state: int, order_at: int, why: str = "") -> None:
        self._state, self._order_at, self._why = state, order_at, why
        self._owes_report = True

    def hear(self, sender: bytes, message: bytes) -> bool:
        message = message if sender else from_cable(message)
        if len(message) < 6 or sender == self._station.address:
            return False
        kind, spreader = message[0], self._spreader
        if kind == PUSH and len(message) >= PUSH_BYTES:
            _, name, beat, hops, held, _ = unpack_from(PUSH_FORMAT, message)
            if name == self._name:
                spreader.on_advert(sender, beat, hops, held)
            elif name > self._name or not sender:
                spreader.is_leaving = True
        elif kind == REPORTS:
            self._uplink.on_reports(sender, message)
        elif kind == REPORTS_RECEIPT:
            self._uplink.on_receipt(message)
        elif kind == HELLO and self._node.mote.member:
            for _ in range(3):  # its radio is on for a moment only
                spreader.introduce(sender, message[1:9])
        elif message[1:5] == self._name[4:] and len(message) >= 9:
            if kind == WANT:
                spreader.on_want(message)
            elif kind == CHUNK:
                try:
                    spreader.on_chunk(sender, message)
                except OSError as error:
                    spreader.stalled = True
                    self._enter(FAILED, 0, cause_of(error))
        return kind >= PUSH

    def _work(self) -> Iterator[int]:
        mote, station, spreader = self._node.mote, self._station, self._spreader
        clock = station.clock
        at = 0
        beat, beat_at, told = spreader.beat, clock.now, spreader.held // PROGRESS_CHUNKS
        while spreader.beat != ENDED and not spreader.is_leaving:
            if spreader.beat != beat:
                self._owes_report |= spreader.beat >> 8 != beat >> 8
                beat, beat_at = spreader.beat, clock.now
            if self._state == ON_TRIAL:
                if clock.uptime_ms > self._trial_ms:
                    raise RuntimeError("the owner did not confirm that it was heard")
            elif clock.now > beat_at + _SILENCE + clock.span(30000):
                break
            # Not once it is ready, lest it miss a switch; nor a battery mote, which would sleep.
            owes_tick = station.is_cramped and mote.judge().state[SINCE_TICK_S] >= TICK_S
            if owes_tick and self._state == IDLE and mote.member:
                break
            if spreader.held // PROGRESS_CHUNKS != told:
                told = spreader.held // PROGRESS_CHUNKS
                self._uplink.carry(pack(">B4sH", 6, station.id, spreader.held))

            left = spreader.held * CHUNK_BYTES - at - ENTRY_HEADER
            header = read_spool(at, ENTRY_HEADER) if left >= 0 else b""
            size = int.from_bytes(header[4:], "big")
            if not header or size > left:
                self._report()
                yield ROUND // 4
                continue
            yield 1  # not after the order: a mote that is told to rest must not advertise the end
            if header[:4] == station.id and size <= _LONGEST_ORDER:
                yield from self._obey(at, read_spool(at + ENTRY_HEADER, size))
            at += ENTRY_HEADER + size
        yield from leave(self._node, spreader, self._name, self._timers)

    def _report(self) -> None:
        if self._owes_report:
            self._owes_report = False
            station = self._station
            head = station.id + station.address + pack(">I", station.clock.uptime_ms & 0xFFFFFFFF)
            state = pack(STATE_FORMAT, self._state, self._order_at)
            facts = (state + self._facts + self._why.encode())[:_LONGEST_FACTS]
            report = head + self._cipher.seal(report_nonce(self._name, head), self._name, facts)
            self._uplink.carry(bytes((len(report),)) + report)

    def _obey(self, at: int, sealed: bytes) -> Iterator[int]:
        if len(sealed) <= SALT_BYTES + TAG_BYTES:
            self._owes_report = True
            return
        nonce = order_nonce(self._name, at, sealed)
        order = self._cipher.open(nonce, self._station.address, sealed[SALT_BYTES:])
        if not order:
            return
        outcome = yield from obey(self._node, self._spreader, order, self._state, self._order_at)
        if outcome:
            self._enter(outcome[0], at, outcome[1])
            self._report()
