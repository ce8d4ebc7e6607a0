"""Somewhere that events go."""

import hashlib

from motewise_host.monitor.outlet import Event, Outlet


class Undelivered(Exception):
    """Its text is shown and logged, so it holds no secret."""


class Destination(Outlet):
    batch = 1  # the most events that `send` takes
    quiet_s = 0.0  # events that follow one another this closely go together
    hears_repeats = False  # whether each new monitor tells it again of the alarms that are on
    is_choosy = False  # whether it may fail for ever on one event, and yet take the next

    def __init__(self, address: str) -> None:
        super().__init__()
        # The address may hold a password. A slow hash, cut this short, does not give it away.
        digest = hashlib.scrypt(address.encode(errors="replace"), salt=b"outbox", n=4096, r=8, p=1)
        self.key = f"{self.name}.{digest[:3].hex()}"

    def is_ready(self, is_last_chance: bool) -> bool:
        """While it is not, events wait, and no try is counted."""
        return True

    def start(self) -> None:
        """This monitor has become the one that sends."""

    def send(self, events: list[Event]) -> None:
        """From one thread at a time, which it may block. Raises `Undelivered`."""
        raise NotImplementedError

    def stop(self) -> None:
        """Ends what `start` began, and any `send` that would outlive the monitor."""

    def remark(self, words: str) -> None:
        self.remarks.append(words)
