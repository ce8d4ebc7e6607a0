"""Talks to an ESP32's ROM loader through esptool, which runs as a program of its own."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from motewise_sim.errors import JobError

FAST_BAUD = 460_800
# MicroPython's file system begins inside this much flash, and will not start on another's remains.
WIPED_BYTES = 4 << 20

# Called with the share that is done; it stops the tool by raising.
Progress = Callable[[float | None], None]


@dataclass(frozen=True)
class Loader:
    chip: str  # as esptool spells it: esp32, esp32s3, ...
    flash_bytes: int


def probe(port: str, progress: Progress) -> Loader | None:
    """Ask for the chip, and reset it: this also frees a board that was left in its loader.

    One that was started with BOOT held, on its own USB, stays there, ready for `install`.
    """
    try:
        output = _esptool(port, progress, "--no-stub", "--connect-attempts", "2", "flash-id")
    except JobError:
        return None
    chip = re.search(r"Connected to (ESP[\w-]+)", output)
    size = re.search(r"flash size: (\d+)MB", output)
    if not chip:
        return None
    return Loader(chip[1].lower().replace("-", ""), int(size[1]) << 20 if size else WIPED_BYTES)


def install(port: str, loader: Loader, image: Path, offset: int, progress: Progress) -> None:
    """Erase the flash and write `image`; esptool verifies it by its hash."""
    # Over a chip's own USB, a hard reset does not read BOOT again, and ends in the loader.
    chip = ("--chip", loader.chip, "--after", "watchdog-reset")
    try:
        fast = ("--baud", str(FAST_BAUD), "write-flash", "--erase-all")
        _esptool(port, progress, *chip, *fast, hex(offset), str(image))
    except JobError:
        # Some bridges cannot keep the speed, and some chips do not start esptool's stub. The ROM
        # has no command to erase everything, so blank bytes do that.
        with tempfile.TemporaryDirectory() as folder:
            padded = Path(folder, image.name)
            length = min(loader.flash_bytes, WIPED_BYTES) - offset
            padded.write_bytes(image.read_bytes().ljust(length, b"\xff"))
            _esptool(port, progress, *chip, "--no-stub", "write-flash", hex(offset), str(padded))


def _esptool(port: str, progress: Progress, *arguments: str) -> str:
    command = [sys.executable, "-P", "-u", "-m", "esptool", "--port", port, *arguments]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as tool,
    ):
        try:
            while True:
                ended = _has_ended(tool)
                output = Path(log.name).read_text(errors="replace")
                percents = re.findall(r"([\d.]+) ?%", output)
                progress(float(percents[-1]) / 100 if percents else None)
                if ended:
                    break
        finally:
            tool.kill()
    if tool.returncode:
        cause = re.findall(r"(?:error occurred|ERROR): (?!A fatal)(.+)", output)
        raise JobError(f"esptool failed: {(cause or output.splitlines() or ['no output'])[-1]}")
    return output


def _has_ended(tool: "subprocess.Popen[bytes]") -> bool:
    try:
        tool.wait(0.2)
    except subprocess.TimeoutExpired:
        return False
    return True
