"""The envelope around every message. docs/internals/protocol.md has the messages.

    0        1            3    7        11           20        24          -8
    version  fingerprint  to   mote id  boot value   counter   message     tag
    '-------------- authenticated ----------------------------''- sealed -'
                                        '------- nonce -------'

The boot value is drawn afresh at each boot, and its first four bytes are the sender's address.
So a nonce never repeats, frames for a mote's earlier life miss it, and two boards with one id
are still two senders. The first 11 bytes keep their meaning in every version.
"""

from __future__ import annotations

from typing import Protocol

from motewise.base.kernel import const


class Cipher(Protocol):
    def seal(self, nonce: bytes, header: bytes, message: bytes) -> bytes: ...
    def open(self, nonce: bytes, header: bytes, sealed: bytes) -> bytes | None: ...


WIRE_VERSION = const(2)
MAX_FRAME = const(250)
HEADER_BYTES = const(24)
OVERHEAD = const(32)
MAX_MESSAGE = const(218)
BOOT_BYTES = const(9)
EVERYONE = b"\xff\xff\xff\xff"

# Why a frame was refused
MALFORMED = "malformed"
OTHER_VERSION = "other_version"
OTHER_CONFIG = "other_config"
OTHER_KEY = "other_key"


def addressee(frame: bytes) -> bytes:
    return frame[3:7]


def sender_id(frame: bytes) -> bytes:
    return frame[7:11]


def sender(frame: bytes) -> bytes:
    return frame[11:15]


class Framer:
    """Wraps and unwraps messages for one boot of one mote."""

    def __init__(self, fingerprint: bytes, mote_id: bytes, boot: bytes, cipher: Cipher) -> None:
        self.address = boot[:4]
        self.refusal = ""
        self._prefix = bytes((WIRE_VERSION,)) + fingerprint
        self._origin = mote_id + boot
        self._cipher = cipher
        self._counter = 0

    def wrap(self, to: bytes, message: bytes) -> bytes:
        self._counter += 1
        if self._counter >> 32:  # thirteen years at ten frames a second
            raise OverflowError("the frame counter is used up; reboot for a new boot value")
        header = self._prefix + to + self._origin + self._counter.to_bytes(4, "big")
        return header + self._cipher.seal(header[11:], header, message)

    def unwrap(self, frame: bytes) -> bytes | None:
        """The message, never empty; or None, with the reason in `refusal`."""
        if not OVERHEAD < len(frame) <= MAX_FRAME:
            self.refusal = MALFORMED
        elif frame[:3] != self._prefix:
            self.refusal = OTHER_CONFIG if frame[0] == WIRE_VERSION else OTHER_VERSION
        else:
            message = self._cipher.open(frame[11:24], frame[:24], frame[24:])
            if message:
                return message
            self.refusal = OTHER_KEY
        return None
