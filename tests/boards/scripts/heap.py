"""On a board: the heap that each module takes as it loads. NAMES is set by the caller."""

import builtins
import gc

sizes = {}
inner = [0]
original = builtins.__import__


def weigh(name, *arguments):
    inner.append(0)
    gc.collect()
    before = gc.mem_alloc()
    module = original(name, *arguments)
    gc.collect()
    taken = gc.mem_alloc() - before
    own = taken - inner.pop()
    inner[-1] += taken
    if name in sizes:
        sizes[name] += own
    return module


sizes = dict.fromkeys(NAMES, 0)  # noqa: F821
builtins.__import__ = weigh
for name in NAMES:  # noqa: F821
    weigh(name)
print(sizes)
