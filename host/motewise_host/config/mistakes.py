"""Words for what is wrong with a fleet.toml: the key's name, the cause and the likely fix."""

import re
import typing
from collections.abc import Iterable, Sequence

from pydantic import BaseModel, ValidationError

from motewise_host import boards
from motewise_host.config.schema import Feature, FleetFile, Mote
from motewise_host.text.units import period
from motewise_host.text.wording import suggestion
from motewise_sim.errors import InputError

_KINDS = {
    "int_type": "must be a whole number",
    "float_type": "must be a number",
    "finite_number": "must be a finite number",
    "string_type": "must be text in quotes",
    "bool_type": "must be true or false",
    "dict_type": "must be a table",
    "model_type": "must be a table",
    "too_short": "must name at least one",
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


def known_board(key: str, name: str | None) -> boards.Board:
    if name is None:
        raise Mistake(key, f"is missing; choose from {', '.join(boards.profiles())}")
    try:
        return boards.profile(name)
    except InputError:
        raise Mistake(key, f"no board {name!r}; {suggestion(name, boards.profiles())}") from None


def known_kind(key: str, item: dict[str, typing.Any], kinds: list[str], what: str) -> str:
    if "kind" not in item:
        raise Mistake(f"{key}.kind", f"is missing; choose from {', '.join(kinds)}")
    if item["kind"] not in kinds:
        raise Mistake(
            f"{key}.kind", f"no {what} {item['kind']!r}; {suggestion(item['kind'], kinds)}"
        )
    return item["kind"]


def from_core(error: ValueError, prefix: str = "") -> Mistake:
    """The core counts in milliseconds, under names that end in _ms.

    `prefix` starts a group's or a mote's keys, of which the core checks `interval` and `verdict`.
    """
    pattern = r"(\w+)_ms must be a whole number from (\d+) to (\d+), not (\d+)"
    if match := re.fullmatch(pattern, str(error)):
        low, high, given = (period(int(number)) for number in match.groups()[1:])
        return Mistake(prefix + match[1], f"must be from {low} to {high}, not {given}")
    return Mistake(prefix and f"{prefix}verdict", str(error))


def from_schema(error: ValidationError) -> Mistake:
    # A misspelt key also leaves a required one missing, and is the better thing to report.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    path = [step for step in fault["loc"] if step != "[key]"]
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]
    if fault["type"] == "extra_forbidden":
        known = _keys_at(path[:-1])
        if len(path) == 5 and path[-1] in Feature.model_fields:
            return Mistake(key, f"holds for the whole fleet; set it in features.{path[-2]}")
        if path[0] == "groups" and len(path) == 3 and path[-1] in Mote.model_fields:
            return Mistake(key, "belongs to one mote; move it under [motes.NAME]")
        if len(path) > 1 and path[-1] in FleetFile.model_fields:
            return Mistake(key, "holds for the whole fleet; move it above the first [table]")
        return Mistake(key, f"no such key; {suggestion(path[-1], known)}")
    if fault["type"] == "missing":
        return Mistake(key, "is missing")
    if fault["type"] == "value_error":
        return Mistake(key, str(fault["ctx"]["error"]).removeprefix("it "))
    cause = _KINDS.get(fault["type"]) or re.sub(r"^\w+ should", "must", fault["msg"])
    if path[0] == "monitor":  # a URL may hold a secret
        return Mistake(key, cause)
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
