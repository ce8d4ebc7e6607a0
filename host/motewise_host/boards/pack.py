"""Puts a firmware's modules into one file. firmware/loader.py reads it, and has the format."""

import struct
from pathlib import PurePosixPath
from zlib import crc32

_SLOT = struct.Struct(">II")


def pack(modules: dict[str, bytes]) -> bytes:
    """Their paths begin with a slash."""
    folders = {str(folder) for path in modules for folder in PurePosixPath(path).parents}
    slots: dict[int, str] = {}
    for path in sorted(modules.keys() | folders):
        slot = crc32(path.encode()) >> 24
        while slot in slots:
            slot += 1
        slots[slot] = path
    table = bytearray(_SLOT.size * (max(255, *slots) + 2))
    code = b""
    for slot, path in slots.items():
        start = 0 if path in folders else len(table) + len(code)
        _SLOT.pack_into(table, _SLOT.size * slot, crc32(path.encode()), start)
        code += modules.get(path, b"")
    return bytes(table) + code
