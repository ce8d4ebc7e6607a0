"""Folds the modules into one name space, with constants inlined and annotations gone."""

import ast
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from motewise_host.boards.linker.modules import Module, Modules
from motewise_host.boards.linker.program import (
    Definition,
    LinkError,
    Origin,
    file_of,
    is_ours,
    is_viper,
)

_CASTS = ("ptr8", "ptr16", "ptr32")  # viper knows them by name
_FOR_NUMBA = ("routine", "unrolled")  # decorators that do nothing on a board


def fold(modules: Modules) -> dict[str, Definition]:
    """By symbol, in an order in which they can be run."""
    scope_numbers = itertools.count()
    for name in modules.sources:
        modules[name]
    definitions = {
        symbol: Definition(symbol, _Resolver(modules, module, scope_numbers).visit(statement))
        for module in modules.done.values()
        for symbol, statement in module.statements.items()
    }
    changing = reassigned(definitions)
    inliner = _Inliner({s: value for s, value in modules.literals.items() if s not in changing})
    for definition in definitions.values():
        inliner.visit(definition.statement)
    return definitions


def reassigned(definitions: dict[str, Definition]) -> set[str]:
    """The symbols that functions assign to."""
    return {
        node.id
        for definition in definitions.values()
        if not isinstance(definition.statement, ast.Assign)
        for node in ast.walk(definition.statement)
        if isinstance(node, ast.Name) and is_ours(node.id) and not isinstance(node.ctx, ast.Load)
    }


class _Inliner(ast.NodeTransformer):
    def __init__(self, literals: dict[str, object]) -> None:
        self._literals = literals

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._literals and isinstance(node.ctx, ast.Load):
            return ast.parse(repr(self._literals[node.id]), mode="eval").body
        return node


class _Resolver(ast.NodeTransformer):
    """Renames each variable after what it refers to, and notes each statement's origin."""

    def __init__(self, modules: Modules, module: Module, scope_numbers: Iterator[int]) -> None:
        self._modules = modules
        self._module = module
        self._scope_numbers = scope_numbers
        self._variables = module.symbols  # those in sight
        self._inherited = module.symbols  # those that a function defined here would see
        self._path: list[str] = []

    def visit(self, node: ast.AST) -> Any:
        result = super().visit(node)
        if isinstance(node, ast.stmt):
            origin = Origin(file_of(self._module.name), node.lineno, ".".join(self._path))
            for statement in result if isinstance(result, list) else [result]:
                statement.origin = origin
        return result

    def visit_Name(self, node: ast.Name) -> ast.Name:
        if node.id not in (*_CASTS, "micropython", "unload"):
            node.id = self._variables.get(node.id, node.id)
        if isinstance(node.ctx, ast.Load) and node.id[0] == "." and node.id[1:] in self._inherited:
            raise self._error(node, f"cannot tell the class's {node.id[1:]} from the module's")
        if is_ours(node.id) and node.id.endswith(":"):
            raise self._error(node, "a module is used as a value: import names from it")
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self._variables.get(node.value.id, "") if isinstance(node.value, ast.Name) else ""
        if is_ours(owner) and owner.endswith(":"):
            symbol = self._modules.symbol(self._module.name, node, owner[:-1], node.attr)
            return ast.copy_location(ast.Name(symbol, node.ctx), node)
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> Any:
        return [] if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return self.generic_visit(ast.Assign([node.target], node.value)) if node.value else []

    def visit_Global(self, node: ast.Global) -> Any:
        for name in set(node.names) - self._module.symbols.keys():
            raise self._error(node, f"{name} needs a first value at the top level")
        return []

    def visit_Nonlocal(self, node: ast.Nonlocal) -> ast.AST:
        return ast.Nonlocal([self._variables[name] for name in node.names])

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        node.name = node.name and self._variables[node.name]
        return self.generic_visit(node)

    def visit_Import(self, node: ast.Import) -> ast.AST:
        for alias in node.names:
            if "." in alias.name or is_ours(alias.name):
                raise self._error(node, f"write `from {alias.name} import ...`")
            alias.asname = self._variables[alias.asname or alias.name]
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        for alias in node.names:
            symbol = self._modules.symbol(self._module.name, node, node.module or "", alias.name)
            source, _, name = symbol.partition(":")
            if not name:
                raise self._error(node, f"within a function, import names from {source}")
            local = self._variables[alias.asname or alias.name]
            imported = ast.alias(symbol if is_ours(symbol) else name, local)
            statements.append(ast.copy_location(ast.ImportFrom(source, [imported], 0), node))
        return statements

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.bases = [self.visit(base) for base in node.bases]
        self._enter(node, {name: f".{name}" for name in _bound(node.body)})
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.Lambda) -> ast.AST:
        signature = node.args
        signature.defaults = [self.visit(value) for value in signature.defaults]
        signature.kw_defaults = [value and self.visit(value) for value in signature.kw_defaults]
        signature.args, signature.posonlyargs = signature.posonlyargs + signature.args, []
        parameters = [each for each in ast.iter_child_nodes(signature) if isinstance(each, ast.arg)]
        body = node.body if isinstance(node.body, list) else [node.body]
        own = self._locals([parameter.arg for parameter in parameters] + _bound(body))
        for parameter in parameters:
            parameter.arg = own[parameter.arg]
            parameter.annotation = parameter.annotation if is_viper(node) else None
        if isinstance(node, ast.Lambda):
            with self._scope(own):
                node.body = self.visit(node.body)
        else:
            node.returns = node.returns if is_viper(node) else None
            self._enter(node, own)
        return node

    visit_Lambda = visit_FunctionDef

    def visit_ListComp(self, node: Any) -> Any:
        first = node.generators[0]
        source, first.iter = self.visit(first.iter), ast.Constant(None)
        with self._scope(self._locals(_bound([loop.target for loop in node.generators]))):
            self.generic_visit(node)
        first.iter = source
        return node

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def _enter(self, node: ast.FunctionDef | ast.ClassDef, own: dict[str, str]) -> None:
        kept = [each for each in node.decorator_list if ast.unparse(each) not in _FOR_NUMBA]
        node.decorator_list = [self.visit(decorator) for decorator in kept]
        self._path.append(node.name)
        node.name = self._variables[node.name]
        with self._scope(own, inherit=isinstance(node, ast.FunctionDef)):
            self.generic_visit(block := ast.Module(node.body, []))
        node.body = block.body
        self._path.pop()

    @contextmanager
    def _scope(self, own: dict[str, str], inherit: bool = True) -> Iterator[None]:
        outer = self._variables, self._inherited
        self._variables = self._inherited | own
        if inherit:
            self._inherited = self._variables
        yield
        self._variables, self._inherited = outer

    def _locals(self, names: list[str]) -> dict[str, str]:
        number = next(self._scope_numbers)
        return {name: f"{name}@{number}" for name in names}

    def _error(self, node: ast.AST, cause: str) -> LinkError:
        return LinkError(self._module.name, node, cause)


def _bound(body: list[Any]) -> list[str]:
    """The names that belong to the scope with this body."""
    names: list[str] = []
    outer: list[str] = []
    waiting = list(body)
    while waiting:
        match node := waiting.pop():
            case ast.Name(name, ast.Store() | ast.Del()) | ast.ExceptHandler(name=str(name)):
                names.append(name)
            case ast.FunctionDef(name) | ast.ClassDef(name):
                names.append(name)
            case ast.alias(name, asname):
                names.append(asname or name)
            case ast.Global(declared) | ast.Nonlocal(declared):
                outer += declared
        if isinstance(node, ast.comprehension):  # its target is its own, but not what := assigns
            waiting += [node.iter, *node.ifs]
        elif not isinstance(node, (ast.FunctionDef, ast.Lambda, ast.ClassDef)):
            waiting += ast.iter_child_nodes(node)
    return [name for name in names if name not in outer]
