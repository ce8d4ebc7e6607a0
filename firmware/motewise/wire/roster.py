"""Whom a mote has heard lately: its neighbours, and the strangers whose frames it refused."""

from __future__ import annotations

from motewise.base.kernel import const
from motewise.wire.frames import MALFORMED

MAX_NAMES = const(32)  # of each; past it, strangers are only counted


class Roster:
    def __init__(self) -> None:
        self.heard_ms: dict[bytes, int] = {}  # by mote id
        self.refused: dict[str, int] = {}  # frames, by reason
        self._strangers: list[bytes] = []

    def refuse(self, name: bytes, reason: str) -> bool:
        """Count a frame, and say whether its sender is yet to be named."""
        self.refused[reason] = self.refused.get(reason, 0) + 1
        if reason == MALFORMED or name in self._strangers or len(self._strangers) == MAX_NAMES:
            return False
        self._strangers.append(name)
        return True

    def neighbours(self) -> list[str]:
        """The ids of those heard in the last two or three epochs."""
        return sorted([name.hex() for name in self.heard_ms])

    def forget(self, before_ms: int) -> None:
        """Make room, and let lasting strangers be named again."""
        self.heard_ms = {name: at for name, at in self.heard_ms.items() if at >= before_ms}
        self._strangers.clear()
