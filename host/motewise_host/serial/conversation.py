"""A short exchange with the running firmware on one port."""

import time
from collections.abc import Iterator
from typing import Self

from motewise_host.serial import lines
from motewise_host.serial.port import Port
from motewise_sim.errors import JobError

GREETINGS = 4  # one a second, for a board that is deaf at first


def command(text: str) -> bytes:
    return f"#{text}\n".encode()


def order_text(order: str, target: str) -> str:
    """An order is a command's name, and for `snooze`, a space and its seconds."""
    name, *seconds = order.split()
    return " ".join([name, target, *seconds])


class Conversation:
    def __init__(self, name: str) -> None:
        self.name = name
        self.info: lines.Boot | None = None
        self._port = Port(name)
        self._splitter = lines.Splitter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._port.close()

    def greet(self) -> lines.Boot:
        for _ in range(GREETINGS):
            self.say("hello")
            for line in self.listen(1):
                if isinstance(event := lines.parse(line)[1], lines.Boot):
                    self.info = event
                    return event
        raise JobError(f"no mote answers on {self._port.name}")

    def say(self, text: str) -> None:
        self._port.write(command(text))

    def listen(self, seconds: float) -> Iterator[str]:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            yield from self._splitter.feed(self._port.read(0.1))
