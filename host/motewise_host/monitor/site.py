"""What the lines so far say of each mote, and the incidents that follow. No I/O, and no clock."""

from motewise_host.flash import stale
from motewise_host.monitor.alarms import Alarms, Moment
from motewise_host.monitor.patience import RETURN_S, patience_s
from motewise_host.monitor.state import Alarm, Incident, Mote
from motewise_host.serial import lines
from motewise_host.serial.lines import Boot, Event, Model, Other, Reading, Status

SILENT_EPOCHS = 3
MAX_MOTES = 4096  # past it, lines are still stored, but new motes are not followed
# A record can arrive late from before a reboot, so one return to an old boot proves nothing.
TWIN_RETURNS = 3
STARTING_READINGS = 16  # after a boot, in which a cause that the mote has lost may begin again


class Site:
    def __init__(self, now: float) -> None:
        self.motes: dict[str, Mote] = {}
        self.incidents: list[Incident] = []  # the caller takes these away
        self.alarms = Alarms(self.motes, self.incidents.append)
        self.moment = Moment(0)  # of what is being heard
        self.epoch_s: float | None = None
        self.interval_s = 0.0
        self.blind: str | None = None  # why the fleet cannot be heard
        self.features: list[str] = []  # of the site's model
        self.expected: dict[str, str] = {}  # what each of the fleet's motes should run
        self._remembered: dict[str, str] = {}
        self._remembered_alarms: dict[str, list[Alarm]] = {}
        self._remembered_silent: set[str] = set()
        self._given: dict[str, str] = {}
        self._listening_since = now

    def remember(
        self, names: dict[str, str], alarms: dict[str, list[Alarm]], silent: set[str]
    ) -> None:
        """From an earlier run: names for motes that have no other, the causes that were on, and
        the motes that were silent."""
        self._remembered, self._remembered_alarms, self._remembered_silent = names, alarms, silent
        for mote_id, causes in list(alarms.items()):
            if any(alarm.cause.reason == "site" for alarm in causes):
                self._mote(mote_id)  # the event lasts until this one too has spoken, or is silent

    def give_names(self, names: dict[str, str], now: float) -> None:
        """The fleet's own list. These motes are expected, and those struck off it no longer are."""
        for gone in self._given.keys() - names.keys():
            if mote := self.motes.pop(gone, None):
                self.alarms.leave_site_events(mote, self.moment.time)
        if names.keys() - self._given.keys():
            self._listening_since = now
        self._given = names
        for mote_id, name in names.items():
            self._mote(mote_id).name = name

    def hear(self, port: str | None, name: str, event: Event, boot: str | None, now: float) -> None:
        """`boot` is that of the mote on the port, if it has said. No port is another monitor's."""
        mote = self._heard(event.mote, port, now)
        mote.cable, mote.is_on_other_cable = port or "", not port
        if isinstance(event, Status):
            self._status(self._heard(event.sender, port, now), event)
        elif isinstance(event, Reading):
            mote.battery_mv = event.battery_mv
            self._reading(mote, event, boot)
        elif isinstance(event, lines.OwnBands):
            mote.bands = _learned(event.bands)
        elif isinstance(event, Boot):
            self._boot(mote, event, name)
        elif isinstance(event, Model):
            mote.model = event
            mote.epoch = max(mote.epoch or 0, event.epoch)
        elif isinstance(event, lines.Epoch):
            mote.epoch = event.epoch
        elif isinstance(event, lines.Neighbours):
            mote.neighbours = event.count
        elif isinstance(event, lines.Clusters):
            mote.clusters = event
        elif isinstance(event, lines.Memory):
            mote.free_bytes = event.free
        elif command := lines.carried_out(name, event, mote.id):
            self._report("command", mote, f"{command} carried out")
        elif isinstance(event, Other) and _is_worth_telling(name, event):
            words = ", ".join(f"{key} {value}" for key, value in event.details.items())
            self._report(name, mote, words[:300])
        if name not in ("error", "stopped"):
            mote.due_by = now + patience_s(mote)

    def change(self, mote_id: str, change: lines.Change) -> None:
        if mote := self.motes.get(mote_id):  # a twin's too, as it will not be told again
            self.alarms.change(mote, change, self.moment.time)

    def repeats_a_reading(self, status: Status) -> bool:
        """Whether a record that is new holds a reading that is not."""
        mote = self.motes.get(status.sender)
        if not mote or not (last := mote.reading) or mote.boot != status.boot:
            return False
        if not isinstance(last, Status):
            return bool(mote.cable or mote.is_on_other_cable) and not mote.silent
        same = (last.values, last.score, last.alarm) == (status.values, status.score, status.alarm)
        return same and abs(status.uptime_s - last.uptime_s) <= self.interval_s

    def unplug(self, port: str, now: float) -> None:
        for mote in self.motes.values():
            if mote.cable == port:
                mote.cable = ""
                mote.due_by = min(mote.due_by or now, now + RETURN_S)

    def find_silent(self, now: float, cabled: set[str]) -> None:
        """`cabled` are the motes that have been on a port. Silence on the radio counts only
        while some mote is attached to hear it."""
        attached = (mote for mote in self.motes.values() if mote.cable or mote.is_on_other_cable)
        if self.blind or not any(mote.info and mote.info.relays for mote in attached):
            self._listening_since = now
        for mote in self.motes.values():
            if mote.silent or not self.epoch_s:
                continue
            since, period_s = mote.heard_at or self._listening_since, self.epoch_s
            if mote.info:
                period_s = max(mote.info.epoch_ms, mote.info.interval_ms) / 1000
            if mote.id not in cabled or isinstance(mote.reading, Status):  # it has moved out
                since = max(since, self._listening_since)
            if now - since > SILENT_EPOCHS * period_s:
                mote.silent = True
                self._report("silence", mote, f"not heard for {now - since:,.0f} s")
                self.alarms.leave_site_events(mote, self.moment.time)

    def stale(self, mote: Mote) -> list[str]:
        """The parts of what it runs that are not the fleet's."""
        wanted = self.expected.get(mote.id)
        return stale.parts(mote.runs, wanted) if wanted and mote.runs is not None else []

    def all_features(self) -> list[str]:
        """The model's, and then those that only some motes have."""
        readings = (mote.reading for mote in self.motes.values() if mote.reading)
        others = sorted({name for reading in readings for name in reading.values})
        return list(dict.fromkeys([*self.features, *others]))

    def model(self) -> Model | None:
        """The newest and fullest that any attached mote has shown."""
        shown = [(m.model, bool(m.cable) and not m.silent) for m in self.motes.values() if m.model]
        best = max(shown, key=lambda s: (s[1], s[0].epoch, s[0].motes), default=(None,))
        return best[0]

    def _mote(self, mote_id: str) -> Mote:
        if mote := self.motes.get(mote_id):
            return mote
        mote = Mote(mote_id, self._remembered.get(mote_id, ""))
        mote.silent = mote_id in self._remembered_silent
        if len(self.motes) < MAX_MOTES:
            self.motes[mote_id] = mote
            self.alarms.remember(mote, self._remembered_alarms.pop(mote_id, []))
        return mote

    def _heard(self, mote_id: str, port: str | None, now: float) -> Mote:
        mote = self._mote(mote_id)
        mote.heard_at, mote.heard_time, mote.port = now, self.moment.time, port or ""
        if mote.silent:
            mote.silent = False
            self._report("back", mote, "heard again")
        return mote

    def _boot(self, mote: Mote, info: Boot, name: str) -> None:
        mote.info, mote.runs = info, info.runs
        mote.name = self._given.get(mote.id) or info.name or mote.name
        self.epoch_s, self.features = info.epoch_ms / 1000, info.features
        self.interval_s = info.interval_ms / 1000
        if info.format != lines.LINE_FORMAT:
            self._report("error", mote, f"its lines are in format {info.format}; flash it again")
        if name == "boot":
            mote.model = mote.epoch = None
            cause = f"; last error: {info.last_error[:200]}" if info.last_error else ""
            self._report("boot", mote, f"reset by {info.reset or 'other'}{cause}")

    def _status(self, mote: Mote, status: Status) -> None:
        mote.battery_mv, mote.link = status.battery_mv, status.link
        mote.is_on_other_cable = False
        if not status.cause:
            mote.bands = _learned(status.bands)
        if status.failed_visits:
            self._report(
                "found", mote, f"it had heard no neighbour on {status.failed_visits} tries"
            )
        if command := lines.carried_out("status", status, mote.id):
            self._report("command", mote, f"{command} carried out")
        # A mote's own cable has later news than a record that came round by radio.
        if not mote.cable or mote.boot != status.boot:
            self._reading(mote, status, status.boot)

    def _reading(self, mote: Mote, reading: Reading, boot: str | None) -> None:
        if boot and boot != mote.boot:
            is_return = boot in mote.earlier_boots
            if is_return:
                self._count_return(mote)
            if is_return and not mote.twin:
                return
            if mote.boot:
                mote.earlier_boots.append(mote.boot)
            mote.boot = boot
            is_latest = True
        else:
            is_latest = not _is_overtaken(reading, mote.reading)
        if is_latest:
            mote.reading = reading
            if isinstance(reading, Status) and reading.runs:
                mote.runs = reading.runs
        if is_latest and not mote.twin and mote.id in self.motes:
            self._follow_causes(mote, reading)

    def _follow_causes(self, mote: Mote, reading: Reading) -> None:
        if reading.snooze_s:
            mote.snooze_s = reading.snooze_s
        # While changes are still to come, they tell better what has happened, and when.
        if not (reading.unconfirmed or isinstance(reading, Status) and reading.cause):
            taken = reading.seq
            if isinstance(reading, Status):
                taken = int(reading.uptime_s / (self.interval_s or 1))
            self.alarms.set_right(mote, reading, taken <= STARTING_READINGS, self.moment)
        if mote.snooze_s and not reading.snooze_s:
            self.alarms.end_snooze(mote, self.moment)

    def _count_return(self, mote: Mote) -> None:
        mote.returns += 1
        if mote.returns >= TWIN_RETURNS and not mote.twin:
            mote.twin = True
            self._report("twin", mote, f"two boards have the id {mote.id}; take one away")

    def _report(self, kind: str, mote: Mote, detail: str) -> None:
        event_id = self.moment.event_id(mote, kind)
        self.incidents.append(Incident(kind, mote, detail, event_id=event_id))


def _learned(bands: lines.Bands) -> dict[str, tuple[float, float]]:
    return {
        name: (low, high)
        for name, (low, high) in bands.items()
        if low is not None and high is not None
    }


def _is_overtaken(record: Reading, by: Reading | None) -> bool:
    """Alarms travel faster than routine records."""
    return isinstance(record, Status) and isinstance(by, Status) and record.seq < by.seq


def _is_worth_telling(name: str, event: Other) -> bool:
    if name == "link":
        return event.details.get("state") != "up"
    return name in ("error", "stranger", "stopped", "alone", "clusters_failed")
