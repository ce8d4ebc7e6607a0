"""UDP broadcast that stays on one Linux machine, and the socket work for any UDP broadcast."""

from __future__ import annotations

import socket
from collections.abc import Iterator
from errno import EAGAIN

from motewise.device.links.link import Link
from motewise.wire.frames import MAX_FRAME


class LoopbackLink(Link):
    def open(self) -> Iterator[int]:
        yield 0
        self.listen("127.255.255.255", "127.255.255.255")

    def listen(self, local: str, broadcast: str) -> None:
        port = self.settings["port"]
        self._everyone = socket.getaddrinfo(broadcast, port, socket.AF_INET)[0][-1]
        self.stream = udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        udp.bind(socket.getaddrinfo(local, port, socket.AF_INET)[0][-1])
        udp.setblocking(False)

    def close(self) -> None:
        udp, self.stream = self.stream, None
        if udp:
            udp.close()

    def read(self) -> bytes | None:
        try:
            return self.stream.recv(MAX_FRAME + 1)  # one more, so that a long packet shows
        except OSError as error:
            if error.errno != EAGAIN:
                raise
            return None

    def write(self, frame: bytes) -> None:
        self.stream.sendto(frame, self._everyone)
