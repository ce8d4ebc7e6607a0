"""Links the firmware into a few units that take less of a board's heap: docs/internals/linking.md.

Each step has a file, and `link` takes them in order.
"""

from dataclasses import dataclass

from motewise_host.boards.linker.assemble import assemble
from motewise_host.boards.linker.boot import set_apart
from motewise_host.boards.linker.families import mark_own_attributes
from motewise_host.boards.linker.fold import fold, reassigned
from motewise_host.boards.linker.inline import inline
from motewise_host.boards.linker.methods import call_properties, lift_those_that_stay
from motewise_host.boards.linker.modules import Modules
from motewise_host.boards.linker.outside import private_names
from motewise_host.boards.linker.overlays import make_overlays
from motewise_host.boards.linker.program import FETCH, PACKAGE, Origin
from motewise_host.boards.linker.prune import prune
from motewise_host.boards.linker.shorten import Shortener, rare_attributes
from motewise_host.boards.linker.texts import slice_strings
from motewise_host.boards.linker.units import split
from motewise_host.boards.linker.write import write


@dataclass(frozen=True)
class Linked:
    sources: dict[str, str]  # by module: the units, and then a stub for each entry point's module
    origins: dict[str, list[Origin | None]]  # by unit, for each of its lines
    attributes: dict[
        str, str
    ]  # real names by short ones; as `CLASS.name` if only its family has it
    classes: dict[str, str]


def link(sources: dict[str, str], roots: list[str], package: str) -> Linked:
    """`sources` are ported, by module. Each root, as `module:function`, can still be imported."""
    definitions = fold(Modules(sources))
    starts = roots + [FETCH] * (FETCH in definitions)  # only the linker writes calls of it
    definitions = prune(definitions, starts)
    private = private_names(definitions.values(), roots)
    families = mark_own_attributes(definitions, private)
    rare = rare_attributes(definitions)
    call_properties(definitions, private)
    definitions = make_overlays(definitions, starts, private)
    definitions = lift_those_that_stay(definitions, roots, private)
    definitions = inline(set_apart(definitions, starts), starts)
    groups = split(definitions, roots)
    units = assemble(groups, roots[0], reassigned(definitions))
    shortener = Shortener(units, private, rare)

    stubs: dict[str, str] = {}
    naming = f"__import__('sys').modules[{PACKAGE!r}] = __import__({package!r})\n"
    for root in roots:
        module, _, function = root.partition(":")
        home = next(
            name for name, unit in units.items() if definitions[root].statement in unit.body
        )
        line = f"from {PACKAGE}.{home} import {shortener.globals[home][root]} as {function}\n"
        stubs[module] = stubs.get(module, naming) + line
    texts, origins = {}, {}
    for (name, unit), group in zip(units.items(), groups, strict=True):
        if group[0].boot_only or group[0].overlay:
            slice_strings(unit)
        shortener.rename(name, unit)
        texts[f"{package}.{name}"], origins[f"{package}.{name}"] = write(unit)
    return Linked(
        texts | stubs,
        origins,
        _real_attributes(shortener, families),
        {shortener.classes[symbol]: symbol.partition(":")[2] for symbol in families},
    )


def _real_attributes(shortener: Shortener, families: dict[str, str]) -> dict[str, str]:
    real: dict[str, str] = {}
    for marked, short in shortener.attributes.items():
        name, _, family = marked.partition("#")
        owners = [f"{shortener.classes[each]}." for each in families if families[each] == family]
        real |= {owner + short: name for owner in owners or [""]}
    return real
