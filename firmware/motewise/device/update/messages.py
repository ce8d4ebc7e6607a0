"""What passes between `motewise push` and motes: docs/internals/updates.md. The host uses this too.

All that the host says is one *stream*, which only grows. Each mote copies it from a neighbour, a
page of chunks at a time, and carries out the entries that name it. Reports go back hop by hop.
The host is a neighbour like any other, whose messages are lines on a cable.

    push      kind, the stream's name[8], beat[2], hops to the host, chunks held[2], label[8]
    want      kind, the name's end[4], the page's first chunk[2], a bit for each that is missing[2]
    chunk     kind, the name's end[4], its number[2], its bytes
    reports   kind, then each after its length
    receipt   kind, the CRC-32 of the reports[4], whether they were taken

    entry     a mote's id[4], size[3], a sealed order; or no order, which asks for a report
    report    id[4], then either chunks held[2], or: address[4], uptime[4], sealed state and facts
    record    the path's length, size[3], the path, content; with no path, more of the last file
"""

from __future__ import annotations

from binascii import a2b_base64, b2a_base64, crc32

from motewise.base.config import Config
from motewise.base.kernel import const
from motewise.wire.station import Station

CHUNK_BYTES = const(168)  # so that its line fits the 260 bytes that an ESP32 buffers
PAGE_CHUNKS = const(12)
PROGRESS_CHUNKS = const(256)  # from one word of how many a mote holds to the next
PUSH_FORMAT = ">B8sHBH8s"
PUSH_BYTES = const(22)
WANT_FORMAT = ">B4sHH"
CHUNK_HEADER = const(7)
ENTRY_HEADER = const(7)
RECORD_HEADER = const(4)
REMOVE = const(0xFFFFFF)  # as a record's size
DEFLATED = const(0x800000)  # added to it
WINDOW_BITS = const(12)

ENDED = const(0xFFFF)  # a beat; a change in any other's first byte asks every mote for a report
LEAF = const(254)  # hops, from one that serves nobody
LOST = const(255)

# Orders. Each is sealed for one boot of one mote, at one place in one stream.
SALT_BYTES = const(4)  # come before it
STAGE = const(0)  # counter[4], the spans' hash[16], spans, each one's offset and size[6], records
SWITCH = const(1)
SWITCH_FORMAT = ">BIHI"  # the offset of the order that staged it, rounds to wait, trial in ms
KEEP = const(2)
REST = const(3)

# States
IDLE = const(0)
READY = const(1)
ON_TRIAL = const(2)
FAILED = const(3)
STATE_FORMAT = ">BI"  # and the offset of the order that led to it

# The counter; the marks of the settings, the list of files, the key, the password, the air and
# the features; the bundle's id, whether it is in lib/, and its .mpy; the frames' version, a round
# in ms, the kB of flash for the stream and the update, and how many files' marks follow. After
# those comes any reason for a failure.
FACTS_FORMAT = ">IIIIIII4sBHBHHB"
MAX_FILE_MARKS = const(16)  # files past these are sent whenever any has changed


def air_mark(fingerprint: bytes, links: list[dict[str, object]]) -> int:
    """Of the settings by which neighbours hear one another, in whatever order they stand."""
    mark = crc32(fingerprint)
    for text in sorted(["%s %s" % item for link in links for item in link.items()]):
        mark = crc32(text.encode(), mark)
    return mark


def features_mark(config: Config) -> int:
    """Of the names of its own and of the model's, by which a mote keeps what it has learned."""
    names = sorted([feature["name"] for feature in config.own]) + [""] + sorted(config.names)
    return crc32("\n".join(names).encode())


def file_mark(path: str, digest: str) -> bytes:
    return checksum((path + digest).encode())


def order_nonce(name: bytes, offset: int, sealed: bytes) -> bytes:
    """The salt is for a host whose stream comes back from a backup, and uses an offset again."""
    return sealed[:SALT_BYTES] + name[4:] + offset.to_bytes(4, "big") + b"O"


def report_nonce(name: bytes, head: bytes) -> bytes:
    return name[4:] + head[4:] + b"R"


def checksum(data: bytes) -> bytes:
    return crc32(data).to_bytes(4, "big")


def to_cable(message: bytes) -> str:
    return b2a_base64(message + checksum(message))[:-1].decode()


def from_cable(text: bytes) -> bytes:
    """Empty if noise has changed it."""
    try:
        data = a2b_base64(text)
    except ValueError:
        return b""
    return data[:-4] if checksum(data[:-4]) == data[-4:] else b""


def send(station: Station, to: bytes, message: bytes) -> None:
    if to:
        station.send(to, message)
    else:
        station.log("push", data=to_cable(message))
