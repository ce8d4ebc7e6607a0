"""The owner's side of what is sealed under one board's secret: orders to it, and its reports."""

import hashlib
import secrets
import struct
import zlib
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESCCM

from motewise.device.update import messages
from motewise.wire.ccm import TAG_BYTES
from motewise_host.push.stream import Stream

REPORT_HEAD = 12
MAX_RECORD_BYTES = 8192  # a mote writes one in a step
_FIELDS = struct.Struct(messages.STATE_FORMAT + messages.FACTS_FORMAT[1:])


@dataclass(frozen=True)
class Report:
    boot: bytes
    uptime_ms: int
    state: int
    order_at: int
    counter: int
    settings: int  # this and the next five are marks
    files: int
    key: int
    password: int
    air: int
    features: int
    bundle: bytes
    in_lib: int
    mpy: int
    wire_version: int
    round_ms: int
    room_kb: int  # of flash, for the whole stream and the update
    file_marks: frozenset[bytes]
    why: str

    @property
    def runs(self) -> str:
        """As its status records give it."""
        return f"{self.settings >> 16:04x}{self.files >> 16:04x}{self.bundle[:2].hex()}"


@dataclass(frozen=True)
class Update:
    """Records: those that other motes may need too, and then this mote's own, which are secret."""

    shared: list[bytes]
    own: bytes
    inflation: int = 0  # the bytes by which the files are larger than their records


def record(path: str, content: bytes | None, deflated: bool = False) -> bytes:
    """With no content, the path is removed; with no path, this is more of the last file."""
    if content is None:
        return _record(path, messages.REMOVE)
    records = b""
    for at in range(0, len(content) or 1, MAX_RECORD_BYTES):
        part = content[at : at + MAX_RECORD_BYTES]
        if deflated:
            part = zlib.compress(part, 9, -messages.WINDOW_BITS)
        records += _record("" if at else path, len(part) + deflated * messages.DEFLATED) + part
    return records


def _record(path: str, size: int) -> bytes:
    return bytes([len(path.encode())]) + size.to_bytes(3, "big") + path.encode()


class Channel:
    """Between the owner and one mote, within one stream."""

    def __init__(self, stream: Stream, mote: bytes, secret: bytes) -> None:
        self._stream, self._mote = stream, mote
        self._cipher = AESCCM(secret, TAG_BYTES)

    def open(self, sealed: bytes) -> Report | None:
        head, name = sealed[:REPORT_HEAD], self._stream.name
        try:
            body = self._cipher.decrypt(
                messages.report_nonce(name, head), sealed[REPORT_HEAD:], name
            )
            *fields, files = _FIELDS.unpack_from(body)
        except (InvalidTag, ValueError, struct.error):
            return None
        end = _FIELDS.size + 4 * files
        marks = frozenset(body[at : at + 4] for at in range(_FIELDS.size, end, 4))
        why = body[end:].decode(errors="replace")
        fields += [marks, why]
        return Report(head[4:8], int.from_bytes(head[8:], "big"), *fields)

    def call(self) -> None:
        self._stream.add(self._mote, b"")

    def stage(self, boot: bytes, counter: int, update: Update) -> int:
        """Returns the order's offset, by which reports and `switch` name it."""
        spans: list[tuple[int, int]] = []
        for piece in update.shared:
            spans.append((self._stream.share(piece), len(piece)))
        digest = hashlib.sha256(b"".join(update.shared)).digest()[:16]
        order = struct.pack(">BI16sB", messages.STAGE, counter, digest, len(spans))
        order += b"".join(number.to_bytes(3, "big") for span in spans for number in span)
        return self._give(boot, order + update.own)

    def switch(self, boot: bytes, staged_at: int, rounds: int, trial_s: float) -> None:
        fields = messages.SWITCH, staged_at, rounds, round(1000 * trial_s)
        self._give(boot, struct.pack(messages.SWITCH_FORMAT, *fields))

    def keep(self, boot: bytes) -> None:
        self._give(boot, bytes([messages.KEEP]))

    def rest(self, boot: bytes) -> None:
        self._give(boot, bytes([messages.REST]))

    def _give(self, boot: bytes, order: bytes) -> int:
        at, salt = self._stream.end, secrets.token_bytes(messages.SALT_BYTES)
        nonce = messages.order_nonce(self._stream.name, at, salt)
        self._stream.add(self._mote, salt + self._cipher.encrypt(nonce, order, boot))
        return at
