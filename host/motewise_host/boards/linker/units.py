"""Groups the definitions that are always loaded together.

Code is loaded at an *entry*: the program's start, or a row of imports within a function. An entry
needs all that its names refer to, less what is sure to be loaded by the time it is reached.
Definitions that the same entries need form a unit, so no mote loads what it could not run.
Only a scrap that several entries share moves to an earlier one, as each unit has a cost too.
An overlay is a unit of its own, and what it needs besides is loaded with those who call it.
"""

import ast
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from motewise_host.boards.linker.names import IN_EVERY_ROM
from motewise_host.boards.linker.program import (
    FETCH,
    Definition,
    is_late_import,
    is_ours,
    is_rare,
    reach,
    variables,
)

_Entry = frozenset[str]  # the symbols that it imports
_SCRAP_NODES = 250  # of syntax tree; they take about as much heap as a unit does by itself


def split(definitions: dict[str, Definition], roots: Iterable[str]) -> list[list[Definition]]:
    graph = _Graph(definitions, roots)
    while graph.hoist_a_scrap():
        pass
    overlays: dict[str, list[Definition]] = {}
    for definition in definitions.values():
        if definition.overlay:
            overlays.setdefault(definition.overlay, []).append(definition)
    units = [[definitions[symbol] for symbol in unit] for unit in graph.units().values()]
    return units + list(overlays.values())


def companions(definitions: dict[str, Definition], roots: Iterable[str]) -> dict[str, set[str]]:
    """What is sure to be loaded wherever each definition is."""
    return _Graph(definitions, roots).companions()


class _Graph:
    def __init__(self, definitions: dict[str, Definition], roots: Iterable[str]) -> None:
        self._definitions = definitions
        self._sizes = {
            symbol: len(list(ast.walk(each.statement)))
            for symbol, each in definitions.items()
            if not each.overlay
        }
        self._refers = {
            symbol: {name for name in variables(each.statement) if ":" in name} | each.also_needs
            for symbol, each in definitions.items()
        }
        for symbol, definition in definitions.items():
            self._refers[symbol] |= {FETCH} if definition.overlay else set()
        self._starts = [frozenset([root]) for root in roots]
        self._sites = [
            (entry, symbol, earlier)
            for symbol, definition in definitions.items()
            for entry, earlier in _entries(definition.statement, [])
        ]
        entries = self._starts + [entry for entry, *_ in self._sites]
        self._loads = {entry: reach(entry, self._refers) for entry in entries}
        self._before = self._loaded_before()

    def units(self) -> dict[tuple[frozenset[_Entry], bool], list[str]]:
        """By the entries that need them, and whether they are unloaded."""
        needs = {entry: loads - self._before[entry] for entry, loads in self._loads.items()}
        units: dict[tuple[frozenset[_Entry], bool], list[str]] = {}
        for symbol in self._sizes:
            entries = frozenset(entry for entry in needs if symbol in needs[entry])
            units.setdefault((entries, self._definitions[symbol].boot_only), []).append(symbol)
        return units

    def companions(self) -> dict[str, set[str]]:
        after, everything = self._after(), set(self._definitions)
        return {
            symbol: everything.intersection(*(after[e] for e in after if symbol in self._loads[e]))
            for symbol in everything
        }

    def _after(self) -> dict[_Entry, set[str]]:
        return {entry: loads | self._before[entry] for entry, loads in self._loads.items()}

    def hoist_a_scrap(self) -> bool:
        after = self._after()
        latest_first = sorted(after, key=lambda entry: -len(after[entry]))
        for (entries, _), symbols in self.units().items():
            earlier = (e for e in latest_first if all(after[e] <= after[each] for each in entries))
            common = [entry for entry in entries if not any(map(is_rare, entry))]
            if len(common) > 1 and (host := next(earlier, None)):
                extra = reach(symbols, self._refers) - after[host]
                size = sum(self._sizes.get(symbol, 0) for symbol in extra)
                if all(map(_on_every_board, extra)) and 0 < size < _SCRAP_NODES:
                    self._loads[host] |= extra
                    self._before = self._loaded_before()
                    return True
        return False

    def _loaded_before(self) -> dict[_Entry, set[str]]:
        """As with dominators: start from everything, and keep what holds on every way in."""
        everything = set().union(*self._loads.values())
        before = {e: set() if e in self._starts else set(everything) for e in self._loads}
        changed = True
        while changed:
            changed = False
            for entry, caller, earlier in self._sites:
                for way_in in (each for each, loads in self._loads.items() if caller in loads):
                    sure = before[way_in].union(*(self._loads[each] for each in [way_in, *earlier]))
                    changed |= not before[entry] <= sure
                    before[entry] &= sure
        return before


def _on_every_board(symbol: str) -> bool:
    return is_ours(symbol) or set(symbol.split(":")) <= {"", *IN_EVERY_ROM}


def _entries(node: ast.AST, earlier: list[_Entry]) -> Iterator[tuple[_Entry, list[_Entry]]]:
    """Each with those of the same function that are sure to have been passed."""
    for block in (field for _, field in ast.iter_fields(node) if isinstance(field, list)):
        passed = earlier
        for is_late, row in itertools.groupby(block, is_late_import):
            nodes: list[Any] = [each for each in row if isinstance(each, ast.AST)]
            if is_late:
                entry = frozenset(each.names[0].name for each in nodes)
                yield entry, passed
                passed = [*passed, entry]
            for each in nodes:
                yield from _entries(each, passed)
