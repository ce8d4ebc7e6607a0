"""Marks the attributes that are only ever reached through `self`, as `_slot#Timer`.

Nothing but a class and its relatives can see such an attribute, so other families of classes can
use the same short name for one of theirs.
"""

import ast
from collections.abc import Iterator
from typing import Any

from motewise_host.boards.linker.outside import Private
from motewise_host.boards.linker.program import Definition, attribute_of, lineage


def mark_own_attributes(definitions: dict[str, Definition], private: Private) -> dict[str, str]:
    """Returns each class's family."""
    families = {
        symbol: lineage(symbol, definitions)[-1].replace(":", ".")
        for symbol in sorted(private.classes)
    }
    inside = {
        node: family
        for symbol, family in families.items()
        for node in _through_self(definitions[symbol].statement)
    }
    nodes = [node for each in definitions.values() for node in ast.walk(each.statement)]
    own = private.attributes - {attribute_of(node) for node in nodes if node not in inside}
    for node, family in inside.items():
        if attribute_of(node) in own:
            field = {ast.Attribute: "attr", ast.Name: "id", ast.FunctionDef: "name"}[type(node)]
            setattr(node, field, f"{getattr(node, field)}#{family}")
    return families


def _through_self(node: Any) -> Iterator[Any]:
    selves = set()
    for each in node.body:
        if isinstance(each, ast.FunctionDef):
            yield each
            if each.args.args and "staticmethod" not in map(ast.unparse, each.decorator_list):
                selves.add(each.args.args[0].arg)
    for inner in ast.walk(node):
        match inner:
            case ast.Attribute(ast.Name(owner)) if owner in selves:
                yield inner
            case ast.Attribute(ast.Call(ast.Name("super"), [])):
                yield inner
            case ast.Name(name) if name.startswith("."):
                yield inner
