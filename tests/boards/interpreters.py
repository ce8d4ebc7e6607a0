"""MicroPython with a board's numbers: 31-bit small ints, float32, and viper that wraps at 32 bits.

x86 is the unix port, and runs natively. The others are boards/rig/port under qemu-user.
"""

import shlex
import shutil
import struct
import zlib
from itertools import pairwise

from boards.emulator import rig_file
from motewise_host.boards import bundle

_QEMU = {
    "xtensawin": ("qemu-xtensa", "de212"),
    "rv32imc": ("qemu-riscv32", "lowrisc-ibex"),
    "armv7emsp": ("qemu-arm", "max"),  # QEMU 7.2 aborts on cortex-m33 in user mode
}
EMULATED = list(_QEMU)
ARCHES = ["x86", *EMULATED]
_VFS = b"""
def mount(package, path):
    package.__path__ = "_"
    del __import__("sys").modules["vfs"]
"""


def command(arch):
    if arch == "x86":
        return [str(rig_file("micropython32"))]
    program, cpu = _QEMU[arch]
    assert shutil.which(program), f"{program} is missing: run make test-boards"
    return [shutil.which(program), "-cpu", cpu, str(rig_file(f"micropython-{arch}"))]


def install(arch, files, folder):
    """The rig's own interpreters mount nothing, so for them the firmware's pack is unpacked."""
    bundle.write(files, folder)
    for path in folder.glob("lib/*.pack") if arch in EMULATED else ():
        code = unpacked(path.read_bytes(), bundle.modules(arch))
        bundle.write({f"_{name}": code[name] for name in code} | {"lib/vfs.py": _VFS}, folder)


def unpacked(pack, paths):
    starts = {
        path: struct.unpack_from(">I", pack, pack.index(_mark(path)) + 4)[0] for path in paths
    }
    ends = dict(pairwise([*sorted(starts.values()), len(pack)]))
    return {path: pack[start : ends[start]] for path, start in starts.items()}


def _mark(path):
    return struct.pack(">I", zlib.crc32(path.encode()))


def compiled_modules(arch):
    """Each module under its own name, for tests of kernels. For the rest, see fleet.installed."""
    return {
        path: code for path, code in bundle.build_plain(arch).items() if path.startswith("lib/")
    }


def with_compiled_modules(arch, folder):
    """An `interpreter` for unix_port.run that finds those modules before the firmware's source."""
    bundle.write(compiled_modules(arch), folder)
    launcher = folder / "micropython"
    path = f"MICROPYPATH={shlex.quote(str(folder / 'lib'))}:$MICROPYPATH"
    launcher.write_text(f'#!/bin/sh\n{path} exec {shlex.join(command(arch))} "$@"\n')
    launcher.chmod(0o755)
    return launcher
