"""Builds the mote from the board's files. It runs once, and its code is then given back.

What needs a large block of memory gets it first: the radio, and then the mote's arrays. An ESP32's
heap grows into all that Wi-Fi has not yet taken, so the rest of the firmware is imported last.
"""

from __future__ import annotations

import os
import sys
import time
from binascii import crc32
from collections.abc import Callable
from hashlib import sha256
from struct import pack
from typing import TYPE_CHECKING, Any

import machine

from motewise import BUNDLE
from motewise.base.clock import TICKS_MASK
from motewise.base.config import Config, choice, whole
from motewise.device import console
from motewise.device.files import Settings, read_json, read_text, require
from motewise.device.identity import mote_id
from motewise.device.stored import Stored
from motewise.device.update.guard import STAGED
from motewise.device.update.spool import LIVE
from motewise.device.update.storage import INVENTORY, TREE
from motewise.device.watchdog import A_DAY_MS, Watchdog
from motewise.wire.frames import BOOT_BYTES

if TYPE_CHECKING:
    from motewise.mote import Mote


def build(
    watchdog: Watchdog, read: Callable[[], Any] | None, restore: bool
) -> tuple[Mote, bytes, bytes, str, int, bool, str]:
    """The mote, and the rest of what assembly.py's `start_node` takes."""
    chip = _chip_id()
    own_id = mote_id(chip)
    console.mote_id = own_id.hex()
    console.age()
    console.uptime_ms = 0
    settings = read_json("motewise.json")
    require(settings, "motewise.json", ("features",))
    config = Config(settings)
    device = settings.setdefault("device", {})
    _check_device(device, config)
    if read:
        device["sensors"] = [{"kind": "function", "function": read}]
    if device.get("watchdog", True) and sys.platform in ("rp2", "esp32"):
        watchdog.start()
    links = device["links"] = [] if config.mode == "alone" else device.get("links", [])
    key, seed, password = _secrets() if links else (bytes(16), b"", "")
    if [link for link in links if link.get("kind") in ("espnow", "udp")]:
        _claim_wifi(config.power == "mains")
    watchdog.feed()

    from motewise.mote import Mote
    from motewise.wire.ccm import Ccm

    state = Stored()
    # An ESP32's generator is weak while its radio is off, so more than it goes into the nonce.
    moment = "%d %d" % (state.sequence, time.ticks_us())  # type: ignore[attr-defined]
    boot = sha256(seed + chip + os.urandom(32) + moment.encode()).digest()[:BOOT_BYTES]
    now = time.ticks_ms() & TICKS_MASK  # type: ignore[attr-defined]
    plugins = None
    if "summary" in settings or settings.get("rule") or "neighbour" in settings:
        from motewise.device.plugins import BoardPlugins

        plugins = BoardPlugins(config)
    mote = Mote(config, own_id, boot, Ccm(key), now, None, plugins)
    mote.judge()
    mote.station.runs = _what_runs()
    former = read_json("motewise.former").get("features") if read_text("motewise.former") else None
    try:
        restored = bool(state) and restore and mote.restore(state, now, former)
    except (ValueError, KeyError, TypeError) as error:  # or it would pass for the config's fault
        raise RuntimeError("cannot restore the checkpoint: " + console.cause_of(error))
    journal = state.later_journal(STAGED + TREE)
    if journal:
        mote.journal.restore(journal)
        mote.journal.is_saved = False
    watchdog.feed()
    trouble = "it is for other features" if restore else "the mote kept failing with it"
    return mote, chip, key, password, state.sequence, restored, trouble if state else ""


def is_in_a_push() -> bool:
    return read_text(LIVE) is not None


def _what_runs() -> bytes:
    """Two bytes each of the settings' CRC, of that of the user's files' list, and of the bundle."""
    marks = [crc32((read_text(path) or "").encode()) >> 16 for path in ("motewise.json", INVENTORY)]
    return pack(">HH2s", marks[0], marks[1], bytes.fromhex(BUNDLE))


def _claim_wifi(on: bool) -> None:
    """The driver keeps the memory that it takes now, even while a battery mote's radio is off."""
    import network

    try:
        wifi = network.WLAN(network.STA_IF)
        wifi.active(False)  # a soft reset leaves it as it was
        wifi.active(on)
    except (OSError, RuntimeError):  # the link tries again, and says why it fails
        pass


def _check_device(device: Settings, config: Config) -> None:
    sleeps = config.power == "battery"
    for name, default in (("checkpoint_ms", 900000), ("report_ms", 60000)):
        device[name] = whole(device, name, 3600000 if sleeps else default, 100, A_DAY_MS)
    if choice(device, "sleep", "light", "deep") == "deep" and sleeps and sys.platform != "esp32":
        raise ValueError("only ESP32s have deep sleep")


def _secrets() -> tuple[bytes, bytes, str]:
    secrets = read_json("motewise.key")
    require(secrets, "motewise.key", ("version", "key", "seed"))
    key, seed = bytes.fromhex(secrets["key"]), bytes.fromhex(secrets["seed"])
    if secrets["version"] != 1 or len(key) != 16 or len(seed) < 16:
        raise ValueError("motewise.key needs version 1, a key of 16 bytes and a seed of 16 or more")
    return key, seed, secrets.get("wifi_password", "")


def _chip_id() -> bytes:
    if hasattr(machine, "unique_id"):
        return machine.unique_id()
    text = read_text("chip.id")
    if not text:
        text = os.urandom(8).hex()
        with open("chip.id", "w") as file:
            file.write(text)
    return bytes.fromhex(text.strip())
