"""AES-CCM (RFC 3610) with a 13-byte nonce and an 8-byte tag, from the ECB and CBC that boards have.

Each mode runs over a whole frame in one call, so the work per block is done in C.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from motewise.base.kernel import const

if TYPE_CHECKING or sys.implementation.name != "micropython":
    from motewise.base._cpython_aes import aes
else:
    from cryptolib import aes

TAG_BYTES = const(8)
_ECB = const(1)
_CBC = const(2)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 16)


def _xor(data: bytes, stream: bytes) -> bytes:
    size = len(data)
    mixed = int.from_bytes(data, "big") ^ int.from_bytes(stream[:size], "big")
    return mixed.to_bytes(size, "big")


class Ccm:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self._blocks = aes(key, _ECB)

    def seal(self, nonce: bytes, header: bytes, message: bytes) -> bytes:
        """The encrypted message and its tag, which also covers the header."""
        stream = self._stream(nonce, len(message))
        return _xor(message, stream[16:]) + _xor(self._mac(nonce, header, message), stream)

    def open(self, nonce: bytes, header: bytes, sealed: bytes) -> bytes | None:
        """The message, or None if it was changed or sealed under another key."""
        stream = self._stream(nonce, len(sealed) - TAG_BYTES)
        message = _xor(sealed[:-TAG_BYTES], stream[16:])
        tag = _xor(self._mac(nonce, header, message), stream)
        differences = 0
        for ours, theirs in zip(tag, sealed[-TAG_BYTES:]):  # no early exit to time
            differences |= ours ^ theirs
        return None if differences else message

    def _mac(self, nonce: bytes, header: bytes, message: bytes) -> bytes:
        """Section 2.2. The flags 0x59 say: a header, an 8-byte tag, a 2-byte length."""
        first = b"\x59" + nonce + len(message).to_bytes(2, "big")
        blocks = first + _padded(len(header).to_bytes(2, "big") + header) + _padded(message)
        return aes(self._key, _CBC, bytes(16)).encrypt(blocks)[-16:-TAG_BYTES]

    def _stream(self, nonce: bytes, size: int) -> bytes:
        """Section 2.3. Block 0 hides the tag and the rest hide the message."""
        prefix = b"\x01" + nonce
        counters = [prefix + i.to_bytes(2, "big") for i in range((size + 31) // 16)]
        return self._blocks.encrypt(b"".join(counters))
