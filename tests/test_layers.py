"""Imports point host -> sim -> core and device -> core; the core asks only for what boards have."""

import ast
import subprocess
import sys

import pytest

from support import ROOT

CORE = sorted(p for p in (ROOT / "firmware").rglob("*.py") if not p.name.startswith("_cpython"))
ENGINE = sorted((ROOT / "sim/motewise_sim/engine").glob("*.py"))
# No clock, no files, no randomness: the core does no I/O.
PURE = {
    "__future__",
    "collections",
    "typing",
    "array",
    "binascii",
    "cryptolib",
    "hashlib",
    "heapq",
    "math",
    "micropython",
    "struct",
    "sys",
}


def imports(path):
    """The modules that a board would import from this file."""

    def walk(nodes):
        for node in nodes:
            if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
                yield from walk(node.orelse)
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from () if node.level else (node.module,)
            else:
                yield from walk(ast.iter_child_nodes(node))

    return set(walk(ast.parse(path.read_text()).body))


@pytest.mark.parametrize("path", CORE, ids=lambda path: str(path.relative_to(ROOT)))
def test_the_core_imports_only_itself_and_micropython(path):
    modules = imports(path)
    assert not {name for name in modules if name.startswith("motewise_") or "_cpython" in name}
    if "device" not in path.parts and path.name != "main.py":
        assert not {name for name in modules if name.startswith("motewise.device")}
        assert {name.split(".")[0] for name in modules} <= PURE | {"motewise"}


def test_the_engine_keeps_to_micropython_and_the_simulator_does_not_import_the_host():
    for path in ENGINE:
        assert {name.split(".")[0] for name in imports(path)} <= PURE | {"motewise", "json"}, path
    for path in (ROOT / "sim").rglob("*.py"):
        assert not {name for name in imports(path) if name.startswith("motewise_host")}, path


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
    for part in "pens", "field", "device", unused:
        assert f"motewise.{part}" not in loaded
