"""What the lines so far say of each mote, and the incidents that follow. No I/O, and no clock."""

from collections import deque
from dataclasses import dataclass, field

from motewise_host.serial import lines
from motewise_host.serial.lines import Boot, Event, Model, Other, Reading, Status

SILENT_EPOCHS = 3
MAX_MOTES = 4096  # past it, lines are still stored, but new motes are not followed
# A record can arrive late from before a reboot, so one return to an old boot proves nothing.
TWIN_RETURNS = 3


@dataclass
class Mote:
    id: str
    name: str = ""
    port: str = ""  # where it was last heard
    cable: str = ""  # its own port, while that is open
    info: Boot | None = None
    reading: Reading | None = None
    model: Model | None = None
    clusters: lines.Clusters | None = None
    epoch: int | None = None
    neighbours: int | None = None
    free_bytes: int | None = None
    battery_mv: int | None = None
    link: int | None = None
    heard_at: float | None = None  # on the monotonic clock
    silent: bool = False
    twin: bool = False
    boot: str | None = None  # that of `reading`
    earlier_boots: deque[str] = field(default_factory=lambda: deque(maxlen=4))
    returns: int = 0

    @property
    def label(self) -> str:
        return self.name or self.id

    @property
    def alarm(self) -> bool:
        return bool(self.reading and self.reading.alarm)


@dataclass(frozen=True)
class Incident:
    kind: str
    mote: Mote | None
    detail: str
    reading: Reading | None = None


class Site:
    def __init__(self, now: float) -> None:
        self.motes: dict[str, Mote] = {}
        self.incidents: list[Incident] = []  # the caller takes these away
        self.epoch_s: float | None = None
        self.interval_s = 0.0
        self.features: list[str] = []
        self._remembered: dict[str, str] = {}
        self._given: dict[str, str] = {}
        self._listening_since = now

    def remember_names(self, names: dict[str, str]) -> None:
        """Names from an earlier run, for motes that have no other."""
        self._remembered = names

    def give_names(self, names: dict[str, str], now: float) -> None:
        """The fleet's own list. These motes are expected, and those struck off it no longer are."""
        for gone in self._given.keys() - names.keys():
            self.motes.pop(gone, None)
        if names.keys() - self._given.keys():
            self._listening_since = now
        self._given = names
        for mote_id, name in names.items():
            self._mote(mote_id).name = name

    def hear(self, port: str, name: str, event: Event, boot: str | None, now: float) -> None:
        """`boot` is that of the mote on the port, if it has said."""
        mote = self._heard(event.mote, port, now)
        mote.cable = port
        if isinstance(event, Status):
            self._status(self._heard(event.sender, port, now), event)
        elif isinstance(event, Reading):
            mote.battery_mv = event.battery_mv
            self._reading(mote, event, boot)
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

    def repeats_a_reading(self, status: Status) -> bool:
        """Whether a record that is new holds a reading that is not."""
        mote = self.motes.get(status.sender)
        if not mote or not (last := mote.reading) or mote.boot != status.boot:
            return False
        if not isinstance(last, Status):
            return bool(mote.cable) and not mote.silent
        same = (last.values, last.score, last.alarm) == (status.values, status.score, status.alarm)
        return same and abs(status.uptime_s - last.uptime_s) <= self.interval_s

    def unplug(self, port: str) -> None:
        for mote in self.motes.values():
            if mote.cable == port:
                mote.cable = ""

    def find_silent(self, now: float, cabled: set[str]) -> None:
        """`cabled` are the motes that have been on a port. Silence on the radio counts only
        while some mote is attached to hear it."""
        if not any(mote.cable and mote.info and mote.info.relays for mote in self.motes.values()):
            self._listening_since = now
        for mote in self.motes.values():
            if mote.silent or not self.epoch_s:
                continue
            since, period_s = mote.heard_at or self._listening_since, self.epoch_s
            if mote.info:
                period_s = max(mote.info.epoch_ms, mote.info.interval_ms) / 1000
            if mote.id not in cabled:
                since = max(since, self._listening_since)
            if now - since > SILENT_EPOCHS * period_s:
                mote.silent = True
                self._report("silence", mote, f"not heard for {now - since:,.0f} s")

    def model(self) -> Model | None:
        """The newest and fullest that any attached mote has shown."""
        shown = [(m.model, bool(m.cable) and not m.silent) for m in self.motes.values() if m.model]
        best = max(shown, key=lambda s: (s[1], s[0].epoch, s[0].motes), default=(None,))
        return best[0]

    def _mote(self, mote_id: str) -> Mote:
        if mote := self.motes.get(mote_id):
            return mote
        mote = Mote(mote_id, self._remembered.get(mote_id, ""))
        if len(self.motes) < MAX_MOTES:
            self.motes[mote_id] = mote
        return mote

    def _heard(self, mote_id: str, port: str, now: float) -> Mote:
        mote = self._mote(mote_id)
        mote.heard_at, mote.port = now, port
        if mote.silent:
            mote.silent = False
            self._report("back", mote, "heard again")
        return mote

    def _boot(self, mote: Mote, info: Boot, name: str) -> None:
        mote.info = info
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
        elif _is_overtaken(reading, mote.reading):
            return
        was_alarm, mote.reading = mote.alarm, reading
        if mote.alarm != was_alarm and not mote.twin:
            names = dict.fromkeys([*self.features, *reading.values])  # a record's are in any order
            values = ", ".join(f"{name} {shown(reading.values.get(name))}" for name in names)
            kind = "alarm" if mote.alarm else "clear"
            self.incidents.append(Incident(kind, mote, f"{reading.verdict}: {values}", reading))

    def _count_return(self, mote: Mote) -> None:
        mote.returns += 1
        if mote.returns >= TWIN_RETURNS and not mote.twin:
            mote.twin = True
            self._report("twin", mote, f"two boards have the id {mote.id}; take one away")

    def _report(self, kind: str, mote: Mote, detail: str) -> None:
        self.incidents.append(Incident(kind, mote, detail))


def shown(value: float | None) -> str:
    return "-" if value is None else f"{value:.5g}"


def _is_overtaken(record: Reading, by: Reading | None) -> bool:
    """Alarms travel faster than routine records."""
    return isinstance(record, Status) and isinstance(by, Status) and record.seq < by.seq


def _is_worth_telling(name: str, event: Other) -> bool:
    if name == "link":
        return event.details.get("state") != "up"
    return name in ("error", "stranger", "stopped", "alone", "clusters_failed")
