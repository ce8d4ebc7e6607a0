"""One mote's config, as the firmware reads it: the fleet's settings and that mote's hardware."""

from typing import Any

from motewise.base.config import MAX_FEATURES
from motewise.device.catalog import REQUIRED
from motewise_host import boards
from motewise_host.boards import Board, Setup
from motewise_host.config.features import FILLS_THE_REST, outputs
from motewise_host.config.fleet_file import Fleet
from motewise_host.config.layers import Choice, Layers
from motewise_host.config.mistakes import Mistake, known_board, known_kind, refuse_unknown
from motewise_host.config.schema import Battery
from motewise_host.text.units import period

LINK_KEYS = {
    "espnow": ("channel",),
    "udp": ("ssid", "port"),
    "uart": ("id", "tx", "rx", "baud"),
    "loopback": ("port",),
}
REQUIRED_KEYS = REQUIRED | {"function": ("module",)}
PIN_KEYS = ("sda", "scl", "pin", "tx", "rx")
TEXT_KEYS = ("ssid", "rom", "module", "function")
VOLT_KEYS = ("dry", "wet")
LEAST_SPAN_VOLTS = 0.1
# An ESP32 keeps to the channels that every country allows.
NUMBER_LIMITS = {"channel": (1, 11), "port": (1, 65535), "address": (8, 119), "zone": (0, 2)}


def setup(fleet: Fleet, name: str | None = None, board: Board | None = None) -> Setup:
    """For the mote of that name, or for one that the file says nothing special about."""
    with fleet.blamed():
        return _Resolver(fleet, Layers(fleet.file, name), board).setup()


def all_setups(fleet: Fleet) -> dict[str | None, Setup]:
    """Each named mote's, and under None that of a new one, if the fleet's sensors suit it."""
    unnamed = [None] if fleet.features.of(Layers(fleet.file)) or not fleet.file.motes else []
    return {name: setup(fleet, name) for name in (*unnamed, *fleet.file.motes)}


def board_of(fleet: Fleet, name: str | None = None) -> Board:
    with fleet.blamed():
        return _Resolver(fleet, Layers(fleet.file, name), None).board


class _Resolver:
    def __init__(self, fleet: Fleet, layers: Layers, board: Board | None) -> None:
        self.fleet, self.file, self.layers, self.name = fleet, fleet.file, layers, layers.mote
        self.usual = known_board("board", self.file.board)
        self.board = board or known_board(*layers.chosen("board"))
        chosen = {role: Choice(f"pins.{role}", pin) for role, pin in self.board.pins.items()}
        meant_for = self.usual
        for prefix, table in layers.tables.items():
            meant_for = known_board(f"{prefix}board", table.board) if table.board else meant_for
            # Pin numbers chosen for one kind of board mean nothing on another.
            if meant_for is self.board or prefix.startswith("motes."):
                chosen |= {r: Choice(f"{prefix}pins.{r}", pin) for r, pin in table.pins.items()}
        self.pins = {role: pin.value for role, pin in chosen.items()}
        self.pin_keys = {role: pin.key for role, pin in chosen.items()}
        for role, (key, pin) in chosen.items():
            if pin != "LED" or role != "led":
                _check_value(key, role, pin)

    def setup(self) -> Setup:
        settings = self.fleet.settings(self.name)
        key, battery = self.layers.chosen("battery")
        battery = battery or Battery()
        if battery.sleep == "deep" and self.board.platform == "rp2":
            raise Mistake(f"{key}.sleep", 'a Pico has only "light"')
        sensors, links = self._sensors(), self._links()
        self._check_pins(sensors + links)
        for index, sensor in enumerate(sensors):
            if sensor["kind"] == "soil":
                key = f"{self.layers.chosen('sensors').key}[{index}]"
                self._check_soil(key, sensor, sensors + links)
        if self.file.fleet_size:
            settings["fleet_size"] = self._counted(self.file.fleet_size)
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
        key, psram = self.layers.chosen("psram")
        if key == "psram" and self.board is not self.usual:
            return False
        if psram and not self.board.can_have_psram:
            raise Mistake(key, f"{self.board.title} cannot have PSRAM")
        return bool(psram)

    def _counted(self, fleet_size: int) -> int:
        """A model is complete without the motes that can add nothing to it."""
        outside = len(self.fleet.features.outside)
        if fleet_size < outside:
            raise Mistake("fleet_size", f"counts every mote, and the file names {outside} or more")
        return fleet_size - outside

    def _sensors(self) -> list[dict[str, Any]]:
        key, given = self.fleet.features.sensors(self.layers)
        sensors = [self._sensor(f"{key}[{index}]", item) for index, item in enumerate(given)]
        self._check_features(key, sensors)
        return sensors

    def _check_features(self, key: str, sensors: list[dict[str, Any]]) -> None:
        features = self.fleet.features
        names = [name for sensor in sensors for name in outputs(key, sensor) or ()]
        given = ", ".join(names) or "nothing"
        for feature in features.unmeasured:
            if feature not in features.coordinates:
                raise Mistake(
                    f"features.{feature}",
                    f"nothing in {key} measures it; they give {given}. Rename an output with "
                    f'features = ["{feature}"], add a sensor to a group, or give motes a position',
                )
        has, sourced = (
            features.of(self.layers),
            {*features.measured(self.layers), *self._position()},
        )
        for feature in has:
            if self.name and feature not in sourced:
                raise Mistake(f"motes.{self.name}.position", f"needs {feature}, a feature")
        if not has:
            raise Mistake(
                key,
                f"{self.name or 'a new mote'} would have none of the fleet's features, since these "
                f"give {given}; give it a group or sensors under [motes.{self.name or 'NAME'}]",
            )
        if len(has) > MAX_FEATURES:
            raise Mistake(
                key,
                f"give {len(has)} features, and a mote takes up to {MAX_FEATURES}; "
                "choose a sensor's with features = [...]",
            )

    def _sensor(self, key: str, given: dict[str, Any]) -> dict[str, Any]:
        kind = boards.SENSORS[given["kind"]]
        if self.board.chip == "unix" and kind.kind not in FILLS_THE_REST:
            raise Mistake(f"{key}.kind", f"virtual boards have only {' and '.join(FILLS_THE_REST)}")
        place, interval = self.layers.chosen("interval")
        if (interval or kind.min_interval_ms) < kind.min_interval_ms:
            raise Mistake(place, f"a {kind.kind} needs {period(kind.min_interval_ms)} or more")
        sensor = given | {s: given.get(s, self.pins[role]) for s, role in kind.pins.items()}
        _check_item(key, sensor, [*kind.pins, *kind.options, "features"])
        if kind.kind == "scd4x" and self.layers.chosen("power").value == "battery":
            sensor["low_power"] = True
        return sensor

    def _check_soil(self, key: str, probe: dict[str, Any], others: list[dict[str, Any]]) -> None:
        """A probe drives its pin, and a wrong one would give plausible numbers."""
        pin = probe["pin"]
        if abs(probe["dry"] - probe["wet"]) < LEAST_SPAN_VOLTS:
            raise Mistake(key, f"dry and wet must be at least {LEAST_SPAN_VOLTS} V apart")
        if pin not in self.board.adc_pins:
            usable = ", ".join(map(str, self.board.adc_pins))
            raise Mistake(f"{key}.pin", f"must be one of {usable} on {self.board.title}, not {pin}")
        for other in others:
            if other is not probe and other["kind"] != "adc" and pin in map(other.get, PIN_KEYS):
                raise Mistake(f"{key}.pin", f"the {other['kind']} already uses {pin}")

    def _links(self) -> list[dict[str, Any]]:
        if self.file.mode == "alone":
            return []
        key, given = self.layers.chosen("links")
        links = self.usual.default_links if given is None else given
        if not links:
            raise Mistake(key, 'motes need a link, unless mode = "alone"')
        for index, link in enumerate(links):
            place = f"{key}[{index}]"
            kind = known_kind(place, link, list(LINK_KEYS), "link")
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
        taken = {
            item[key]: f"the {item['kind']}" for item in users for key in PIN_KEYS if key in item
        }
        for role in ("led", "alarm", "battery"):
            if role in self.pins:
                user = taken.setdefault(self.pins[role], role)
                if user != role and (user, role) != ("led", "alarm"):
                    raise Mistake(self.pin_keys[role], f"{user} already uses {self.pins[role]}")

    def _calibration(self) -> dict[str, dict[str, float]]:
        for key, lines in self.layers.each("calibration"):
            refuse_unknown(key, lines, self.file.features, "feature")
        return {name: dict(line.value) for name, line in self.layers.merged("calibration").items()}

    def _position(self) -> dict[str, float]:
        """The coordinates that are features. Others are for the user's own records."""
        position = {}
        for name, (key, value) in self.layers.merged("position").items():
            if feature := self.file.features.get(name):
                if not feature.low <= value <= feature.high:
                    span = f"{feature.low:g} to {feature.high:g}"
                    raise Mistake(key, f"is outside the feature's range, {span}")
                position[name] = value
        return position


def _check_item(key: str, item: dict[str, Any], known: list[str]) -> None:
    refuse_unknown(key, item, ["kind", *known])
    for setting in REQUIRED_KEYS.get(item["kind"], ()):
        if setting not in item:
            raise Mistake(f"{key}.{setting}", f"is needed for a {item['kind']}")
    for setting in item.keys() - {"kind", "features"}:
        _check_value(f"{key}.{setting}", setting, item[setting])


def _check_value(key: str, setting: str, value: Any) -> None:
    if setting in TEXT_KEYS:
        if not isinstance(value, str):
            raise Mistake(key, f"must be text in quotes, not {value!r}")
    elif setting == "self_calibration":
        if not isinstance(value, bool):
            raise Mistake(key, f"must be true or false, not {value!r}")
    elif setting in VOLT_KEYS:
        if type(value) not in (int, float) or not 0 <= value <= 3.3:
            raise Mistake(key, f"must be the probe's volts, from 0 to 3.3, not {value!r}")
    else:
        is_pin = setting not in ("baud", "fault_after")
        low, high = NUMBER_LIMITS.get(setting, (0, 48 if is_pin else 2**30 - 1))
        if type(value) is not int or not low <= value <= high:
            raise Mistake(key, f"must be a whole number from {low} to {high}, not {value!r}")
