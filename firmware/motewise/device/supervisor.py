"""Keeps a mote running, whatever fails. `run` is all that a main.py needs."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from typing import Any

from motewise.base.overlay import give_back, has_failed
from motewise.device.console import end_long_line
from motewise.device.node import Node, OnVerdict
from motewise.device.update.door import knock, resume
from motewise.device.watchdog import Watchdog


def run(read: Callable[[], Any] | None = None, on_verdict: OnVerdict | None = None) -> None:
    """Run the mote of motewise.json until Ctrl-C.

    `read()` takes the place of the config's sensors: it returns a number or None for each feature.
    `on_verdict(verdict, class_id, alarm)` is called after each reading.
    """
    watchdog = Watchdog()
    node = None
    failures = 0
    cause = ""
    try:
        while True:
            try:
                node = start(watchdog, read, failures < 3, cause)
                node.on_verdict = on_verdict
                while True:
                    wait_ms = node.turn()
                    if wait_ms:
                        give_back()
                    node.wait(wait_ms)
            except Exception as error:
                # First free what can be freed, as the error may be for lack of memory.
                ran = node is not None
                for link in node.links if node else ():
                    link.stop()
                end_long_line()
                if node and has_failed():
                    _rescue(node)
                node = link = None  # type: ignore[assignment]
                gc.collect()
                from motewise.device.recovery import recover

                failures, cause = recover(error, ran, failures, watchdog)
    except KeyboardInterrupt:
        watchdog.stop()
        end_long_line()
        from motewise.device.recovery import stop

        stop(node)


def _rescue(node: Node) -> None:
    """Nothing is half done when code could not be loaded, so the restart need lose nothing."""
    node.mote.station.jobs.clear()
    try:
        node.save_now()
    except (OSError, MemoryError):
        pass


def start(watchdog: Watchdog, read: Callable[[], Any] | None, restore: bool, cause: str) -> Node:
    # Left to itself, the collector waits for a full heap, and what lives on ends up strewn over
    # all of it. Collecting early keeps the upper part in one piece, for buffers. It takes time,
    # so only an ESP32 without PSRAM does it very early.
    tight = sys.platform == "esp32" and gc.mem_free() < 1 << 18
    gc.threshold(4096 if tight else 24576)  # type: ignore[attr-defined, unused-ignore]
    from motewise.device.setup import build, is_in_a_push

    # In two stages, as a small heap has no room for the code of both.
    built = build(watchdog, read, restore)
    in_a_push = is_in_a_push()
    unload("motewise.device", "setup", "identity", "stored")
    from motewise.device.assembly import start_node

    node = start_node(watchdog, cause, *built)
    unload("motewise.device", "files", "assembly", "catalog", "waking")
    node.mote.station.on_push = lambda sender, message: knock(node, sender, message)
    if in_a_push:
        node.start(resume(node))
    return node


def unload(package: str, *modules: str) -> None:
    """Give back code that has done its work. The linker adds whatever else only that code uses."""
    for name in modules:
        if sys.modules.pop(package + "." + name, None):
            delattr(sys.modules[package], name)
