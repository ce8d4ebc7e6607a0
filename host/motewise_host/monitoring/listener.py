"""Reads ports, each in a thread of its own, so that nothing the monitor does can overrun one."""

import queue
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Literal, NamedTuple

from motewise_host.fleet.options import MAX_PORTS
from motewise_host.ports import conversation, discover, sharing
from motewise_host.ports.lines import Splitter
from motewise_host.ports.port import Port, PortError, canonical

POLL_S = 0.04  # 460 bytes at full rate, well inside any driver's buffer
RETRY_S = 0.5
UNFINISHED_LINE_S = 3
# Two minutes of 50 ports at full rate, in about 200 MB. Past it, ports wait for the disk.
MAX_WAITING_BATCHES = 150_000


class Heard(NamedTuple):
    time: float
    port: str
    what: Literal["lines", "opened", "closed", "refused"]
    texts: list[str]  # the lines, or the cause


class Listener(threading.Thread):
    """Keeps one port open whenever it can be."""

    def __init__(self, port: str, heard: "queue.Queue[Heard]") -> None:
        super().__init__(daemon=True)
        self.port = port
        self.is_open = False
        self.trouble = ""
        self.usb: discover.Attached | None = None
        self.stopping = threading.Event()
        self._heard = heard
        self._commands: deque[str] = deque(maxlen=16)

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
        self.is_open, self.trouble = True, ""
        self._commands.clear()
        self._tell("opened", [""])
        last_byte = last_look = time.monotonic()
        try:
            while True:
                stopping = self.stopping.wait(POLL_S)
                now = time.monotonic()
                if data := port.read():
                    last_byte = now
                    self._tell("lines", splitter.feed(data))
                elif now - last_byte > UNFINISHED_LINE_S:
                    self._tell("lines", splitter.flush())
                if stopping:
                    return
                if self._commands:
                    port.offer(conversation.command(self._commands.popleft()))
                if now - last_look > RETRY_S:
                    last_look = now
                    if sharing.is_held(claim):
                        raise PortError(sharing.LENT)
        finally:
            self._tell("lines", splitter.flush())
            port.close()

    def _tell(
        self, what: Literal["lines", "opened", "closed", "refused"], texts: list[str]
    ) -> None:
        if texts:
            self._heard.put(Heard(time.time(), self.port, what, texts))


class Listeners:
    """All the ports that the user's patterns stand for, now and as boards come and go."""

    def __init__(self, patterns: list[str]) -> None:
        self.by_port: dict[str, Listener] = {}
        self._patterns = patterns
        self._heard: queue.Queue[Heard] = queue.Queue(MAX_WAITING_BATCHES)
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
                self.by_port[name] = Listener(name, self._heard)
                self.by_port[name].start()

    def drain(self, most: int) -> list[Heard]:
        batches: list[Heard] = []
        with suppress(queue.Empty):
            while len(batches) < most:
                batches.append(self._heard.get_nowait())
        return batches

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
