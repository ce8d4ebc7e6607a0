"""The firmware as the linker's steps hand it on: a list of top-level definitions.

Every variable's name in their trees says what it refers to:

    motewise.mote:Mote   a definition
    array:array, sys:    what is imported from MicroPython
    .step                an attribute, in its class's body
    ticks_ms@7           a local variable or parameter of the 7th scope
    len                  a built-in
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from motewise_sim.errors import JobError

LOADER = "motewise.base.overlay"
# MicroPython interns the full name of each module that it loads, so the package gets a short one.
PACKAGE = "_"
FIRST_UNIT = "start"  # it has the entry point, so every traceback passes through it
SELDOM, FETCH = f"{LOADER}:seldom", f"{LOADER}:fetch"
_RARE = tuple(
    f"motewise.{part}"
    for part in ("plugins.", "device.plugins:", "mixture.rule:", "mixture.pairing:")
)


class Origin(NamedTuple):
    file: str
    line: int
    function: str


@dataclass(eq=False)
class Definition:
    symbol: str
    statement: ast.stmt
    boot_only: bool = False
    overlay: str | None = None  # the module whose seldom functions it is loaded with
    patch_of: str | None = None  # the class from which boot.py took this method
    also_needs: set[str] = field(default_factory=set)  # symbols that it does not spell

    @property
    def module(self) -> str:
        return self.symbol.partition(":")[0]


class LinkError(JobError):
    def __init__(self, module: str, node: ast.AST, cause: str) -> None:
        super().__init__(f"cannot link {file_of(module)}:{getattr(node, 'lineno', 1)}: {cause}")


def file_of(module: str) -> str:
    return module.replace(".", "/") + ".py"


def is_ours(name: str | None) -> bool:
    """Of a module or a symbol."""
    return (name or "").replace(":", ".").partition(".")[0] == "motewise" and "@" not in str(name)


def is_rare(symbol: str) -> bool:
    """Few motes load it, so the others must not pay for it."""
    return symbol.startswith(_RARE)


def is_viper(node: ast.AST) -> bool:
    decorators = getattr(node, "decorator_list", ())
    return any(ast.unparse(decorator) == "micropython.viper" for decorator in decorators)


def is_constant(value: ast.expr) -> bool:
    return all(isinstance(each, (ast.Constant, ast.Tuple, ast.Load)) for each in ast.walk(value))


def methods_of(node: ast.stmt) -> list[ast.FunctionDef]:
    body = node.body if isinstance(node, ast.ClassDef) else []
    return [each for each in body if isinstance(each, ast.FunctionDef)]


def as_function(owner: str, method: ast.FunctionDef) -> ast.FunctionDef:
    """Fits a method to stand outside its class, whose symbol is `owner`."""
    for node in ast.walk(method):
        match node:
            case ast.Call(ast.Name("super"), []):
                node.args = [
                    ast.Name(name, ast.Load()) for name in (owner, method.args.args[0].arg)
                ]
    method.name = owner + method.name
    return method


def reach(symbols: Iterable[str], refers: Mapping[str, set[str]]) -> set[str]:
    waiting = list(found := set(symbols))
    while waiting:
        waiting += (new := refers.get(waiting.pop(), set()) - found)
        found |= new
    return found


def rewrite(tree: Any, change: Callable[[ast.AST], Any]) -> Any:
    """Replaces each node, from the leaves up. A statement may become a list of them."""

    class Rewriter(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            return change(self.generic_visit(node))

    return Rewriter().visit(tree)


def variables(node: ast.AST) -> Iterator[str]:
    return (each.id for each in ast.walk(node) if isinstance(each, ast.Name))


def attribute_of(node: ast.AST) -> str | None:
    match node:
        case ast.Attribute(attr=name):
            return name
        case ast.Name(name) | ast.FunctionDef(name) if name.startswith("."):
            return name[1:]
    return None


def is_late_import(node: ast.AST) -> bool:
    """After folding, such a statement has one name, and that is a symbol."""
    return isinstance(node, ast.ImportFrom) and is_ours(node.module)


def unloaded_by(node: ast.AST) -> list[str]:
    """The modules of a statement `unload("motewise.device", "setup", ...)`."""
    match node:
        case ast.Expr(ast.Call(ast.Name("unload"), [package, *names])):
            return [f"{ast.literal_eval(package)}.{ast.literal_eval(name)}" for name in names]
    return []


def lineage(symbol: str, definitions: dict[str, Definition]) -> list[str]:
    """A class and those of ours that it derives from. Empty if it is no class."""
    node = definitions[symbol].statement if symbol in definitions else None
    if not isinstance(node, ast.ClassDef):
        return []
    return [symbol, *(c for base in node.bases for c in lineage(ast.unparse(base), definitions))]
