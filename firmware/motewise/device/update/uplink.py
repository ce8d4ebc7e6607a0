"""Reports on their way to the host, acknowledged hop by hop. The host asks again for any it lacks.

They do not go with status records: a battery mote needs them between visits, a mote that has just
switched needs them before it has an epoch, and they must take no place that an alarm could use.
"""

from __future__ import annotations

from motewise.base.clock import ROUND, Timer
from motewise.base.kernel import const
from motewise.device.update.messages import LEAF, LOST, checksum, send
from motewise.wire.frames import MAX_MESSAGE
from motewise.wire.kinds import REPORTS, REPORTS_RECEIPT
from motewise.wire.station import Station

_MAX_QUEUE = const(4)  # messages; past it, neighbours keep theirs and ask again
_MAX_SEEN = const(8)
_PATIENCE = const(12)  # unanswered tries, before another way is taken


class Uplink:
    def __init__(self, station: Station) -> None:
        self.hops = LOST
        self._station = station
        self._parent = b""
        self._shunned: bytes | None = None  # its link may work one way only
        self._queue: list[bytes] = []
        self._seen: list[bytes] = []
        self._misses = 0
        self._timer = Timer(station.clock, self._pass_on)

    def on_way(self, sender: bytes, hops: int) -> bool:
        """A neighbour is that far from the host. Returns whether we have moved."""
        before = self.hops
        hops = hops + 1 if hops + 1 < LEAF else LOST
        if sender == self._shunned:
            if before == LOST:  # the next time, it is better than none
                self._shunned = None
        elif sender == self._parent or hops < before:
            self._parent, self.hops = sender, hops
        return self.hops != before

    def carry(self, reports: bytes) -> None:
        queue = self._queue
        if len(queue) > bool(self._misses) and len(queue[-1]) + len(reports) <= MAX_MESSAGE:
            queue[-1] += reports
        else:
            queue.append(bytes((REPORTS,)) + reports)
        if len(queue) > _MAX_QUEUE + 1:  # only our own get so far
            queue.pop()
        self._timer.within(ROUND // 4, ROUND // 4)

    def _pass_on(self) -> None:
        if self._misses > _PATIENCE:
            self._shunned, self.hops, self._misses = self._parent, LOST, 1
        if self._queue:
            self._timer.after(ROUND // 8, ROUND // 4)
            if self.hops != LOST and not self._station.crowded():
                self._misses += 1
                send(self._station, self._parent, self._queue[0])

    def on_reports(self, sender: bytes, message: bytes) -> None:
        mark = checksum(message)
        if mark not in self._seen and len(self._queue) < _MAX_QUEUE:
            self._seen = self._seen[1 - _MAX_SEEN :] + [mark]
            self.carry(message[1:])
        if self._station.may_answer():
            taken = bytes((mark in self._seen,))
            send(self._station, sender, bytes((REPORTS_RECEIPT,)) + mark + taken)

    def on_receipt(self, message: bytes) -> None:
        if self._queue and message[1:5] == checksum(self._queue[0]):
            self._misses = 1
            if message[5:] == b"\x01":
                self._misses = 0
                self._queue.pop(0)
                self._timer.after(ROUND // 50)
