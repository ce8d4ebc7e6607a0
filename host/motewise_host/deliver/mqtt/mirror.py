"""Works out which retained messages bring a broker up to a picture. No I/O, and no clock.

It learns from the broker what earlier runs left there, and takes away what the fleet has lost.
But a monitor that has just started has yet to hear its motes, so what it does not know, it leaves.
"""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from motewise_host.deliver.mqtt import discovery
from motewise_host.deliver.mqtt.topics import Topics, level
from motewise_host.monitor.outlet import Picture

Messages = list[tuple[str, str]]  # topic and payload; an empty one removes

STRANGERS_PATIENCE_S = 86400
_TOLD = (
    "name", "id", "values", "units", "verdict", "class", "alarm", "causes", "silent", "snooze_s",
    "battery_mv", "link", "last_heard", "stale",
)  # fmt: skip


class Mirror:
    def __init__(self, topics: Topics, is_listed: bool) -> None:
        """`is_listed`: whether fleet.toml names the motes, so that every picture has them all."""
        self.ids: dict[str, str] = {}  # by their names in topics
        self._topics, self._is_listed = topics, is_listed
        self._held: dict[str, dict[str, str]] = {}  # by the broker: payloads by owner and topic
        self._mirrored: dict[str, tuple[str, dict[str, Any]]] = {}  # level and state, by mote
        self._shown: set[str] = set()
        self._since: float | None = None

    def forget(self) -> None:
        """The broker or Home Assistant may have lost everything, so all is to be sent again."""
        self._mirrored.clear()
        for held in self._held.values():
            held.update(dict.fromkeys(held, ""))

    def found(self, topic: str, payload: bytes) -> None:
        """A retained config or state."""
        owner = topic.split("/")[-2].partition("_")[0]
        topics = [topic]
        if topic.endswith("/state"):
            topics.append(topic.removesuffix("state") + "availability")
            owner = ""
            with suppress(ValueError, LookupError, TypeError):
                owner = str(json.loads(payload)["id"])
        if payload and owner:
            for each in topics:
                self._held.setdefault(owner, {}).setdefault(each, "")
            self._mirrored.pop(owner, None)

    def changes(self, picture: Picture, now: float) -> Iterator[Messages]:
        """A mote's at a time, and those in trouble first."""
        topics, motes = self._topics, picture["motes"]
        site = json.dumps({key: picture[key] for key in ("blind", "site_events")})
        yield self._replace("fleet", discovery.of_fleet(topics) | {topics.state: site}, True)

        names = Counter(mote["name"] for mote in motes)
        self.ids = {
            level(m["name"]) + (f"-{m['id']}" if names[m["name"]] > 1 else ""): m["id"]
            for m in motes
        }
        for mote, (name, mote_id) in zip(motes, self.ids.items(), strict=False):
            state = _state(mote, bool(picture["blind"]))
            if self._mirrored.get(mote_id) != (name, state):
                self._mirrored[mote_id] = name, state
                yield self._of_mote(name, mote, state)
        yield from self._of_absent({mote["id"] for mote in motes}, now)

    def _of_mote(self, name: str, mote: dict[str, Any], state: dict[str, Any]) -> Messages:
        topics = self._topics
        wanted = {
            topics.of(name, "state"): json.dumps(state),
            topics.of(name, "availability"): "online" if state["available"] else "offline",
        } | discovery.of_mote(topics, name, mote)
        return self._replace(mote["id"], wanted, is_whole=mote["values"] is not None)

    def _of_absent(self, present: set[str], now: float) -> Iterator[Messages]:
        if self._since is None:
            self._since = now
        is_overdue = now > self._since + STRANGERS_PATIENCE_S or (self._is_listed and present)
        for owner in self._held.keys() - present - {"fleet"}:
            self._mirrored.pop(owner, None)
            held = self._held[owner]
            if is_overdue or owner in self._shown:
                yield self._replace(owner, {}, True)
                del self._held[owner]
            else:
                unheard = {topic: "offline" for topic in held if topic.endswith("/availability")}
                yield self._replace(owner, unheard, False)
        self._shown = present

    def _replace(self, owner: str, wanted: dict[str, str], is_whole: bool) -> Messages:
        held = self._held.setdefault(owner, {})
        messages = [(topic, text) for topic, text in wanted.items() if held.get(topic) != text]
        held |= wanted
        for topic in sorted(held.keys() - wanted.keys()) if is_whole else ():
            del held[topic]
            if not self._is_anothers(topic, owner):
                messages.append((topic, ""))
        return messages

    def _is_anothers(self, topic: str, owner: str) -> bool:
        """A new board takes over the name of the one that it replaces."""
        is_state = topic.startswith(self._topics.root + "/")
        return is_state and self.ids.get(topic.split("/")[2], owner) != owner


def _state(mote: dict[str, Any], is_blind: bool) -> dict[str, Any]:
    causes = mote["causes"]
    return {key: mote[key] for key in _TOLD} | {
        "available": mote["last_heard"] is not None and not (mote["silent"] or is_blind),
        "reason": causes[0]["reason"] if causes else None,
        "detail": "; ".join(cause["detail"] for cause in causes) or None,
    }
