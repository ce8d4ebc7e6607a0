"""Runs code on a board through MicroPython's raw REPL, with a deadline on every wait."""

import itertools
import re
import struct
import time
from collections.abc import Callable

from motewise_host.serial.port import Port
from motewise_sim.errors import JobError

ENTER_RAW = b"\x01"
LEAVE_RAW = b"\x02"
INTERRUPT = b"\x03"
END = b"\x04"
RAW_PASTE = b"\x05A\x01"
MORE_ROOM = b"\x01"
RAW_PROMPT = b"raw REPL; CTRL-B to exit\r\n>"
ANSWER_S = 20
STOPPING_S = 1.5  # a mote saves itself on Ctrl-C, and a second one would cut that short
POLITE_TRIES = 2
MAX_PENDING_BYTES = 1 << 18


class NoAnswer(JobError):
    """The board did not say what the protocol calls for in time."""


class BoardError(JobError):
    """Code raised an exception on the board."""


class Repl:
    def __init__(self, port: Port, waiting: Callable[[], None] = lambda: None) -> None:
        """`waiting` is called often while a board is slow to answer, and may raise to give up."""
        self.port = port
        self._waiting = waiting
        self._pending = bytearray()
        self._recent = b""

    @property
    def last_words(self) -> str:
        """The last line of plain text that the board printed, if any."""
        text = re.findall(rb"([ -~]{2,})\r?\n", self._recent)
        return text[-1].decode() if text else ""

    def enter(self, patience_s: float) -> None:
        """Stop whatever runs. A board that is booting is deaf, so keep asking."""
        deadline = time.monotonic() + patience_s
        for tries in itertools.count():
            # A program that catches one Ctrl-C often lets through the next, if it comes at once.
            for _ in range(0 if tries < POLITE_TRIES else 25):
                self.port.write(INTERRUPT)
                time.sleep(0.01)
            self.port.write(b"\r" + INTERRUPT)
            self._settle()
            self.port.write(b"\r" + ENTER_RAW)
            try:
                self.read_until(RAW_PROMPT, STOPPING_S)
                # A slow board may still owe a prompt for an earlier try, and a fault would
                # otherwise show only in the middle of a file.
                self._settle()
                self.run("0", 5)
                return
            except (NoAnswer, BoardError):
                if time.monotonic() > deadline:
                    raise NoAnswer("no MicroPython prompt") from None

    def clear_heap(self) -> None:
        """A soft reset in the raw REPL frees all memory and does not run main.py."""
        self.port.write(END)
        self.read_until(RAW_PROMPT, ANSWER_S)

    def restart(self) -> None:
        """Leave the raw REPL and run main.py afresh."""
        self.port.write(b"\r" + LEAVE_RAW)
        self.read_until(b">>> ", ANSWER_S)
        self.port.write(END)

    def run(self, code: str, timeout_s: float = ANSWER_S) -> str:
        """Return what `code` prints."""
        self.start(code, timeout_s)
        printed = self.read_until(END, timeout_s)
        failure = self.read_until(END + b">", timeout_s).strip()
        if failure:
            raise BoardError(failure.splitlines()[-1].decode(errors="replace"))
        return printed.decode(errors="replace")

    def start(self, code: str, timeout_s: float = ANSWER_S) -> None:
        """Send `code` in raw-paste mode, where the board grants room window by window."""
        self.port.write(RAW_PASTE)
        self.read_until(b"R\x01", timeout_s)
        (window,) = struct.unpack("<H", self._read(2, timeout_s))
        rest, room = code.encode(), window
        while rest:
            while not room or self._pending:
                if self._read(1, timeout_s) != MORE_ROOM:
                    raise NoAnswer("the board broke off a transfer")
                room += window
            sent, rest = rest[:room], rest[room:]
            self.port.write(sent)
            room -= len(sent)
        self.port.write(END)
        self.read_until(END, timeout_s)

    def read_until(self, ending: bytes, timeout_s: float) -> bytes:
        """Return what comes before `ending`."""
        deadline = time.monotonic() + timeout_s
        while (end := self._pending.find(ending)) < 0:
            self._receive(deadline)
        before = bytes(self._pending[:end])
        del self._pending[: end + len(ending)]
        return before

    def _read(self, count: int, timeout_s: float) -> bytes:
        deadline = time.monotonic() + timeout_s
        while len(self._pending) < count:
            self._receive(deadline)
        data = bytes(self._pending[:count])
        del self._pending[:count]
        return data

    def _receive(self, deadline: float) -> None:
        if time.monotonic() > deadline:
            raise NoAnswer("the board stopped answering")
        del self._pending[:-MAX_PENDING_BYTES]
        self._pending += (data := self._listen(0.05))
        if not data:
            self._waiting()

    def _listen(self, wait_s: float) -> bytes:
        data = self.port.read(wait_s)
        self._recent = (self._recent + data)[-200:]
        return data

    def _settle(self) -> None:
        """Discard output until there is a short pause."""
        deadline = time.monotonic() + 0.5
        while self._listen(0.02) and time.monotonic() < deadline:
            pass
        self._pending.clear()
