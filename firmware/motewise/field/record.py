"""A mote's status record, as it travels to a host."""

from __future__ import annotations

from struct import calcsize, pack, unpack
from typing import TYPE_CHECKING, Any

from motewise.base.grid import GRID_TOP, MISSING
from motewise.base.kernel import const

if TYPE_CHECKING:
    from motewise.mote import Mote

RECORDS = const(17)  # kind, batch[2], then records, each after a byte of hops left
RECEIPT = const(18)  # kind, batch[2], the receiver's hops to a host
MAX_HOPS = const(250)

# id, boot, serial; why, class + 1, verdict, score, alarm, battery in mV, uptime in s, link in %,
# failed visits; then a grid coordinate for each feature
_FORMAT = ">4s4sIBHBIBHIBB"
KEY_BYTES = const(12)

# Why a record is sent
ROUTINE = const(0)
ALARM = const(1)
_REASONS = ("routine", "alarm", "identify", "relearn")  # the last two confirm a command


def size(dims: int) -> int:
    return calcsize(_FORMAT) + 2 * dims


def is_routine(record: bytes) -> bool:
    return record[KEY_BYTES] == ROUTINE


class Recorder:
    def __init__(self, mote: Mote) -> None:
        self.boot = mote.address
        self.serial = 0
        self._mote = mote

    def make(self, why: int, failed_visits: int = 0) -> bytes:
        mote = self._mote
        judge = mote.judge
        self.serial += 1
        link = 100 * mote.pacer.replies // mote.pacer.tries if mote.pacer.tries else 100
        point = mote.point or [MISSING] * mote.config.dims
        head = pack(
            _FORMAT,
            *(mote.id, self.boot, self.serial, why),
            *(judge.class_id + 1 & 0xFFFF, judge.verdict, judge.score, judge.alarm),
            *(min(mote.battery_mv, 0xFFFF), mote.clock.uptime_ms // 1000),
            *(min(link, 100), min(failed_visits, 255)),
        )
        return head + b"".join([axis.to_bytes(2, "big") for axis in point])


def describe(record: bytes, mote: Mote) -> dict[str, Any]:
    """The fields of a `status` event."""
    from motewise.verdict import VERDICTS

    config = mote.config
    at = calcsize(_FORMAT)
    name, boot, serial, why, class_id, verdict, score, alarm, battery, uptime, link, failed = (
        unpack(_FORMAT, record[:at])
    )
    point = unpack(">%dH" % config.dims, record[at:])
    return {
        "from": name.hex(),
        "boot": boot.hex(),
        "seq": serial,
        "why": _REASONS[why % len(_REASONS)],
        "values": {
            config.names[axis]: config.grid.value(axis, at) if at <= GRID_TOP else None
            for axis, at in enumerate(point)
        },
        "class": class_id - 1 if class_id else None,
        "verdict": VERDICTS[verdict % len(VERDICTS)],
        "score": score,
        "alarm": alarm & 1,
        "battery_mv": battery or None,
        "uptime_s": uptime,
        "link": link,
        "failed_visits": failed,
    }
