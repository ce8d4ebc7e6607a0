"""Takes what the ports heard into the log and the picture of the site."""

from collections.abc import Callable
from dataclasses import dataclass, field

from motewise_host.boards.tracebacks import Translator
from motewise_host.log.writer import LogWriter
from motewise_host.monitor.listener import Heard
from motewise_host.monitor.site import Site
from motewise_host.monitor.state import Alarm, Incident
from motewise_host.serial import lines
from motewise_host.serial.lines import Boot, Cause, Event, Model, Reading, Status


@dataclass
class Speaker:
    """Who is on a port. Lines that name no mote, such as a traceback's, are put down to it."""

    mote: str | None = None
    boot: str | None = None  # None until it has said, and then it must be asked
    up: int = 0
    greet_at: float = 0
    unanswered: int = 0
    translator: Translator = field(default_factory=Translator)


class Recorder:
    def __init__(self, log: LogWriter, site: Site, show: Callable[[float, str, str], None]) -> None:
        """`show` gets the time, the speaker and the text of each line that is stored."""
        self.speakers: dict[str, Speaker] = {}
        self.line_count = 0
        self._log, self._site, self._show = log, site, show
        self._touched: dict[str, float] = {}
        self._last_readings: dict[str, int] = {}  # their lines, by mote
        alarms: dict[str, list[Alarm]] = {}
        for mote, cause, words, since, event_id, is_told in log.causes():
            alarm = Alarm(Cause.model_validate_json(cause), words, since, event_id, is_told, True)
            alarms.setdefault(mote, []).append(alarm)
        site.remember(log.names(), alarms)

    def take(self, heard: Heard, now: float) -> None:
        self._site.time = heard.time
        if heard.what == "lines":
            speaker = self.speakers.setdefault(heard.port, Speaker())
            for text in heard.texts:
                self._line(heard.time, heard.port, speaker, text, now)
            return
        before = self.speakers.pop(heard.port, Speaker())
        self._site.unplug(heard.port)
        if heard.what == "opened":
            self.speakers[heard.port] = Speaker()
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

    def save_incident(self, time: float, incident: Incident) -> bool:
        """False if the log has it already."""
        mote = incident.mote.id if incident.mote else None
        known = dict(incident.cause) if incident.cause else {}
        known |= {"event_id": incident.event_id, "start": incident.start}
        known |= {"snoozed": incident.snoozed, "approximate": incident.is_approximate}
        return self._log.incident(time, mote, incident.kind, incident.detail, known)

    def _line(self, time: float, port: str, speaker: Speaker, text: str, now: float) -> None:
        text = speaker.translator.line(text)
        name, event = lines.parse(text)
        if event:
            _follow(speaker, event)
        about, boot = speaker.mote, speaker.boot
        if isinstance(event, Status):
            if not self._log.status(time, event):
                return
            about, boot = event.sender, event.boot
        line = self._log.line(time, port, about, name, text)
        self.line_count += 1
        if name and event and about:
            is_repeat = isinstance(event, Status) and self._site.repeats_a_reading(event)
            self._site.hear(port, name, event, boot, now)
            self._touched[about] = time
            if isinstance(event, Reading) and not is_repeat:
                self._log.reading(line, time, about, event)
                self._last_readings[about] = line
            elif isinstance(event, Boot):
                self._log.feature_set(tuple(event.features))  # it fixes the columns' order
            elif isinstance(event, Model):
                self._log.model(line, time, event, self._site.features)
        mote = self._site.motes.get(about or "")
        if mote and mote.alarm and isinstance(event, Reading | Cause):
            # A reading's new causes are told just after it.
            words = "; ".join(alarm.words for alarm in mote.alarms)
            self._log.explain_reading(self._last_readings.get(mote.id, 0), words)
        self._show(time, mote.label if mote else about or port, text)


def _follow(speaker: Speaker, event: Event) -> None:
    if isinstance(event, Boot):
        speaker.boot, speaker.greet_at = event.boot, 0
    elif speaker.boot and (event.mote != speaker.mote or event.up < speaker.up):
        speaker.boot, speaker.greet_at = None, 0  # its boot line was lost
    speaker.mote, speaker.up = event.mote, event.up
