"""Turns the firmware's source into what MicroPython compiles, with every line in its place.

MicroPython folds a `const` only within its own file, viper cannot index by a name that is not
folded, and boards have no `typing`. So each imported constant is defined again where it is
imported, and what only annotations need is left out: their imports, type aliases and protocols.
"""

import ast
import functools
import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import motewise

_FIRMWARE = Path(motewise.__file__).parents[1]
_ENGINE = Path(__file__).with_name("engine")


def sources() -> list[str]:
    """The modules that boards can run, as paths that start with `motewise/`."""
    files = (_FIRMWARE / "motewise").rglob("*.py")
    return sorted(
        file.relative_to(_FIRMWARE).as_posix()
        for file in files
        if not file.name.startswith("_cpython")
    )


def ported_folder(cache: Path) -> Path:
    """A folder for MICROPYPATH, with the firmware and the simulator's engine in it."""
    files = {name: _FIRMWARE / name for name in sources()}
    files |= {f"engine/{file.name}": file for file in sorted(_ENGINE.glob("*.py"))}
    recipe = repr([*files, *(file.read_bytes() for file in [*files.values(), Path(__file__)])])
    folder = cache / "ported" / hashlib.sha256(recipe.encode()).hexdigest()[:16]
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
        for name, file in files.items():
            (unfinished / name).parent.mkdir(parents=True, exist_ok=True)
            (unfinished / name).write_text(port(file.read_text("utf-8")), "utf-8")
        try:
            unfinished.rename(folder)
        except OSError:  # another process has made it meanwhile
            shutil.rmtree(unfinished)
    return folder


def port(source: str) -> str:
    body = ast.parse(source).body
    needed = {name for node in body if not _is_a_type(node) for name in _names_in_code(node)}
    lines = source.split("\n")
    for node in body:
        if isinstance(node, ast.ImportFrom) or _is_a_type(node):
            first = _port_import(node, needed) if isinstance(node, ast.ImportFrom) else ""
            padding = [""] * ((node.end_lineno or 0) - node.lineno)
            lines[node.lineno - 1 : node.end_lineno] = [first, *padding]
    return "\n".join(lines).replace("TYPE_CHECKING", "False")


@functools.cache
def constants(module: str) -> dict[str, int]:
    """The value of each `const` that a module of the firmware defines or imports."""
    file = _FIRMWARE / f"{module.replace('.', '/')}.py"
    if not module.startswith("motewise.") or not file.exists():
        return {}
    values: dict[str, int] = {}
    for node in ast.parse(file.read_bytes()).body:
        match node:
            case ast.ImportFrom(module=str(other), names=names):
                theirs = constants(other)
                named = {n.asname or n.name: theirs[n.name] for n in names if n.name in theirs}
                values |= theirs if names[0].name == "*" else named
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("const"), [value])):
                values[name] = eval(ast.unparse(value), {}, values)
    return values


def _is_a_type(node: ast.stmt) -> bool:
    match node:
        case ast.AnnAssign(_, ast.Name("TypeAlias")) | ast.ClassDef(_, [ast.Name("Protocol")]):
            return True
    return False


def _port_import(node: ast.ImportFrom, needed: set[str]) -> str:
    values = constants(node.module or "")
    names = [ast.alias(name) for name in values] if node.names[0].name == "*" else node.names
    used = [name for name in names if (name.asname or name.name) in needed - {"TYPE_CHECKING"}]
    kept = [name for name in used if name.name not in values]
    statements = [ast.unparse(ast.ImportFrom(node.module, kept, node.level))] if kept else []
    statements += [
        f"{name.asname or name.name} = const({values[name.name]})"
        for name in used
        if name.name in values
    ]
    return "; ".join(statements)


def _names_in_code(node: ast.AST) -> Iterator[str]:
    """The names that are used outside annotations, or listed in `__all__`."""
    match node:
        case ast.Name(name):
            yield name
        case ast.Assign([ast.Name("__all__")], names):
            yield from ast.literal_eval(names)
        case ast.If(ast.Name("TYPE_CHECKING"), _, otherwise):
            for statement in otherwise:
                yield from _names_in_code(statement)
        case _:
            annotations = getattr(node, "annotation", None), getattr(node, "returns", None)
            for child in ast.iter_child_nodes(node):
                if child not in annotations:
                    yield from _names_in_code(child)
