"""Commands from a host on the serial port. Loaded when the first byte arrives."""

from __future__ import annotations

import select
import sys
from typing import TYPE_CHECKING, Any

from motewise.base.kernel import const
from motewise.device.console import say, say_text
from motewise.device.reports import say_health

if TYPE_CHECKING:
    from motewise.device.node import Node

_LONGEST = const(64)


class Host:
    def __init__(self, node: Node) -> None:
        self._node = node
        self.spoke = False
        self._line = b""
        self._poller: Any = select.poll()
        self._poller.register(sys.stdin, 1)  # POLLIN

    def read(self) -> None:
        for _ in range(_LONGEST):
            if not self._poller.poll(0):
                return
            byte = sys.stdin.buffer.read(1)
            if not byte:  # the unix port's input has ended
                self._node.poller.unregister(sys.stdin)
                return
            if byte in b"\r\n":
                line, self._line = self._line, b""
                if line[:1] == b"#" and len(line) <= _LONGEST and max(line) < 127:
                    self._obey(*(line[1:].decode().split() + ["", ""])[:2])
                    return
            elif byte == b"#":  # whatever noise came before it
                self._line = byte
            elif len(self._line) <= _LONGEST:
                self._line += byte

    def _obey(self, command: str, target: str) -> None:
        node = self._node
        self.spoke = True
        if command == "hello":
            say_text("info", node.info)
            say_health(node.mote)
            node.shown_model = None
        elif command == "host":
            node.mote.attend(node.now())
        elif command == "save":
            node.save()
        elif command in ("identify", "relearn"):
            try:
                if len(target) != 8:
                    raise ValueError("a mote's id is 8 hex digits")
                node.mote.command(command, bytes.fromhex(target), node.now())
            except ValueError as error:
                say("error", where="command", cause=str(error))
        else:
            say("error", where="command", cause="there is no command " + command)
