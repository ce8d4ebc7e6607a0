"""The default firmware (4 features, 3 classes) on two emulated Picos. Needs `make rig`.

Times are the emulated chip's, at 125 MHz with no flash cache misses: estimates for a real Pico.
"""

import sys
from collections import Counter
from contextlib import ExitStack, closing

from boards.emulator import Picos
from boards.fleet import measure, weigh_modules
from motewise_sim.unix_port import cache_folder

if not (cache_folder() / "rig/pico.uf2").exists():
    print("Emulated Picos: not measured; run make rig first")
    sys.exit()

with ExitStack() as stack:
    figures, pico = measure(lambda *how: stack.enter_context(closing(Picos(*how))))
    modules = weigh_modules(pico, figures[0]["modules"])
figures.sort(key=lambda each: not each["sink"])
assert [each["motes"] for each in figures] == [2, 2]


def row(title, group, key, unit, target=""):
    values = [(each[group] if group else each)[key] / unit for each in figures]
    print(f"{title:44}{values[0]:10,.2f}{values[1]:10,.2f}{target:>9}")


print(f"{'Emulated Pico':44}{'sink':>10}{'other':>10}{'target':>9}")
row("judge and learn a reading, median (ms)", "reading", "median_us", 1000, 0.5)
row("  99th percentile (ms)", "reading", "p99_us", 1000)
row("  longest (ms)", "reading", "longest_us", 1000, 1)
row("  readings taken with the heap locked", "reading", "count", 1)
row("longest step of the mote (ms)", "longest_us", "step", 1000, 100)
row("longest frame received (ms)", "longest_us", "receive", 1000, 100)
row("longest task: reading, line, checkpoint (ms)", "longest_us", "task", 1000, 100)
row("longest turn of the loop (ms)", "longest_us", "turn", 1000)
row("an epoch: summary and read-out (ms)", "epoch_us", "step", 1000)
row("  frames received and merged (ms)", "epoch_us", "receive", 1000)
row("  of these two, sealing (ms)", "epoch_us", "seal", 1000)
row("  and opening (ms)", "epoch_us", "open", 1000)
row("heap (kB)", None, "heap", 1000, 80)
for each in figures:
    each["state"] = each["heap"] - sum(modules.values())
row("  of it, not code (kB)", None, "state", 1000, 16)

parts = Counter()
for name, size in modules.items():
    part = name.split(".")[1] if "." in name else "mote"
    parts[part if part in ("birch", "mixture", "verdict", "gossip", "device") else "other"] += size
print("code (kB):", ", ".join(f"{part} {size / 1000:.1f}" for part, size in parts.most_common()))
