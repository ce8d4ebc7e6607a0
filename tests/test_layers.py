"""Imports point one way. Those inside functions and those that only annotations need count too."""

import ast
import subprocess
import sys
from functools import cache
from importlib.util import resolve_name

import pytest

from support import ROOT

# A folder or file imports only from the lines above its own, and its package from those above it.
LAYERS = {
    "firmware/motewise": """
        base
        birch
        mixture
        verdict
        wire
        notes site
        gossip journal
        field pens plugins
        alone member carrying
        mote
        checksum
        device
    """,
    "sim/motewise_sim": """
        errors porting alarms bulk
        engine unix_port features
        topology classes fire greenhouse arguments
        plugins
        faults outcome strays
        choosing
        birch peers simulation
        timetable
        cast
        replaying soak
        labels
        tolerances
    """,
    "host/motewise_host": """
        text
        boards
        config
        tables serial
        log
        flash
        monitor push reports
        deliver
        selftest sweep web
        cli
    """,
}
# No clock, no files, no randomness: the core does no I/O.
PURE = {"array", "binascii", "cryptolib", "hashlib", "heapq", "math", "struct", "sys"}
PURE |= {"micropython", "motewise"}
FOR_ANNOTATIONS = {"__future__", "collections", "typing"}  # `porting` leaves these out


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts[1:]).removesuffix(".__init__")


FILES = {
    module_name(path): path for folder in LAYERS for path in sorted((ROOT / folder).rglob("*.py"))
}


def imported_names(module):
    """Dotted in full: `a.b.c` for `from a.b import c`, be that a module or a name in one."""
    path = FILES[module]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(source, names, level):
                source = resolve_name("." * level + (source or ""), package)
                yield from (f"{source}.{alias.name}" for alias in names)


@cache
def needs(module):
    """The modules of ours that it imports, and the packages that are loaded on the way to them."""
    found = set()
    for name in imported_names(module):
        parts = name.split(".")
        way = [step for n in range(len(parts)) if (step := ".".join(parts[: n + 1])) in FILES]
        found.update(way[-1:], (step for step in way if not is_within(module, step)))
    return found - {module}


@cache
def reached_from(module):
    reached, waiting = set(), set(needs(module))
    while waiting:
        reached |= waiting
        waiting = set().union(*map(needs, waiting)) - reached
    return reached


def is_within(module, package):
    return f"{module}.".startswith(f"{package}.")


def part_of(module):
    return ".".join(module.split(".")[:2])


def heights():
    """Each part's place in the whole order, after that of its package's own __init__.py."""
    lines = []
    for folder, layers in LAYERS.items():
        package = folder.split("/")[1]
        lines.append([package])
        lines += [[f"{package}.{part}" for part in line.split()] for line in layers.splitlines()]
    return {part: height for height, line in enumerate(lines) for part in line}


def modules_in(folder):
    return [module for module, path in FILES.items() if path.is_relative_to(ROOT / folder)]


def test_every_folder_and_loose_file_has_its_place():
    assert set(map(part_of, FILES)) == set(heights())


@pytest.mark.parametrize("folder", LAYERS)
def test_imports_keep_to_the_order_of_the_layers(folder):
    height = heights()
    against = [
        f"{module} imports {other}"
        for module in modules_in(folder)
        for other in sorted(needs(module))
        if part_of(other) != part_of(module) and height[part_of(other)] >= height[part_of(module)]
    ]
    assert not against, "\n".join(against)


@pytest.mark.parametrize("folder", LAYERS)
def test_no_files_import_each_other_in_a_circle(folder):
    reached = {module: reached_from(module) for module in modules_in(folder)}
    circles = {
        ", ".join(sorted(other for other in others if module in reached_from(other)))
        for module, others in reached.items()
        if module in others
    }
    assert not circles, "\n".join(sorted(circles))


def test_no_part_of_the_firmware_is_found_by_a_string():
    """Such an import is hidden from these tests, from mypy and from a reader."""
    # Users' own functions; the overlays that the linker makes from ordinary imports; and the guard
    # of updates, which a board holds apart from the firmware
    allowed = {
        "motewise.device.sensors.function",
        "motewise.device.plugins",
        "motewise.base.overlay",
    }
    allowed |= {"motewise.device.update.guard", "motewise.device.update.obeying"}
    hiding = {name for name in modules_in("firmware") if b"__import__" in FILES[name].read_bytes()}
    assert hiding <= allowed


def test_private_names_stay_in_their_files():
    names = {name for module in FILES for name in imported_names(module)}
    ours = {name for name in names - set(FILES) if name.startswith("motewise")}
    assert {name for name in ours if name.rpartition(".")[2].startswith("_")} == set()


@pytest.mark.parametrize(
    ("folder", "more"), [("firmware", set()), ("sim/motewise_sim/engine", {"json", "motewise_sim"})]
)
def test_the_core_and_the_engine_ask_only_for_what_micropython_has(folder, more):
    foreign = [
        f"{module} imports {name}"
        for module in modules_in(folder)
        if part_of(module) != "motewise.device" and "._cpython" not in module
        for name in imported_names(module)
        if name.split(".")[0] not in PURE | FOR_ANNOTATIONS | more
    ]
    assert foreign == []


def test_the_engine_needs_nothing_else_of_the_simulator():
    engine = modules_in("sim/motewise_sim/engine")
    parts = {part_of(other) for module in engine for other in needs(module)}
    assert {part for part in parts if is_within(part, "motewise_sim")} == {"motewise_sim.engine"}


def test_what_only_cpython_has_is_imported_only_under_a_condition():
    unguarded = [
        module
        for module in modules_in("firmware")
        for node in ast.parse(FILES[module].read_bytes()).body
        if isinstance(node, ast.Import | ast.ImportFrom) and "_cpython" in ast.unparse(node)
    ]
    assert [module for module in unguarded if "._cpython" not in module] == []


@pytest.mark.parametrize(
    ("mode", "used", "unused"),
    [("gossip", "gossip.funnel", "gossip.diffuse"), ("alone", "alone", "gossip")],
)
def test_a_mote_loads_no_part_that_it_does_not_use(mode, used, unused):
    code = """
import sys
from motewise.base.config import Config
from motewise.mote import Mote
features = [{"name": "t", "low": 0, "high": 1}]
Mote(Config({"features": features, "mode": sys.argv[1]}), bytes(4), bytes(9), None, 0)
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", code, mode], text=True)
    assert f"motewise.{used}" in loaded
    for part in "pens", "field", "device", "plugins", unused:
        assert f"motewise.{part}" not in loaded
