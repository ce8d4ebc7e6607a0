"""What passes between a mote and its host, by cable or by radio.

A *note* is something to tell a host: a byte that says why, and for a cause that has begun or
ended, the cause and its predictors' ids. An *order* is a bit for each command, and above those
eight bits, the seconds of a snooze.
"""

from __future__ import annotations

from collections.abc import Sequence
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
ALARM = const(1)  # to say again which causes are on
CONFIRMING = const(2)  # plus the number of the command that was carried out
CHANGE = const(6)  # plus the number of the event

CAUSE_FORMAT = ">BHHHHH"  # as the judge has it, but with the feature's key for its axis
CAUSE_SIZE = const(11)
NOTE_BYTES = const(24)


def in_units(feature: Feature, coordinate: int) -> float | None:
    if coordinate > GRID_TOP or "low" not in feature:
        return None
    return feature["low"] + coordinate * (feature["high"] - feature["low"]) / GRID_TOP


def describe_cause(
    feature: Feature, cause: Sequence[int], event: int = -1, predictors: bytes = b""
) -> dict[str, Any]:
    """As the serial lines give it. `predictors` are ids, which may be padded with EVERYONE."""
    fields: dict[str, Any] = {
        "reason": REASONS[cause[0] % len(REASONS)],
        "feature": feature["name"],
    }
    for key, coordinate in zip(("value", "expected", "low", "high"), cause[2:]):
        fields[key] = in_units(feature, coordinate)
    if "low" in feature:
        fields["step"] = (feature["high"] - feature["low"]) / GRID_TOP
    if event >= 0:
        fields["change"] = EVENTS[event % len(EVENTS)]
        fields["neighbours"] = []
        while predictors and predictors[:4] != EVERYONE:
            fields["neighbours"].append(predictors[:4].hex())
            predictors = predictors[4:]
    return fields
