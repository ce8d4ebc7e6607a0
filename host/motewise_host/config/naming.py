"""Binds chips to names in fleet.toml, leaving the user's comments and layout as they are."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import tomlkit
from tomlkit.items import InlineTable

from motewise_host.config import fleet_file
from motewise_host.config.fleet_file import Fleet
from motewise_host.text import writing


@dataclass(frozen=True)
class Binding:
    name: str
    chip: str
    board: str | None = None  # if it is not the kind that the file expects under this name


def name_of(fleet: Fleet, chip: str) -> str | None:
    motes = fleet.file.motes.items()
    return next((name for name, mote in motes if (mote.chip or "").lower() == chip), None)


def free_name(fleet: Fleet, taken: Iterable[str]) -> str:
    """The first name that the user has listed with no chip, or else a new one."""
    motes, taken = fleet.file.motes, set(taken)
    waiting = (name for name, mote in motes.items() if not mote.chip)
    new = (name for n in itertools.count(1) if (name := f"mote-{n}") not in motes)
    return next(name for name in itertools.chain(waiting, new) if name not in taken)


def bind(fleet: Fleet, bindings: list[Binding]) -> Fleet:
    """Write the bindings. A chip that had another name leaves that name free."""
    if not bindings:
        return fleet
    document = tomlkit.parse(fleet.path.read_text(encoding="utf-8-sig"))
    motes = document.setdefault("motes", tomlkit.table(is_super_table=True))
    for binding in bindings:
        if (before := name_of(fleet, binding.chip)) not in (None, binding.name):
            del motes[before]["chip"]
            if not motes[before]:
                del motes[before]
        if binding.name not in motes:
            inline = isinstance(motes, InlineTable)
            motes[binding.name] = tomlkit.inline_table() if inline else tomlkit.table()
        motes[binding.name]["chip"] = binding.chip
        if binding.board:
            motes[binding.name]["board"] = binding.board
    with writing.output_file(fleet.path) as file:
        file.write(tomlkit.dumps(document))
    return fleet_file.read(fleet.path)
