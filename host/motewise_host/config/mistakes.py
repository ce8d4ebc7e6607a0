"""Words for what is wrong with a fleet.toml: the key's name, the cause and the likely fix."""

import re
import typing
from collections.abc import Iterable, Sequence

from pydantic import BaseModel, ValidationError

from motewise_host.config.schema import FleetFile
from motewise_host.text.units import period
from motewise_host.text.wording import suggestion

_KINDS = {
    "int_type": "must be a whole number",
    "float_type": "must be a number",
    "finite_number": "must be a finite number",
    "string_type": "must be text in quotes",
    "bool_type": "must be true or false",
    "dict_type": "must be a table",
    "model_type": "must be a table",
    "list_type": "must be a list",
    "string_pattern_mismatch": "must be the chip id that `motewise flash` prints, in hex digits",
}


class Mistake(ValueError):
    """Something wrong at one key. Whoever knows the file's name adds it."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(f"{key}: {cause}" if key else cause)


def refuse_unknown(key: str, given: Iterable[str], known: Iterable[str], what: str = "key") -> None:
    known = list(known)
    for name in given:
        if name not in known:
            raise Mistake(f"{key}.{name}", f"no such {what}; {suggestion(name, known)}")


def from_core(error: ValueError) -> Mistake:
    """The core counts in milliseconds, under names that end in _ms."""
    pattern = r"(\w+)_ms must be a whole number from (\d+) to (\d+), not (\d+)"
    if match := re.fullmatch(pattern, str(error)):
        low, high, given = (period(int(number)) for number in match.groups()[1:])
        return Mistake(match[1], f"must be from {low} to {high}, not {given}")
    return Mistake("", str(error))


def from_schema(error: ValidationError) -> Mistake:
    # A misspelt key also leaves a required one missing, and is the better thing to report.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    path = [step for step in fault["loc"] if step != "[key]"]
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]
    if fault["type"] == "extra_forbidden":
        known = _keys_at(path[:-1])
        if len(path) > 1 and path[-1] in FleetFile.model_fields:
            return Mistake(key, "holds for the whole fleet; move it above the first [table]")
        return Mistake(key, f"no such key; {suggestion(path[-1], known)}")
    if fault["type"] == "missing":
        return Mistake(key, "is missing")
    if fault["type"] == "value_error":
        return Mistake(key, str(fault["ctx"]["error"]).removeprefix("it "))
    cause = _KINDS.get(fault["type"]) or re.sub(r"^\w+ should", "must", fault["msg"])
    return Mistake(key, f"{cause}, not {fault['input']!r:.60}")


def _keys_at(path: Sequence[int | str]) -> list[str]:
    kind: typing.Any = FleetFile
    for step in path:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            kind = kind.model_fields[str(step)].annotation
        else:
            kind = typing.get_args(kind)[-1]
        if type(None) in typing.get_args(kind):
            kind = typing.get_args(kind)[0]
    return list(kind.model_fields)
