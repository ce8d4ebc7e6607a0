"""Reads what each top-level name of a ported module stands for."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from motewise_host.boards.linker.program import LinkError, is_ours

INTERNED_LENGTH = 10  # MicroPython keeps one copy of a string up to this long


@dataclass
class Module:
    name: str
    symbols: dict[str, str] = field(default_factory=dict)  # "a.b:" stands for the module a.b
    statements: dict[str, ast.stmt] = field(default_factory=dict)  # by symbol


class Modules:
    """Reads modules as they are asked for. `done` has each after those that it imports."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources
        self.done: dict[str, Module] = {}
        self.literals: dict[str, object] = {}  # by symbol: what costs nothing to repeat
        self._open: list[str] = []

    def __getitem__(self, name: str) -> Module:
        if name not in self.done:
            self._open.append(name)
            module, tree = Module(name), ast.parse(self.sources[name])
            for statement in _on_a_board(tree.body):
                self._read(module, statement)
            self.done[self._open.pop()] = module
        return self.done[name]

    def symbol(self, importer: str, node: ast.AST, module: str, name: str) -> str:
        """What `from module import name` gives."""
        if not is_ours(module):
            return f"{module}:{name}"
        if f"{module}.{name}" in self.sources:
            return f"{module}.{name}:"
        if module in self._open:
            raise LinkError(importer, node, f"it and {module} import each other as they load")
        if module not in self.sources or name not in self[module].symbols:
            raise LinkError(importer, node, f"{module} has no {name} on a board")
        return self[module].symbols[name]

    def _read(self, module: Module, node: ast.stmt) -> None:
        match node:
            case ast.Expr(ast.Constant()) | ast.Assign([ast.Name("__all__")]) | ast.Pass():
                pass
            case ast.Import(names) if not any("." in alias.name for alias in names):
                module.symbols |= {alias.asname or alias.name: f"{alias.name}:" for alias in names}
            case ast.ImportFrom(str(source), names, 0):
                for alias in names:
                    symbol = self.symbol(module.name, node, source, alias.name)
                    if is_ours(symbol) and symbol.endswith(":"):
                        self[symbol[:-1]]
                    module.symbols[alias.asname or alias.name] = symbol
            case ast.FunctionDef(name) | ast.ClassDef(name):
                self._define(module, name, node)
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value:
                    self._assign(module, name, value)
            case ast.Assign(targets, ast.Constant() as value):
                for target in targets:
                    self._read(module, ast.copy_location(ast.Assign([target], value), node))
            case _:
                cause = "a module's top level may only import, and define one name at a time"
                raise LinkError(module.name, node, cause)

    def _assign(self, module: Module, name: str, value: ast.expr) -> None:
        symbol = f"{module.name}:{name}"
        match value:
            case ast.Call(ast.Name("const"), [number]):
                known = {short: self.literals.get(full) for short, full in module.symbols.items()}
                self.literals[symbol] = folded = eval(ast.unparse(number), {}, known)
                value = ast.copy_location(ast.parse(repr(folded), mode="eval").body, value)
            case ast.Constant(None) | ast.Constant(int()):
                self.literals[symbol] = value.value
            case ast.Constant(str(text)) if len(text) <= INTERNED_LENGTH:
                self.literals[symbol] = text
        statement = ast.Assign([ast.Name(name, ast.Store())], value)
        self._define(module, name, ast.copy_location(statement, value))

    def _define(self, module: Module, name: str, statement: ast.stmt) -> None:
        if name in module.symbols:
            raise LinkError(module.name, statement, f"{name} is defined twice")
        module.symbols[name] = symbol = f"{module.name}:{name}"
        module.statements[symbol] = statement


def _on_a_board(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if isinstance(node, ast.If) and ast.unparse(node.test) in (
            "False",
            "False or sys.implementation.name != 'micropython'",
        ):
            yield from _on_a_board(node.orelse)
        else:
            yield node
