"""The serial lines of docs/reference/firmware.md: an event's name, a space and a JSON object."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from json import dumps
from time import ticks_diff, ticks_ms  # type: ignore[attr-defined]
from typing import TypeAlias

Pairs: TypeAlias = Iterable[tuple[str, object]]

mote_id = ""
uptime_ms = 0
_ticks = ticks_ms()
_held: list[str] | None = None  # lines that wait while a long one is being written


def as_json(value: object) -> str:
    """Unlike `dumps`, with keys in a fixed order, short floats, and null for NaN and infinity."""
    if isinstance(value, float):
        return "%.7g" % value if value - value == 0 else "null"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(as_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + members(sorted(value.items()))[1:] + "}"
    return dumps(value)


def members(pairs: Pairs) -> str:
    """Of a JSON object, with a comma before each."""
    return "".join(["," + dumps(key) + ":" + as_json(value) for key, value in pairs])


def age() -> int:
    """Seconds since boot. Ticks wrap, so this must be called at least every six days."""
    global _ticks, uptime_ms
    now = ticks_ms()
    uptime_ms += ticks_diff(now, _ticks)
    _ticks = now
    return uptime_ms // 1000


def _start(event: str) -> str:
    return '%s {"mote":"%s","up":%d' % (event, mote_id, age())


def say(event: str, **fields: object) -> None:
    say_text(event, members(sorted(fields.items())))


def say_text(event: str, text: str) -> None:
    """`text` is what `members` gives."""
    line = _start(event) + text + "}\n"
    if _held is None:
        sys.stdout.write(line)
    else:
        _held.append(line)


def begin_long_line(event: str, pairs: Pairs) -> None:
    """The caller writes the rest in steps, and then calls `end_long_line`."""
    global _held
    _held = []
    sys.stdout.write(_start(event) + members(pairs))


def end_long_line() -> None:
    global _held
    if _held is not None:
        lines, _held = _held, None
        sys.stdout.write("\n" + "".join(lines))


def cause_of(error: BaseException) -> str:
    return ("%s: %s" % (type(error).__name__, error))[:200]
