"""What a new config does to all that a board has learned. The board converts it as it starts."""

import json
from dataclasses import dataclass, field
from typing import Any

from motewise.base.config import Config
from motewise.device.checkpoint import CHECKPOINT_PATH
from motewise_host.flash.agent import Files
from motewise_host.flash.payload import CONFIG_FILE

FORMER_FILE = "motewise.former"
# In a checkpoint's file: device/checkpoint.py, and then Mote.pieces
_SEQUENCE, _VERSION, _SUMMARY_TAG = slice(5, 9), 9, slice(10, 14)


@dataclass(frozen=True)
class Fate:
    losses: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)  # that the board needs for converting


def fate(files: Files, settings: dict[str, Any]) -> Fate:
    heads = [files.head(CHECKPOINT_PATH % slot, _SUMMARY_TAG.stop) for slot in range(2)]
    head = max(heads, key=lambda head: head[_SEQUENCE])
    if len(head) < _SUMMARY_TAG.stop:
        return Fate()
    new = Config(settings)
    # The second is for a board that has not run since it was last flashed.
    configs = (_config(files.stored(path, "features")) for path in (CONFIG_FILE, FORMER_FILE))
    old = next((c for c in configs if c and c.summary_tag == head[_SUMMARY_TAG]), None)
    same_axes = head[_SUMMARY_TAG] == new.summary_tag
    says_its_axes = head[_VERSION] > 1
    if old is None:
        return Fate([] if same_axes or says_its_axes else ["all that it has learned"])
    if same_axes or says_its_axes:
        return Fate(_losses(old, new))
    return Fate(_losses(old, new), {FORMER_FILE: json.dumps({"features": old.known}).encode()})


def _config(features: object) -> Config | None:
    try:
        return Config({"features": features})
    except (ValueError, TypeError, KeyError, AttributeError):  # there is none, or it is damaged
        return None


def _losses(old: Config, new: Config) -> list[str]:
    kept = {
        was["name"]
        for was in old.own
        for now in new.own
        if was["name"] == now["name"] and was["low"] < now["high"] and now["low"] < was["high"]
    }
    lost = [feature["name"] for feature in old.own if feature["name"] not in kept]
    losses = [f"its history of {', '.join(lost)}"] if lost else []
    if old.in_model and not set(new.names) <= kept & set(old.names):
        losses.append("its summary")
    return losses
