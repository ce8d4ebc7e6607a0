"""Installs MicroPython on Picos by copying an image to their boot drives."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from motewise_host.serial import discover
from motewise_sim.errors import JobError

PATIENCE_S = 30

# A drive and the port that it turns into share nothing that tells them from their neighbours, so
# Picos go through this one at a time: whatever appears is the one in hand.
_ONE_AT_A_TIME = threading.Lock()

Waiting = Callable[[], None]  # called often; it stops the wait by raising


def install(drive: Path, image: Path, waiting: Waiting) -> str:
    """Returns the serial port on which the Pico comes back."""
    with _ONE_AT_A_TIME:
        return _copy(drive, image, waiting)


def reinstall(enter_loader: Callable[[], None], image: Path, waiting: Waiting) -> str:
    """The same for a Pico that runs MicroPython. Its files stay."""
    with _ONE_AT_A_TIME:
        drives = _drives()
        enter_loader()
        failure = "its boot drive did not appear; mount it, and run flash again"
        return _copy(Path(_await_new(_drives, drives, waiting, failure)), image, waiting)


def _copy(drive: Path, image: Path, waiting: Waiting) -> str:
    waiting()
    ports = _ports()
    try:
        with open(drive / "micropython.uf2", "wb") as file:
            file.write(image.read_bytes())
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        # The Pico restarts at the last block, and may take its drive away before it is closed.
        if discover.boot_drive_chip(drive):
            raise JobError(f"cannot copy to {drive}: {error.strerror}") from error
    failure = "the image is copied, but no serial port appeared; run flash again"
    return _await_new(_ports, ports, waiting, failure)


def _ports() -> set[str]:
    return {b.port for b in discover.serial_boards() if b.vendor == discover.RASPBERRY_PI}


def _drives() -> set[str]:
    return {drive.port for drive in discover.boot_drives()}


def _await_new(look: Callable[[], set[str]], old: set[str], waiting: Waiting, failure: str) -> str:
    deadline = time.monotonic() + PATIENCE_S
    while not (new := look() - old):
        if time.monotonic() > deadline:
            raise JobError(failure)
        waiting()
        time.sleep(0.2)
    return min(new)
