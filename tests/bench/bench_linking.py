"""The heap that each module's code takes once it is linked, on 32-bit MicroPython.

A unit is loaded up to the end of each of its modules in turn, and weighed. Machine code is apart.
Interned names are left out, as they are shared; a unit's own cost includes what it imports.
Boot code and overlays pass, and a function that several overlays have counts in each.
"""

import ast
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from motewise_host.boards import bundle, linked
from motewise_sim.unix_port import cache_folder

INTERPRETER = cache_folder() / "rig/micropython32"
WEIGH = """
import gc, sys
class Anything:
    __getattr__ = lambda self, name: None
for name in "machine network espnow esp32 dht ds18x20 onewire".split():
    sys.modules[name] = Anything()
def used():
    gc.collect()
    return gc.mem_alloc()
def load(name):
    sys.modules.pop(name, None)
    before = used()
    kept.append(__import__(name, None, None, ("",)))
    return used() - before
kept = []
sys.modules["_"] = __import__(sys.argv[1])
for name in sys.argv[2:]:
    print(min(load("_." + name.partition(".")[2]) for _ in range(3)))
"""


def beginnings(unit):
    """Of the unit's source: its imports alone, and then up to the end of each module."""
    source, origins = linked.current().sources[unit], linked.current().origins[unit]
    lines, ends = source.splitlines(keepends=True), {"(the units themselves)": 0}
    for node in ast.parse(source).body:
        if origin := origins[node.lineno - 1]:
            ends[origin.file.removeprefix("motewise/")] = node.end_lineno
        elif len(ends) == 1:
            ends["(the units themselves)"] = node.end_lineno
    return {file: "".join(lines[:end]) for file, end in sorted(ends.items(), key=lambda e: e[1])}


def weigh(folder):
    package = linked.package(linked.bundle_id())
    units = {path[3:]: code for path, code in bundle.modules("x86").items() if path[:3] == "/_/"}
    bundle.write(units, folder / "lib" / package)
    parts = [(u, *each) for u in linked.current().origins for each in beginnings(u).items()]
    names = [f"{unit}{number}" for number, (unit, *_) in enumerate(parts)]
    for name, (*_, source) in zip(names, parts, strict=True):
        path = name.replace(".", "/")
        bundle.write(
            {f"lib/{path}.mpy": bundle.compile_module(f"{path}.py", source, "x86")}, folder
        )
    command = [INTERPRETER, "-X", "heapsize=8M", "-c", WEIGH, package, *names]
    sizes = subprocess.check_output(command, env={"MICROPYPATH": str(folder / "lib")}).split()
    sources = linked.current().sources
    imported = set(re.findall(r"from (?:\.|\w+\.)(\w+) import", "".join(sources.values())))
    staying, passing, so_far = Counter(), Counter(), Counter()
    for (unit, file, _), size in zip(parts, map(int, sizes), strict=True):
        stays = unit.partition(".")[2] in imported and "def __del__" not in sources[unit]
        (staying if stays else passing)[file] += size - so_far[unit]
        so_far[unit] = size
    return staying, passing


if not INTERPRETER.exists():
    print("Linked code: not measured; run make rig first")
    sys.exit()

with tempfile.TemporaryDirectory() as scratch:
    staying, passing = weigh(Path(scratch))
print(f"{'Heap of the linked code, if loaded (bytes)':44}{'stays':>10}{'passes':>10}")
for file in sorted(staying | passing, key=lambda file: -staying[file]):
    print(f"{file:44}{staying[file]:10,}{passing[file]:10,}")
print(f"{'all':44}{staying.total():10,}{passing.total():10,}")
