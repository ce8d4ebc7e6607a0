"""A mote's status record, as it travels to a host.

    records   kind, batch[2], then records, each after a byte of hops left
    receipt   kind, batch[2], the receiver's hops to a host, whether it is full
    word      kind, serial[2], the mote's id[4], a host's word to it

A record is a head, the key and coordinate of each of the mote's features, and then either a
telling (notes.py), or else the causes that are on and, as far as they fit, what the mote
runs[6] and each feature's usual band.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from struct import pack, unpack_from
from typing import Any

from motewise.base.config import Feature
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.journal import Journal
from motewise.notes import (
    BAND_REASON,
    CAUSE_FORMAT,
    CAUSE_SIZE,
    CHANGE,
    COMMANDS,
    ROUTINE,
    TELLING_BYTES,
    describe_cause,
    describe_change,
    feature_of,
    in_units,
)
from motewise.verdict.judge import VERDICTS, Judge
from motewise.wire.frames import MAX_MESSAGE
from motewise.wire.station import Station

MAX_HOPS = const(250)
MAX_CAUSES = const(13)  # the gravest; so many fit a frame beside eight features

# size, id, boot, serial; why, class + 1, verdict, score, alarm, battery in mV, uptime in s,
# link in %, failed visits, snooze in s, entries in the journal, causes, features
_HEAD = ">B4s4sIBHBIBHIBBIBBB"
HEAD_BYTES = const(37)
KEY_BYTES = const(13)
UNCONFIRMED = const(34)


def is_routine(record: bytes) -> bool:
    return record[KEY_BYTES] == ROUTINE


def aged(entry: bytes, ms: int) -> bytes:
    """A record after its byte of hops left, with `ms` added to the age of a telling in it."""
    if entry[1 + KEY_BYTES] != CHANGE:
        return entry
    return entry[:-5] + (int.from_bytes(entry[-5:], "big") + ms & (1 << 40) - 1).to_bytes(5, "big")


class Recorder:
    def __init__(self, station: Station, judge: Callable[[], Judge], journal: Journal) -> None:
        self.boot = station.address
        self.serial = 0
        self._station = station
        self._judge = judge
        self._journal = journal

    @seldom
    def make(self, why: int, failed_visits: int = 0) -> bytes:
        """With its byte of hops left. For a CHANGE, it tells the journal's first unsent entry."""
        station = self._station
        keys = station.config.own_keys
        judge = self._judge()
        self.serial += 1
        causes = judge.causes[:MAX_CAUSES]
        body = b""
        for key, coordinate in zip(keys, judge.point):
            body += pack(">HH", key, coordinate)
        if why == CHANGE:
            body += self._journal.telling(self._journal.unsent)
        else:
            for cause in causes:
                body += pack(CAUSE_FORMAT, cause[0], keys[cause[1]], *cause[2:])
            body += station.runs
            for axis in range(len(keys)):
                body += pack(">HH", *judge.describe(BAND_REASON, axis)[4:])
            body = body[: MAX_MESSAGE - 4 - HEAD_BYTES]
        head = pack(
            _HEAD,
            HEAD_BYTES + len(body),
            station.id,
            self.boot,
            self.serial,
            why,
            judge.class_id + 1 & 0xFFFF,
            judge.verdict,
            judge.score,
            judge.alarm,
            min(station.battery_mv, 0xFFFF),
            station.clock.uptime_ms // 1000,
            min(100 * station.replies // station.tries, 100) if station.tries else 100,
            min(failed_visits, 255),
            (station.snooze_ms + 999) // 1000,
            self._journal.count(),
            len(causes),
            len(keys),
        )
        return bytes((MAX_HOPS,)) + head + body


@seldom
def describe(record: bytes, known: dict[int, Feature]) -> dict[str, Any]:
    """The fields of a `status` event."""
    head: Sequence[Any] = unpack_from(_HEAD, record)
    name, boot, serial, why, class_id, verdict, score, alarm, battery = head[1:10]
    uptime, link, failed, snooze, unconfirmed, causes, features = head[10:]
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
        "unconfirmed": unconfirmed,
    }
    end = min(HEAD_BYTES + 4 * features, len(record))
    own = []
    for at in range(HEAD_BYTES, end - 3, 4):
        key, coordinate = unpack_from(">HH", record, at)
        own.append(feature_of(known, key))
        fields["values"][own[-1]["name"]] = in_units(own[-1], coordinate)
    if why == CHANGE and len(record) == end + TELLING_BYTES:
        fields["cause"] = describe_change(known, record[end:])
        return fields
    rest = min(end + CAUSE_SIZE * causes, len(record))
    fields["causes"] = []
    for at in range(end, rest - CAUSE_SIZE + 1, CAUSE_SIZE):
        cause = unpack_from(CAUSE_FORMAT, record, at)
        fields["causes"].append(describe_cause(feature_of(known, cause[1]), cause))
    fields["runs"] = record[rest : rest + 6].hex() if rest + 6 <= len(record) else ""
    fields["bands"] = {
        feature["name"]: [in_units(feature, edge) for edge in unpack_from(">HH", record, at)]
        for feature, at in zip(own, range(rest + 6, len(record) - 3, 4))
    }
    return fields
