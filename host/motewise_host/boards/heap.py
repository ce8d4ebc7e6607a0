"""Estimates how much of a board's heap a config takes, and refuses one that cannot fit."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import motewise
from motewise_host.boards import Setup, bundle
from motewise_sim.errors import InputError
from motewise_sim.porting import port

LOADED_PER_FILE_BYTE = 1.4  # names and function objects come on top of a file's bytes
MACHINE_CODE_SHARE = 0.7  # of a module with kernels; an ESP32 keeps that outside the heap
SMALL_OBJECTS_BYTES = 6000
ACCURACY = 0.1

ALWAYS = (
    *("mote", "verdict/judge", "wire/ccm"),
    *("device/supervisor", "device/node", "device/sampler", "device/checkpoint", "device/host"),
)
BY_POWER = {
    "mains": ("field/relay", "field/commands"),
    "battery": ("field/leaf", "device/battery"),
}


@dataclass(frozen=True)
class Estimate:
    code_kb: float
    state_kb: float
    heap_kb: int

    @property
    def needed_kb(self) -> float:
        return self.code_kb + self.state_kb

    @property
    def is_tight(self) -> bool:
        return self.needed_kb > (1 - ACCURACY) * self.heap_kb


def require_fit(setup: Setup) -> None:
    need = estimate(setup)
    if need.needed_kb > (1 + ACCURACY) * need.heap_kb:
        raise InputError(
            f"this config needs about {need.needed_kb:.0f} kB of heap, and {setup.board.title} "
            f"has {need.heap_kb}; lower `entries` or `classes`, or use fewer features"
        )


def estimate(setup: Setup) -> Estimate:
    from motewise.base.config import Config
    from motewise.mixture.pool import Pool

    config = Config(setup.settings)
    tree, pool = tree_bytes(config.dims, config.entries), 4 * len(Pool(config).words)
    # At the peak there is also a checkpoint's copy of the tree, or a read-out's of the pool.
    state = tree + pool + max(tree, pool) + SMALL_OBJECTS_BYTES

    settings, device = setup.settings, setup.settings["device"]
    roots = [*ALWAYS, *BY_POWER[config.power]]
    gossip = ["gossip/spread", f"gossip/{config.schedule}"]
    gossip += ["member"] if config.power == "mains" else []
    roots += ["alone"] if config.mode == "alone" else gossip
    roots += [
        f"device/{kind}/{item['kind']}" for kind in ("links", "sensors") for item in device[kind]
    ]
    roots += ["pens/fleet", "birch/tree"] if settings.get("mode") == "pens" else []
    if config.power == "mains" or config.mode == "alone":
        roots += ["mixture/readout/search", "mixture/readout/naming"]
    code = _code_bytes(tuple(roots), setup.board.arch, setup.board.platform == "esp32")
    return Estimate(code / 1024, state / 1024, setup.board.heap_kb)


def tree_bytes(dims: int, entries: int) -> int:
    """Close to a CFTree's size, without the seconds that compiling one's kernels can take."""
    entry_words, node_words = 2 + dims * (dims + 3), 17 + 2 * dims
    return 4 * (80 + (entries + 2) * entry_words + entries * node_words // 3)


@cache
def _code_bytes(roots: tuple[str, ...], arch: str, machine_code_is_apart: bool) -> float:
    files = bundle.build_plain(arch)
    total, seen, waiting = 0.0, set(), list(roots)
    while waiting:
        module = waiting.pop()
        if module not in seen and (code := files.get(f"lib/motewise/{module}.mpy")):
            seen.add(module)
            waiting += _imports(module)
            has_kernels = code[2] >> 2  # the header names an architecture only then
            total += len(code) * (
                1 - MACHINE_CODE_SHARE if has_kernels and machine_code_is_apart else 1
            )
    return LOADED_PER_FILE_BYTE * total


def _imports(module: str) -> list[str]:
    """What it may import as it loads. Names that are not modules do no harm."""
    source = port((Path(motewise.__file__).parent / f"{module}.py").read_text(encoding="utf-8"))
    found = []
    for package, names in re.findall(r"^from motewise\.([\w.]+) import ([\w, ]+)", source, re.M):
        path = package.replace(".", "/")
        found += [path, *(f"{path}/{name}" for name in re.findall(r"\w+", names))]
    return found
