"""Lists attached boards from what the system knows of them, without opening any."""

import glob
import os
import re
import string
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from serial.tools import list_ports

from motewise_host.serial.port import canonical
from motewise_host.serial.sharing import is_held
from motewise_host.text.sorting import natural
from motewise_sim.errors import InputError, JobError

APPEARING_S = 3  # for boards that were plugged in, or started, a moment ago
MAX_PORTS = 128
RACK_LOCK = ".lock"
RASPBERRY_PI = 0x2E8A
ESPRESSIF = 0x303A
# USB vendors of the supported chips, and of the serial bridges that are put beside them.
VENDORS = {
    RASPBERRY_PI: "Pico",
    ESPRESSIF: "ESP32 with native USB",
    0xF055: "MicroPython board",
    0x10C4: "CP210x bridge",
    0x1A86: "CH340 bridge",
    0x0403: "FTDI bridge",
}
NONE_FOUND = "no board found; check that the cable carries data, or name a port with --port"
BOOT_DRIVE_CHIPS = {"RPI-RP2": "rp2040", "RP2350": "rp2350"}


@dataclass(frozen=True)
class Attached:
    port: str
    description: str
    vendor: int | None = None
    usb_serial: str | None = None


def serial_boards() -> list[Attached]:
    return [
        Attached(port.device, VENDORS[port.vid], port.vid, port.serial_number)
        for port in sorted(list_ports.comports())
        if port.vid in VENDORS
    ]


def native_usb_socket(port: str) -> str | None:
    """Where an ESP32 is plugged in by its own USB. Each program on it makes a new device there."""
    return _native_usb_sockets().get(canonical(port))


def port_in(socket: str, besides: str) -> str | None:
    ports = [port for port, its in _native_usb_sockets().items() if its == socket]
    return None if canonical(besides) in ports else min(ports, default=None)


def _native_usb_sockets() -> dict[str, str]:
    return {
        canonical(port.device): port.location.partition(":")[0]  # the rest is the interface
        for port in list_ports.comports()
        if port.vid == ESPRESSIF and port.location
    }


def virtual_boards() -> list[Attached]:
    """Those that `motewise virtual` runs in this folder, or in one just inside it."""
    pid_files = [*glob.glob("board*.pid"), *glob.glob("*/board*.pid")]
    links = [re.sub(r"board(\d+)\.pid$", r"tty\1", name) for name in pid_files]
    # After a crash the link remains, and may come to point at somebody's terminal.
    alive = [
        link for link in links if os.path.islink(link) and is_held(Path(link).parent / RACK_LOCK)
    ]
    return [Attached(link, "virtual board") for link in sorted(alive, key=natural)]


def attached() -> list[Attached]:
    return serial_boards() + virtual_boards()


def expand(patterns: Iterable[str]) -> list[str]:
    """Port names from names and wildcards, each port once however it is spelt."""
    ports: dict[str, str] = {}
    for pattern in patterns:
        names = [pattern]
        if is_wildcard(pattern):
            names = sorted(glob.glob(pattern), key=natural)
        for name in names:
            ports.setdefault(canonical(name), name)
    return list(ports.values())


def require(patterns: list[str]) -> list[str]:
    """The ports that the patterns name, or with none, the boards attached; at least one."""
    if patterns and not expand(patterns):
        time.sleep(APPEARING_S)
    ports = expand(patterns) if patterns else [board.port for board in attached()]
    if not ports:
        raise InputError(f"no port matches {patterns[0]}") if patterns else JobError(NONE_FOUND)
    return ports


def within_limit(ports: list[str]) -> list[str]:
    if len(ports) > MAX_PORTS:
        raise InputError(f"one command takes at most {MAX_PORTS} ports, not {len(ports)}")
    return ports


def is_wildcard(pattern: str) -> bool:
    return "://" not in pattern and glob.has_magic(pattern) and not os.path.lexists(pattern)


def boot_drives() -> list[Attached]:
    """Picos that are blank, or were plugged in with BOOTSEL held."""
    if sys.platform == "win32":
        folders = [Path(f"{letter}:/") for letter in string.ascii_uppercase]
    else:
        patterns = ("media/*", "media/*/*", "run/media/*/*", "Volumes/*")
        folders = sorted(folder for pattern in patterns for folder in Path("/").glob(pattern))
    chips = {str(folder): boot_drive_chip(folder) for folder in folders}
    return [Attached(name, f"{chip} boot drive") for name, chip in chips.items() if chip]


def boot_drive_chip(folder: Path) -> str | None:
    try:
        info = (folder / "INFO_UF2.TXT").read_text(errors="replace")
    except OSError:
        return None
    board = re.search(r"^Board-ID: *(\S+)", info, re.MULTILINE)
    return BOOT_DRIVE_CHIPS.get(board[1]) if board else None
