"""The shape of fleet.toml. The limits on its values are the core's, and `config` applies them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WrapValidator

from motewise_host.text import units

FLEET_VERSION = 1
MAX_MOTES = 2000
MOTE_NAME = r"^\w[\w.-]{0,31}$"
MOTE_NAME_RULE = "a name is up to 32 letters, digits, dots and dashes"

Number = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(allow_inf_nan=False, gt=0)]
Milliseconds = Annotated[int, BeforeValidator(lambda v: round(1000 * units.duration(v, "it")))]
Limit = Annotated[Number, WrapValidator(lambda v, number: v if v is False else number(v))]
PinRole = Literal["sda", "scl", "data", "adc", "led", "alarm", "battery"]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, protected_namespaces=())


class Limits(Table):
    alarm_below: Limit | None = None
    alarm_above: Limit | None = None


class Feature(Limits):
    low: Number
    high: Number
    resolution: Positive | None = None


class Calibration(Table):
    scale: Number = 1
    offset: Number = 0


class Battery(Table):
    capacity_mah: Positive = 2500
    divider: Positive = 2
    sleep: Literal["light", "deep"] | None = None


class Overridable(Table):
    """What may differ from one mote to the next."""

    board: str | None = None
    psram: bool | None = None
    power: Literal["mains", "battery"] | None = None
    pins: dict[PinRole, Any] = {}
    sensors: list[dict[str, Any]] | None = None
    links: list[dict[str, Any]] | None = None
    battery: Battery | None = None
    position: dict[str, Number] = {}
    calibration: dict[str, Calibration] = {}
    interval: Milliseconds | None = None
    verdict: dict[str, Any] = {}
    rule: str | None = None


class Group(Overridable):
    features: dict[str, Limits] = {}


class Mote(Group):
    group: str | None = None
    chip: Annotated[str, Field(pattern=r"^([0-9a-fA-F]{2}){4,16}$")] | None = None


class Monitor(Table):
    """What `monitor` does besides its options. No board gets it."""

    mqtt: str | None = None
    notify: list[str] = []
    keep: Milliseconds | None = None


class FleetFile(Overridable):
    version: int = FLEET_VERSION
    name: str | None = None
    key_file: str = "fleet.key"
    files: list[str] = []

    features: dict[str, Feature]
    model_features: Annotated[list[str], Field(min_length=1)] | None = None
    mode: str | None = None
    model: str | None = None
    schedule: str | None = None
    summary: str | None = None
    neighbour: str | None = None
    classes: int | None = None
    entries: int | None = None
    fleet_size: int | None = None
    pens: dict[str, Any] = {}

    epoch: Milliseconds | None = None
    round: Milliseconds | None = None
    checkpoint: Milliseconds | None = None
    report: Milliseconds | None = None
    watchdog: bool | None = None

    monitor: Monitor = Monitor()

    groups: Annotated[dict[str, Group], Field(max_length=MAX_MOTES)] = {}
    motes: Annotated[dict[str, Mote], Field(max_length=MAX_MOTES)] = {}
