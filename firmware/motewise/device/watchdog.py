"""The hardware watchdog, which here can also be switched off: for an upload, or for sleep."""

from __future__ import annotations

import sys

import machine

from motewise.base.kernel import const

_TIMEOUT_MS = const(8000)  # the RP2040 goes up to 8,388
A_DAY_MS = const(86400000)


class Watchdog:
    def __init__(self) -> None:
        self._timer: machine.WDT | None = None

    def start(self) -> None:
        self._timer = machine.WDT(timeout=_TIMEOUT_MS)

    def feed(self) -> None:
        if self._timer:
            self._timer.feed()

    def stop(self) -> bool:
        """Returns whether it was running. MicroPython has no call for this."""
        if not self._timer:
            return False
        if sys.platform == "rp2":
            # Bit 30 of WATCHDOG_CTRL enables it; a write 0x3000 above a register clears bits.
            rp2350 = "RP2350" in sys.implementation._machine
            machine.mem32[0x400DB000 if rp2350 else 0x4005B000] = 1 << 30
        else:
            machine.WDT(timeout=A_DAY_MS).feed()
        self._timer = None
        return True
