"""A serial wire to one neighbour.

Frames are delimited as in SLIP (RFC 1055), so noise costs only the frames that it touches. Each
ends in a CRC-32, or a damaged frame would be taken for a neighbour with another key.
"""

from __future__ import annotations

from binascii import crc32
from collections.abc import Iterator

from machine import UART, Pin

from motewise.base.kernel import const
from motewise.device.links.link import Link

_END = b"\xc0"
_ESCAPE = b"\xdb"
_ESCAPED_END = b"\xdb\xdc"
_ESCAPED_ESCAPE = b"\xdb\xdd"
_LONGEST = const(508)  # a full frame and its CRC, all of it escaped
_BUFFER_BYTES = const(767)  # three full frames; a Pico adds one byte


def _crc(frame: bytes) -> bytes:
    return crc32(frame).to_bytes(4, "little")


class UartLink(Link):
    def open(self) -> Iterator[int]:
        yield 0
        settings = self.settings
        rx = Pin(settings["rx"], Pin.IN, Pin.PULL_UP)  # an open wire would pick up noise
        self.stream = UART(
            settings["id"],
            settings["baud"],
            tx=Pin(settings["tx"]),
            rx=rx,
            rxbuf=_BUFFER_BYTES,
            timeout=50,
        )
        self._unread = b""

    def close(self) -> None:
        uart, self.stream = self.stream, None
        if uart:
            uart.deinit()

    def busy(self) -> bool:
        return self.up and not self.stream.txdone()

    def read(self) -> bytes | None:
        while True:
            end = self._unread.find(_END)
            if end < 0:
                waiting = self.stream.any()
                if not waiting:
                    return None
                self._unread = self._unread[-_LONGEST:] + (self.stream.read(waiting) or b"")
                if _END not in self._unread:
                    return None
                continue
            frame = self._unread[:end]
            self._unread = self._unread[end + 1 :]
            frame = frame.replace(_ESCAPED_END, _END).replace(_ESCAPED_ESCAPE, _ESCAPE)
            if len(frame) > 4 and _crc(frame[:-4]) == frame[-4:]:
                return frame[:-4]
            if _END not in self._unread:  # endless noise must not hold the loop
                return None

    def write(self, frame: bytes) -> None:
        body = (frame + _crc(frame)).replace(_ESCAPE, _ESCAPED_ESCAPE).replace(_END, _ESCAPED_END)
        self.stream.write(_END + body + _END)
