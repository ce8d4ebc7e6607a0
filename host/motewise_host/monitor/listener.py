"""Reads ports, each in a thread of its own, so that nothing the monitor does can overrun one."""

import threading
import time
from collections import deque
from typing import Literal, NamedTuple

from motewise_host.serial import conversation, discover, sharing
from motewise_host.serial.discover import MAX_PORTS
from motewise_host.serial.lines import Splitter
from motewise_host.serial.port import Port, PortError, canonical
from motewise_host.serial.tap import Tap

POLL_S = 0.04  # 460 bytes at full rate, well inside any driver's buffer
TAPPED_POLL_S = 0.004  # an update waits for an answer to each line
RETRY_S = 0.5
UNFINISHED_LINE_S = 3
FULL_READ_BYTES = 2048  # after this much there may be more, so the next read comes at once
MAX_COMMANDS = 1024  # that wait for one port, which takes one at each poll
MAX_WAITING_BYTES = 24 << 20  # half a minute of 50 ports at full rate; then ports wait for the disk


class Heard(NamedTuple):
    time: float
    port: str
    what: Literal["lines", "opened", "closed", "refused"]
    texts: list[str]  # the lines, or the cause

    @property
    def size(self) -> int:
        """About its bytes in memory."""
        return 200 + 64 * len(self.texts) + sum(map(len, self.texts))


class Inbox:
    """A queue whose limit is in bytes."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[Heard, int]] = deque()
        self._size = 0
        self._room = threading.Condition()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def put(self, heard: Heard, stopping: threading.Event) -> None:
        with self._room:
            while self._size > MAX_WAITING_BYTES and not stopping.is_set():
                self._room.wait(RETRY_S)
            self._waiting.append((heard, size := heard.size))
            self._size += size

    def take(self, most_bytes: int) -> list[Heard]:
        taken = []
        with self._room:
            while self._waiting and most_bytes > 0:
                heard, size = self._waiting.popleft()
                taken.append(heard)
                self._size -= size
                most_bytes -= size
            self._room.notify_all()
        return taken


class Listener(threading.Thread):
    """Keeps one port open whenever it can be."""

    def __init__(self, port: str, inbox: Inbox) -> None:
        super().__init__(daemon=True)
        self.port = port
        self.is_open = False
        self.trouble = ""
        self.usb: discover.Attached | None = None
        self.stopping = threading.Event()
        self._inbox = inbox
        self._commands: deque[str] = deque(maxlen=MAX_COMMANDS)

    def say(self, command: str) -> None:
        self._commands.append(command)

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                self._attend()
            except PortError as error:
                if self.is_open or str(error) != self.trouble:
                    self._tell("closed" if self.is_open else "refused", [str(error)])
                self.is_open, self.trouble = False, str(error)
            self.stopping.wait(RETRY_S)

    def _attend(self) -> None:
        claim = sharing.claim_file(self.port)
        if sharing.is_held(claim):
            raise PortError(sharing.LENT)
        port, splitter = Port(self.port), Splitter()
        tap = Tap(port)
        self.is_open, self.trouble = True, ""
        self._commands.clear()
        self._tell("opened", [""])
        data = b""
        last_byte = last_look = time.monotonic()
        try:
            while True:
                pause_s = TAPPED_POLL_S if tap.is_open else POLL_S
                stopping = self.stopping.wait(pause_s if len(data) < FULL_READ_BYTES else 0)
                now = time.monotonic()
                if data := port.read():
                    last_byte = now
                elif now - last_byte > UNFINISHED_LINE_S:
                    self._tell("lines", splitter.flush())
                self._tell("lines", tap.exchange(splitter.feed(data)))
                if stopping:
                    return
                if self._commands:
                    port.offer(conversation.command(self._commands.popleft()))
                if now - last_look > RETRY_S:
                    last_look = now
                    tap.look()
                    if sharing.is_held(claim):
                        raise PortError(sharing.LENT)
        finally:
            self._tell("lines", splitter.flush())
            port.close()

    def _tell(
        self, what: Literal["lines", "opened", "closed", "refused"], texts: list[str]
    ) -> None:
        if texts:
            self._inbox.put(Heard(time.time(), self.port, what, texts), self.stopping)


class Listeners:
    """All the ports that the user's patterns stand for, now and as boards come and go."""

    def __init__(self, patterns: list[str]) -> None:
        self.by_port: dict[str, Listener] = {}
        self._patterns = patterns
        self.inbox = Inbox()
        self._usb: dict[str, discover.Attached] = {}

    def look(self) -> None:
        """Start on any port that has appeared."""
        if self._patterns:
            names = discover.expand(self._patterns) + self._returned()
        else:
            names = [board.port for board in discover.attached()]
        taken = {canonical(name) for name in self.by_port}
        for name in names:
            if canonical(name) not in taken and len(self.by_port) < MAX_PORTS:
                taken.add(canonical(name))
                self.by_port[name] = Listener(name, self.inbox)
                self.by_port[name].start()

    def stop(self) -> None:
        for listener in self.by_port.values():
            listener.stopping.set()
        deadline = time.monotonic() + 2
        for listener in self.by_port.values():
            listener.join(max(0, deadline - time.monotonic()))

    def _returned(self) -> list[str]:
        """New USB ports that look like one of ours that has gone."""
        before, self._usb = self._usb, {board.port: board for board in discover.serial_boards()}
        for listener in self.by_port.values():
            if listener.is_open:
                listener.usb = self._usb.get(canonical(listener.port))
        lost = [ours.usb for ours in self.by_port.values() if ours.usb and not ours.is_open]
        return [
            board.port
            for board in self._usb.values()
            if board.port not in before
            and any(
                (board.vendor, board.usb_serial) == (old.vendor, old.usb_serial) for old in lost
            )
        ]
