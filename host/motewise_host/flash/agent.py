"""The small programs that `flash` runs on a board, behind plain calls."""

import ast
import base64
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from motewise_host.boards.bundle import GUARD
from motewise_host.serial.repl import Repl

CHUNK_BYTES = 4096
WINDOW_BITS = 12
DRAFT = "motewise.part"

_IDENTIFY = """\
import sys, os, binascii
try:
 from machine import unique_id
 chip = binascii.hexlify(unique_id()).decode()
except ImportError:
 chip = ''
if not chip and sys.platform in ('linux', 'darwin'):
 if 'chip.id' not in os.listdir():
  with open('chip.id', 'w') as f: f.write(binascii.hexlify(os.urandom(8)))
 with open('chip.id') as f: chip = f.read().strip()
try: import network
except ImportError: network = None
i = sys.implementation
print(repr((i.name, '%d.%d.%d' % i.version[:3], getattr(i, '_mpy', 0), sys.platform,
 getattr(i, '_machine', ''), chip, hasattr(network, 'WLAN'))))
"""

_FILE_TOOLS = f"""\
import os, io, sys, json, hashlib, binascii
if 'update_timer' in sys.modules: __import__({GUARD!r}).give_up()
try: import deflate
except ImportError: deflate = None
def digest(path):
 try: f = open(path, 'rb')
 except OSError: return None
 h = hashlib.sha256()
 with f:
  while (b := f.read(512)): h.update(b)
 return binascii.hexlify(h.digest()[:8]).decode()
def stored(path, key):
 try:
  with open(path) as f: return json.load(f)[key]
 except (OSError, ValueError, KeyError, TypeError): return None
def head(path, count):
 try:
  with open(path, 'rb') as f: return f.read(count)
 except OSError: return b''
def add(mode, packed, text):
 b = binascii.a2b_base64(text)
 if packed: b = deflate.DeflateIO(io.BytesIO(b), deflate.RAW, {WINDOW_BITS}).read()
 with open({DRAFT!r}, mode) as f: f.write(b)
def place(path, wanted):
 if digest({DRAFT!r}) != wanted: raise OSError('%s did not read back as written' % path)
 for i in range(1, len(path)):
  if path[i] == '/':
   try: os.mkdir(path[:i])
   except OSError: pass
 os.rename({DRAFT!r}, path)
def remove(path):
 os.remove(path)
 while (path := path.rpartition('/')[0]) not in ('', 'lib') and not os.listdir(path): os.rmdir(path)
def tree(path):
 try: folder = os.stat(path)[0] & 0x4000
 except OSError: return []
 return sum([tree(path + '/' + n) for n in os.listdir(path)], []) if folder else [path]
def bundles():
 tops = os.listdir() + ['lib/' + n for n in (os.listdir('lib') if 'lib' in os.listdir() else ())]
 named = [(p, p.split('/')[-1]) for p in tops]
 packs = [p for p, n in named if n[:9] == 'motewise_' and n[17:] == '.pack']
 return packs + [p for top, n in named if n == 'motewise' for p in tree(top) if p[-4:] == '.mpy']
def wipe(path):
 if os.stat(path)[0] & 0x4000:
  for n in os.listdir(path): wipe(path + '/' + n)
  os.rmdir(path)
 else: os.remove(path)
def frozen(package):
 usual, sys.path[:] = sys.path[:], ['.frozen']
 sys.modules.pop(package, None)
 try: return bool(__import__(package))
 except ImportError: return False
 finally: sys.path[:] = usual
print(bool(deflate))
"""


@dataclass(frozen=True)
class Identity:
    implementation: str
    version: str
    mpy: int
    platform: str
    machine: str
    chip_id: str
    has_wifi: bool

    @property
    def chip(self) -> str:
        """`esp32s3`, from a machine such as "Generic ESP32S3 module with ESP32-S3"."""
        if self.platform in ("linux", "darwin"):
            return "unix"
        return self.machine.rpartition(" with ")[2].lower().replace("-", "").removesuffix("riscv")


def identify(repl: Repl) -> Identity:
    return Identity(*ast.literal_eval(repl.run(_IDENTIFY)))


class Files:
    """A board's file system, until its next reset."""

    def __init__(self, repl: Repl) -> None:
        self._repl = repl
        self._inflates = repl.run(_FILE_TOOLS).strip() == "True"

    def digests(self, paths: Iterable[str]) -> dict[str, str]:
        """Of those that exist, as `payload.digest` computes them."""
        paths = list(paths)
        found = self._evaluate(f"[digest(p) for p in {paths!r}]")
        return {path: digest for path, digest in zip(paths, found, strict=True) if digest}

    def stored(self, path: str, key: str) -> object:
        """One value of a JSON file, or None."""
        return self._evaluate(f"stored({path!r}, {key!r})")

    def head(self, path: str, count: int) -> bytes:
        """The first bytes of a file; none if there is no such file."""
        return bytes(self._evaluate(f"head({path!r}, {count})"))

    def free_bytes(self) -> tuple[int, int]:
        """The free space, and the size of the blocks in which files take it."""
        _, block, _, _, free, *_ = self._evaluate("os.statvfs('.')")
        return block * free, block

    def write(self, path: str, content: bytes, digest: str, sent: Callable[[int], None]) -> None:
        """The file is replaced in one step, and only after it has been read back."""
        starts = range(0, len(content) or 1, CHUNK_BYTES)
        for start in starts:
            chunk = content[start : start + CHUNK_BYTES]
            packed = zlib.compress(chunk, 9, -WINDOW_BITS) if self._inflates else chunk
            mode = "ab" if start else "wb"
            code = f"add({mode!r},{self._inflates:d},{base64.b64encode(packed)!r})"
            if start == starts[-1]:
                code += f"\nplace({path!r},{digest!r})"
            self._repl.run(code)
            sent(len(chunk))

    def remove(self, path: str) -> None:
        """With the folders that this leaves empty."""
        self._repl.run(f"remove({path!r})")

    def bundles(self) -> list[str]:
        """The files of every copy of the firmware."""
        return list(self._evaluate("bundles()"))

    def wipe(self, names: Iterable[str]) -> None:
        """Those of these files and folders, in the top folder, that exist."""
        self._repl.run(f"for n in os.listdir():\n if n in {list(names)!r}: wipe(n)")

    def frozen(self, packages: list[str]) -> list[str]:
        """Those that are part of MicroPython's image."""
        return list(self._evaluate(f"[p for p in {packages!r} if frozen(p)]"))

    def set_aside(self, path: str) -> str:
        """Rename a file to a name that nothing else has, and return that."""
        kept = f"{path}.old"
        while self.digests([kept]):
            kept += "~"
        self._repl.run(f"os.rename({path!r}, {kept!r})")
        return kept

    def _evaluate(self, expression: str) -> Any:
        return ast.literal_eval(self._repl.run(f"print(repr({expression}))"))
