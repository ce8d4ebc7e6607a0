"""Gives private names those that cost least.

A name costs nothing if the interpreter has it in ROM. A unit's bytecode refers to the first 127
of its names with one byte and to the rest with two, so globals and parameters borrow the names of
the unit's commonest attributes, and those come first.
"""

import ast
import keyword
from collections import Counter
from collections.abc import Iterator

from motewise_host.boards.linker.modules import INTERNED_LENGTH
from motewise_host.boards.linker.names import cheap_names, class_names
from motewise_host.boards.linker.outside import Private
from motewise_host.boards.linker.program import Definition, attribute_of, is_rare, variables

_ONE_BYTE_NAMES = 127


class Shortener:
    def __init__(self, units: dict[str, ast.Module], private: Private, rare: set[str]) -> None:
        """The `rare` attributes get what names are left."""
        self._private = private
        nodes = [node for unit in units.values() for node in ast.walk(unit)]
        uses = Counter(name for node in nodes if (name := attribute_of(node)))
        places = _places(uses, private, rare)
        kept = uses.keys() - places.keys()
        kept |= {
            str(node.value) for node in nodes if isinstance(node, ast.Constant)
        }  # as in hasattr
        short = dict(zip(dict.fromkeys(places.values()), cheap_names(kept), strict=False))
        self.attributes = {name: short[place] for name, place in places.items()}

        # A class's name shows in errors, and its body sees attributes and globals as one.
        seen_by_classes = {name for node in nodes for name in _in_class_body(node) if ":" in name}
        classes = {node.name for node in nodes if isinstance(node, ast.ClassDef)}
        unique = sorted((classes & private.classes) | (seen_by_classes - classes))
        unique.sort(key=is_rare)
        capitals = (word for word in class_names() if word not in kept)
        self.classes = dict(zip(unique, capitals, strict=False))
        self.classes |= {name: _bare(name) for name in classes - private.classes}

        self._favourites = {name: self._by_use(unit) for name, unit in units.items()}
        self.globals = {name: self._name_globals(name, unit) for name, unit in units.items()}

    def rename(self, name: str, unit: ast.Module) -> None:
        names = self.globals[name] | self.classes
        for node in ast.walk(unit):  # outer functions come first
            if isinstance(node, (ast.FunctionDef, ast.Lambda)):
                self._name_parameters(node, self._favourites[name], names)

        def new(old: str) -> str:
            if old.startswith("."):
                return self.attributes.get(old[1:], old[1:])
            return names.get(old) or (f"{_bare(old)}__" if "@" in old else old)

        for node in ast.walk(unit):
            match node:
                case ast.Attribute(ast.Name(owner), symbol) if ":" in symbol:
                    node.attr = self.globals[owner[1:]][symbol]
                case ast.Attribute(ast.Call(_, [ast.Constant(str(home))]), symbol) if ":" in symbol:
                    node.attr = self.globals[home][symbol]
                case ast.Attribute():
                    node.attr = new(f".{node.attr}")
                case ast.Name():
                    node.id = new(node.id)
                case ast.arg():
                    node.arg = new(node.arg)
                case ast.FunctionDef() | ast.ClassDef() | ast.ExceptHandler() if node.name:
                    node.name = new(node.name)
                case ast.Global() | ast.Nonlocal():
                    node.names = [new(each) for each in node.names]
                case ast.ImportFrom(str(source), [alias], 1) if source:
                    alias.name = self.globals[source][alias.name]
                case ast.alias(asname=str(asname)):
                    node.asname = new(asname)
        unit.body[:0] = _first_names(unit)

    def _by_use(self, unit: ast.Module) -> list[str]:
        used = filter(None, map(attribute_of, ast.walk(unit)))
        names = [name for name, _ in Counter(self.attributes.get(n, n) for n in used).most_common()]
        return [name for name in names if name[0].islower() and ":" not in name]

    def _name_globals(self, name: str, unit: ast.Module) -> dict[str, str]:
        uses = Counter(symbol for symbol in variables(unit) if ":" in symbol)
        uses.update(each for node in unit.body if ":" in (each := getattr(node, "name", "")))
        uses.update(node.names[0].asname for node in unit.body if hasattr(node, "names"))
        parameters = {node.arg for node in ast.walk(unit) if isinstance(node, ast.arg)}
        taken = set(map(_bare, parameters - self._private.parameters))
        cheap = cheap_names(taken, self._favourites[name])
        return {symbol: self.classes.get(symbol) or next(cheap) for symbol, _ in uses.most_common()}

    def _name_parameters(
        self, node: ast.FunctionDef | ast.Lambda, favourites: list[str], names: dict[str, str]
    ) -> None:
        parameters = [each.arg for each in node.args.args + node.args.kwonlyargs]
        within = {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
        taken = set(map(_bare, within - self._private.parameters))
        taken |= {names[each] for each in variables(node) if each in names}
        cheap = cheap_names(taken, favourites)
        for each in parameters:
            names[each] = next(cheap) if each in self._private.parameters else _bare(each)


def rare_attributes(definitions: dict[str, Definition]) -> set[str]:
    """Those that only rare code has."""
    rare: set[str | None] = set()
    common: set[str | None] = {None}
    for symbol, each in definitions.items():
        (rare if is_rare(symbol) else common).update(map(attribute_of, ast.walk(each.statement)))
    return set(map(str, rare - common))


def _places(uses: Counter[str], private: Private, rare: set[str]) -> dict[str, object]:
    """Attributes with the same place get the same name: each family's commonest, and so on."""
    places: dict[str, object] = {}
    sizes: Counter[str] = Counter()
    for name in sorted(uses, key=lambda name: (name in rare, -uses[name])):
        if family := name.partition("#")[2]:
            sizes[family] += 1
            places[name] = sizes[family]
        elif name in private.attributes:
            places[name] = name
    return places


def _bare(name: str) -> str:
    return name.rpartition(":")[2].partition("@")[0].lstrip(".")


def _in_class_body(node: ast.AST) -> Iterator[str]:
    for each in node.body if isinstance(node, ast.ClassDef) else ():
        parts = [each.args, *each.decorator_list] if isinstance(each, ast.FunctionDef) else [each]
        yield from (name for part in parts for name in variables(part))


def _first_names(unit: ast.Module) -> list[ast.stmt]:
    """Dead code: it compiles to nothing, but the compiler numbers the names in it."""
    uses: Counter[str] = Counter()
    for function in ast.walk(unit):
        for node in ast.walk(function) if isinstance(function, ast.FunctionDef) else ():
            match node:
                case ast.Constant(str(name)) if len(name) <= INTERNED_LENGTH:
                    uses[name] += 1
                case (
                    ast.Attribute(attr=name)
                    | ast.arg(name)
                    | ast.Name(name)
                    | ast.FunctionDef(name)
                ):
                    uses[name] += 1
    names = [name for name in uses if name.isidentifier() and not name.endswith("__")]
    if len(names) <= _ONE_BYTE_NAMES:
        return []
    names = sorted(set(names) - set(keyword.kwlist), key=lambda name: (-uses[name], name))
    return ast.parse(f"while True:\n break\n {'; '.join(names[:_ONE_BYTE_NAMES])}").body
