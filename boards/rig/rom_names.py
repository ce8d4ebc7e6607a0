"""Prints the linker's rom_names.toml. The argument is the rig's folder, once it is built."""

import re
import sys
import textwrap
from pathlib import Path

WORK = Path(sys.argv[1]) / "work"
SHARED = ("py/*.c", "extmod/mod*.c", "extmod/machine_*.c", "extmod/vfs*.c", "extmod/network_*.c")


def in_source(*patterns: str) -> set[str]:
    files = [file for pattern in patterns for file in (WORK / "micropython").glob(pattern)]
    return {name for file in files for name in re.findall(r"MP_QSTR_(\w+)", file.read_text())}


def in_build(port: str) -> set[str]:
    table = (WORK / port / "genhdr/qstrdefs.generated.h").read_text()
    return set(re.findall(r'^QDEF.*"([A-Za-z]\w*)"\)$', table, re.MULTILINE))


def paragraph(names: set[str]) -> str:
    return '"""\n' + textwrap.fill(" ".join(sorted(names)), 100) + '\n"""'


esp32 = in_source(*SHARED, "ports/esp32/*.[ch]")
everywhere = esp32 & in_build("rp2") & in_build("unix")
anywhere = esp32 | in_source("ports/rp2/*.[ch]", "ports/unix/*.[ch]")
for stub in (Path(__file__).parents[1] / "stubs").glob("*.pyi"):  # some drivers are in Python
    anywhere |= set(re.findall(r"^ *(?:def )?(\w+)[:(]", stub.read_text(), re.MULTILINE))

print("# Written by boards/rig/rom_names.py.\n")
print("# Names that every port has in ROM, so that using them takes no heap.")
print(f"everywhere = {paragraph(everywhere)}\n")
print("# The other lower-case names that an object of MicroPython or of a driver may have.")
print(f"elsewhere = {paragraph({name for name in anywhere - everywhere if name[0].islower()})}")
