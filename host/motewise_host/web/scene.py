"""The monitor's picture as the page shows it: with its troubles in words, and fleet.toml's part."""

from pathlib import Path
from typing import Any

from motewise_host.config.fleet_file import Fleet
from motewise_host.config.layers import Layers
from motewise_host.monitor.outlet import Picture
from motewise_host.serial.lines import Cause
from motewise_host.text.alarms import site_in_words, verdict_word
from motewise_host.text.sorting import natural

Scene = dict[str, Any]


class Setting:
    """What fleet.toml says of each mote."""

    def __init__(self, fleet: Fleet | None, log: Path) -> None:
        self.name = fleet.name if fleet else log.stem
        features = fleet.file.features if fleet else {}
        self.ranges = {name: (each.low, each.high) for name, each in features.items()}
        self._others = _described(fleet, None) if fleet else {"limits": {}, "sleeps": False}
        self._motes = {name: _described(fleet, name) for name in fleet.file.motes} if fleet else {}
        positions = {name: mote.pop("position") for name, mote in self._motes.items()}
        across, up = self.axes = _axes(
            [axis for position in positions.values() for axis in position]
        )
        for name, position in positions.items():
            if across in position:
                self._motes[name]["position"] = position[across], position.get(up, 0)

    def of(self, name: str) -> dict[str, Any]:
        return self._motes.get(name) or self._others | {"position": None}


def compose(picture: Picture, setting: Setting, orders: dict[str, dict[str, Any]]) -> Scene:
    """`motes` is by id, and holds nothing that changes with time alone."""
    motes: dict[str, Any] = {
        mote["id"]: {key: value for key, value in mote.items() if key != "heard_s_ago"}
        | setting.of(mote["name"])
        | {"verdict": mote["verdict"] and verdict_word(mote["verdict"])}
        | {"order": orders.get(mote["id"])}
        for mote in picture["motes"]
    }
    return {
        "fleet": setting.name,
        "features": picture["features"],
        "ranges": setting.ranges,
        "axes": setting.axes,
        "model": picture["model"],
        "problems": _problems(picture),
        "ids": sorted(motes, key=lambda mote: natural(motes[mote]["name"])),
        "motes": motes,
    }


def changes(scene: Scene, before: Scene) -> Scene:
    """What a page that has `before` lacks."""
    known = before.get("motes", {})
    motes = {key: mote for key, mote in scene["motes"].items() if mote != known.get(key)}
    return {key: part for key, part in scene.items() if (key, part) not in before.items()} | {
        "motes": motes
    }


def _problems(picture: Picture) -> list[dict[str, Any]]:
    """The gravest first, with one for all the causes of a mote."""
    found: list[dict[str, Any]] = []

    def add(kind: str, mote: str | None, *said: tuple[str, str | None], **more: object) -> None:
        lines = [{"words": words, "since": since} for words, since in said]
        found.append({"kind": kind, "id": mote, "lines": lines, **more})

    if picture["blind"]:
        add("blind", None, (picture["blind"], None))
    alarmed = [mote for mote in picture["motes"] if mote["causes"]]
    for mote in sorted(alarmed, key=lambda mote: _kind_of(mote["causes"][0]).rank):
        said = [(cause["detail"], cause["start"]) for cause in mote["causes"]]
        kinds = list(map(_kind_of, mote["causes"]))
        add("alarm", mote["id"], *said, is_learned=any(kind.is_learned for kind in kinds))
    for event in picture["site_events"]:
        words = site_in_words(event["feature"], event["motes"])
        add("site", None, (words, event["start"]), feature=event["feature"])
    for mote in picture["motes"]:
        if mote["twin"]:
            add("twin", mote["id"], ("two boards have its id; take one away", None))
        if mote["silent"]:
            words = "not heard; check its power and its range"
            add("silent", mote["id"], (words, mote["last_heard"]))
    return found


def _kind_of(cause: dict[str, Any]) -> Cause:
    return Cause(reason=cause["reason"])


def _described(fleet: Fleet, name: str | None) -> dict[str, Any]:
    layers = Layers(fleet.file, name)
    return {
        "position": {axis: each.value for axis, each in layers.merged("position").items()},
        "limits": {feature: layers.limits(feature) for feature in fleet.file.features},
        "sleeps": layers.chosen("power").value == "battery",
    }


def _axes(names: list[str]) -> tuple[str, str]:
    """The coordinates that run across the plan and up it."""
    for pair in (("x", "y"), ("lon", "lat"), ("longitude", "latitude"), ("east", "north")):
        if set(pair) <= set(names):
            return pair
    across, up, *_ = [*dict.fromkeys(names), "", ""]
    return across, up
