"""Finds the names that reach outside the firmware, and refuses code that hides them."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass

from motewise_host.boards.linker.names import IN_ANY_ROM, USERS_NAMES
from motewise_host.boards.linker.program import LOADER, Definition, LinkError, is_ours

_PYTHON_DRIVERS = {"dht", "ds18x20", "espnow", "onewire"}  # their names come from boards/stubs
_BY_STRING = ("getattr", "hasattr", "setattr", "delattr")
_REFLECTION = {"dir", "eval", "exec", "globals", "locals", "vars", "collections:namedtuple"}


@dataclass(frozen=True)
class Private:
    """What may be renamed."""

    attributes: set[str]
    parameters: set[str]
    classes: set[str]


def private_names(definitions: Iterable[Definition], roots: Iterable[str]) -> Private:
    defined: set[str] = set()
    strings: set[str] = set()
    keywords: set[str] = set()
    parameters: set[str] = set()
    bases: dict[str, list[str]] = {}
    nodes = [(each, node) for each in definitions for node in ast.walk(each.statement)]
    for definition, node in nodes:
        match node:
            case ast.Attribute(ast.Name(owner), name, ast.Store()) if owner.startswith("self@"):
                defined.add(name)
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) if name.startswith("."):
                defined.add(name[1:])
            case ast.ClassDef(name):
                if len(node.bases) > 1 or name != definition.symbol:
                    cause = "a class must be at the top level, and have one base at most"
                    raise LinkError(definition.module, node, cause)
                bases[name] = [ast.unparse(base) for base in node.bases]
            case ast.Call(ast.Name(function), [_, ast.Constant(str(text)), *_]) if (
                function in _BY_STRING
            ):
                strings.add(text)
            case ast.keyword(str(name)):
                keywords.add(name)
            # Beside **fields, a new name could clash with a key.
            case ast.arguments(kwarg=None) if definition.symbol not in roots:
                parameters |= {parameter.arg for parameter in node.args + node.kwonlyargs}
    _refuse_hidden_names(nodes)

    def is_plain(name: str) -> bool:  # an exception's name is printed
        return name in bases and all(map(is_plain, bases[name]))

    attributes = defined - strings - IN_ANY_ROM - USERS_NAMES
    return Private(
        {name for name in attributes if not name.startswith("__") and not name[0].isupper()},
        {name for name in parameters if name.partition("@")[0] not in keywords},
        set(filter(is_plain, bases)),
    )


def _refuse_hidden_names(nodes: list[tuple[Definition, ast.AST]]) -> None:
    signatures: dict[str, list[ast.arguments]] = {}
    for _, node in nodes:
        if isinstance(node, ast.FunctionDef):
            signatures.setdefault(node.name, []).append(node.args)
    take_any = {name for name, each in signatures.items() if all(one.kwarg for one in each)}
    # What **options holds was named in some call, so those parameters are kept already.
    passed_on = {one.kwarg.arg for each in signatures.values() for one in each if one.kwarg}

    for definition, node in nodes:
        cause = _reflection(node)
        if isinstance(node, ast.Call):
            callee = f".{node.func.attr}" if isinstance(node.func, ast.Attribute) else None
            spread = {ast.unparse(each.value) for each in node.keywords if not each.arg}
            if spread - passed_on and (callee or ast.unparse(node.func)) not in take_any:
                cause = "cannot tell which parameters ** names"
        if cause and definition.module != LOADER:
            raise LinkError(definition.module, node, cause)


def _reflection(node: ast.AST) -> str | None:
    match node:
        case ast.Call(ast.Name(function), [owner, name, *_]) if function in _BY_STRING:
            if not isinstance(name, ast.Constant) and "__import__(" not in ast.unparse(owner):
                return f"cannot tell which attribute {function} means: spell it out"
        case ast.Call(ast.Name("__import__"), [name, *_]) if "'motewise" in ast.unparse(name):
            return "a module is named in a string: import it within a function"
        case ast.Attribute(ast.Name("sys:"), "modules") | ast.Name("sys:modules"):
            return "cannot tell which modules it means: call unload"
        case ast.Name(name) if name in _REFLECTION:
            return f"cannot tell which names {name.partition(':')[2] or name} uses"
        case ast.Attribute(owner, "__dict__" | "__name__" | "__qualname__" | "__module__"):
            if not ast.unparse(owner).startswith("type(error@"):
                return f"{node.attr} shows names that linking changes, except in type(error)"
        case ast.Name(name) | ast.ImportFrom(str(name)) | ast.alias(name, None) if (
            isinstance(node, ast.ImportFrom) or ":" in name
        ):
            return _unknown_module(name.partition(":")[0])
        case ast.Import([ast.alias(name)]):
            return _unknown_module(name)
    return None


def _unknown_module(module: str) -> str | None:
    if is_ours(module) or module in IN_ANY_ROM or module in _PYTHON_DRIVERS:
        return None
    return f"cannot tell which attributes {module} has: see rom_names.toml"
