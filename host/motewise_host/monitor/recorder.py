"""Takes what the ports heard into the log and the picture of the site.

Monitors that share a log take turns at it, and each first hears what the others have stored. So
all come to the same incidents with the same ids, and the log takes each id once.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from motewise_host.boards.tracebacks import Translator
from motewise_host.log.database import PRESENCE
from motewise_host.log.writer import LogWriter
from motewise_host.monitor.alarms import Moment
from motewise_host.monitor.confirming import Confirmer, Source
from motewise_host.monitor.listener import Heard
from motewise_host.monitor.site import Site
from motewise_host.monitor.state import Alarm, Incident, shared_id
from motewise_host.serial import lines
from motewise_host.serial.lines import Boot, Cause, Change, Event, Model, Reading, Status

STALE_S = 1  # after a port opens, in which lines may come from a buffer, with ages out of date


@dataclass
class Speaker:
    """Who is on a port. Lines that name no mote, such as a traceback's, are put down to it."""

    mote: str | None = None
    boot: str | None = None  # None until it has said, and then it must be asked
    up: int = 0
    stale_until: float = 0
    greet_at: float = 0
    unanswered: int = 0
    translator: Translator = field(default_factory=Translator)


class Recorder:
    def __init__(self, log: LogWriter, site: Site, show: Callable[[float, str, str], None]) -> None:
        """`show` gets the time, the speaker and the text of each line that is stored."""
        self.speakers: dict[str, Speaker] = {}
        self.line_count = 0
        self._log, self._site, self._show = log, site, show
        self.confirmer = Confirmer(log)
        self._last_line = log.last_line()
        self._others: dict[str, Speaker] = {}  # on the ports of other monitors
        self._touched: dict[str, float] = {}
        self._last_readings: dict[str, int] = {}  # their lines, by mote
        alarms: dict[str, list[Alarm]] = {}
        for mote, cause, words, since, event_id, is_told, is_approximate in log.causes():
            known = words, since, event_id, is_told, bool(is_approximate)
            alarm = Alarm(Cause.model_validate_json(cause), *known, is_remembered=True)
            alarms.setdefault(mote, []).append(alarm)
        site.remember(
            log.names(),
            alarms,
            {mote for mote in log.motes() if log.presence(mote)[0] == "silence"},
        )

    def catch_up(self, now: float) -> None:
        """Call it first in each transaction."""
        for line, time, port, text in self._log.lines_after(self._last_line):
            self._last_line = line
            name, event = lines.parse(text)
            if name and event:
                speaker = self._others.setdefault(port, Speaker())
                _follow(speaker, name, event)
                self._site.moment = Moment(time, (line, time))
                self._hear(None, name, event, speaker, now)
                about, change = _news(event)
                if change and self._log.line_of(about, change.id) == line:
                    self._change(about, change, time)

    def take(self, heard: Heard, now: float) -> None:
        if heard.what == "lines":
            speaker = self.speakers.setdefault(heard.port, Speaker())
            for text in heard.texts:
                self._line(heard.time, heard.port, speaker, text, now)
            return
        before = self.speakers.pop(heard.port, Speaker())
        self._site.unplug(heard.port, now)
        if heard.what == "opened":
            self.speakers[heard.port] = Speaker(stale_until=heard.time + STALE_S)
        cause = heard.texts[0] or "open"
        detail = cause if heard.port in cause else f"{heard.port}: {cause}"
        self._site.incidents.append(
            Incident("port", self._site.motes.get(before.mote or ""), detail)
        )

    def save_motes(self) -> None:
        """Once for each batch, as it is too slow for each line."""
        for mote_id, time in self._touched.items():
            if mote := self._site.motes.get(mote_id):
                self._log.mote(
                    mote_id,
                    name=mote.name or None,
                    chip=mote.info and mote.info.chip,
                    last_heard=time,
                    port=mote.cable or mote.port,
                    battery_mv=mote.battery_mv,
                    link=mote.link,
                )
        self._touched.clear()
        while self._site.alarms.changed:
            mote = self._site.motes.get(mote_id := self._site.alarms.changed.pop())
            rows = [
                (each.cause.model_dump_json(), each.words, each.since, each.event_id, each.is_told)
                for each in (mote.causes.values() if mote else ())
            ]
            self._log.set_causes(mote_id, rows)

    def save_incident(self, time: float, incident: Incident) -> None:
        mote = incident.mote.id if incident.mote else None
        if incident.kind in PRESENCE:  # each monitor finds these by its own clock
            kind, last_id = self._log.presence(mote)
            incident.event_id = (
                last_id if kind == incident.kind and last_id else shared_id(mote, last_id, time)
            )
        known = dict(incident.cause) if incident.cause else {}
        known |= {"event_id": incident.event_id, "start": incident.start}
        known |= {"snoozed": incident.snoozed, "approximate": incident.is_approximate}
        self._log.incident(time, mote, incident.kind, incident.detail, known)

    def _line(self, time: float, port: str, speaker: Speaker, text: str, now: float) -> None:
        text = speaker.translator.line(text)
        name, event = lines.parse(text)
        if name and event:
            _follow(speaker, name, event)
        if isinstance(event, Status) and not self._log.status(time, event):
            return
        about = _news(event)[0] if event else speaker.mote
        line = self._last_line = self._log.line(time, port, about, name, text)
        self.line_count += 1
        if name and event and about:
            self._site.moment = Moment(time, (line, time))
            self._event(
                Source(port, about, time, isinstance(event, Status)),
                speaker,
                line,
                name,
                event,
                now,
            )
        mote = self._site.motes.get(about or "")
        if mote and mote.alarm and isinstance(event, Reading | Cause):
            # A reading's new causes are told just after it.
            words = "; ".join(alarm.words for alarm in mote.alarms)
            self._log.explain_reading(self._last_readings.get(mote.id, 0), words)
        self._show(time, mote.label if mote else about or port, text)

    def _event(
        self, source: Source, speaker: Speaker, line: int, name: str, event: Event, now: float
    ) -> None:
        site, about, time = self._site, source.mote, source.time
        change = _news(event)[1]
        is_repeat = isinstance(event, Status) and site.repeats_a_reading(event)
        if (
            isinstance(event, Reading)
            and not change
            and self.confirmer.is_up_to_date(source, event.unconfirmed)
        ):
            # Its list of causes counts, unless an earlier monitor has taken later news.
            event.unconfirmed = isinstance(event, Status) and self._log.is_overtaken(event)
        self._hear(source.port, name, event, speaker, now)
        self._touched[about] = time
        if change and time >= speaker.stale_until and self.confirmer.takes(source, change, line):
            self._change(about, change, time)
        if isinstance(event, Reading) and not is_repeat:
            mote = site.motes.get(about)
            self._log.reading(line, time, about, event, mote and mote.bands)
            self._last_readings[about] = line
        elif isinstance(event, Boot):
            self._log.feature_set(tuple(event.features))  # it fixes the columns' order
            if event.journal:
                self.confirmer.greet(source)
        elif isinstance(event, Model):
            self._log.model(line, time, event, site.features)

    def _hear(self, port: str | None, name: str, event: Event, by: Speaker, now: float) -> None:
        """A relay may hold a record from a boot that only an earlier monitor knew."""
        if isinstance(event, Status) and (mote := self._site.motes.get(event.sender)):
            is_strange = event.boot not in (mote.boot, *mote.earlier_boots)
            if is_strange and mote.boot and self._log.heard_boot_before(event, mote.boot):
                mote.earlier_boots.append(event.boot)
        self._site.hear(port, name, event, by.boot, now)

    def _change(self, mote: str, change: Change, heard: float) -> None:
        # A mote that cannot hear us fills its journal with what we have, and loses nothing.
        happened = heard - change.ago_ms / 1000
        if change.dropped and change.after and self._log.had(mote, change.after, happened):
            change.dropped = 0
        self._site.change(mote, change)


def _news(event: Event) -> tuple[str, Change | None]:
    """The mote that an event is about, and any change that it tells of."""
    if isinstance(event, Status):
        return event.sender, event.cause
    return event.mote, event if isinstance(event, Change) else None


def _follow(speaker: Speaker, name: str, event: Event) -> None:
    if isinstance(event, Boot):
        speaker.boot, speaker.greet_at = event.boot, 0
    elif speaker.boot and (event.mote != speaker.mote or event.up < speaker.up):
        speaker.boot, speaker.greet_at = None, 0  # its boot line was lost
    if name == "info":  # the answer to our greeting
        speaker.stale_until = 0
    speaker.mote, speaker.up = event.mote, event.up
