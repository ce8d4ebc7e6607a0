"""The tables that describe a network: --links and --positions."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from motewise_host.tables import cells
from motewise_host.tables.blocks import Block, all_within, read_blocks
from motewise_host.tables.columns import words
from motewise_host.tables.layout import COMMENT, find_layout, records
from motewise_host.tables.source import Format
from motewise_sim.errors import InputError

MAX_LINES = 5_000_000
_LINK = (
    r"(sender|from|source|src|tx)( id)?",
    r"(receiver|to|target|destination|dst|rx)( id)?",
    r"p|prob|probability|prr|pdr|delivery|quality",
)
_POSITION = (r"(mote|node|device|sensor)?( ?id| ?name)?", r"x|lon|longitude", r"y|lat|latitude")


def read_links(path: Path) -> list[tuple[str, str, float]]:
    """Rows of `sender receiver probability`; a row of only two motes is a sure link both ways."""
    links = []
    for place, row in _rows(path, _LINK):
        if not 2 <= len(row) <= 3 or not all(row):
            raise InputError(f"{place}: a link is `sender receiver probability`, or two motes")
        sender, receiver = map(cells.mote_name, row[:2])
        if len(row) == 2:
            links += [(sender, receiver, 1.0), (receiver, sender, 1.0)]
        elif 0 <= (chance := _number(place, row[2])) <= 1:
            links.append((sender, receiver, chance))
        else:
            raise InputError(f"{place}: a probability must be from 0 to 1, not {row[2]}")
    return links


def read_positions(path: Path) -> dict[str, tuple[float, float]]:
    """Rows of `mote x y`. Further columns, such as a height, are not used."""
    positions: dict[str, tuple[float, float]] = {}
    for place, row in _rows(path, _POSITION):
        if len(row) < 3 or not row[0]:
            raise InputError(f"{place}: a position is `mote x y`")
        name, spot = cells.mote_name(row[0]), (_number(place, row[1]), _number(place, row[2]))
        if positions.setdefault(name, spot) != spot:
            raise InputError(f"{place}: mote {name} already has another position")
    return positions


def _number(place: str, text: str) -> float:
    value = cells.number(text, "," if "," in text else ".")
    if value is None or math.isnan(value):
        raise InputError(f"{place}: {text[:40]!r} is not a number")
    return value


def _rows(path: Path, roles: tuple[str, ...]) -> Iterator[tuple[str, list[str]]]:
    """Each row and where it stands, in the order of `roles` if the header names them all."""
    head = all_within(read_blocks(path, None, []), path, MAX_LINES, 256) or [Block("", 1, 1)]
    layout = find_layout(path, head[0], Format(), allow_empty=True)
    names = [words(name) for name in layout.header]
    found = [next((i for i, n in enumerate(names) if re.fullmatch(r, n)), -1) for r in roles]
    order = found if min(found) >= 0 else None
    # In a table of names alone, only its words tell a header from the first link.
    only_names = not any(map(layout.is_number, range(layout.width)))
    above = 0 if only_names and max(found) < 0 else layout.lines_above
    for block in head:
        for index, row in records(block.text.split("\n"), layout.separator):
            line = block.first_line + index
            if line <= above or not any(row) or (layout.has_comments and re.match(COMMENT, row[0])):
                continue
            if order:
                row = [row[i] if i < len(row) else "" for i in order]
            while not order and not row[-1]:
                row.pop()
            yield f"{path}, line {line}", row
