"""What happens when the loop ends: by an error, or by Ctrl-C."""

from __future__ import annotations

import sys
from time import sleep_ms  # type: ignore[attr-defined]

import machine

from motewise.base.kernel import const
from motewise.device import console
from motewise.device.node import Node
from motewise.device.update.guard import TRIAL, exists
from motewise.device.watchdog import Watchdog

_HEALTHY_S = const(3600)  # a run that lasts so long ends a row of failures
_FAILURES_BEFORE_RESET = const(6)
_UNATTENDED_MS = const(600000)

_has_run = False
_reset_timer = None  # a timer stops when nothing refers to it


def recover(error: Exception, node_ran: bool, failures: int, watchdog: Watchdog) -> tuple[int, str]:
    """Log the error and pause. Returns the number of failures in a row, and this one's cause."""
    global _has_run
    _has_run |= node_ran
    cause = console.cause_of(error)
    bad_config = not node_ran and isinstance(error, (ValueError, KeyError, TypeError))
    console.say("error", where="config" if bad_config else "loop", cause=cause)
    if exists(TRIAL + "/tried"):  # an update gets no second try: the guard takes it back
        raise error
    if bad_config:  # no restart mends it, and it is no reason to distrust the checkpoint
        _pause(10, watchdog)
        return 0, ""
    sys.print_exception(error)  # type: ignore[attr-defined]
    failures = 1 if console.age() >= _HEALTHY_S else failures + 1
    if failures == 1:
        _remember(cause)
    _pause(1 << min(failures - 1, 5), watchdog)
    # What ran once fits a fresh heap, and leaving the checkpoint out would only lose it.
    is_scattered = _has_run and not node_ran and isinstance(error, MemoryError)
    if (failures >= _FAILURES_BEFORE_RESET or is_scattered) and hasattr(machine, "reset"):
        machine.reset()
    return failures, cause


def _pause(seconds: int, watchdog: Watchdog) -> None:
    for _ in range(seconds):
        watchdog.feed()
        sleep_ms(1000)


def _remember(cause: str) -> None:
    """For the next boot line, as nobody may be listening now."""
    try:
        with open("motewise.error") as file:
            if file.read() == cause:
                return
    except (OSError, UnicodeError):
        pass
    try:
        with open("motewise.error", "w") as file:
            file.write(cause)
    except OSError:
        pass


def stop(node: Node | None) -> None:
    """Leave the board at the REPL, but not for ever: noise on the line can look like Ctrl-C."""
    global _reset_timer
    if hasattr(machine, "Timer"):
        _reset_timer = timer = machine.Timer(0 if sys.platform == "esp32" else -1)
        timer.init(mode=timer.ONE_SHOT, period=_UNATTENDED_MS, callback=lambda _: machine.reset())
    if node:
        for link in node.links:
            link.stop()
        for _ in () if node.changing else node.save():
            pass
    console.say("stopped")
