"""Commands from a host on the serial port: lines that start with `#`."""

from __future__ import annotations

import select
import sys

from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.device.polling import READABLE, Poller

_LONGEST = const(256)  # an ESP32 buffers no more


class Host:
    def __init__(self, loops_poller: Poller) -> None:
        self._loops_poller = loops_poller
        self._line = b""
        self._poller = select.poll()
        self._poller.register(sys.stdin, READABLE)

    @seldom
    def read(self) -> list[str] | None:
        """A command, its target and its argument, once a whole line has come."""
        for _ in range(_LONGEST):
            if not self._poller.poll(0):
                break
            byte = sys.stdin.buffer.read(1)
            if not byte:  # the unix port's input has ended
                self._loops_poller.unregister(sys.stdin)
                break
            if byte in b"\r\n":
                line, self._line = self._line, b""
                if line[:1] == b"#" and len(line) <= _LONGEST and max(line) < 127:
                    return (line[1:].decode().split() + ["", "", ""])[:3]
            elif byte == b"#":  # whatever noise came before it
                self._line = byte
            elif len(self._line) <= _LONGEST:
                self._line += byte
        return None
