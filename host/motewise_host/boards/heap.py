"""Estimates the memory that a config takes on a board, and refuses one that cannot fit.

heap.toml has what each role was measured to need. What grows with the config is added here.
"""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from motewise_host.boards import Setup
from motewise_sim.errors import InputError

MEASURED = Path(__file__).with_name("heap.toml")
ACCURACY = 0.1  # the estimate is at most this far above the need, and never below it
_MARGIN = 1.04  # aims at the middle of that

_FEATURE_BYTES = 1800  # its name, its range, its verdicts' state and its diary
_PART_BYTES = 1500  # the code and buffers of each sensor or link beyond the first
_POINT_BYTES = 90  # of PENS
_PLUGIN_BYTES = 9000  # the code around the user's classes. What those hold cannot be known


@dataclass(frozen=True)
class Estimate:
    code_kb: float  # with all else that a role always needs, such as ESP-NOW's buffers
    state_kb: float
    machine_code_kb: float
    outside_kb: int  # room for machine code beside the heap
    heap_kb: int

    @property
    def needed_kb(self) -> float:
        return self.code_kb + self.state_kb + max(self.machine_code_kb - self.outside_kb, 0)

    @property
    def is_tight(self) -> bool:
        return self.needed_kb > self.heap_kb


def require_fit(setup: Setup) -> None:
    need = estimate(setup)
    if need.needed_kb > (1 + ACCURACY) * need.heap_kb:
        psram = ", or set `psram = true` if it has that" if setup.board.can_have_psram else ""
        raise InputError(
            f"this config needs about {need.needed_kb:.0f} kB of heap, and {setup.board.title} "
            f"has {need.heap_kb}; lower `entries` or `classes`, or use fewer features{psram}"
        )


def estimate(setup: Setup) -> Estimate:
    board, measured = setup.board, _measured()[role(setup.settings)]
    return Estimate(
        _MARGIN * measured["heap"] / 1024,
        _MARGIN * state_bytes(setup.settings) / 1024,
        measured["machine_code"][board.arch] / 1024,
        board.machine_code_kb,
        setup.heap_kb,
    )


def role(settings: dict[str, Any]) -> str:
    """Each loads other code."""
    mode = settings.get("mode", "gossip")
    return "battery" if settings.get("power") == "battery" and mode != "alone" else mode


def state_bytes(settings: dict[str, Any]) -> int:
    """At the peak, and only what depends on the config."""
    from motewise.base.config import Config
    from motewise.mixture.pool import Pool
    from motewise.pens.settings import Settings

    config = Config(settings)
    pool = Pool(Config(settings | {"power": "mains"}))  # a battery mote's is as large at its peak
    pool_bytes, row_bytes = 4 * len(pool.words), 4 * pool.stride
    summary_bytes = 4 * (config.entries + 2) * (config.dims * (config.dims + 3) + 5)
    total = summary_bytes + pool_bytes + 4 * len(pool.spare) + config.dims * _FEATURE_BYTES
    total += 4 * config.classes * row_bytes  # the model, as it is sent and as it is judged by
    if role(settings) != "battery":
        total += pool_bytes  # a read-out's copy
    if role(settings) == "pens":
        total += _POINT_BYTES * Settings(config).max_points
    if any(map(settings.get, ("summary", "rule", "neighbour"))):
        total += _PLUGIN_BYTES
    if "summary" in settings:  # each entry's packing, and a summary as large as a box
        total += config.entries * (104 + 32 * config.dims)
    if settings.get("rule"):  # the components as it sees them
        total += 2 * pool_bytes
    device = settings["device"]
    return total + _PART_BYTES * len(device["sensors"][1:] + device["links"][1:])


@cache
def _measured() -> dict[str, Any]:
    return tomllib.loads(MEASURED.read_text("utf-8"))
