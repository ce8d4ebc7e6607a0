"""The unix port's end of `unix_port.run_plan`."""

from __future__ import annotations

import json
from array import array
from typing import Any

from motewise.base.config import Config
from motewise.plugins.boxes import Boxes
from motewise.plugins.kit import Plugins


def load(folder: str) -> tuple[dict[str, Any], dict[str, array[int]]]:
    with open(f"{folder}/plan") as file:
        names, plan = json.load(file)
    tables = {}
    for name in names:
        with open(f"{folder}/{name}", "rb") as table:
            tables[name] = array("i", table.read())
    return plan, tables


def plugins_in(plan: dict[str, Any]) -> list[Plugins]:
    """The user's classes come as source: see `plugins.Chosen.for_unix_port`."""
    made: dict[str, Any] = {"Boxes": Boxes()}
    for text, source in plan.get("sources", {}).items():
        names = {"__name__": "own"}
        exec(compile(source, text.rsplit(":", 1)[0], "exec"), names)  # names it in tracebacks
        made[text] = names[text.split(":")[-1]]()  # type: ignore[operator]
    config = Config(plan["settings"])
    return [Plugins(config, *map(made.get, each)) for each in plan.get("plugins", ())]


def store(folder: str, result: dict[str, Any], words: array[int] | bytes = b"") -> None:
    with open(f"{folder}/words", "wb") as file:
        file.write(words)
    print(json.dumps(result))
