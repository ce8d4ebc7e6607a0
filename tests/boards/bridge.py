"""A board of fakes.world whose firmware is the shipped machine code, under qemu-user.

The fakes stay in this process, and the interpreter calls them through a pipe, so its heap holds
what a board's would and no more. boards/rig/port/bridge.c is the other end, and has the format.
"""

import io
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from boards import interpreters
from boards.fleet import installed
from fakes import radios
from fakes.world import Board

_PLATFORMS = {"xtensawin": "esp32", "rv32imc": "esp32", "armv7emsp": "rp2"}
_BUILT_IN = ("sys", "time", "gc", "random")  # the interpreter's own, on the fake's clock
# What hardware raises at the firmware. Anything else is a fake's complaint, or a reset.
_RAISED = (OSError, ValueError, RuntimeError, OverflowError, MemoryError, KeyboardInterrupt)


@dataclass(frozen=True)
class Memory:
    """In bytes."""

    heap: int  # in use after a collection
    largest_free: int
    machine_code: int  # kept outside the heap, as on an ESP32
    deepest_stack: int  # of the 16 kB of C stack


class EmulatedBoard(Board):
    script = ("main.py",)

    def __init__(self, world, config, arch, heap_kb, main=None, **options):
        """It joins the world. `main` is the source of a main.py in place of the firmware's."""
        super().__init__(world, config, _PLATFORMS[arch], main="import qemu; qemu.run()", **options)
        self.user_modules["qemu"] = SimpleNamespace(run=self._run_main)
        self.arch, self.heap_kb = arch, heap_kb
        self.flash.files |= installed(arch, config)
        if main:
            self.flash.files["main.py"] = main.encode()
        world.boards.append(self)

    def memory(self):
        return Memory(*self._bridge.order(b"Q"))

    def hold(self, slot, size):
        """Keep `size` bytes of the heap for a driver, in place of what that slot (0 to 7) had."""
        if self._bridge.order(b"H" + struct.pack("<II", slot, size)) != [True]:
            raise MemoryError(f"memory allocation failed, allocating {size} bytes")

    def _run_main(self):
        self.radio.espnow = _ESPNowOnTheHeap(self.radio)
        system = self._hardware
        modules = {name: module for name, module in system.items() if name not in _BUILT_IN}
        options = ["-X", f"heapsize={self.heap_kb}K", "-X", "bridge", *self.script]
        with tempfile.TemporaryDirectory() as folder:
            # For imports; `open` gets the fake's.
            interpreters.install(self.arch, self.flash.files, Path(folder))
            with subprocess.Popen(
                interpreters.command(self.arch) + options,
                cwd=folder,
                env={"MICROPYPATH": "lib"},
                **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
            ) as process:
                fixed = [system["sys"].stdin, self.flash.open, self.sleep]
                self._bridge = _Bridge(process, fixed, self.ticks_ms)
                self._bridge.serve(modules, self._write)
                assert process.wait() == 0, self.output[-1500:] + process.stderr.read().decode()


class _ESPNowOnTheHeap(radios.ESPNow):
    """With the ring buffer that modespnow.c allocates, and the frame that espnow.py keeps."""

    def active(self, on):
        if on and self._queue is None:
            self._radio.board.hold(0, 250)
            self._radio.board.hold(1, self._wanted_bytes)
        elif not on:
            self._radio.board.hold(1, 0)
        super().active(on)


class _Bridge:
    def __init__(self, process, fixed, ticks_ms):
        self._process, self._ticks_ms = process, ticks_ms
        self._objects = list(fixed)
        self._numbers = {id(each): number for number, each in enumerate(fixed)}
        self._lent = []  # the request's writable buffers, and their addresses

    def serve(self, modules, write):
        """Until the interpreter ends."""
        while request := self._receive():
            letter, values = request
            if letter == b"W":
                write(values[0].decode())
            elif letter == b"M":
                self._answer(b"A", sum(modules.items(), ()))
            elif letter == b"C":
                self._call(*values)
            elif hasattr(*values):
                self._answer(b"A", getattr(*values))
            else:
                self._answer(b"X")

    def order(self, message):
        self._send(message)
        return self._receive()[1]

    def _call(self, function, arguments, keywords):
        lent = [(address, buffer, bytes(buffer)) for address, buffer in self._lent]
        try:
            result = function(*arguments, **dict(zip(keywords[::2], keywords[1::2], strict=True)))
        except _RAISED as error:
            kind = next(kind for kind in _RAISED if isinstance(error, kind))
            self._answer(b"E", kind.__name__, error.args)
            return
        for address, buffer, before in lent:
            if buffer != before:
                self._send(b"P" + struct.pack("<II", address, len(before)) + buffer[: len(before)])
        self._answer(b"A", result)

    def _answer(self, letter, *values):
        self._send(letter + struct.pack("<I", self._ticks_ms()) + b"".join(map(self._pack, values)))

    def _send(self, message):
        self._process.stdin.write(struct.pack("<I", len(message)) + message)
        self._process.stdin.flush()

    def _receive(self):
        pipe = self._process.stdout
        size = int.from_bytes(pipe.read(4), "little")
        message, values, self._lent = io.BytesIO(pipe.read(size)), [], []
        letter = message.read(1)
        while message.tell() < size:
            values.append(self._unpack(message))
        return (letter, values) if letter else None

    def _pack(self, value):
        match value:
            case None:
                letter, word, content = b"n", 0, b""
            case int():
                letter, word, content = b"?" if isinstance(value, bool) else b"i", value, b""
            case float():
                letter, word, content = b"f", 4, struct.pack("<f", value)
            case str():
                letter, word, content = b"s", len(value.encode()), value.encode()
            case bytes() | bytearray():
                letter, word, content = (
                    b"b" if isinstance(value, bytes) else b"a",
                    len(value),
                    value,
                )
            case list() | tuple():
                letter, word = b"l" if isinstance(value, list) else b"t", len(value)
                content = b"".join(map(self._pack, value))
            case _:
                word = self._numbers.setdefault(id(value), len(self._objects))
                if word == len(self._objects):
                    self._objects.append(value)
                letter, content = b"c" if callable(value) else b"r", b""
        return struct.pack("<ci", letter, word) + content

    def _unpack(self, message):
        letter, word = struct.unpack("<ci", message.read(5))
        match letter:
            case b"n":
                return None
            case b"?":
                return bool(word)
            case b"i":
                return word
            case b"f":
                return struct.unpack("<f", message.read(word))[0]
            case b"s":
                return message.read(word).decode()
            case b"b":
                return message.read(word)
            case b"w":
                self._lent.append((word, bytearray(self._unpack(message))))
                return self._lent[-1][1]
            case b"l" | b"t":
                items = [self._unpack(message) for _ in range(word)]
                return items if letter == b"l" else tuple(items)
            case b"r":
                return self._objects[word]
        return object()
