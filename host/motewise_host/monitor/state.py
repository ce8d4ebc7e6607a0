"""What the monitor knows of a mote, and what it has to tell."""

from collections import deque
from dataclasses import dataclass, field
from hashlib import sha256
from uuid import uuid4

from motewise_host.serial.lines import Boot, Cause, Clusters, Model, Reading

CauseKey = tuple[str | None, str | None]  # reason, feature


def new_id() -> str:
    return uuid4().hex


def shared_id(*origin: object) -> str:
    """The same in every monitor that hears of the same thing."""
    return sha256(repr(origin).encode()).hexdigest()[:32]


@dataclass
class Alarm:
    """A cause that is on, as it began."""

    cause: Cause
    words: str
    since: float
    event_id: str
    is_told: bool = False  # to a person, which a snooze may prevent
    is_approximate: bool = False  # whether it may have begun before `since`
    is_remembered: bool = False  # from an earlier run, and not yet heard of in this one


@dataclass
class Mote:
    id: str
    name: str = ""
    port: str = ""  # where it was last heard
    cable: str = ""  # its own port, while that is open
    info: Boot | None = None
    reading: Reading | None = None
    model: Model | None = None
    clusters: Clusters | None = None
    epoch: int | None = None
    neighbours: int | None = None
    free_bytes: int | None = None
    battery_mv: int | None = None
    link: int | None = None
    heard_at: float | None = None  # on the monotonic clock
    due_by: float | None = None  # likewise: when it must have spoken again on a cable
    silent: bool = False
    twin: bool = False
    boot: str | None = None  # that of `reading`
    earlier_boots: deque[str] = field(default_factory=lambda: deque(maxlen=4))
    returns: int = 0
    causes: dict[CauseKey, Alarm] = field(default_factory=dict)  # with its part in site events
    snooze_s: int = 0
    bands: dict[str, tuple[float, float]] = field(default_factory=dict)  # usual now, by feature
    is_on_other_cable: bool = False  # that of another monitor of this log
    runs: str | None = None  # the marks of its settings, files and firmware, once it has said
    heard_time: float | None = None  # in seconds since 1970

    @property
    def label(self) -> str:
        return self.name or self.id

    @property
    def alarms(self) -> list[Alarm]:
        """The gravest first."""
        alarms = [alarm for alarm in self.causes.values() if alarm.cause.reason != "site"]
        return sorted(alarms, key=lambda alarm: alarm.cause.rank)

    @property
    def alarm(self) -> bool:
        return bool(self.alarms)


@dataclass
class Incident:
    kind: str
    mote: Mote | None
    detail: str
    cause: Cause | None = None
    time: float | None = None  # if it is not now
    start: float | None = None  # of the cause
    event_id: str = field(default_factory=new_id)
    motes: tuple[str, ...] = ()  # that share a site event
    snoozed: bool = False
    is_approximate: bool = False  # whether it may have happened before `time`
    is_repeat: bool = False  # an alarm that an earlier run has told of, and that is still on
    reading: Reading | None = field(init=False)  # the mote's last, at that moment

    def __post_init__(self) -> None:
        self.reading = self.mote.reading if self.mote else None
