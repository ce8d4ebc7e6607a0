"""Reads the board's JSON and text files, at boot."""

from __future__ import annotations

import json
from typing import Any, TypeAlias

Settings: TypeAlias = dict[str, Any]


def read_text(path: str) -> str | None:
    try:
        with open(path) as file:
            return file.read()
    except (OSError, UnicodeError):
        return None


def read_json(path: str) -> Settings:
    try:
        content = json.loads(read_text(path) or "")
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise ValueError(path + " is missing or damaged: run motewise flash")
    return content


def require(settings: Settings, owner: str, keys: tuple[str, ...]) -> None:
    for key in keys:
        if key not in settings:
            raise ValueError("%s needs %s" % (owner, key))
