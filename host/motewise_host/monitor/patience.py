"""How long a mote on a cable may be quiet, and whether the fleet is still watched."""

from collections.abc import Iterable

from motewise_host.monitor.state import Incident, Mote
from motewise_host.serial.lines import Status
from motewise_host.serial.sharing import LENT

ANSWER_S = 10  # for which a quiet mote is asked who it is
RETURN_S = 10  # for a port that has gone, as it does when a board resets
_LATE_S = 5
_HEALTH_S = 60  # between a mote's reports on itself, by default


def patience_s(mote: Mote) -> float:
    return _longest_quiet_s(mote) + _LATE_S + ANSWER_S


def _longest_quiet_s(mote: Mote) -> float:
    """One that sleeps cannot answer, nor say who it is. Another monitor's is not ours to ask."""
    if info := mote.info:
        interval_s = info.interval_ms / 1000
        return 3 * interval_s if info.power == "battery" else min(interval_s, _HEALTH_S)
    if (reading := mote.reading) and not isinstance(reading, Status) and reading.seq > 1:
        return 3 * reading.up / (reading.seq - 1)
    return _HEALTH_S if mote.is_on_other_cable else 0


class Vigil:
    """Finds when the fleet ceases to be heard, and when it is heard again."""

    def __init__(self, now: float) -> None:
        self.blind: str | None = None  # why
        self._watched_until = 0.0
        self._excuse(now)

    def look(
        self, motes: Iterable[Mote], troubles: list[str], is_logged_blind: bool, now: float
    ) -> list[Incident]:
        """`troubles` are the ports'. The log may have its `blind` from another monitor, and only
        a fresh line shows that to be over."""
        if LENT in troubles:  # somebody is at work there
            self._excuse(now)
        before, self._watched_until = self._watched_until, _watched_until(motes)
        if now < self._watched_until:
            if self.blind or (is_logged_blind and self._watched_until > before):
                self.blind = None
                return [Incident("back", None, "the fleet is heard again")]
        elif now > self._excused_until and not self.blind:
            cause = troubles[0] if troubles else "no mote answers on the cable"
            self.blind = f"the monitor cannot hear the fleet: {cause}"
            return [Incident("blind", None, self.blind)]
        return []

    def _excuse(self, now: float) -> None:
        self._excused_until = now + _LATE_S + ANSWER_S


def _watched_until(motes: Iterable[Mote]) -> float:
    """Where the fleet is heard through some motes, those that hear only themselves do not count."""
    attached = [mote for mote in motes if mote.due_by]
    relays = [mote for mote in attached if not mote.info or mote.info.relays]
    return max((mote.due_by or 0 for mote in relays or attached), default=0)
