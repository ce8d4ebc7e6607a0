"""Sets apart what only a boot runs, so that the firmware's `unload` gives all of it back.

Boot code starts at the imports, in the function that calls `unload`, of the modules that it names.
It takes in each function, method and constructor that only boot code uses, and only ever calls.
Whatever could outlive the call stays: a generator, closure, callback, property, kernel or variable.

Such methods leave their class for a *patch*, which puts them back as it is loaded. Boot code that
makes an instance loads its class's patches, and `unload` takes them off again. So in a boot
of several stages, a method stays if one stage may call it on what an earlier one has made.
"""

import ast
from collections.abc import Iterator
from typing import Any

from motewise_host.boards.linker.fold import reassigned
from motewise_host.boards.linker.program import (
    Definition,
    as_function,
    is_constant,
    is_late_import,
    lineage,
    methods_of,
    unloaded_by,
    variables,
)

_OUTLIVES = (ast.Yield, ast.YieldFrom, ast.Lambda, ast.GeneratorExp, ast.FunctionDef, ast.ClassDef)


def set_apart(definitions: dict[str, Definition], roots: list[str]) -> dict[str, Definition]:
    reach = _Reach(definitions, roots)
    patches: dict[str, Definition] = {}
    for symbol, definition in definitions.items():
        node = definition.statement
        definition.boot_only = node not in reach.lasting
        if isinstance(node, ast.ClassDef) and symbol not in reach.made_later:
            methods = [each for each in methods_of(node) if each not in reach.lasting]
            node.body = [each for each in node.body if each not in methods]
            patches |= {f"{symbol}{each.name}": _patch(symbol, each) for each in methods}

    of_class = {
        symbol: [name for name, patch in patches.items() if patch.patch_of in line]
        for symbol in definitions
        if (line := lineage(symbol, definitions))
    }
    for definition in (definitions | patches).values():
        if definition.boot_only:
            made = set(_uses(definition.statement)[0]) & set(variables(definition.statement))
            definition.also_needs.update(*(of_class.get(symbol, ()) for symbol in made))
            _LateImports(of_class).visit(definition.statement)
    return definitions | patches


class _Reach:
    """Finds the statements and methods that must stay."""

    def __init__(self, definitions: dict[str, Definition], roots: list[str]) -> None:
        self._definitions = definitions
        self._methods: dict[str, list[ast.FunctionDef]] = {}
        self.lasting: set[ast.stmt] = set()
        self.made_later: set[str] = set()  # classes that code other than the boot's refers to
        self._used: set[str] = set()
        for definition in definitions.values():
            for method in methods_of(definition.statement):
                self._methods.setdefault(method.name, []).append(method)
        statements = [definition.statement for definition in definitions.values()]
        unloads = [node for each in statements for node in ast.walk(each) if unloaded_by(node)]
        unloaded = {module for node in unloads for module in unloaded_by(node)}

        for root in roots + [symbol for symbol, each in definitions.items() if each.overlay]:
            self._use(root)
        tables = {
            symbol
            for symbol, each in definitions.items()
            if isinstance(each.statement, ast.Assign)
            and (each.module in unloaded or is_constant(each.statement.value))
        } - reassigned(definitions)
        for symbol, definition in definitions.items():
            for part in [definition.statement, *methods_of(definition.statement)]:
                if symbol not in tables and not _ends_with_its_call(part):
                    self._keep(part)
                for name in set(_uses(part)[1]) - tables:
                    self._use(name)
            if any(_takes_its_class(method) for method in methods_of(definition.statement)):
                self._use(symbol)
        earlier: set[ast.FunctionDef] = set()
        for stage in sorted(unloads, key=lambda node: node.lineno):  # type: ignore[attr-defined]
            names, methods = self._stage(unloaded_by(stage))
            for method in earlier:
                if method.name in names - {".__init__"}:
                    self._keep(method)
            earlier |= methods
        # A class whose instances are made at any time keeps all of its methods.
        while waiting := [
            method
            for symbol in self.made_later
            for method in methods_of(definitions[symbol].statement)
            if method not in self.lasting
        ]:
            for method in waiting:
                self._keep(method)

    def _stage(self, modules: list[str]) -> tuple[set[str], set[ast.FunctionDef]]:
        """The names that its boot code uses, and the methods of what that makes."""
        definitions = self._definitions
        names = {symbol for symbol, each in definitions.items() if each.module in modules}
        seen = set(self.lasting)
        while True:
            made = {each for name in names for each in lineage(name, definitions)}
            methods = {m for each in made for m in methods_of(definitions[each].statement)}
            parts = {definitions[name].statement for name in names & definitions.keys()}
            parts |= {each for each in methods if each.name in names or each.name == ".__init__"}
            if parts <= seen:
                return names, methods
            names.update(name for part in parts - seen for uses in _uses(part) for name in uses)
            seen |= parts

    def _use(self, name: str) -> None:
        if name in self._used or name == ".__init__":  # a constructor goes with its class
            return
        self._used.add(name)
        self.made_later.update(lineage(name, self._definitions))
        if name in self._definitions:
            self._keep(self._definitions[name].statement)
        for method in self._methods.get(name, ()):
            self._keep(method)

    def _keep(self, node: ast.stmt) -> None:
        if node in self.lasting:
            return
        self.lasting.add(node)
        called, held = _uses(node)
        unloaded = {module for each in ast.walk(node) for module in unloaded_by(each)}
        for name in held + [name for name in called if name.partition(":")[0] not in unloaded]:
            self._use(name)


def _takes_its_class(method: ast.FunctionDef) -> bool:
    return "classmethod" in map(ast.unparse, method.decorator_list)


def _ends_with_its_call(node: ast.stmt) -> bool:
    if not isinstance(node, ast.FunctionDef) or node.decorator_list:
        return False
    if node.name.startswith(".__") and node.name != ".__init__":
        return False
    return not any(isinstance(each, _OUTLIVES) for each in ast.walk(node) if each is not node)


def _uses(statement: ast.stmt) -> tuple[list[str], list[str]]:
    """The symbols and .attributes that it calls, and those that it holds in any other way."""
    nodes = list(_own_nodes(statement))
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    imported: dict[str | None, list[str]] = {}
    called: list[str] = []
    held: list[str] = []
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and is_late_import(node):
            imported.setdefault(node.names[0].asname, []).append(node.names[0].name)
            called.append(node.names[0].name)
    for node in nodes:
        match node:
            case ast.Name(name) if name in imported or isinstance(node.ctx, ast.Load):
                (called if node in callees else held).extend(imported.get(name, [name]))
            case ast.Attribute(attr=name) | ast.Constant(str(name)):
                (called if node in callees else held).append(f".{name}")
    return called, held


def _own_nodes(statement: ast.stmt) -> Iterator[ast.AST]:
    """Of a class, neither its bases nor its methods."""
    if isinstance(statement, ast.ClassDef):
        for each in statement.body + statement.decorator_list:
            yield from () if isinstance(each, ast.FunctionDef) else ast.walk(each)
    else:
        yield from ast.walk(statement)


def _patch(owner: str, method: ast.FunctionDef) -> Definition:
    symbol = as_function(owner, method).name
    return Definition(symbol, method, boot_only=True, patch_of=owner, also_needs={owner})


class _LateImports(ast.NodeTransformer):
    def __init__(self, patches: dict[str, list[str]]) -> None:
        self._patches = patches

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        names = self._patches.get(node.names[0].name, [])
        return [node] + [ast.ImportFrom(node.module, [ast.alias(n, "patch@")], 0) for n in names]
