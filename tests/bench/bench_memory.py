"""What the whole firmware takes in each role, with 4 features and k = 3, on 32-bit MicroPython."""

import sys

from boards.heap_table import ROLES, machine_code
from boards.memory import KB, TWO_EPOCHS, esp32_files, live, smallest_heap
from motewise_sim.unix_port import cache_folder

ARCHES = ["xtensawin", "rv32imc", "armv6m"]
CASES = {
    "sink, host attached": ("gossip", False),
    "with a battery mote, commands": ("gossip", True),
    "battery": ("battery", False),
    "alone": ("alone", False),
    "pens": ("pens", True),
}

if not (cache_folder() / "rig/micropython32").exists():
    print("Memory: not measured; run make rig first")
    sys.exit()

print(
    f"{'kB; machine code is apart':30}{'collected':>10}{'survives':>10}",
    *(f"{a:>9}" for a in ARCHES),
)
for title, (role, busy) in CASES.items():
    files = esp32_files(**ROLES[role])
    life = live("x86", files, 250 * KB, TWO_EPOCHS, busy)
    heaps = f"{max(life.heap) / KB:10.1f}{smallest_heap('x86', files, busy) // KB:10}"
    code = (f"{machine_code(arch, life.modules) / KB:9.1f}" for arch in ARCHES)
    print(f"{title:30}{heaps}", *code, flush=True)
