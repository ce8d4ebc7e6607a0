"""How long a mote on a cable may be quiet, and whether the fleet is still watched."""

from collections.abc import Iterable

from motewise_host.monitor.state import Mote

ANSWER_S = 10  # for which a quiet mote is asked who it is
RETURN_S = 10  # for a port that has gone, as it does when a board resets
_LATE_S = 5
_HEALTH_S = 60  # between a mote's reports on itself, by default


def patience_s(mote: Mote | None) -> float:
    interval_s = mote.info.interval_ms / 1000 if mote and mote.info else 0
    if mote and mote.info and mote.info.power == "battery":  # asleep, it cannot answer
        return 3 * interval_s + _LATE_S + ANSWER_S
    return min(interval_s, _HEALTH_S) + _LATE_S + ANSWER_S


def watched_until(motes: Iterable[Mote]) -> float | None:
    """Where the fleet is heard through some motes, those that hear only themselves do not count."""
    attached = [mote for mote in motes if mote.due_by]
    relays = [mote for mote in attached if not mote.info or mote.info.relays]
    return max((mote.due_by or 0 for mote in relays or attached), default=None)
