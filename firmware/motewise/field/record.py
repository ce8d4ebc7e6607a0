"""A mote's status record, as it travels to a host.

records   kind, batch[2], then records, each after a byte of hops left
receipt   kind, batch[2], the receiver's hops to a host, whether it is full
"""

from __future__ import annotations

from collections.abc import Callable
from struct import calcsize, pack, unpack
from typing import TYPE_CHECKING, Any

from motewise.base.config import Config
from motewise.base.grid import GRID_TOP
from motewise.base.kernel import const
from motewise.wire.station import Station

if TYPE_CHECKING:
    from motewise.verdict.judge import Judge

MAX_HOPS = const(250)

# id, boot, serial; why, class + 1, verdict, score, alarm, battery in mV, uptime in s, link in %,
# failed visits; then a grid coordinate for each feature
_FORMAT = ">4s4sIBHBIBHIBB"
KEY_BYTES = const(12)

# Why a record is sent
ROUTINE = const(0)
ALARM = const(1)
CONFIRMING = const(2)  # plus the number of the command that was carried out
COMMANDS = ("identify", "relearn")
_REASONS = ("routine", "alarm") + COMMANDS


def record_size(dims: int) -> int:
    return calcsize(_FORMAT) + 2 * dims


def is_routine(record: bytes) -> bool:
    return record[KEY_BYTES] == ROUTINE


class Recorder:
    def __init__(self, station: Station, judge: Callable[[], Judge]) -> None:
        self.boot = station.address
        self.serial = 0
        self._station = station
        self._judge = judge

    def make(self, why: int, failed_visits: int = 0) -> bytes:
        station = self._station
        judge = self._judge()
        self.serial += 1
        link = 100 * station.replies // station.tries if station.tries else 100
        head = pack(
            _FORMAT,
            *(station.id, self.boot, self.serial, why),
            *(judge.class_id + 1 & 0xFFFF, judge.verdict, judge.score, judge.alarm),
            *(min(station.battery_mv, 0xFFFF), station.clock.uptime_ms // 1000),
            *(min(link, 100), min(failed_visits, 255)),
        )
        return head + b"".join([axis.to_bytes(2, "big") for axis in judge.point])


def describe(record: bytes, config: Config) -> dict[str, Any]:
    """The fields of a `status` event."""
    from motewise.verdict.judge import VERDICTS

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
