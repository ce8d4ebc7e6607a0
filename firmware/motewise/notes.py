"""What passes between a mote and its host, by cable or by radio.

An *order* is a bit for each command, and above those eight bits, the seconds of a snooze. A cause
that has begun or ended is an *entry* in the mote's journal, and travels as a *telling*. The host
answers with a *word*.

    entry     id[8], how many were dropped before it[2], event, cause[11], predictors' ids[12]
    telling   entry, the id of the one before it[8], whether it may be older, age in ms[5]
    word      the id of the last entry that the host has stored[8], whether it asks for the rest
"""

from __future__ import annotations

from collections.abc import Sequence
from struct import unpack_from
from typing import Any

from motewise.base.config import Feature
from motewise.base.grid import GRID_TOP
from motewise.base.kernel import const
from motewise.verdict.causes import EVENTS, REASONS
from motewise.wire.frames import EVERYONE

COMMANDS = ("identify", "relearn", "accept", "snooze")
MAX_SNOOZE_S = const(604800)  # whose milliseconds are a small integer on a board

# Why a record is sent
ROUTINE = const(0)
ALARM = const(1)  # to say at once which causes are on
CONFIRMING = const(2)  # plus the number of the command that was carried out
CHANGE = const(6)  # it holds a telling

CAUSE_FORMAT = ">BHHHHH"  # as the judge has it, but with the feature's key for its axis
CAUSE_SIZE = const(11)
BAND_REASON = const(5)  # as whose cause the judge describes a feature's usual band

ID_BYTES = const(8)
NO_ID = b"\0\0\0\0\0\0\0\0"
ENTRY_EVENT = const(10)
ENTRY_REASON = const(11)
ENTRY_VALUE = const(14)  # between the two, which cause it is
ENTRY_BYTES = const(34)
TELLING_BYTES = const(48)
WORD_BYTES = const(9)


def in_units(feature: Feature, coordinate: int) -> float | None:
    if coordinate > GRID_TOP or "low" not in feature:
        return None
    return feature["low"] + coordinate * (feature["high"] - feature["low"]) / GRID_TOP


def feature_of(known: dict[int, Feature], key: int) -> Feature:
    """One that this mote was not flashed with has no range here, and still alarms."""
    return known.get(key) or {"name": "feature_%04x" % key}


def describe_cause(feature: Feature, cause: Sequence[int]) -> dict[str, Any]:
    """As the serial lines give it."""
    fields: dict[str, Any] = {
        "reason": REASONS[cause[0] % len(REASONS)],
        "feature": feature["name"],
    }
    for key, coordinate in zip(("value", "expected", "low", "high"), cause[2:]):
        fields[key] = in_units(feature, coordinate)
    if "low" in feature:
        fields["step"] = (feature["high"] - feature["low"]) / GRID_TOP
    return fields


def describe_change(known: dict[int, Feature], telling: bytes) -> dict[str, Any]:
    cause = unpack_from(CAUSE_FORMAT, telling, ENTRY_REASON)
    fields = describe_cause(feature_of(known, cause[1]), cause)
    ids = [telling[at : at + 4] for at in range(ENTRY_REASON + CAUSE_SIZE, ENTRY_BYTES, 4)]
    before = telling[ENTRY_BYTES : ENTRY_BYTES + ID_BYTES]
    fields["change"] = EVENTS[telling[ENTRY_EVENT] % len(EVENTS)]
    fields["neighbours"] = [each.hex() for each in ids if each != EVERYONE]
    fields["id"] = telling[:ID_BYTES].hex()
    fields["after"] = None if before == NO_ID else before.hex()
    fields["dropped"] = int.from_bytes(telling[ID_BYTES:ENTRY_EVENT], "big")
    fields["approximate"] = telling[-6]
    fields["ago_ms"] = int.from_bytes(telling[-5:], "big")
    return fields
