"""A mote's status record, as it travels to a host.

    records   kind, batch[2], then records, each after a byte of hops left
    receipt   kind, batch[2], the receiver's hops to a host, whether it is full

A record is a head, the key and coordinate of each of the mote's features, and then either one
cause that has begun or ended, with its predictors, or else the causes that are on.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from struct import pack, unpack_from
from typing import Any

from motewise.base.config import Feature
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.notes import (
    CAUSE_FORMAT,
    CAUSE_SIZE,
    CHANGE,
    COMMANDS,
    ROUTINE,
    describe_cause,
    in_units,
)
from motewise.verdict.judge import VERDICTS, Judge
from motewise.wire.station import Station

MAX_HOPS = const(250)
MAX_CAUSES = const(13)  # the gravest; so many fit a frame beside eight features

# size, id, boot, serial; why, class + 1, verdict, score, alarm, battery in mV, uptime in s,
# link in %, failed visits, snooze in s, features
_HEAD = ">B4s4sIBHBIBHIBBIB"
HEAD_BYTES = const(35)
KEY_BYTES = const(13)


def is_routine(record: bytes) -> bool:
    return record[KEY_BYTES] == ROUTINE


class Recorder:
    def __init__(self, station: Station, judge: Callable[[], Judge]) -> None:
        self.boot = station.address
        self.serial = 0
        self._station = station
        self._judge = judge

    @seldom
    def make(self, note: bytes, failed_visits: int = 0) -> bytes:
        """With its byte of hops left."""
        station = self._station
        keys = station.config.own_keys
        judge = self._judge()
        self.serial += 1
        body = b""
        for key, coordinate in zip(keys, judge.point):
            body += pack(">HH", key, coordinate)
        if note[0] >= CHANGE:
            body += note[1:]
        else:
            for cause in judge.causes[:MAX_CAUSES]:
                body += pack(CAUSE_FORMAT, cause[0], keys[cause[1]], *cause[2:])
        head = pack(
            _HEAD,
            HEAD_BYTES + len(body),
            station.id,
            self.boot,
            self.serial,
            note[0],
            judge.class_id + 1 & 0xFFFF,
            judge.verdict,
            judge.score,
            judge.alarm,
            min(station.battery_mv, 0xFFFF),
            station.clock.uptime_ms // 1000,
            min(100 * station.replies // station.tries, 100) if station.tries else 100,
            min(failed_visits, 255),
            (station.snooze_ms + 999) // 1000,
            len(keys),
        )
        return bytes((MAX_HOPS,)) + head + body


def _feature(known: dict[int, Feature], key: int) -> Feature:
    """One that was added after this mote was flashed has no range here, and still alarms."""
    return known.get(key) or {"name": "feature_%04x" % key}


@seldom
def describe(record: bytes, known: dict[int, Feature]) -> dict[str, Any]:
    """The fields of a `status` event."""
    head: Sequence[Any] = unpack_from(_HEAD, record)
    name, boot, serial, why, class_id, verdict, score, alarm, battery = head[1:10]
    uptime, link, failed, snooze, features = head[10:]
    fields = {
        "from": name.hex(),
        "boot": boot.hex(),
        "seq": serial,
        "why": (("routine", "alarm") + COMMANDS)[why if why < CHANGE else 1],
        "values": {},
        "class": class_id - 1 if class_id else None,
        "verdict": VERDICTS[verdict % len(VERDICTS)],
        "score": score,
        "alarm": alarm & 1,
        "battery_mv": battery or None,
        "uptime_s": uptime,
        "link": link,
        "failed_visits": failed,
        "snooze_s": snooze,
    }
    end = min(HEAD_BYTES + 4 * features, len(record))
    for at in range(HEAD_BYTES, end - 3, 4):
        key, coordinate = unpack_from(">HH", record, at)
        feature = _feature(known, key)
        fields["values"][feature["name"]] = in_units(feature, coordinate)
    causes = []
    for at in range(end, len(record) - CAUSE_SIZE + 1, CAUSE_SIZE):
        cause = unpack_from(CAUSE_FORMAT, record, at)
        feature = _feature(known, cause[1])
        causes.append(describe_cause(feature, cause, why - CHANGE, record[at + CAUSE_SIZE :]))
        if why >= CHANGE:
            fields["cause"] = causes[0]
            return fields
    fields["causes"] = causes
    return fields
