"""What the host knows of the boards and sensors that the firmware runs on."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from motewise.device.catalog import OUTPUTS, REQUIRED
from motewise_host.boards.shipped import shipped
from motewise_sim.errors import InputError

_LEAST_PSRAM_KB = 2000  # modules have 2 MB or more


@dataclass(frozen=True)
class Board:
    """One file of boards/profiles."""

    name: str
    title: str
    platform: str  # the board's sys.platform
    chip: str  # as esptool names it, or rp2040, rp2350 or unix
    arch: str  # mpy-cross's -march
    heap_kb: int  # what the firmware can count on, with the radio running
    links: list[str]
    default_links: list[dict[str, Any]]
    default_sensor: str
    machine_code_kb: int = 0  # room for it outside the heap, with the radio running
    can_have_psram: bool = False
    image: str | None = None  # the board's name on micropython.org
    flash_offset: int | None = None  # for esptool; Picos take a UF2
    uarts: list[int] = field(default_factory=list)  # those that a link may use
    adc_pins: list[int] = field(default_factory=list)  # that measure while the radio is on
    oldest_micropython: str = "1.23"  # that loads the bundle
    oldest_micropython_for: dict[str, str] = field(default_factory=dict)  # by kind of link
    pins: dict[str, int | str] = field(default_factory=dict)
    current_ma: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Output:
    """A quantity that a sensor measures, with the range that its datasheet gives."""

    name: str
    low: float
    high: float
    unit: str


@dataclass(frozen=True)
class Sensor:
    kind: str
    outputs: tuple[Output, ...]
    pins: dict[str, str] = field(default_factory=dict)  # setting -> its default in Board.pins
    options: tuple[str, ...] = ()
    min_interval_ms: int = 1
    converts: bool = True  # whether a reading takes that long, or the sensor needs it as a rest
    usual: dict[str, float] = field(default_factory=dict)  # what `init` writes for a setting
    steady_ma: tuple[float, float] = (0, 0)  # what it draws all the time, on mains and on battery

    def features(self) -> list[dict[str, Any]]:
        """As `features` of a config."""
        return [{"name": o.name, "low": o.low, "high": o.high} for o in self.outputs]

    def settings(self, board: Board) -> dict[str, Any]:
        """As an item of `device.sensors`, on the board's usual pins."""
        if not set(self.pins.values()) <= set(board.pins):
            raise InputError(f"{board.title} has no pins for a {self.kind}")
        pins = {key: board.pins[role] for key, role in self.pins.items()}
        return {"kind": self.kind} | pins | self.usual


@dataclass(frozen=True)
class Setup:
    """One mote: what `heap` and `budget` weigh, and `flash` installs."""

    board: Board
    capacity_mah: float
    settings: dict[str, Any]  # motewise.json
    psram: bool = False

    @property
    def heap_kb(self) -> int:
        return _LEAST_PSRAM_KB if self.psram else self.board.heap_kb

    @property
    def oldest_micropython(self) -> dict[str, str]:
        """The release that each part needs."""
        board, kinds = self.board, {link["kind"] for link in self.settings["device"]["links"]}
        return {board.title: board.oldest_micropython} | {
            f"its {kind} link": release
            for kind, release in board.oldest_micropython_for.items()
            if kind in kinds
        }


def _sensor(
    kind: str, options: tuple[str, ...] = (), min_interval_ms: int = 1, **more: Any
) -> Sensor:
    outputs = tuple(Output(*output) for output in OUTPUTS[kind])
    roles = {"sda": "sda", "scl": "scl", "pin": "adc" if kind in ("adc", "soil") else "data"}
    pins = {key: roles[key] for key in REQUIRED.get(kind, ()) if key in roles}
    return Sensor(kind, outputs, pins, options, min_interval_ms, **more)


# The synthetic sensor fills any features; these are the ones that a new fleet starts with.
_MADE_UP = (
    Output("temperature", -10, 50, "°C"),
    Output("humidity", 0, 100, "%"),
    Output("pressure", 300, 1100, "hPa"),
    Output("light", 0, 2000, "lx"),
)

SENSORS = {
    sensor.kind: sensor
    for sensor in (
        _sensor("bme280", ("address",), 20),
        _sensor("bmp280", ("address",), 20),
        _sensor("sht3x", ("address",), 20),
        _sensor("sht4x", ("address",), 20),
        _sensor("aht20", (), 100),
        _sensor("scd4x", ("self_calibration",), 5000, converts=False, steady_ma=(15, 3.2)),
        _sensor("bh1750", ("address",), 100),
        _sensor("ds18b20", ("rom",), 800),
        _sensor("dht22", (), 2000, converts=False),
        _sensor("adc"),
        _sensor("soil", ("dry", "wet"), usual={"dry": 2.4, "wet": 1.0}, steady_ma=(5, 5)),
        _sensor("chip"),
        Sensor("synthetic", _MADE_UP, options=("zone", "fault_after")),
        _sensor("function", ("module", "function")),
    )
}


@cache
def profiles() -> dict[str, Board]:
    files = sorted(shipped("boards/profiles").glob("*.toml"))
    return {file.stem: Board(file.stem, **tomllib.loads(file.read_text())) for file in files}


def profile(name: str) -> Board:
    """The board of that name, however it is punctuated: `pico_w`, `Pico-W` or `picow`."""
    for board in profiles().values():
        if board.name.replace("_", "") == "".join(filter(str.isalnum, name.lower())):
            return board
    raise InputError(f"there is no board {name!r}; choose from {', '.join(profiles())}")


def sensor(kind: str) -> Sensor:
    if kind.lower() not in SENSORS:
        raise InputError(f"there is no sensor {kind!r}; choose from {', '.join(SENSORS)}")
    return SENSORS[kind.lower()]
