"""Takes each change from a mote's journal once and in order, and says so to the mote.

A mote sends a change once, and its other lines say how many it holds. So it is for the host to
notice a gap, and to ask again. A confirmation covers all that came before it in the journal.
"""

from dataclasses import dataclass

from motewise_host.log.writer import LogWriter
from motewise_host.serial.lines import Change

ASK_AGAIN_S = 2
# A mote that is asked in vain for so long may be deaf, as behind a cable with a broken wire.
# Its news is then taken as it comes, and what is missing stays on the mote.
CABLE_PATIENCE_S = 10
RADIO_PATIENCE_S = 120
RADIO_ASKINGS = 3  # time alone proves nothing: the monitor may have been cut off meanwhile


@dataclass(frozen=True)
class Source:
    port: str
    mote: str
    time: float
    by_radio: bool = False


@dataclass
class _Reply:
    stored: str | None = None
    wants_rest: bool = False


@dataclass
class _Asking:
    """Since a mote last made progress."""

    first: float
    last: float = 0
    count: int = 0


class Confirmer:
    def __init__(self, log: LogWriter) -> None:
        self._log = log
        self._replies: dict[tuple[str, str], _Reply] = {}  # by port and mote
        self._asked: dict[str, _Asking] = {}

    def takes(self, source: Source, change: Change, line: int) -> bool:
        """Whether this is the line by which the change enters the log."""
        if not change.after or self._log.is_confirmed(source.mote, change.after):
            self._asked.pop(source.mote, None)
            self._reply(source).stored = change.id
            return self._log.change(source.mote, change.id, line, is_confirmed=True)
        self.ask(source)
        if self._is_deaf(source):
            return self._log.change(source.mote, change.id, line, is_confirmed=False)
        return False

    def is_up_to_date(self, source: Source, unconfirmed: int) -> bool:
        """Whether the causes that a mote lists can be told, with no change still to come first."""
        if not unconfirmed:
            self._asked.pop(source.mote, None)
            return True
        self.ask(source)
        return self._is_deaf(source)

    def ask(self, source: Source) -> None:
        asking = self._asked.setdefault(source.mote, _Asking(source.time))
        if not 0 <= source.time - asking.last < ASK_AGAIN_S:
            asking.first = min(asking.first, source.time)  # the clock may have been set back
            asking.last, asking.count = source.time, asking.count + 1
            self._reply(source).wants_rest = True

    def greet(self, source: Source) -> None:
        """A mote that has just been found on a port may have waited for a long time."""
        self._asked.pop(source.mote, None)
        self._reply(source).wants_rest = True

    def replies(self) -> list[tuple[str, str]]:
        """The commands for each port. Call it only when all that was taken is committed."""
        replies, self._replies = self._replies, {}
        if replies:
            self._log.make_durable()
        commands = []
        for (port, mote), reply in replies.items():
            stored = reply.stored or self._log.last_confirmed(mote) or ""
            name = "resend" if reply.wants_rest else "stored"
            commands.append((port, f"{name} {mote} {stored}".rstrip()))
        return commands

    def _reply(self, source: Source) -> _Reply:
        return self._replies.setdefault((source.port, source.mote), _Reply())

    def _is_deaf(self, source: Source) -> bool:
        asking = self._asked[source.mote]
        if source.by_radio:
            return asking.count >= RADIO_ASKINGS and source.time - asking.first > RADIO_PATIENCE_S
        return source.time - asking.first > CABLE_PATIENCE_S
