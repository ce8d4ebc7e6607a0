"""What all links share: they are watched, and restarted when they fail or go deaf."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from motewise.base.kernel import const
from motewise.device.console import cause_of, say
from motewise.device.polling import READABLE, Poller
from motewise.wire.frames import sender

START_MS = const(32000)  # by then a link is up, or has said why not
_FAILURES_IN_A_ROW = const(3)
_LONGEST_PAUSE_MS = const(60000)


class Link:
    """A kind of link gives `open`, `close`, `read` and `write`, which may all raise."""

    def __init__(self, settings: dict[str, Any], poller: Poller) -> None:
        self.settings = settings
        self.name = settings["kind"] + str(settings.get("id", ""))
        self.stream: Any = None  # what poll() waits on
        self.up = False
        self._poller = poller
        self._failures = self._quiet_s = 0
        self._error: Exception | None = None

    if TYPE_CHECKING:

        def open(self) -> Iterator[int]:
            """Set `stream`, yielding the milliseconds to wait for the hardware."""

        def close(self) -> None: ...
        def read(self) -> bytes | None: ...
        def write(self, frame: bytes) -> object: ...

    def check(self) -> None:
        """Raise if the hardware shows that the link is lost."""

    def busy(self) -> bool:
        """Whether `write` would have to wait."""
        return False

    def send(self, frame: bytes) -> None:
        if self.up:
            try:
                self.write(frame)
                self._failures = 0
            except OSError as error:
                self._failures += 1
                self._error = error

    def receive(self, own_address: bytes) -> bytes | None:
        try:
            frame = self.read() if self.up else None
        except (OSError, ValueError) as error:
            self._failures += 1
            self._error = error
            return None
        # Some networks hand a broadcast back to its sender, which says nothing of the link.
        if frame and sender(frame) != own_address:
            self._quiet_s = 0
            return frame
        return None

    def stop(self) -> None:
        if self.up:
            self._poller.unregister(self.stream)
        self.up = False
        try:
            self.close()
        except OSError:
            pass

    def keep(self, epoch_ms: int) -> Iterator[int]:
        """The task that starts the link and keeps it up."""
        # Every epoch brings frames, so two without one mean a deaf receiver or no neighbour.
        deaf_s = max(epoch_ms // 500, 30)
        pause_ms = 250
        while True:
            try:
                yield from self.open()
                self._poller.register(self.stream, READABLE)
                self.up = True
                self._failures = self._quiet_s = 0
                say("link", link=self.name, state="up")
                while self._quiet_s < deaf_s:
                    yield 1000
                    self._quiet_s += 1
                    self.check()
                    if self._error and self._failures >= _FAILURES_IN_A_ROW:
                        raise self._error
                    pause_ms = max(pause_ms - 100, 250)
                cause = "nothing heard for %d s" % deaf_s
            except (OSError, ValueError, RuntimeError) as error:
                cause = cause_of(error)
            self.stop()
            say("link", link=self.name, state="restart", cause=cause)
            yield pause_ms
            pause_ms = min(2 * pause_ms, _LONGEST_PAUSE_MS)
