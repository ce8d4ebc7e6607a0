"""How the monitor shows itself. Output is written by another thread, because a paused terminal or
a slow pipe must not hold up the log."""

import os
import threading
from collections import deque
from typing import IO, Self

from motewise_host.monitor.site import Site
from motewise_host.monitor.state import Incident
from motewise_host.text import terminal
from motewise_host.text.dates import iso

MAX_UNSHOWN_BYTES = 8 << 20


def describe(incident: Incident) -> str:
    kind = incident.kind + " (snoozed)" * incident.snoozed
    return ": ".join(filter(None, (kind, incident.detail)))


class Display:
    """Shows nothing. `closed` is set when there is nobody left to show anything to."""

    closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def line(self, time: float, speaker: str, text: str) -> None:
        pass

    def incident(self, time: float, incident: Incident) -> None:
        pass

    def site(self, site: Site, line_count: int, now: float) -> None:
        pass


class PlainLines(Display):
    """The time, the mote and the text of each incident, and of each line if asked."""

    def __init__(self, stream: IO[str], every_line: bool) -> None:
        self._descriptor = stream.fileno()
        self._every_line = every_line
        self._unshown: deque[bytes] = deque()
        self._offered = self._written = self._skipped = 0
        self._ending = threading.Event()
        self._writer = threading.Thread(target=self._write, daemon=True)

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._writer.join()
        if self._skipped:
            terminal.note(f"{self._skipped:,} lines were stored but not shown: the reader lagged.")

    def line(self, time: float, speaker: str, text: str) -> None:
        if self._every_line:
            self._offer(f"{iso(time)} {speaker} {text}")

    def incident(self, time: float, incident: Incident) -> None:
        self._offer(
            f"{iso(time)} {incident.mote.label if incident.mote else '-'} {describe(incident)}"
        )

    def _offer(self, text: str) -> None:
        if self._offered - self._written > MAX_UNSHOWN_BYTES:
            self._skipped += 1
            return
        line = (text if text.isprintable() else terminal.harmless(text)).encode() + b"\n"
        self._offered += len(line)
        self._unshown.append(line)

    def _write(self) -> None:
        ending = False
        while not ending:
            ending = self._ending.wait(0.1)
            rest = memoryview(
                b"".join([self._unshown.popleft() for _ in range(len(self._unshown))])
            )
            try:
                while rest:
                    count = os.write(self._descriptor, rest)
                    self._written += count
                    rest = rest[count:]
            except OSError:
                self.closed = True
                return
