"""The unix port's end of `unix_port.run_plan`."""

from __future__ import annotations

import json
from array import array
from typing import Any


def load(folder: str) -> tuple[dict[str, Any], dict[str, array[int]]]:
    with open(f"{folder}/plan") as file:
        names, plan = json.load(file)
    tables = {}
    for name in names:
        with open(f"{folder}/{name}", "rb") as table:
            tables[name] = array("i", table.read())
    return plan, tables


def store(folder: str, result: dict[str, Any], words: array[int] | bytes = b"") -> None:
    with open(f"{folder}/words", "wb") as file:
        file.write(words)
    print(json.dumps(result))
