"""On a board this is `motewise/__init__`. It lets MicroPython import the rest from one file.

littlefs gives each file whole blocks of 4 kB. As a file for each module, a firmware would take
more than twice its size, and a Pico would have no room for an update beside it.

So this module is mounted as a file system. The pack begins with a hash table, of eight bytes a
slot: a path's CRC-32, and where its code starts, or 0 for a folder. The CRC's first byte is the
first slot to try, and an empty slot ends the search. An .mpy shows by itself where it ends.
"""

from __future__ import annotations

import builtins
import sys
from binascii import crc32
from collections.abc import Iterator
from typing import BinaryIO

__path__: str
source = __path__ + "_00000000.pack"  # noqa: F821 (the host puts the bundle's id here)


def open(path: str, mode: str) -> BinaryIO:
    mark = crc32(path.encode()).to_bytes(4, "big")
    file = builtins.open(source, "rb")  # noqa: SIM115 (the importer closes it)
    file.seek(8 * mark[0])
    while any(slot := file.read(8)):
        if slot[:4] == mark:
            file.seek(int.from_bytes(slot[4:], "big"))
            return file
    file.close()
    raise OSError(2)


def stat(path: str) -> tuple[int, ...]:
    with open(path, "rb") as file:
        return (0x8000 if file.tell() else 0x4000,) + (0,) * 9


def ilistdir(*_: object) -> Iterator[str]:
    """Tools that list a board's files find this folder empty."""
    return iter(())


mount = umount = ilistdir
__path__ = "/_"
__import__("vfs").mount(sys.modules[__name__], __path__)
sys.modules["motewise_00000000"] = __import__("motewise._")._  # the linked units
