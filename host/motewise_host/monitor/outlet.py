"""How the monitor's news leaves it: to a program, a broker, a phone or a page."""

from collections import deque
from typing import Any, Self

Event = dict[str, Any]  # as `events.as_json` gives it
Picture = dict[str, Any]  # as `picture.take` gives it; nobody changes it, so threads may keep it


class Outlet:
    """The monitor's loop calls these methods, so none may block. Slow work needs a thread."""

    name = ""  # the `kind` of its remarks in the log
    shows = False  # whether it wants pictures

    def __init__(self) -> None:
        # Any thread may add to these; the monitor takes them away.
        self.remarks: deque[str] = deque(maxlen=100)
        self.orders: deque[tuple[str, str]] = deque(maxlen=100)  # such as ("snooze 7200", id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def tell(self, event: Event, is_repeat: bool) -> None:
        """Within the transaction that logs it. A repeat is an alarm that an earlier run logged,
        and that is still on."""

    def tell_unlogged(self, event: Event) -> None:
        """The monitor's last event, if the log has failed. This alone may take a few seconds."""

    def committed(self) -> None:
        """After each transaction."""

    def show(self, picture: Picture) -> None:
        """After each transaction that changed something, and at least once a second."""
