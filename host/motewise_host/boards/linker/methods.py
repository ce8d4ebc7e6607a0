"""Turns methods into functions, which can be placed apart from their class or inlined.

A method is *movable* if it is the only one of its name and is only ever called.
"""

import ast
from collections import Counter
from collections.abc import Iterable
from typing import Any

from motewise_host.boards.linker.outside import Private
from motewise_host.boards.linker.program import (
    SELDOM,
    Definition,
    as_function,
    attribute_of,
    is_ours,
    methods_of,
    rewrite,
    variables,
)
from motewise_host.boards.linker.units import companions


def call_properties(definitions: dict[str, Definition], private: Private) -> None:
    """Makes a method of each property that is the only thing of its name."""
    reads = {
        node
        for node in _nodes(definitions)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load)
    }
    names = set()
    for _, method in _only_ones(definitions, private, reads):
        if list(map(ast.unparse, method.decorator_list)) == ["property"]:
            method.decorator_list = []
            names.add(method.name[1:])

    def call(node: ast.AST) -> ast.AST:
        is_read = isinstance(node, ast.Attribute) and node.attr in names
        return ast.Call(node, [], []) if is_read else node  # type: ignore[arg-type]

    for definition in definitions.values():
        rewrite(definition.statement, call)


def movable_methods(definitions: dict[str, Definition], private: Private) -> dict[str, str]:
    """The symbol that each would have as a function, by its name."""
    callees = {node.func for node in _nodes(definitions) if isinstance(node, ast.Call)}
    plain = {node for node in callees if not _is_through_super(node)}
    return {
        method.name[1:]: owner + method.name
        for owner, method in _only_ones(definitions, private, plain)
        if set(map(ast.unparse, method.decorator_list)) <= {SELDOM}
    }


def lift(definitions: dict[str, Definition], symbols: dict[str, str]) -> dict[str, Definition]:
    """Takes those movable methods out of their classes."""

    def call_directly(node: ast.AST) -> ast.AST:
        match node:
            case ast.Call(ast.Attribute(owner, name)) if name in symbols:
                node.func, node.args = ast.Name(symbols[name], ast.Load()), [owner, *node.args]
        return node

    result = {}
    for symbol, definition in definitions.items():
        node: Any = rewrite(definition.statement, call_directly)
        for method in methods_of(node):
            if method.name[1:] in symbols:
                node.body.remove(method)
                name = as_function(symbol, method).name
                result[name] = Definition(name, method, overlay=definition.overlay)
        result[symbol] = definition
    return result


def lift_those_that_stay(
    definitions: dict[str, Definition], roots: list[str], private: Private
) -> dict[str, Definition]:
    """One that is called where its class may be absent goes only if it is next to nothing."""
    movable = movable_methods(definitions, private)
    slight = {
        method.name[1:]
        for definition in definitions.values()
        for method in methods_of(definition.statement)
        if list(map(type, method.body)) == [ast.Return] and not any(map(is_ours, variables(method)))
    }
    beside = companions(definitions, roots)
    for symbol, definition in definitions.items():
        for name in set(map(attribute_of, ast.walk(definition.statement))):
            if name in movable:
                owner = movable[name].removesuffix(f".{name}")
                if definitions[owner].overlay or not (name in slight or owner in beside[symbol]):
                    del movable[name]
    return lift(definitions, movable)


def _nodes(definitions: dict[str, Definition]) -> list[ast.AST]:
    return [node for each in definitions.values() for node in ast.walk(each.statement)]


def _only_ones(
    definitions: dict[str, Definition], private: Private, but_for: Iterable[ast.AST]
) -> list[tuple[str, ast.FunctionDef]]:
    """The methods whose names occur nowhere else, but for those places; each with its class."""
    uses = Counter(map(attribute_of, set(_nodes(definitions)).difference(but_for)))
    return [
        (symbol, method)
        for symbol, definition in definitions.items()
        for method in methods_of(definition.statement)
        if uses[name := method.name[1:]] == 1 and name.partition("#")[0] in private.attributes
    ]


def _is_through_super(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(ast.Call(ast.Name("super"))):
            return True
    return False
