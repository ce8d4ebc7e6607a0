"""The page's orders, each followed until its mote confirms it."""

import sqlite3
from dataclasses import asdict, dataclass
from typing import Any

from motewise.notes import MAX_SNOOZE_S

COMMANDS = ("identify", "accept", "snooze")
SHOWN_S = 30  # once confirmed
FOLLOWED_S = 86400  # a battery mote gets an order when it next uses its radio


@dataclass
class Order:
    command: str
    seconds: int | None
    time: float
    after: int  # the last incident before it
    confirmed: float | None = None

    @property
    def text(self) -> str:
        """As `order_text` takes it."""
        return f"{self.command} {self.seconds}" if self.seconds else self.command


def checked(body: object) -> tuple[str, int | None]:
    """The command and seconds of a request. Raises ValueError."""
    if not isinstance(body, dict) or body.get("command") not in COMMANDS:
        raise ValueError(f"command must be one of {', '.join(COMMANDS)}")
    if body["command"] != "snooze":
        return body["command"], None
    if type(seconds := body.get("seconds")) is not int or not 1 <= seconds <= MAX_SNOOZE_S:
        raise ValueError(f"seconds must be a whole number from 1 to {MAX_SNOOZE_S}")
    return "snooze", seconds


class Orders:
    """The latest for each mote."""

    def __init__(self) -> None:
        self._by_mote: dict[str, Order] = {}

    def add(
        self, db: sqlite3.Connection, mote: str, command: str, seconds: int | None, now: float
    ) -> Order:
        (last,) = db.execute("SELECT coalesce(max(id), 0) FROM incidents").fetchone()
        self._by_mote[mote] = Order(command, seconds, now, last)
        return self._by_mote[mote]

    def follow(self, db: sqlite3.Connection, now: float) -> dict[str, dict[str, Any]]:
        query = "SELECT 1 FROM incidents WHERE mote = ? AND id > ? AND detail = ?"
        for mote, order in list(self._by_mote.items()):
            if order.confirmed:
                is_old = now > order.confirmed + SHOWN_S
            else:
                is_old = now > order.time + FOLLOWED_S
                given = mote, order.after, f"{order.command} carried out"
                order.confirmed = now if db.execute(query, given).fetchall() else None
            if is_old:
                del self._by_mote[mote]
        return {mote: asdict(order) for mote, order in self._by_mote.items()}
