"""One mote's config, as the firmware reads it: the fleet's settings and that mote's hardware."""

from typing import Any

from motewise.device.catalog import REQUIRED
from motewise_host import boards
from motewise_host.boards import Board, Setup
from motewise_host.config.fleet_file import Fleet
from motewise_host.config.mistakes import Mistake, refuse_unknown
from motewise_host.config.schema import Battery, Mote
from motewise_host.text.units import period
from motewise_host.text.wording import suggestion
from motewise_sim.errors import InputError

LINK_KEYS = {
    "espnow": ("channel",),
    "udp": ("ssid", "port"),
    "uart": ("id", "tx", "rx", "baud"),
    "loopback": ("port",),
}
REQUIRED_KEYS = REQUIRED | {"function": ("module",)}
TEXT_KEYS = ("ssid", "rom", "module", "function")
# An ESP32 keeps to the channels that every country allows.
NUMBER_LIMITS = {"channel": (1, 11), "port": (1, 65535), "address": (8, 119), "zone": (0, 2)}
FILLS_THE_REST = ("synthetic", "function")


def setup(fleet: Fleet, name: str | None = None, board: Board | None = None) -> Setup:
    """For the mote of that name, or for one that the file says nothing special about."""
    with fleet.blamed():
        return _Resolver(fleet, name, board).setup()


def all_setups(fleet: Fleet) -> dict[str | None, Setup]:
    return {name: setup(fleet, name) for name in (None, *fleet.file.motes)}


def board_of(fleet: Fleet, name: str | None = None) -> Board:
    with fleet.blamed():
        return _Resolver(fleet, name, None).board


class _Resolver:
    def __init__(self, fleet: Fleet, name: str | None, board: Board | None) -> None:
        self.fleet, self.file, self.name = fleet, fleet.file, name
        self.mote = self.file.motes.get(name or "", Mote())
        self.usual = _profile("board", self.file.board)
        self.board = board or _profile(*self._chosen("board"))
        # Pin numbers chosen for one kind of board mean nothing on another.
        shared = self.file.pins if self.board is self.usual else {}
        self.pins: dict[Any, Any] = {**self.board.pins, **shared, **self.mote.pins}
        for role, pin in self.pins.items():
            if pin != "LED" or role != "led":
                where = f"motes.{name}.pins" if role in self.mote.pins else "pins"
                _check_value(f"{where}.{role}", role, pin)

    def setup(self) -> Setup:
        settings = self.fleet.settings()
        battery = self._chosen("battery")[1] or Battery()
        if battery.sleep == "deep" and self.board.platform == "rp2":
            raise Mistake(f"{self._chosen('battery')[0]}.sleep", 'a Pico has only "light"')
        if self.mote.power:
            settings["power"] = self.mote.power
        sensors, links = self._sensors(), self._links()
        self._check_pins(sensors + links)
        device = {
            "name": self.name,
            "sensors": sensors,
            "links": links,
            "alarm_pin": self.pins.get("alarm"),
            "led_pin": self.pins.get("led"),
            "calibration": self._calibration(),
            "position": self._position(),
            "sleep": battery.sleep,
            "checkpoint_ms": self.file.checkpoint,
            "report_ms": self.file.report,
            "watchdog": self.file.watchdog,
        }
        if "battery" in self.pins:
            device["battery"] = {"pin": self.pins["battery"], "scale": battery.divider}
        settings["device"] = {k: v for k, v in device.items() if v is not None and v != {}}
        return Setup(self.board, battery.capacity_mah, {"version": 1} | settings, self._psram())

    def _psram(self) -> bool:
        """As with pins, the fleet's word holds only for the fleet's kind of board."""
        key, psram = self._chosen("psram")
        if self.mote.psram is None and self.board is not self.usual:
            return False
        if psram and not self.board.can_have_psram:
            raise Mistake(key, f"{self.board.title} cannot have PSRAM")
        return bool(psram)

    def _chosen(self, key: str) -> tuple[str, Any]:
        """The mote's own value or else the fleet's, with the key that it stands under."""
        if (own := getattr(self.mote, key)) is not None:
            return f"motes.{self.name}.{key}", own
        return key, getattr(self.file, key)

    def _sensors(self) -> list[dict[str, Any]]:
        key, given = self._chosen("sensors")
        if given is None:
            given = [{"kind": self.usual.default_sensor}]
        sensors = [self._sensor(f"{key}[{index}]", item) for index, item in enumerate(given)]
        if any(sensor["kind"] in FILLS_THE_REST for sensor in sensors):
            return sensors
        outputs = [name for sensor in sensors for name in _outputs(sensor)]
        placed = {name for mote in self.file.motes.values() for name in mote.position}
        for feature in self.file.features:
            if feature in outputs or feature in self._position():
                continue
            if feature not in placed:
                raise Mistake(
                    f"features.{feature}",
                    f"nothing in {key} measures it; they give {', '.join(outputs) or 'nothing'}. "
                    f'Rename an output with features = ["{feature}"], or give motes a position',
                )
            if self.name:
                raise Mistake(f"motes.{self.name}.position", f"needs {feature}, a feature")
        return sensors

    def _sensor(self, key: str, given: dict[str, Any]) -> dict[str, Any]:
        kind = boards.SENSORS[_kind(key, given, list(boards.SENSORS), "sensor")]
        if self.board.chip == "unix" and kind.kind not in FILLS_THE_REST:
            raise Mistake(f"{key}.kind", f"virtual boards have only {' and '.join(FILLS_THE_REST)}")
        if (self.file.interval or kind.min_interval_ms) < kind.min_interval_ms:
            raise Mistake("interval", f"a {kind.kind} needs {period(kind.min_interval_ms)} or more")
        sensor = given | {s: given.get(s, self.pins[role]) for s, role in kind.pins.items()}
        _check_item(key, sensor, [*kind.pins, *kind.options, "features"])
        return sensor

    def _links(self) -> list[dict[str, Any]]:
        if self.file.mode == "alone":
            return []
        key, given = self._chosen("links")
        links = self.usual.default_links if given is None else given
        if not links:
            raise Mistake(key, 'motes need a link, unless mode = "alone"')
        for index, link in enumerate(links):
            place = f"{key}[{index}]"
            kind = _kind(place, link, list(LINK_KEYS), "link")
            if kind not in self.board.links:
                has = ", ".join(self.board.links)
                raise Mistake(f"{place}.kind", f"{self.board.title} has {has}, and no {kind}")
            _check_item(place, link, list(LINK_KEYS[kind]))
            if kind == "uart" and link["id"] not in self.board.uarts:
                free = " or ".join(map(str, self.board.uarts))
                why = "is its console" if link["id"] == 0 else "does not exist"
                raise Mistake(
                    f"{place}.id", f"must be {free} on {self.board.title}: UART {link['id']} {why}"
                )
        return links

    def _check_pins(self, users: list[dict[str, Any]]) -> None:
        """Two outputs on one wire can damage a board."""
        keys = ("sda", "scl", "pin", "tx", "rx")
        taken = {item[key]: f"the {item['kind']}" for item in users for key in keys if key in item}
        for role in ("led", "alarm", "battery"):
            if role in self.pins:
                user = taken.setdefault(self.pins[role], role)
                if user != role and (user, role) != ("led", "alarm"):
                    where = f"motes.{self.name}.pins" if self.mote.pins else "pins"
                    raise Mistake(f"{where}.{role}", f"{user} already uses {self.pins[role]}")

    def _calibration(self) -> dict[str, dict[str, float]]:
        features = self.file.features
        refuse_unknown("calibration", self.file.calibration, features, "feature")
        refuse_unknown(f"motes.{self.name}.calibration", self.mote.calibration, features, "feature")
        merged = self.file.calibration | self.mote.calibration
        return {name: dict(line) for name, line in merged.items()}

    def _position(self) -> dict[str, float]:
        """The coordinates that are features. Others are for the user's own records."""
        merged = self.file.position | self.mote.position
        position = {name: value for name, value in merged.items() if name in self.file.features}
        for name, value in position.items():
            feature = self.file.features[name]
            if not feature.low <= value <= feature.high:
                where = f"motes.{self.name}." if name in self.mote.position else ""
                span = f"{feature.low:g} to {feature.high:g}"
                raise Mistake(f"{where}position.{name}", f"is outside the feature's range, {span}")
        return position


def _profile(key: str, name: str | None) -> Board:
    if name is None:
        raise Mistake(key, f"is missing; choose from {', '.join(boards.profiles())}")
    try:
        return boards.profile(name)
    except InputError:
        raise Mistake(key, f"no board {name!r}; {suggestion(name, boards.profiles())}") from None


def _kind(key: str, item: dict[str, Any], kinds: list[str], what: str) -> str:
    if "kind" not in item:
        raise Mistake(f"{key}.kind", f"is missing; choose from {', '.join(kinds)}")
    if item["kind"] not in kinds:
        raise Mistake(
            f"{key}.kind", f"no {what} {item['kind']!r}; {suggestion(item['kind'], kinds)}"
        )
    return item["kind"]


def _check_item(key: str, item: dict[str, Any], known: list[str]) -> None:
    refuse_unknown(key, item, ["kind", *known])
    for setting in REQUIRED_KEYS.get(item["kind"], ()):
        if setting not in item:
            raise Mistake(f"{key}.{setting}", f"is needed for a {item['kind']}")
    for setting in item.keys() - {"kind"}:
        _check_value(f"{key}.{setting}", setting, item[setting])


def _check_value(key: str, setting: str, value: Any) -> None:
    if setting == "features":
        if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
            raise Mistake(key, 'must be a list of names, like ["soil"]')
    elif setting in TEXT_KEYS:
        if not isinstance(value, str):
            raise Mistake(key, f"must be text in quotes, not {value!r}")
    else:
        is_pin = setting not in ("baud", "fault_after")
        low, high = NUMBER_LIMITS.get(setting, (0, 48 if is_pin else 2**30 - 1))
        if type(value) is not int or not low <= value <= high:
            raise Mistake(key, f"must be a whole number from {low} to {high}, not {value!r}")


def _outputs(sensor: dict[str, Any]) -> list[str]:
    usual = [output.name for output in boards.SENSORS[sensor["kind"]].outputs]
    return (sensor.get("features") or usual)[: len(usual)]
