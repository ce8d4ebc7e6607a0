"""The monitor's loop: store what was heard, answer for the host, and keep the view fresh."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from motewise_host.config import fleet_file
from motewise_host.config.units import units_of
from motewise_host.flash import stale
from motewise_host.log.writer import LogWriter
from motewise_host.monitor import events, patience, picture
from motewise_host.monitor.alarms import Moment
from motewise_host.monitor.display import Display
from motewise_host.monitor.listener import Listeners
from motewise_host.monitor.outlet import Outlet
from motewise_host.monitor.recorder import Recorder
from motewise_host.monitor.site import Site
from motewise_host.monitor.state import Incident
from motewise_host.serial import discover, sharing
from motewise_host.serial.conversation import order_text
from motewise_sim.errors import InputError, JobError

COMMIT_S = 0.2
BYTES_PER_COMMIT = 1 << 19
CHORES_S = 1
ANNOUNCE_S = 10
EAGER_GREETINGS = 6
FIRST_OPEN_PATIENCE_S = 4


class Session:
    def __init__(
        self,
        log: LogWriter,
        patterns: list[str],
        fleet_file: Path | None,
        display: Display,
        outlets: list[Outlet],
        publish_ports: Callable[[list[str]], None],
    ) -> None:
        self._started = time.monotonic()
        self.site = Site(self._started)
        self.recorder = Recorder(log, self.site, display.line)
        self._log, self._display, self._outlets = log, display, outlets
        self._shown_at = 0.0
        self._listeners = Listeners(patterns)
        self._fleet_file = fleet_file
        self._fleet_stamp: list[int] = []
        self._user_files: list[Path] = []
        self._cabled: set[str] = set()
        self._has_opened = False
        self._vigil = patience.Vigil(self._started)
        self._publish_ports = publish_ports

    def run(self, duration_s: float, interrupted: Callable[[], bool]) -> None:
        with ExitStack() as running:
            for outlet in self._outlets:
                running.enter_context(outlet)
            running.callback(self._listeners.stop)
            try:
                self._watch(self._started + duration_s, interrupted)
            except Exception as error:
                # With no port of its own, it takes nothing from another monitor of this log.
                if self._has_opened or self._log.path() not in sharing.monitors():
                    self._say_we_stop(error)
                raise
        self._store()  # the outlets' last remarks

    def _watch(self, until: float, interrupted: Callable[[], bool]) -> None:
        chores_due = 0.0
        self._read_names(self._started)  # a broker forgets the motes that a picture lacks
        while (now := time.monotonic()) < until and not interrupted():
            caught_up = self._store()
            if now >= chores_due:
                chores_due = now + CHORES_S
                self._chores(now, caught_up)
            self._greet(now)
            self._display.site(self.site, self.recorder.line_count, time.monotonic())
            if caught_up:
                time.sleep(COMMIT_S)
        self._listeners.stop()
        while not self._store():
            pass
        self._require_a_port()

    def _say_we_stop(self, error: Exception) -> None:
        incident = Incident("blind", None, f"the monitor has stopped: {error}")
        try:
            with self._log.transaction():
                self.site.incidents[:] = [incident]  # the others were rolled back with their lines
                self._pass_on_incidents(time.time())
        except sqlite3.Error:
            for outlet in self._outlets:
                outlet.tell_unlogged(events.as_json(incident, time.time()))
        else:
            for outlet in self._outlets:
                outlet.committed()

    def _store(self) -> bool:
        """Returns whether nothing more is waiting."""
        batches = self._listeners.inbox.take(BYTES_PER_COMMIT)
        is_all = not self._listeners.inbox
        now = time.monotonic()
        with self._log.transaction():
            self.recorder.catch_up(now)
            for heard in batches:
                self.recorder.take(heard, now)
                self._pass_on_incidents(heard.time)
            for outlet in self._outlets:
                while outlet.remarks:
                    self.site.incidents.append(
                        Incident(outlet.name, None, outlet.remarks.popleft())
                    )
                while outlet.orders:
                    self._log.order(time.time(), *outlet.orders.popleft())
            self._pass_on_incidents(time.time())
            self.recorder.save_motes()
            if self.recorder.speakers:  # or else they are for another monitor of this log
                for command, mote in self._log.take_orders(time.time()):
                    self._send(command, mote)
        for outlet in self._outlets:
            outlet.committed()
        for port, reply in self.recorder.confirmer.replies():
            self._listeners.by_port[port].say(reply)
        self._show(now, bool(batches))
        if any(heard.what == "opened" for heard in batches):
            self._has_opened = True
            self._publish_ports(list(self.recorder.speakers))
        return is_all

    def _show(self, now: float, has_news: bool) -> None:
        viewers = [outlet for outlet in self._outlets if outlet.shows]
        if viewers and (has_news or now >= self._shown_at + CHORES_S):
            self._shown_at = now
            taken = picture.take(self.site, now)
            for viewer in viewers:
                viewer.show(taken)

    def _pass_on_incidents(self, heard_at: float) -> None:
        for incident in self.site.incidents:
            at = incident.time or heard_at
            self.recorder.save_incident(at, incident)
            self._display.incident(at, incident)
            if events.is_for_people(incident):
                event = events.as_json(incident, at)
                for outlet in self._outlets:
                    outlet.tell(event, incident.is_repeat)
        self.site.incidents.clear()

    def _chores(self, now: float, caught_up: bool) -> None:
        self.site.moment = Moment(time.time())
        self._listeners.look()
        self._read_names(now)
        self._cabled.update(mote.id for mote in self.site.motes.values() if mote.cable)
        if caught_up:
            self._find_blind(now)
            self.site.find_silent(now, self._cabled)
        if now > self._started + FIRST_OPEN_PATIENCE_S:
            self._require_a_port()

    def _find_blind(self, now: float) -> None:
        site, is_logged = self.site, self._log.presence(None)[0] == "blind"
        troubles = [each.trouble for each in self._listeners.by_port.values() if each.trouble]
        site.incidents += self._vigil.look(site.motes.values(), troubles, is_logged, now)
        site.blind = self._vigil.blind

    def _require_a_port(self) -> None:
        """Once any has opened, the monitor waits for ports for ever."""
        troubles = [listener.trouble for listener in self._listeners.by_port.values()]
        if not self._has_opened and all(t and t != sharing.LENT for t in troubles):
            raise JobError(troubles[0] if troubles else discover.NONE_FOUND)

    def _greet(self, now: float) -> None:
        """Ask each mote who it is until it has said, and keep telling it that a host listens."""
        for port, speaker in self.recorder.speakers.items():
            mote = self.site.motes.get(speaker.mote or "")
            if speaker.boot and mote and mote.due_by and 0 < mote.due_by - now < patience.ANSWER_S:
                speaker.boot, speaker.greet_at = None, 0  # it has been quiet for too long
            if now < speaker.greet_at:
                continue
            self._listeners.by_port[port].say("host" if speaker.boot else "hello")
            speaker.unanswered = 0 if speaker.boot else speaker.unanswered + 1
            eager = 0 < speaker.unanswered < EAGER_GREETINGS
            speaker.greet_at = now + (CHORES_S if eager else ANNOUNCE_S)
            if speaker.unanswered == EAGER_GREETINGS and not speaker.mote:
                detail = f"{port}: no mote answers; it may need `motewise flash`"
                self.site.incidents.append(Incident("port", None, detail))

    def _send(self, command: str, mote_id: str) -> None:
        """By the mote's own cable, or else the way that its records come."""
        motes = self.site.motes.values()
        ports = [m.cable for m in motes if m.cable and m.info and m.info.relays and not m.silent]
        if mote := self.site.motes.get(mote_id):
            ports = (
                [mote.cable] if mote.cable else sorted(ports, key=lambda port: port != mote.port)
            )
        if ports:
            self._listeners.by_port[ports[0]].say(order_text(command, mote_id))

    def _read_names(self, now: float) -> None:
        """`flash` and the user change the files while we run. An unsound one is ignored."""
        if not self._fleet_file:
            return
        with suppress(OSError, InputError):
            watched = self._fleet_file, *filter(Path.exists, self._user_files)
            stamp = [path.stat().st_mtime_ns for path in watched]
            if stamp != self._fleet_stamp:
                self._fleet_stamp = stamp
                fleet = fleet_file.read(self._fleet_file)
                names = fleet.names()
                self.site.give_names(names, now)
                with self._log.transaction():
                    for mote_id, name in names.items():
                        self._log.mote(mote_id, name=name)
                self.site.alarms.units = {name: units_of(fleet, name) for name in names.values()}
                self._user_files = [fleet.path.parent / name for name in fleet.file.files]
                self.site.expected = stale.expected(fleet)
