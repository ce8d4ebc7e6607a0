"""The cables through which a push can go: ports of our own, and those of a running monitor."""

import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from motewise_host.serial import discover, lines, sharing
from motewise_host.serial.conversation import GREETINGS, command
from motewise_host.serial.port import Port, PortError, canonical
from motewise_host.serial.startup import slowness
from motewise_host.serial.tap import Tapped
from motewise_sim.errors import JobError

REOPEN_S = 0.5


class Cable:
    """It outlasts its mote's resets, in which a USB port goes away and comes back."""

    info: lines.Boot

    def __init__(self, name: str, is_monitored: bool) -> None:
        self.name = name
        self._port: Port | Tapped | None = Tapped(name) if is_monitored else Port(name)
        self._splitter = lines.Splitter()
        self._reopen_at = 0.0

    def greet(self) -> None:
        for _ in range(GREETINGS + 1):
            self._write("hello")
            deadline = time.monotonic() + slowness(self.name)
            while time.monotonic() < deadline:
                time.sleep(0.02)
                for _, event in self._events():
                    if isinstance(event, lines.Boot):
                        self.info = event
                        return
        raise JobError(f"no mote answers on {self.name}")

    def say(self, text: str) -> None:
        self._write(f"push {text}")

    def listen(self) -> list[str]:
        return [
            str(event.details.get("data"))
            for name, event in self._events()
            if name == "push" and isinstance(event, lines.Other)
        ]

    def close(self) -> None:
        if self._port:
            self._port.close()
        self._port, self._reopen_at = None, time.monotonic() + REOPEN_S

    def _write(self, text: str) -> None:
        try:
            if self._port:
                self._port.write(command(text))
        except PortError:
            self.close()

    def _events(self) -> list[tuple[str, lines.Event] | tuple[None, None]]:
        try:
            if not self._port and time.monotonic() > self._reopen_at:
                self._port = Port(self.name)
            data = self._port.read() if self._port else b""
        except PortError:
            self.close()
            return []
        return [lines.parse(line) for line in self._splitter.feed(data)]


@contextmanager
def attached(patterns: list[str], motes: Collection[str]) -> Iterator[list[Cable]]:
    """Those with one of these motes on them, and first those that can pass an update on."""
    monitored = {port for ports in sharing.monitors().values() for port in ports}
    names = discover.require(patterns) if patterns or not monitored else _everything(monitored)
    with ExitStack() as stack, ThreadPoolExecutor(len(names)) as pool:

        def attempt(name: str) -> Cable | JobError:
            try:
                cable = Cable(name, canonical(name) in monitored)
                with ExitStack() as unless_it_fits:
                    unless_it_fits.callback(cable.close)
                    cable.greet()
                    _require_fit(cable, motes)
                    stack.push(unless_it_fits.pop_all())
            except JobError as error:
                return error
            return cable

        found = list(pool.map(attempt, names))
        cables = [each for each in found if isinstance(each, Cable)]
        if not cables:
            raise next(each for each in found if isinstance(each, JobError))
        yield sorted(cables, key=lambda cable: not cable.info.relays)


def _everything(monitored: set[str]) -> list[str]:
    others = []
    with suppress(JobError):
        others = [name for name in discover.require([]) if canonical(name) not in monitored]
    return sorted(monitored) + others


def _require_fit(cable: Cable, motes: Collection[str]) -> None:
    if cable.info.mote not in motes:
        raise JobError(
            f"the mote on {cable.name} is left out, or not in this fleet; attach another, "
            "or add it with `motewise flash`"
        )
    if not cable.info.runs:
        raise JobError(
            f"the mote on {cable.name} has a firmware from before `push`; "
            "every board needs `motewise flash` once more"
        )
