"""Puts the loop around a mote, with the config's sensors, links and pins. Only a boot needs it."""

from __future__ import annotations

import sys
from collections.abc import Collection
from hashlib import sha256

import machine

from motewise import BUNDLE, VERSION
from motewise.base.kernel import const
from motewise.device.catalog import LINKS, OUTPUTS, REQUIRED
from motewise.device.console import members, say, say_text
from motewise.device.files import Settings, read_text, require
from motewise.device.links.link import Link
from motewise.device.node import Node
from motewise.device.polling import Poller
from motewise.device.sampler import Driver, Reading, Sensor
from motewise.device.watchdog import Watchdog
from motewise.journal import MAX_ENTRIES
from motewise.mote import Mote

_LINE_FORMAT = const(1)


def start_node(
    watchdog: Watchdog,
    cause: str,
    mote: Mote,
    chip: bytes,
    key: bytes,
    password: str,
    checkpoints: int,
    restored: bool,
    trouble: str,
) -> Node:
    """`cause` is that of any failure that this start follows; `trouble` explains not `restored`."""
    node, woke = assemble(mote, watchdog, checkpoints, restored, key, password)
    if "selftest" in sys.argv:
        from motewise.device.selftest import selftest

        selftest(node)
    node.info = describe(node, chip, cause)
    if not woke:
        say_text("boot", node.info)
    if trouble and not restored:
        say("error", where="checkpoint", cause="not restored: " + trouble)
    del mote.config.settings, mote.config.features  # every part has taken what it needs of the JSON
    return node


def assemble(
    mote: Mote, watchdog: Watchdog, checkpoints: int, restored: bool, key: bytes, password: str
) -> tuple[Node, bool]:
    """The node, and whether it carries on from a deep sleep."""
    device = mote.config.settings["device"]
    node: Node
    if mote.leaf:
        from motewise.device.battery import BatteryNode

        node = sleeper = BatteryNode(mote, watchdog, checkpoints)
    else:
        node = Node(mote, watchdog, checkpoints)
    node.start(node.sample(_wire_sensors(node, device)))
    node.start(node.report(device["report_ms"]))
    node.start(node.keep_saving(device["checkpoint_ms"]))
    links = device["links"]
    node.links = [_link(node.poller, link, links, key, password) for link in links]
    _wire_pins(node, device)

    if not mote.leaf:
        for link in node.links:
            node.start(link.keep(mote.config.epoch_ms))
        return node, False
    if device.get("sleep") == "deep":
        from motewise.device.waking import wake

        sleeper.sleeps_deeply = True
        if wake(sleeper, restored):
            return node, True
    sleeper.power_on()
    return node, False


def _wire_pins(node: Node, device: Settings) -> None:
    if device.get("alarm_pin") is not None:
        alarm = node.mote.judge().alarm
        node.alarm_pin = machine.Pin(device["alarm_pin"], machine.Pin.OUT, value=alarm)
    if device.get("led_pin") is not None:
        node.led_pin = machine.Pin(device["led_pin"])
    if "battery" in device:
        from motewise.device.sensors.adc import Gauge

        battery = device["battery"]
        require(battery, "battery", ("pin",))
        node.sensors.append(Gauge(node.mote, battery["pin"], float(battery.get("scale", 1))))


def describe(node: Node, chip: bytes, cause: str) -> str:
    """The boot line's members."""
    config = node.mote.config
    pairs = [
        ("format", _LINE_FORMAT),
        ("version", VERSION),
        ("bundle", BUNDLE),
        ("runs", node.mote.station.runs.hex()),
        ("chip", chip.hex()),
        ("name", config.settings["device"].get("name", "")),
        ("boot", node.boot.hex()),
        ("platform", sys.platform),
        ("config", config.fingerprint.hex()),
        ("mode", config.mode),
        ("power", config.power),
        ("features", config.names),
        ("links", [link.name for link in node.links]),
        ("interval_ms", config.interval_ms),
        ("epoch_ms", config.epoch_ms),
        ("journal", MAX_ENTRIES),
        ("reset", "error" if cause else _reset_cause()),
        ("restored", node.mote.tree.weight),
        ("last_error", cause or read_text("motewise.error")),
    ]
    return members(pairs)


def _reset_cause() -> str:
    cause = machine.reset_cause() if hasattr(machine, "reset_cause") else None
    if cause is None:
        return "other"
    return {machine.PWRON_RESET: "power", machine.WDT_RESET: "watchdog"}.get(cause, "other")


def _driver(kind: str) -> Driver:
    if kind in ("bme280", "bmp280"):
        from motewise.device.sensors.bme280 import measure
    elif kind == "sht3x":
        from motewise.device.sensors.sht3x import measure
    elif kind == "sht4x":
        from motewise.device.sensors.sht4x import measure
    elif kind == "aht20":
        from motewise.device.sensors.aht20 import measure
    elif kind == "scd4x":
        from motewise.device.sensors.scd4x import measure
    elif kind == "bh1750":
        from motewise.device.sensors.bh1750 import measure
    elif kind == "soil":
        from motewise.device.sensors.soil import measure
    elif kind == "ds18b20":
        from motewise.device.sensors.ds18b20 import measure
    elif kind == "dht22":
        from motewise.device.sensors.dht22 import measure
    elif kind == "adc":
        from motewise.device.sensors.adc import measure
    elif kind == "chip":
        from motewise.device.sensors.chip import measure
    elif kind == "synthetic":
        from motewise.device.sensors.synthetic import measure
    else:
        from motewise.device.sensors.function import measure
    return measure


def _kind(settings: Settings, what: str, known: Collection[str]) -> str:
    kind = settings.get("kind", "")
    if kind not in known:
        raise ValueError("a %s is one of %s, not %r" % (what, ", ".join(sorted(known)), kind))
    require(settings, kind, REQUIRED.get(kind, ()))
    return kind


def _wire_sensors(node: Node, device: Settings) -> Reading:
    """Give each feature its source: the position, or else the first sensor that has it.

    Returns what every reading starts from.
    """
    config = node.mote.config
    sensors = device.get("sensors", [])
    names = [feature["name"] for feature in config.own]
    constants: Reading = [None] * len(names)
    # A function gives its values in the config's order, whichever of them the model has.
    left = [feature["name"] for feature in config.known if feature["name"] in names]
    for name, value in device.get("position", {}).items():
        if name in left:
            left.remove(name)
            constants[names.index(name)] = float(value)

    for settings in sensors:
        usual = [output[0] for output in OUTPUTS[_kind(settings, "sensor", OUTPUTS)]]
        settings["features"] = settings.get("features") or usual
    named = [settings for settings in sensors if settings["features"]]
    for settings in named + [settings for settings in sensors if not settings["features"]]:
        kind = settings["kind"]
        if kind == "function" and not callable(settings.get("function")):
            require(settings, kind, ("module",))
        outputs = settings.pop("features") or left[:]
        wiring = []
        for output, name in enumerate(outputs):
            if name in left:
                left.remove(name)
                trim = device.get("calibration", {}).get(name, {})
                scale, offset = float(trim.get("scale", 1)), float(trim.get("offset", 0))
                wiring.append((output, names.index(name), scale, offset))
        if kind == "synthetic":
            settings.setdefault("zone", node.mote.station.id[0] % 3)
            ranges = {f["name"]: (f["low"], f["high"]) for f in config.own}
            settings["ranges"] = [ranges.get(name, (0, 1)) for name in outputs]
        if wiring:
            node.sensors.append(Sensor(_driver(kind), settings, wiring))
    if left:
        raise ValueError("no sensor gives " + ", ".join(left))
    return constants


def _link(
    poller: Poller, settings: Settings, links: list[Settings], key: bytes, password: str
) -> Link:
    kind = _kind(settings, "link", LINKS)
    if kind == "espnow":
        from motewise.device.links.espnow import EspNowLink

        settings.setdefault("channel", 1)
        settings["shared"] = "udp" in [link.get("kind") for link in links]
        return EspNowLink(settings, poller)
    if kind == "udp":
        from motewise.device.links.udp import UdpLink

        settings.setdefault("port", 47474)
        settings["password"] = password
        return UdpLink(settings, poller)
    if kind == "uart":
        from motewise.device.links.uart import UartLink

        settings.setdefault("baud", 115200)
        return UartLink(settings, poller)
    from motewise.device.links.loopback import LoopbackLink

    # Below Linux's ephemeral ports
    settings.setdefault("port", 20000 + int.from_bytes(sha256(key).digest()[:2], "big") % 12000)
    return LoopbackLink(settings, poller)
