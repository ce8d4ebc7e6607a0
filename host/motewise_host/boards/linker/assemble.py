"""Makes each unit a module, which imports from the others what it refers to."""

import ast
import copy
import graphlib
from typing import Any

from motewise_host.boards.linker.names import cheap_names
from motewise_host.boards.linker.program import (
    FETCH,
    FIRST_UNIT,
    PACKAGE,
    Definition,
    is_ours,
    unloaded_by,
    variables,
)
from motewise_sim.errors import JobError

UNDO = "__del__"  # in ROM, and no name that the linker gives out

_UNLOADING = """
from sys import modules as modules__
for name__ in {units!r}.split():
    if unit__ := modules__.pop("{package}." + name__, None):
        delattr(modules__["{package}"], name__)
        unit__.{undo}()
"""


def assemble(units: list[list[Definition]], root: str, changing: set[str]) -> dict[str, ast.Module]:
    """By name within the package. `changing` has the symbols that functions assign to."""
    names = cheap_names({FIRST_UNIT})
    named = {
        FIRST_UNIT if root in (each.symbol for each in unit) else next(names): unit
        for unit in units
    }
    homes = {each.symbol: name for name, unit in named.items() for each in unit}
    boot_units = tuple(name for name, unit in named.items() if unit[0].boot_only)
    unloading = _UNLOADING.format(package=PACKAGE, units=" ".join(boot_units), undo=UNDO)
    overlays = {name for name, unit in named.items() if unit[0].overlay}
    modules, imported = {}, {}
    for name, unit in named.items():
        wiring = _Wiring(name, homes, changing, overlays, unloading)
        body = [wiring.visit(definition.statement) for definition in unit]
        body += _patching(unit) if unit[0].boot_only else []
        wanted = {symbol for each in body for symbol in variables(each) if ":" in symbol}
        wanted |= {symbol for definition in unit for symbol in definition.also_needs}
        imports = _imports(sorted(s for s in wanted if homes.get(s) != name), homes)
        imported[name] = {homes.get(s, s[1:]) for s in wanted if s in homes or s[0] == ":"} - {name}
        modules[name] = ast.Module([*imports, *body], [])
    try:
        graphlib.TopologicalSorter(imported).prepare()
    except graphlib.CycleError as error:
        circle = ", ".join(named[name][0].symbol for name in error.args[1][1:])
        raise JobError(f"cannot link: the units of {circle} import each other") from None
    return modules


def _imports(symbols: list[str], homes: dict[str, str]) -> list[ast.stmt]:
    """The symbol `:c` stands for the unit c itself."""
    statements: list[ast.stmt] = []
    for symbol in symbols:
        module, _, name = symbol.partition(":")
        if is_ours(symbol):
            statements.append(ast.ImportFrom(homes[symbol], [ast.alias(symbol, symbol)], 1))
        elif name:
            statements.append(ast.ImportFrom(module, [ast.alias(name, symbol)], int(not module)))
        else:
            statements.append(ast.Import([ast.alias(module, symbol)]))
    return statements


def _patching(unit: list[Definition]) -> list[ast.stmt]:
    """Puts the unit's patches on their classes, and defines the function that takes them off."""
    statements: list[ast.stmt] = []
    # The collector takes any word for a pointer: emptied, the unit is not held by a stale one.
    undo: Any = ast.parse(f"def {UNDO}(): globals().clear()").body[0]
    for patch in unit:
        if owner := patch.patch_of:
            method = ast.Attribute(ast.Name(owner), patch.symbol[len(owner) + 1 :])
            statements.append(ast.Assign([method], ast.Name(patch.symbol)))
            # After a `del`, a class's dict would still point to the function.
            undo.body.insert(0, ast.Assign([copy.deepcopy(method)], ast.Constant(None)))
    return [*statements, undo]


class _Wiring(ast.NodeTransformer):
    def __init__(
        self,
        name: str,
        homes: dict[str, str],
        changing: set[str],
        overlays: set[str],
        unloading: str,
    ) -> None:
        self._name = name
        self._homes = homes
        self._changing = changing
        self._overlays = overlays
        self._unloading = unloading

    def visit_Name(self, node: ast.Name) -> ast.expr:
        home = self._homes.get(node.id, self._name)
        if home != self._name and home in self._overlays:
            return ast.Attribute(ast.Call(ast.Name(FETCH), [ast.Constant(home)], []), node.id)
        if home != self._name and node.id in self._changing:
            return ast.Attribute(ast.Name(f":{home}"), node.id, node.ctx)
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        if is_ours(node.module):
            node.module, node.level = self._homes[node.names[0].name], 1
        return node

    def visit_Expr(self, node: ast.Expr) -> Any:
        return ast.parse(self._unloading).body if unloaded_by(node) else self.generic_visit(node)

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        """The slot of an attribute that is deleted would still hold its value."""
        self.generic_visit(node)
        attributes = [each for each in node.targets if isinstance(each, ast.Attribute)]
        if not attributes or any(isinstance(each, ast.Call) for each in ast.walk(node)):
            return [node]
        clearing = ast.Assign([*copy.deepcopy(attributes)], ast.Constant(None))
        clearing.origin = getattr(node, "origin", None)  # type: ignore[attr-defined]
        return [clearing, node]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        if shared := sorted(self._changing.intersection(variables(node))):
            node.body.insert(0, ast.Global(shared))
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        self.generic_visit(node)
        node.body[:0] = ast.parse("del __module__, __qualname__").body  # two slots of its dict
        return node
