"""Measures each role, and writes the table that `motewise check` estimates from."""

import json
import runpy
import sys
import tempfile
from functools import cache
from pathlib import Path

from boards.emulator import rig_file
from boards.memory import KB, TWO_EPOCHS, esp32_files, live, smallest_heap
from motewise_host import boards
from motewise_host.boards import bundle, heap

ROLES = {
    "gossip": {},
    "battery": {"power": "battery"},
    "alone": {"mode": "alone"},
    "pens": {"mode": "pens", "pens": {"eps": 20, "min_points": 3, "max_points": 100}},
}
ARCHES = sorted({board.arch for board in boards.profiles().values()})


def machine_code(arch, modules):
    """The bytes of it in those of the bundle's modules, as MicroPython's own tool reads them."""
    files = {path[1:]: code for path, code in bundle.modules(arch).items()}
    paths = [f"_/{module[2:]}.mpy" for module in modules if module.startswith("_.")]
    with tempfile.TemporaryDirectory() as folder:
        bundle.write(files, Path(folder))
        waiting = [_read_mpy(f"{folder}/{path}") for path in paths]
    total = 0
    while waiting:
        function = waiting.pop()
        waiting += function.children
        total += len(function.fun_data) if type(function).__name__ == "RawCodeNative" else 0
    return total


def _read_mpy(path):
    tool = _mpy_tool()
    tool["config"].native_arch = tool["MP_NATIVE_ARCH_NONE"]
    return tool["read_mpy"](path).raw_code


@cache
def _mpy_tool():
    source = rig_file("work/micropython")
    sys.path.append(str(source / "py"))
    tool = runpy.run_path(str(source / "tools/mpy-tool.py"))["read_mpy"].__globals__
    tool["config"].MICROPY_QSTR_BYTES_IN_LEN = tool["config"].MICROPY_QSTR_BYTES_IN_HASH = 1
    tool["global_qstrs"] = tool["GlobalQStrList"]()
    return tool


def measure(role):
    files = esp32_files(**ROLES[role])
    state = heap.state_bytes(json.loads(files["motewise.json"]))
    modules = live("x86", files, 250 * KB, TWO_EPOCHS, busy=True).modules
    code = ", ".join(f"{arch} = {machine_code(arch, modules)}" for arch in ARCHES)
    fixed = smallest_heap("x86", files, busy=True) - state
    return f"[{role}]\nheap = {fixed}\nmachine_code = {{ {code} }}\n"


if __name__ == "__main__":
    head = (
        "# Written by `make heap-table`. In bytes, for a mote of each role that runs all it can:\n"
        "# the smallest heap that it survives in, less `state_bytes`; and its machine code.\n"
    )
    heap.MEASURED.write_text("\n".join([head, *map(measure, ROLES)]))
