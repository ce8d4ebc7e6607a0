"""Follows each mote's causes, and makes one event of each beginning and end.

Motes tell of changes, and now and then of all the causes that are on. So whatever was missed is
made up for, and whatever is heard twice is told once.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from motewise_host.monitor.state import Alarm, Incident, Mote, new_id
from motewise_host.serial.lines import MAX_RECORD_CAUSES, Cause, Reading, Status
from motewise_host.text.alarms import in_words, site_in_words, verdict_in_words
from motewise_host.text.sorting import natural


@dataclass
class SiteEvent:
    feature: str
    since: float
    event_id: str = field(default_factory=new_id)
    motes: set[str] = field(default_factory=set)  # the ids of all that have shared it


class Alarms:
    def __init__(self, motes: dict[str, Mote], tell: Callable[[Incident], None]) -> None:
        self.units: dict[str, dict[str, str]] = {}  # by mote's name and feature
        self.site_events: dict[str, SiteEvent] = {}  # that are on, by feature
        self.changed: set[str] = set()  # motes' ids; the caller takes these away
        self._motes, self._tell = motes, tell

    def remember(self, mote: Mote, alarms: list[Alarm]) -> None:
        """Those that were on when an earlier run stopped."""
        for alarm in alarms:
            mote.causes[alarm.cause.key] = alarm
            if alarm.cause.reason == "site" and (feature := alarm.cause.feature):
                event = SiteEvent(feature, alarm.since, alarm.event_id)
                self.site_events.setdefault(feature, event).motes.add(mote.id)

    def change(self, mote: Mote, cause: Cause, time: float) -> None:
        if cause.change == "alarm":
            self._begin(mote, cause, time)
        elif cause.change:
            self._end(mote, cause, cause.change, time)

    def change_by_radio(self, mote: Mote, seq: int, cause: Cause, time: float) -> None:
        """An end can overtake its beginning, and both are still told."""
        latest_seq, untold = mote.latest_changes.get(cause.key, (0, None))
        if seq > latest_seq:
            is_in_vain = (cause.change == "alarm") == (cause.key in mote.causes)
            mote.latest_changes[cause.key] = seq, cause if is_in_vain else None
            self.change(mote, cause, time)
        elif untold and untold.change != cause.change:
            mote.latest_changes[cause.key] = latest_seq, None
            self.change(mote, cause, time)
            self.change(mote, untold, time)

    def set_right(self, mote: Mote, reading: Reading, is_starting: bool, time: float) -> None:
        """A mote that `is_starting` may have lost its causes, and has yet to find them again."""
        causes = reading.causes
        if causes is None:  # none is on, or this firmware does not say which
            causes = [Cause()] * reading.alarm
        on = {cause.key for cause in causes}
        is_cut_short = isinstance(reading, Status) and len(causes) == MAX_RECORD_CAUSES
        for key, alarm in list(mote.causes.items()):
            if key in on:
                continue
            if not alarm.cause.reason and reading.alarm:  # it has been upgraded, and says why
                self._drop(mote, alarm.cause)
            elif not alarm.cause.reason or not (is_starting or is_cut_short):
                self._end(mote, *_unheard_end(alarm.cause, reading), time)
        for cause in causes:
            self._begin(mote, cause, time)

    def end_snooze(self, mote: Mote, time: float) -> None:
        mote.snooze_s = 0
        for alarm in mote.alarms:
            if alarm.cause.is_learned:
                alarm.is_told = True
                self.changed.add(mote.id)
                words = f"{alarm.words} (still on after the snooze)"
                self._tell(Incident("alarm", mote, words, alarm.cause, time, alarm.since))

    def leave_site_events(self, mote: Mote, time: float) -> None:
        """A mote that is not heard must not hold one open."""
        for alarm in list(mote.causes.values()):
            if alarm.cause.reason == "site":
                self._end(mote, alarm.cause, "clear", time)

    def sharers(self, event: SiteEvent) -> tuple[str, ...]:
        return tuple(sorted(map(self._name, event.motes), key=natural))

    def _begin(self, mote: Mote, cause: Cause, time: float) -> None:
        alarm = mote.causes.get(cause.key)
        if alarm and not alarm.is_remembered:
            return
        if not alarm:
            cause = cause.model_copy(update={"neighbours": list(map(self._name, cause.neighbours))})
            alarm = mote.causes[cause.key] = Alarm(cause, self._words(mote, cause, "alarm"), time)
        alarm.is_remembered = False
        self.changed.add(mote.id)
        if cause.reason == "site":
            self._join_site_event(mote, alarm)
            return
        snoozed = bool(mote.snooze_s) and cause.is_learned
        alarm.is_told |= not snoozed
        told = alarm.words, alarm.cause, alarm.since, alarm.since, alarm.event_id
        self._tell(Incident("alarm", mote, *told, snoozed=snoozed))

    def _end(self, mote: Mote, cause: Cause, kind: str, time: float) -> None:
        if not (alarm := self._drop(mote, cause)):
            return
        if cause.reason == "site":
            self._end_site_event(cause, time)
            return
        words = self._words(mote, cause, kind)
        self._tell(Incident(kind, mote, words, cause, time, alarm.since, snoozed=not alarm.is_told))

    def _drop(self, mote: Mote, cause: Cause) -> Alarm | None:
        self.changed.add(mote.id)
        return mote.causes.pop(cause.key, None)

    def _join_site_event(self, mote: Mote, part: Alarm) -> None:
        feature = part.cause.feature or ""
        if not (event := self.site_events.get(feature)):
            event = self.site_events[feature] = SiteEvent(feature, part.since)
            words = f"{feature} has changed across the site; on {mote.label}, {part.words}"
            told = words, part.cause, event.since, event.since, event.event_id, (mote.label,)
            self._tell(Incident("site", None, *told))
        event.motes.add(mote.id)
        part.since, part.event_id = event.since, event.event_id

    def _end_site_event(self, cause: Cause, time: float) -> None:
        if any(cause.key in mote.causes for mote in self._motes.values()):
            return
        if event := self.site_events.pop(cause.feature or "", None):
            names = self.sharers(event)
            words = site_in_words(event.feature, names, is_over=True)
            self._tell(Incident("site_end", None, words, cause, time, event.since, motes=names))

    def _words(self, mote: Mote, cause: Cause, event: str) -> str:
        units = self.units.get(mote.name, {})
        if cause.reason or not mote.reading:
            return in_words(dict(cause), event, units.get(cause.feature or "", ""))
        return verdict_in_words(mote.reading.verdict, mote.reading.values, event, units)

    def _name(self, mote_id: str) -> str:
        return self._motes[mote_id].label if mote_id in self._motes else mote_id


def _unheard_end(cause: Cause, reading: Reading) -> tuple[Cause, str]:
    """`clear` promises that the value is back, so a learned cause gets it only in its old band."""
    value = reading.values.get(cause.feature or "")
    ended = cause.model_copy(update={"value": value})
    if not cause.is_learned:
        return ended.model_copy(update={"expected": None}), "clear"  # a limit may have been moved
    if value is None or cause.low is None or cause.high is None:
        return ended, "adopted"
    return ended, "clear" if cause.low <= value <= cause.high else "adopted"
