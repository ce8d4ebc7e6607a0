"""Cuts a board's output into lines, and reads the firmware's events from them.

A cable carries noise too, so nothing here raises: what does not fit is a line without an event.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from motewise.base.config import MAX_FEATURES
from motewise.notes import COMMANDS
from motewise.verdict.causes import REASONS
from motewise_host.text.alarms import shortest

LINE_FORMAT = 1
MAX_LINE_BYTES = 65536
LEARNED = ("neighbours", "history", "step", "noisy")

MoteId = Annotated[str, Field(pattern=r"^[0-9a-f]{8}$")]
ChangeId = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Word = Annotated[str, Field(max_length=200)]
Whole = Annotated[int, Field(ge=-(2**53), le=2**53)]
Period = Annotated[int, Field(gt=0, le=2**40)]
Number = Annotated[float, Field(ge=-1e100, le=1e100)]


class Event(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    mote: MoteId
    up: Whole = 0


class Other(Event):
    """An event that is shown, and not tabulated."""

    model_config = ConfigDict(extra="allow")

    @property
    def details(self) -> dict[str, Any]:
        return self.model_extra or {}


class Boot(Event):
    format: Whole = LINE_FORMAT
    chip: Word = ""
    name: Word = ""
    boot: Word
    version: Word = ""
    bundle: Word = ""
    runs: Word = ""
    mode: Word = "gossip"
    power: Word = "mains"
    features: Annotated[list[Word], Field(max_length=MAX_FEATURES)] = []
    links: list[Word] = []
    interval_ms: Period
    epoch_ms: Period
    journal: Whole = 0  # the changes that it can keep for a host
    reset: Word = ""
    restored: Whole = 0
    last_error: str | None = None

    @property
    def relays(self) -> bool:
        """Whether it carries other motes' records and commands."""
        return self.power != "battery" and self.mode != "alone"


class Cause(BaseModel):
    """With no reason, it is the alarm of a firmware that does not say why."""

    model_config = ConfigDict(allow_inf_nan=False)

    reason: Word | None = None
    feature: Word | None = None
    value: Number | None = None
    expected: Number | None = None
    low: Number | None = None
    high: Number | None = None
    step: Annotated[float, Field(ge=0, le=1e100)] = 0  # of the grid that those were on
    neighbours: Annotated[list[Word], Field(max_length=8)] = []

    @model_validator(mode="after")
    def _without_false_digits(self) -> Self:
        for name in ("value", "expected", "low", "high"):
            if (number := getattr(self, name)) is not None:
                setattr(self, name, shortest(number, self.step))
        return self

    def facts(self) -> dict[str, Any]:
        """As users' programs get them."""
        return self.model_dump(include=Cause.model_fields.keys() - {"step"})

    @property
    def key(self) -> tuple[str | None, str | None]:
        return self.reason, self.feature

    @property
    def is_learned(self) -> bool:
        return self.reason in LEARNED

    @property
    def rank(self) -> int:
        """The gravest is 0."""
        return REASONS.index(self.reason) if self.reason in REASONS else len(REASONS)


class Change(Cause):
    """A cause has begun or ended: an entry of a mote's journal."""

    reason: Word
    feature: Word
    change: Literal["alarm", "clear", "adopted"]
    id: ChangeId
    after: ChangeId | None = None  # the entry before it, if the mote still holds that
    ago_ms: Annotated[int, Field(ge=0, lt=2**40)] = 0
    approximate: bool = False  # it may be older
    dropped: Annotated[int, Field(ge=0, le=2**16)] = 0  # entries, to make room for this one


class OwnChange(Event, Change):
    """On the mote that speaks."""


Bands = Annotated[dict[Word, tuple[Number | None, Number | None]], Field(max_length=MAX_FEATURES)]


class OwnBands(Event):
    bands: Bands


class Reading(Event):
    seq: Whole
    values: Annotated[dict[Word, Number | None], Field(max_length=MAX_FEATURES)]
    class_id: Annotated[Whole | None, Field(alias="class")] = None
    verdict: Annotated[str, Field(pattern=r"^[a-z_]{1,32}$")]
    score: Whole
    alarm: Annotated[int, Field(ge=0, le=1)]
    battery_mv: Whole | None = None
    snooze_s: Whole = 0
    unconfirmed: Whole = 0  # changes in its journal
    causes: Annotated[list[Cause] | None, Field(max_length=80)] = None  # that are on


class Status(Reading):
    sender: Annotated[MoteId, Field(alias="from")]
    boot: Word
    why: Word = "routine"  # or alarm, or the name of a command that it confirms
    cause: Change | None = None  # in place of `causes`
    runs: Word = ""
    bands: Bands = {}
    failed_visits: Whole = 0
    uptime_s: Whole = 0
    link: Whole | None = None


class Class(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    id: Whole
    share: Number
    mean: Annotated[list[Number], Field(max_length=MAX_FEATURES)]
    covariance: list[list[Number]]

    @model_validator(mode="after")
    def _is_square(self) -> Self:
        if {len(self.covariance), *map(len, self.covariance)} != {len(self.mean)}:
            raise ValueError("the covariance does not match the mean")
        if any(row[axis] < 0 for axis, row in enumerate(self.covariance)):
            raise ValueError("a variance is negative")
        return self


class Model(Event):
    epoch: Whole
    motes: Whole
    age_s: Whole = 0
    digest: Word
    classes: Annotated[list[Class], Field(max_length=64)]


class Epoch(Event):
    epoch: Whole


class Neighbours(Event):
    count: Whole


class Clusters(Event):
    clusters: Whole
    cluster: Whole


class Memory(Event):
    free: Whole


_SHAPES: dict[str, type[Event]] = {
    "boot": Boot,
    "info": Boot,
    "reading": Reading,
    "cause": OwnChange,
    "bands": OwnBands,
    "status": Status,
    "model": Model,
    "epoch": Epoch,
    "neighbours": Neighbours,
    "memory": Memory,
    "clusters": Clusters,
}
# A reset can leave noise at the start of the next line.
_EVENT = re.compile(r'([a-z_]{1,32}) (?=\{"mote":)')


def parse(line: str) -> tuple[str, Event] | tuple[None, None]:
    """The event's name and content."""
    if match := _EVENT.search(line, 0, 512):
        try:
            return match[1], _SHAPES.get(match[1], Other).model_validate_json(line[match.end() :])
        except ValidationError:
            pass
    return None, None


def carried_out(name: str | None, event: Event | None, mote: str) -> str | None:
    """The command that this event shows that mote to have carried out, if any."""
    if isinstance(event, Status) and event.sender == mote and event.why in COMMANDS:
        return event.why
    if name == "command" and isinstance(event, Other):
        command, target = event.details.get("command"), event.details.get("target")
        if event.mote == target == mote and command in COMMANDS:
            return command
    return None


class Splitter:
    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, data: bytes) -> list[str]:
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        if len(self._unfinished) >= MAX_LINE_BYTES:
            return _texts(lines) + self.flush()
        return _texts(lines)

    def flush(self) -> list[str]:
        """Give up waiting for the end of a line."""
        line, self._unfinished = self._unfinished, b""
        return _texts([line])


def _texts(lines: list[bytes]) -> list[str]:
    stripped = (line.rstrip(b"\r") for line in lines)
    return [line.decode(errors="backslashreplace") for line in stripped if line]
