"""Events as one message of plain sentences."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from motewise_host.monitor.outlet import Event
from motewise_host.text.terminal import harmless
from motewise_host.text.wording import counted, first_few

MOST_SENTENCES = 20
LATE_S = 120  # from then on, a sentence says when it happened
# How the events of each kind are counted, the gravest first
_NOUNS = {
    "blind": ("break in the watch", "breaks in the watch"),
    "alarm": ("alarm", "alarms"),
    "dropped": ("gap in the alarms", "gaps in the alarms"),
    "silence": ("silent mote", "silent motes"),
    "site": ("change across the site", "changes across the site"),
    "clear": ("all-clear", "all-clears"),
    "adopted": ("new normal", "new normals"),
    "site_end": ("end of a site's change", "ends of a site's changes"),
    "back": ("return", "returns"),
}
# The kind of event that each kind ends
_ENDS = {"clear": "alarm", "adopted": "alarm", "site_end": "site", "back": "silence"}


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    is_trouble: bool


def compose(fleet: str, events: list[Event], now: float, room: int) -> Message:
    """What does not fit `room` characters as sentences is given as names, and then as counts."""
    ranked = _by_urgency(events)
    bodies = (
        "\n".join(
            [_sentence(events[at], now) for at in sorted(ranked[:sentences])]
            + _summary([events[at] for at in ranked[sentences:]], names)
        )
        for sentences, names in [
            *((count, len(events)) for count in range(MOST_SENTENCES, 0, -1)),
            *((1, count) for count in (100, 50, 20, 10, 5, 2, 0)),
        ]
    )
    for body in bodies:
        if len(body) <= room:
            break
    is_trouble = any(event["event"] not in _ENDS for event in events)
    return Message(harmless(f"{fleet}: {_title(events)}"), body[:room], is_trouble)


def _by_urgency(events: list[Event]) -> list[int]:
    """Their places: first of the troubles that no later one of them ends, then the latest."""
    urgent: list[int] = []
    rest: list[int] = []
    ended = set()
    for at, event in reversed(list(enumerate(events))):
        kind = "silence" if event["event"] == "blind" else event["event"]
        cause = _ENDS.get(kind, kind), event["id"], event["reason"], event["feature"]
        (rest if kind in _ENDS or cause in ended else urgent).append(at)
        ended.add(cause)
    return sorted(urgent, key=lambda at: (_rank(events[at]["event"]), at)) + rest


def _rank(kind: str) -> int:
    return list(_NOUNS).index(kind)


def _counted(count: int, kind: str) -> str:
    return counted(count, *_NOUNS[kind])


def _title(events: list[Event]) -> str:
    if len(events) > 1:
        kinds = Counter(event["event"] for event in events)
        return first_few([_counted(kinds[kind], kind) for kind in sorted(kinds, key=_rank)], 3)
    kind, mote = events[0]["event"], events[0]["mote"]
    if kind == "blind":
        return "the fleet is not being watched"
    if kind == "back":
        return f"{mote} is back" if mote else "the fleet is being watched again"
    if kind == "silence":
        return f"{mote} is silent"
    return _NOUNS[kind][0] + (f" on {mote}" if mote else "")


def _sentence(event: Event, now: float) -> str:
    mote, detail = event["mote"], event["detail"]
    words = f"{mote}: {detail}" if mote else detail[:1].upper() + detail[1:]
    return harmless(words.rstrip(".") + _when(event, now) + ".")


def _when(event: Event, now: float) -> str:
    then = datetime.fromisoformat(event["time"]).timestamp()
    if now - then < LATE_S and not event["approximate"]:
        return ""
    local = time.localtime(then)
    day = "" if local[:3] == time.localtime(now)[:3] else " on %d %b"
    return time.strftime(f" (at {'about ' * event['approximate']}%H:%M %Z{day})", local)


def _summary(events: list[Event], most_names: int) -> list[str]:
    lines = []
    for kind in sorted({event["event"] for event in events}, key=_rank):
        motes = [event["mote"] for event in events if event["event"] == kind]
        names = list(dict.fromkeys(filter(None, motes)))
        where = f": {first_few(names, most_names)}" if names and most_names else ""
        lines.append(harmless(f"Also {_counted(len(motes), kind)}{where}."))
    return lines
