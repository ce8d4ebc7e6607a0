"""Drops the definitions and methods that the entry points cannot reach."""

import ast
from collections.abc import Iterable

from motewise_host.boards.linker.names import USERS_NAMES
from motewise_host.boards.linker.program import Definition, is_ours


def prune(definitions: dict[str, Definition], roots: Iterable[str]) -> dict[str, Definition]:
    """A method counts as reached when its class is, and its name is used on any object."""
    reached: set[str] = set()
    used = set(USERS_NAMES)
    unused: list[ast.FunctionDef] = []
    waiting: list[ast.AST] = [ast.Name(root) for root in roots]
    while waiting:
        match node := waiting.pop():
            case ast.Name(name) | ast.alias(name) if name in definitions and name not in reached:
                reached.add(name)
                waiting.append(definitions[name].statement)
            case ast.Name(name) if name.startswith("."):
                used.add(name[1:])
            case ast.Attribute(attr=name) | ast.Constant(str(name)):
                used.add(name)
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.ClassDef):
            methods = _optional_methods(node)
            unused += methods
            children = [child for child in children if child not in methods]
        waiting += children
        if not waiting:
            waiting += [method for method in unused if method.name[1:] in used]
            unused = [method for method in unused if method.name[1:] not in used]

    kept = {symbol: each for symbol, each in definitions.items() if symbol in reached}
    for definition in kept.values():
        for node in ast.walk(definition.statement):
            if isinstance(node, ast.ClassDef):
                node.body = [statement for statement in node.body if statement not in unused]
    return kept


def _optional_methods(node: ast.ClassDef) -> list[ast.FunctionDef]:
    """MicroPython itself calls dunder methods, and those of a stream or an iterator."""
    methods = [each for each in node.body if isinstance(each, ast.FunctionDef)]
    ours = all(is_ours(ast.unparse(base)) for base in node.bases)
    if not ours or any(method.name == ".__next__" for method in methods):
        return []
    return [method for method in methods if not method.name.startswith(".__")]
