"""Lists attached boards from what the system knows of them, without opening any."""

import re
import string
import sys
from dataclasses import dataclass
from pathlib import Path

from serial.tools import list_ports

RASPBERRY_PI = 0x2E8A
# USB vendors of the supported chips, and of the serial bridges that are put beside them.
VENDORS = {
    RASPBERRY_PI: "Pico",
    0x303A: "ESP32 with native USB",
    0xF055: "MicroPython board",
    0x10C4: "CP210x bridge",
    0x1A86: "CH340 bridge",
    0x0403: "FTDI bridge",
}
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
