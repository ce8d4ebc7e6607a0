"""Follows each mote's causes, and makes one event of each beginning and end.

Motes tell of changes from their journals, and now and then of all the causes that are on. Those
lists make up for what no journal holds any more, such as an alarm from before this log began, but
do not say when it happened.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from motewise.field.record import MAX_CAUSES
from motewise_host.monitor.state import Alarm, Incident, Mote, shared_id
from motewise_host.serial.lines import Cause, Change, Reading, Status
from motewise_host.text.alarms import in_words, site_in_words, verdict_in_words
from motewise_host.text.sorting import natural
from motewise_host.text.wording import counted

PAST_SITE_EVENTS = 64  # after an outage, each mote tells of the same ones again


@dataclass(frozen=True)
class Moment:
    time: float
    origin: object = None  # what told of it; the ids of its events follow from this
    is_approximate: bool = False

    def event_id(self, mote: Mote, about: object) -> str:
        return shared_id(mote.id, about, self.origin or self.time)


@dataclass
class SiteEvent:
    feature: str
    since: float
    event_id: str
    motes: set[str] = field(default_factory=set)  # the ids of all that have shared it
    until: float = 0  # once it is over

    def covers(self, feature: str, time: float) -> bool:
        """Whether a part that began then belongs to it. Other motes may have noticed sooner."""
        return feature == self.feature and 2 * self.since - self.until <= time <= self.until


class Alarms:
    def __init__(self, motes: dict[str, Mote], tell: Callable[[Incident], None]) -> None:
        self.units: dict[str, dict[str, str]] = {}  # by mote's name and feature
        self.site_events: dict[str, SiteEvent] = {}  # that are on, by feature
        self.changed: set[str] = set()  # motes' ids; the caller takes these away
        self._motes, self._tell = motes, tell
        self._past_site_events: deque[SiteEvent] = deque(maxlen=PAST_SITE_EVENTS)

    def remember(self, mote: Mote, alarms: list[Alarm]) -> None:
        """Those that were on when an earlier run stopped."""
        for alarm in alarms:
            mote.causes[alarm.cause.key] = alarm
            if alarm.cause.reason == "site" and (feature := alarm.cause.feature):
                event = SiteEvent(feature, alarm.since, alarm.event_id)
                self.site_events.setdefault(feature, event).motes.add(mote.id)

    def change(self, mote: Mote, change: Change, heard: float) -> None:
        moment = Moment(heard - change.ago_ms / 1000, change.id, change.approximate)
        if change.dropped:
            lost = counted(change.dropped, "beginning or end", "beginnings and ends")
            words = f"{lost} of its alarms did not fit its journal, which keeps the gravest"
            count, event_id = Cause(value=change.dropped), moment.event_id(mote, None)
            self._report("dropped", mote, words, count, moment, event_id=event_id)
        cause = Cause.model_validate(change.facts() | {"step": change.step})
        if change.change == "alarm":
            self._begin(mote, cause, moment)
        else:
            self._end(mote, cause, change.change, moment)

    def set_right(self, mote: Mote, reading: Reading, is_starting: bool, moment: Moment) -> None:
        """A mote that `is_starting` may have lost its causes, and has yet to find them again."""
        causes = reading.causes
        if causes is None:  # none is on, or this firmware does not say which
            causes = [Cause()] * reading.alarm
        on = {cause.key for cause in causes}
        is_cut_short = isinstance(reading, Status) and len(causes) == MAX_CAUSES
        for key, alarm in list(mote.causes.items()):
            if key in on:
                continue
            if not alarm.cause.reason and reading.alarm:  # it has been upgraded, and says why
                self._drop(mote, alarm.cause)
            elif not alarm.cause.reason or not (is_starting or is_cut_short):
                self._end(mote, *_unheard_end(alarm.cause, reading), _listed(alarm.cause, moment))
        for cause in causes:
            self._begin(mote, cause, _listed(cause, moment))

    def end_snooze(self, mote: Mote, moment: Moment) -> None:
        mote.snooze_s = 0
        for alarm in mote.alarms:
            if alarm.cause.is_learned:
                alarm.is_told = True
                self.changed.add(mote.id)
                words = f"{alarm.words} (still on after the snooze)"
                event_id = moment.event_id(mote, alarm.event_id)
                self._report(
                    "alarm", mote, words, alarm.cause, moment, start=alarm.since, event_id=event_id
                )

    def leave_site_events(self, mote: Mote, time: float) -> None:
        """A mote that is not heard must not hold one open."""
        for alarm in list(mote.causes.values()):
            if alarm.cause.reason == "site":
                self._end(mote, alarm.cause, "clear", Moment(time))

    def sharers(self, event: SiteEvent) -> tuple[str, ...]:
        return tuple(sorted(map(self._name, event.motes), key=natural))

    def _begin(self, mote: Mote, cause: Cause, moment: Moment) -> None:
        alarm = mote.causes.get(cause.key)
        if alarm and not alarm.is_remembered:
            return
        if not alarm:
            cause = cause.model_copy(update={"neighbours": list(map(self._name, cause.neighbours))})
            words = self._words(mote, cause, "alarm")
            alarm = Alarm(cause, words, moment.time, moment.event_id(mote, cause.key))
            alarm.is_approximate = moment.is_approximate
            mote.causes[cause.key] = alarm
        is_repeat, alarm.is_remembered = alarm.is_remembered, False
        self.changed.add(mote.id)
        if cause.reason == "site":
            self._join_site_event(mote, alarm, moment)
            return
        snoozed = bool(mote.snooze_s) and cause.is_learned
        alarm.is_told |= not snoozed
        self._report(
            "alarm",
            mote,
            alarm.words,
            alarm.cause,
            Moment(alarm.since, is_approximate=alarm.is_approximate),
            start=alarm.since,
            event_id=alarm.event_id,
            snoozed=snoozed,
            is_repeat=is_repeat,
        )

    def _end(self, mote: Mote, cause: Cause, kind: str, moment: Moment) -> None:
        if not (alarm := self._drop(mote, cause)):
            return
        if cause.reason == "site":
            self._end_site_event(cause, moment)
            return
        words = self._words(mote, cause, kind)
        moment = replace(moment, time=max(moment.time, alarm.since))
        self._report(
            kind,
            mote,
            words,
            cause,
            moment,
            start=alarm.since,
            event_id=moment.event_id(mote, cause.key),
            snoozed=not alarm.is_told,
        )

    def _drop(self, mote: Mote, cause: Cause) -> Alarm | None:
        self.changed.add(mote.id)
        return mote.causes.pop(cause.key, None)

    def _join_site_event(self, mote: Mote, part: Alarm, moment: Moment) -> None:
        feature = part.cause.feature or ""
        event = self.site_events.get(feature)
        if not event or event.until:
            past = (each for each in self._past_site_events if each.covers(feature, part.since))
            event = next(past, None)
        if not event:
            event = SiteEvent(feature, part.since, part.event_id)
            words = f"{feature} has changed across the site; on {mote.label}, {part.words}"
            known: dict[str, Any] = {
                "start": part.since,
                "event_id": part.event_id,
                "motes": (mote.label,),
            }
            self._report("site", None, words, part.cause, replace(moment, time=part.since), **known)
        self.site_events[feature] = event
        event.motes.add(mote.id)
        part.since, part.event_id = event.since, event.event_id

    def _end_site_event(self, cause: Cause, moment: Moment) -> None:
        if any(cause.key in mote.causes for mote in self._motes.values()):
            return
        event = self.site_events.pop(cause.feature or "", None)
        if event and not event.until:
            event.until = moment.time
            self._past_site_events.append(event)
            names = self.sharers(event)
            words = site_in_words(event.feature, names, is_over=True)
            known: dict[str, Any] = {
                "start": event.since,
                "event_id": shared_id(event.event_id),
                "motes": names,
            }
            self._report("site_end", None, words, cause, moment, **known)

    def _report(
        self,
        kind: str,
        mote: Mote | None,
        words: str,
        cause: Cause | None,
        at: Moment,
        **known: Any,
    ) -> None:
        self._tell(
            Incident(kind, mote, words, cause, at.time, is_approximate=at.is_approximate, **known)
        )

    def _words(self, mote: Mote, cause: Cause, event: str) -> str:
        units = self.units.get(mote.name, {})
        if cause.reason or not mote.reading:
            return in_words(dict(cause), event, units.get(cause.feature or "", ""))
        return verdict_in_words(mote.reading.verdict, mote.reading.values, event, units)

    def _name(self, mote_id: str) -> str:
        return self._motes[mote_id].label if mote_id in self._motes else mote_id


def _listed(cause: Cause, moment: Moment) -> Moment:
    """A firmware that gives no reasons has no journal either, and its lists come at once."""
    return replace(moment, is_approximate=bool(cause.reason))


def _unheard_end(cause: Cause, reading: Reading) -> tuple[Cause, str]:
    """`clear` promises that the value is back, so a learned cause gets it only in its old band."""
    value = reading.values.get(cause.feature or "")
    ended = cause.model_copy(update={"value": value})
    if not cause.is_learned:
        return ended.model_copy(update={"expected": None}), "clear"  # a limit may have been moved
    if value is None or cause.low is None or cause.high is None:
        return ended, "adopted"
    return ended, "clear" if cause.low <= value <= cause.high else "adopted"
