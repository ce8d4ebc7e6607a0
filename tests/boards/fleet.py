"""What the board tests and the benchmark share: configs, deployment and measurement."""

import ast
import json
import time

from boards.emulator import SCRIPTS
from motewise_host import boards
from motewise_host.boards import bundle


def config_files(board, number, device=None, key="0123456789abcdef" * 2, **core):
    """The default firmware: 4 features, 3 classes and the default tree, with short periods."""
    usual = {"sensors": [{"kind": "synthetic", "zone": number % 3}]}
    usual["links"] = boards.profile(board).default_links
    settings = {"features": boards.sensor("synthetic").features(), "classes": 3} | core
    secrets = {"version": 1, "key": key, "seed": f"{number:064x}"}
    return {
        "motewise.json": json.dumps(settings | {"device": usual | (device or {})}).encode(),
        "motewise.key": json.dumps(secrets).encode(),
    }


def installed(arch, config):
    """The code that `flash` gives a board with that motewise.json. Tests of the whole firmware run
    this; tests of kernels import modules by name, from interpreters.compiled_modules."""
    return bundle.build(arch)


def pico_files(count, device=None, main=None, **core):
    """The shipped bundle and a config, for each Pico."""
    configs = [config_files("pico", number, device, **core) for number in range(count)]
    code = installed("armv6m", json.loads(configs[0]["motewise.json"]))
    return [code | ({"main.py": main} if main else {}) | files for files in configs]


def next_event(pico, name, timeout=1200):
    deadline = time.monotonic() + timeout
    while True:
        line = pico.read_until(b"\n", deadline - time.monotonic())
        assert not line.startswith(b"Traceback"), pico.read_until(b"Error") + pico.read_until(b"\n")
        if line.startswith(f"{name} {{".encode()):
            return json.loads(line[len(name) :])


def measure(start_picos):
    """Run scripts/timed_main.py on two Picos. Returns their figures, and the first of them."""
    main = (SCRIPTS / "timed_main.py").read_bytes()
    code = bundle.build_plain("armv6m") | {"main.py": main}  # it times functions by their names
    files = [code | config_files("pico", n, round_ms=400, interval_ms=2000) for n in range(2)]
    picos = start_picos(2, True, files)
    return [next_event(pico, "figures") for pico in picos], picos[0]


def weigh_modules(pico, names):
    pico.enter_raw_repl()
    code = f"NAMES = {sorted(names)}\n" + (SCRIPTS / "heap.py").read_text()
    return ast.literal_eval(pico.run(code, 600))
