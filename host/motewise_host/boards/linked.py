"""The linked firmware, kept in the cache under an id that follows from all that went into it."""

import ast
import hashlib
import os
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from motewise_host.boards import linker
from motewise_host.boards.linker.program import FIRST_UNIT, PACKAGE
from motewise_host.boards.shipped import shipped
from motewise_sim import porting
from motewise_sim.unix_port import cache_folder

# What the docs give to users' programs. The mote is linked. The library stays as it is, beside it,
# so all of its names survive and no mote pays for them.
ENTRY_POINTS = ["motewise.device.supervisor:run"]
LIBRARY = ["motewise.birch.clusters", "motewise.birch.outliers", "motewise.birch.tree"]

_LOADER = "firmware/loader.py"
_STORED = TypeAdapter(linker.Linked)


@cache
def ported() -> dict[str, str]:
    """The source of each module, by its path."""
    folder = porting.ported_folder(cache_folder())
    return {path: (folder / path).read_text("utf-8") for path in porting.sources()}


@cache
def bundle_id() -> str:
    steps = sorted(file for file in Path(linker.__file__).parent.iterdir() if file.is_file())
    steps += [shipped(_LOADER)]
    recipe = repr([ported(), ENTRY_POINTS, LIBRARY, *(file.read_text("utf-8") for file in steps)])
    return hashlib.sha256(recipe.encode()).hexdigest()[:8]


def package(bundle: str) -> str:
    """Of the units."""
    return f"motewise_{bundle}"


def loader() -> str:
    source = porting.port(shipped(_LOADER).read_text("utf-8"))
    return source.replace("_00000000", f"_{bundle_id()}")


def name_in_tracebacks(path: str) -> str:
    """A unit's is on the heap already. Only the first one's tells the bundle."""
    folder, _, unit = path.removesuffix(".py").partition("/")
    is_short = folder.startswith(package("")) and unit != FIRST_UNIT
    return f"{PACKAGE}.{unit}" if is_short else _module(path)


@cache
def current() -> linker.Linked:
    if linked := _stored(bundle_id()):
        return linked
    sources = _by_module()
    sources["motewise"] = sources["motewise"].replace('BUNDLE = ""', f"BUNDLE = {bundle_id()!r}")
    linked = linker.link(sources, ENTRY_POINTS, package(bundle_id()))
    _file(bundle_id()).parent.mkdir(exist_ok=True)
    unfinished = _file(bundle_id()).with_suffix(f".{os.getpid()}")
    unfinished.write_bytes(_STORED.dump_json(linked))
    unfinished.replace(_file(bundle_id()))
    return linked


def find(bundle: str) -> linker.Linked | None:
    """This version's, or an earlier one that was linked on this computer."""
    return current() if bundle == bundle_id() else _stored(bundle)


def sources() -> dict[str, str]:
    """By path."""
    library = {path: source for path, source in ported().items() if _module(path) in _library()}
    units = {f"{name.replace('.', '/')}.py": source for name, source in current().sources.items()}
    return library | units


@cache
def _library() -> set[str]:
    modules, waiting = _by_module(), list(LIBRARY)
    found: set[str] = set()
    while waiting:
        if (module := waiting.pop()) in modules.keys() - found:
            found.add(module)
            for node in ast.walk(ast.parse(modules[module])):
                if isinstance(node, ast.ImportFrom) and (source := node.module):
                    waiting += [source, *(f"{source}.{alias.name}" for alias in node.names)]
    return found


def _by_module() -> dict[str, str]:
    return {_module(path): source for path, source in ported().items()}


def _module(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _file(bundle: str) -> Path:
    return cache_folder() / "linked" / f"{bundle}.json"


def _stored(bundle: str) -> linker.Linked | None:
    try:
        return _STORED.validate_json(_file(bundle).read_bytes())
    except (OSError, ValueError):
        return None
