"""`--set KEY=VALUE`: a simulation's changes to fleet.toml, checked as the file itself is."""

import tomllib
from pathlib import Path
from typing import Any

from motewise_host.config.fleet_file import Fleet, checked, load, parse
from motewise_host.config.mistakes import Mistake
from motewise_host.text.wording import suggestion
from motewise_sim.errors import InputError

_PLAIN = ("entries", "verdict", "classes", "model", "schedule", "fleet_size", "round", "interval")
_OF_A_FILE = ("features", "model_features", "groups", "motes")
SIMULATED = _PLAIN + _OF_A_FILE
_VERDICT = ("tolerance_percent", "persistence", "learning_readings", "half_life_hours")
SHORT_NAMES = {key: f"verdict.{key}" for key in _VERDICT}
SHORT_NAMES["tolerance"] = SHORT_NAMES["tolerance_percent"]


def changed(path: Path | None, changes: list[str]) -> Fleet:
    """The fleet of that file with the changes. Without a file, its one feature means nothing."""
    document: dict[str, Any] = {"features": {"any": {"low": 0, "high": 1}}}
    if path:
        document = tomllib.loads(load(path).path.read_text("utf-8-sig"))
    try:
        for change in changes:
            _apply(document, change, has_file=bool(path))
        return checked(Fleet(Path("--set"), parse(document)))
    except Mistake as mistake:
        raise InputError(f"--set: {mistake}") from None


def _apply(table: dict[str, Any], change: str, has_file: bool) -> None:
    key, _, text = map(str.strip, change.partition("="))
    if not key or not text:
        raise Mistake("", f"{change!r} is not like entries=64")
    steps = SHORT_NAMES.get(key, key).split(".")
    if steps[0] not in SIMULATED:
        hint = suggestion(steps[0], [*SIMULATED, *SHORT_NAMES])
        raise Mistake(key, f"is no setting of a simulation; {hint}")
    if steps[0] in _OF_A_FILE and not has_file:
        raise Mistake(key, "changes a fleet.toml, so it needs --config")
    for step in steps[:-1]:
        table = table.setdefault(step, {})
        if not isinstance(table, dict):
            raise Mistake(key, f"{step} is not a table")
    try:
        table[steps[-1]] = tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        table[steps[-1]] = text  # a shell has taken the quotes off "30s"
