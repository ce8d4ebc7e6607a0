"""Makes an overlay of each module's `@seldom` functions, for base/overlay.py to load.

An overlay takes in each definition that nothing but overlays uses, and has its own copy of what
others use too. What cannot be loaded twice stays behind, with all that it uses: a kernel, a
variable, a table that can change, code that loads other code, and a class that two overlays share
or whose instances are parts of what stays.

A movable method (methods.py) can go too. Any other `@seldom` method leaves a stub in its class.
"""

import ast
import copy
from collections import Counter
from collections.abc import Iterable
from typing import Any

from motewise_host.boards.linker.fold import reassigned
from motewise_host.boards.linker.methods import lift, movable_methods
from motewise_host.boards.linker.outside import Private
from motewise_host.boards.linker.program import (
    SELDOM,
    Definition,
    LinkError,
    as_function,
    attribute_of,
    is_constant,
    is_late_import,
    is_viper,
    lineage,
    methods_of,
    reach,
    variables,
)


def make_overlays(
    definitions: dict[str, Definition], roots: list[str], private: Private
) -> dict[str, Definition]:
    movable = movable_methods(definitions, private)
    definitions, doors = _open_doors(definitions, movable)
    graph = _Graph(definitions, doors, movable)
    staying = graph.staying(roots)
    definitions = lift(definitions, {name: s for name, s in movable.items() if s not in staying})
    for definition in definitions.values():
        _DirectCalls(doors).visit(definition.statement)

    result = {symbol: each for symbol, each in definitions.items() if symbol in staying}
    for overlay, contents in _contents(definitions, graph, staying).items():
        own = [symbol for symbol in definitions if symbol in contents]
        names = {symbol: f"{symbol}~{overlay}" if symbol in result else symbol for symbol in own}
        for symbol, name in names.items():
            statement = _renamed(definitions[symbol].statement, names)
            result[name] = Definition(name, statement, overlay=overlay)
    return result


def _open_doors(
    definitions: dict[str, Definition], movable: dict[str, str]
) -> tuple[dict[str, Definition], list[str]]:
    """Takes the decorators off. A *door* is the symbol of a function that had one."""
    doors, opened = [], dict(definitions)
    for symbol, definition in definitions.items():
        if _undecorate(definition.module, definition.statement):
            doors.append(symbol)
        for method in methods_of(definition.statement):
            if _undecorate(definition.module, method):
                doors.append(door := symbol + method.name)
                if method.name[1:] not in movable:
                    opened[door] = Definition(door, as_function(symbol, _leave_stub(method, door)))
    return opened, doors


def _undecorate(module: str, node: Any) -> bool:
    decorators = list(map(ast.unparse, getattr(node, "decorator_list", ())))
    if SELDOM not in decorators:
        return False
    if set(decorators) - {SELDOM, "staticmethod"} or not isinstance(node, ast.FunctionDef):
        raise LinkError(module, node, "only a plain function or method can be seldom")
    del node.decorator_list[decorators.index(SELDOM)]
    return True


def _leave_stub(method: ast.FunctionDef, door: str) -> ast.FunctionDef:
    """Returns the method as it was. The stub keeps the default values."""
    whole = copy.deepcopy(method)
    if method.args.vararg or method.args.kwarg or method.args.kwonlyargs:
        raise LinkError(door.partition(":")[0], method, "a seldom method cannot take * or **")
    whole.args.defaults, whole.decorator_list = [], []
    arguments: list[ast.expr] = [ast.Name(each.arg, ast.Load()) for each in method.args.args]
    stub: Any = ast.Return(ast.Call(ast.Name(door, ast.Load()), arguments, []))
    stub.origin = getattr(method.body[0], "origin")._replace(line=method.lineno)  # noqa: B009
    method.body = [stub]
    return whole


class _Graph:
    """What refers to what, with each movable method apart from its class."""

    def __init__(
        self, definitions: dict[str, Definition], doors: list[str], movable: dict[str, str]
    ) -> None:
        self._doors = set(doors)
        self.methods = {
            symbol + method.name: (symbol, method)
            for symbol, definition in definitions.items()
            for method in methods_of(definition.statement)
            if method.name[1:] in movable
        }
        self._statements = {symbol: each.statement for symbol, each in definitions.items()}
        self._statements |= {symbol: method for symbol, (_, method) in self.methods.items()}
        self._refers = {
            symbol: set(_names(statement, movable)) & self._statements.keys() - self._doors
            for symbol, statement in self._statements.items()
        }
        self.overlays: dict[str, list[str]] = {}  # the doors of each, by its module
        for door in doors:
            self.overlays.setdefault(door.partition(":")[0], []).append(door)
        users = Counter(s for own in self.overlays.values() for s in reach(own, self._refers))
        changing = reassigned(definitions)
        self.fixed = {s for s in users if s in changing or not self._can_be_reloaded(s, users[s])}
        # An instance holds its class's whole overlay, so the parts of what stays must stay.
        for symbol, definition in definitions.items():
            module, _, name = symbol.partition(":")
            if lineage(owner := f"{module}:{name.partition('.')[0]}", definitions):
                parts = _parts(definition.statement)
                self._refers[owner] |= {part for part in parts if lineage(part, definitions)}
        for door in self.fixed & self._doors:
            cause = "a seldom function can import only other seldom functions"
            raise LinkError(door.partition(":")[0], self._statements[door], cause)

    def staying(self, roots: list[str]) -> set[str]:
        return reach([*roots, *self.fixed], self._refers)

    def _can_be_reloaded(self, symbol: str, users: int) -> bool:
        node = self._statements[symbol]
        if isinstance(node, ast.Assign):
            return is_constant(node.value)
        if isinstance(node, ast.ClassDef) and (users > 1 or node.body != methods_of(node)):
            return False
        return not any(
            is_viper(each) or (is_late_import(each) and _imported(each) not in self._doors)
            for each in ast.walk(node)
        )


def _parts(node: ast.stmt) -> set[str]:
    """The names in all that a class stores in its own attributes, or in their items."""
    stored: set[str] = set()
    sources: dict[str, set[str]] = {}  # what each variable is made of
    for each in ast.walk(node):
        match each:
            case ast.Assign([ast.Name(name)], value):
                sources.setdefault(name, set()).update(variables(value))
            case ast.Assign([place, *_], value) | ast.Call(ast.Attribute(place, "append"), [value]):
                if ast.unparse(place).startswith("self@"):
                    stored.update(variables(value))
    return reach(stored, sources)


def _names(node: ast.AST, movable: dict[str, str]) -> Iterable[str]:
    match node:
        case ast.Name(name) | ast.alias(name):
            yield name
        case ast.Attribute(attr=name) if name in movable:
            yield movable[name]
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, ast.FunctionDef) and attribute_of(child) in movable):
            yield from _names(child, movable)


def _contents(
    definitions: dict[str, Definition], graph: _Graph, staying: set[str]
) -> dict[str, set[str]]:
    """Of each overlay. It shares a function only if every role that may call it has that anyway."""
    doors = {door for own in graph.overlays.values() for door in own}
    calls = {
        s: set(variables(each.statement)) & definitions.keys() for s, each in definitions.items()
    }
    loads = {symbol: names - doors for symbol, names in calls.items()}
    classes = {s for s in staying & definitions.keys() if lineage(s, definitions)}
    contents = {}
    for overlay, own in graph.overlays.items():
        # A method's class is loaded wherever it is called; a function's callers must be found.
        owners = {graph.methods[door][0] for door in own if door in graph.methods}
        callers = {symbol for symbol, names in calls.items() if not names.isdisjoint(own)}
        homes = owners or {s for s in classes if not callers.isdisjoint(reach([s], loads))}
        sure = [reach([home], loads) for home in homes]
        shared = graph.fixed | classes | (set.intersection(*sure) if sure else set())
        contents[overlay] = reach(own, {s: names - shared for s, names in loads.items()})
    return contents


def _imported(node: Any) -> str:
    return str(node.names[0].name)


class _DirectCalls(ast.NodeTransformer):
    """Leaves a plain name as the only way to refer to a door."""

    def __init__(self, doors: list[str]) -> None:
        self._doors = doors
        self._locals: dict[str, str] = {}

    def visit_ImportFrom(self, node: Any) -> Any:
        """A local variable would hold the overlay for as long as the function runs."""
        if _imported(node) not in self._doors:
            return node
        if self._locals.setdefault(node.names[0].asname, _imported(node)) != _imported(node):
            raise LinkError(node.module, node, "two seldom functions are imported by one name")
        return []

    def visit_Name(self, node: ast.Name) -> ast.Name:
        node.id = self._locals.get(node.id, node.id)
        return node


def _renamed(statement: ast.stmt, names: dict[str, str]) -> ast.stmt:
    statement = copy.deepcopy(statement)
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.FunctionDef):
            node.name = names.get(node.name, node.name)
    return statement
