"""Builds the node from the board's files. It runs once, and its code is then given back."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable, Collection
from hashlib import sha256
from typing import Any

import machine

from motewise import VERSION
from motewise.base.clock import TICKS_MASK
from motewise.base.config import Config, _choice, _whole
from motewise.base.kernel import const
from motewise.device import console
from motewise.device.catalog import LINKS, OUTPUTS, REQUIRED
from motewise.device.checkpoint import Checkpoints
from motewise.device.identity import mote_id
from motewise.device.links.link import Link
from motewise.device.node import Node
from motewise.device.polling import Poller
from motewise.device.sampler import Driver, Sensor, Settings
from motewise.device.watchdog import A_DAY_MS, Watchdog
from motewise.mote import Mote
from motewise.wire.ccm import Ccm
from motewise.wire.frames import BOOT_BYTES

_LINE_FORMAT = const(1)


def build(watchdog: Watchdog, read: Callable[[], Any] | None, restore: bool, cause: str) -> Node:
    """`cause` is that of the failure, if any, which this start follows."""
    chip = _chip_id()
    own_id = mote_id(chip)
    console.mote_id = own_id.hex()
    console.age()
    console.uptime_ms = 0
    settings = _read_json("motewise.json")
    _require(settings, "motewise.json", ("features",))
    config = Config(settings)
    device = settings.setdefault("device", {})
    _check_device(device, config)
    if device.get("watchdog", True) and sys.platform in ("rp2", "esp32"):
        watchdog.start()
    links = [] if config.mode == "alone" else device.get("links", [])
    key, seed, password = _secrets() if links else (bytes(16), b"", "")

    store = Checkpoints()
    state = store.load()
    # An ESP32's generator is weak while its radio is off, so more than it goes into the nonce.
    moment = "%d %d" % (store.sequence, time.ticks_us())  # type: ignore[attr-defined]
    boot = sha256(seed + chip + os.urandom(32) + moment.encode()).digest()[:BOOT_BYTES]
    now = time.ticks_ms() & TICKS_MASK  # type: ignore[attr-defined]
    mote = Mote(config, own_id, boot, Ccm(key), now)
    try:
        restored = bool(state) and restore and mote.restore(state, now)
    except (ValueError, KeyError, TypeError) as error:  # or it would pass for the config's fault
        raise RuntimeError("cannot restore the checkpoint: " + console.cause_of(error))
    alarm = mote.judge().alarm  # this also makes the judge, while the heap is still in one piece
    watchdog.feed()

    woke = False
    node: Node
    if mote.leaf:
        from motewise.device.battery import BatteryNode

        node = sleeper = BatteryNode(mote, device, store, watchdog)
        woke = sleeper.wake(restored)
    else:
        node = Node(mote, device, store, watchdog)
    sensors = [{"kind": "function", "function": read}] if read else device.get("sensors", [])
    _wire_sensors(node, sensors)
    node.links = [_link(node.poller, link, links, key, password) for link in links]
    if device.get("alarm_pin") is not None:
        node.alarm_pin = machine.Pin(device["alarm_pin"], machine.Pin.OUT, value=alarm)
    if device.get("led_pin") is not None:
        machine.Pin(device["led_pin"])  # a wrong pin is refused now
    if "battery" in device:
        _require(device["battery"], "battery", ("pin",))
        pin, scale = device["battery"]["pin"], float(device["battery"].get("scale", 1))
        from motewise.device.sensors.adc import Gauge

        node.sensors.append(Gauge(mote, pin, scale))
    for task in (node.sample(), node.report(), node.keep_saving()):
        node.start(task)
    for link in () if mote.leaf else node.links:
        node.start(link.keep(config.epoch_ms))

    node.info = console.members(_boot_line(node, chip, cause))
    if not woke:
        console.say_text("boot", node.info)
    if state and not restored:
        why = "it is for another config" if restore else "the mote kept failing with it"
        console.say("error", where="checkpoint", cause="not restored: " + why)
    return node


def _check_device(device: Settings, config: Config) -> None:
    sleeps = config.power == "battery"
    for name, default in (("checkpoint_ms", 900000), ("report_ms", 60000)):
        device[name] = _whole(device, name, 3600000 if sleeps else default, 100, A_DAY_MS)
    if _choice(device, "sleep", "light", "deep") == "deep" and sleeps and sys.platform != "esp32":
        raise ValueError("only ESP32s have deep sleep")


def _boot_line(node: Node, chip: bytes, cause: str) -> list[tuple[str, object]]:
    config = node.config
    return [
        ("format", _LINE_FORMAT),
        ("version", VERSION),
        ("chip", chip.hex()),
        ("name", node.device.get("name", "")),
        ("boot", node.boot.hex()),
        ("platform", sys.platform),
        ("config", config.fingerprint.hex()),
        ("mode", config.mode),
        ("power", config.power),
        ("features", config.names),
        ("interval_ms", config.interval_ms),
        ("epoch_ms", config.epoch_ms),
        ("reset", "error" if cause else _reset_cause()),
        ("restored", node.mote.tree.weight),
        ("last_error", cause or _read_text("motewise.error")),
    ]


def _read_text(path: str) -> str | None:
    try:
        with open(path) as file:
            return file.read()
    except (OSError, UnicodeError):
        return None


def _read_json(path: str) -> Settings:
    try:
        content = json.loads(_read_text(path) or "")
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise ValueError(path + " is missing or damaged: run motewise flash")
    return content


def _require(settings: Settings, owner: str, keys: tuple[str, ...]) -> None:
    for key in keys:
        if key not in settings:
            raise ValueError("%s needs %s" % (owner, key))


def _secrets() -> tuple[bytes, bytes, str]:
    secrets = _read_json("motewise.key")
    _require(secrets, "motewise.key", ("version", "key", "seed"))
    key, seed = bytes.fromhex(secrets["key"]), bytes.fromhex(secrets["seed"])
    if secrets["version"] != 1 or len(key) != 16 or len(seed) < 16:
        raise ValueError("motewise.key needs version 1, a key of 16 bytes and a seed of 16 or more")
    return key, seed, secrets.get("wifi_password", "")


def _chip_id() -> bytes:
    if hasattr(machine, "unique_id"):
        return machine.unique_id()
    text = _read_text("chip.id")
    if not text:
        text = os.urandom(8).hex()
        with open("chip.id", "w") as file:
            file.write(text)
    return bytes.fromhex(text.strip())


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
    _require(settings, kind, REQUIRED.get(kind, ()))
    return kind


def _wire_sensors(node: Node, sensors: list[Settings]) -> None:
    """Give each feature its source: the position, or else the first sensor that has it."""
    config = node.config
    left = list(config.names)
    for name, value in node.device.get("position", {}).items():
        if name in left:
            left.remove(name)
            node.constants[config.names.index(name)] = float(value)

    for settings in sensors:
        usual = [output[0] for output in OUTPUTS[_kind(settings, "sensor", OUTPUTS)]]
        settings["features"] = settings.get("features") or usual
    named = [settings for settings in sensors if settings["features"]]
    for settings in named + [settings for settings in sensors if not settings["features"]]:
        kind = settings["kind"]
        if kind == "function" and not callable(settings.get("function")):
            _require(settings, kind, ("module",))
        outputs = settings.pop("features") or left[:]
        wiring = []
        for output, name in enumerate(outputs):
            if name in left:
                left.remove(name)
                trim = node.device.get("calibration", {}).get(name, {})
                scale, offset = float(trim.get("scale", 1)), float(trim.get("offset", 0))
                wiring.append((output, config.names.index(name), scale, offset))
        if kind == "synthetic":
            settings.setdefault("zone", node.mote.station.id[0] % 3)
            ranges = {f["name"]: (f["low"], f["high"]) for f in config.features}
            settings["ranges"] = [ranges.get(name, (0, 1)) for name in outputs]
        if wiring:
            node.sensors.append(Sensor(_driver(kind), settings, wiring))
    if left:
        raise ValueError("no sensor gives " + ", ".join(left))


def _link(
    poller: Poller, settings: Settings, links: list[Settings], key: bytes, password: str
) -> Link:
    kind = _kind(settings, "link", LINKS)
    if kind == "espnow":
        from motewise.device.links.espnow import EspNowLink

        settings.setdefault("channel", 1)
        settings["shared"] = any(link.get("kind") == "udp" for link in links)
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
