"""Opens a serial port without resetting the board on it, and explains why when it cannot."""

import errno
import os
import select
import sys
import time
from pathlib import Path

import serial

from motewise_sim.errors import JobError

BAUD = 115_200
WRITE_TIMEOUT_S = 10


class PortError(JobError):
    """The port cannot be opened, or has gone."""


def open_patiently(name: str, patience_s: float) -> "Port":
    """A port takes a moment to appear after a reset, and `monitor` a moment to lend it."""
    deadline = time.monotonic() + patience_s
    while True:
        try:
            return Port(name)
        except PortError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


class Port:
    """A device name or a pyserial URL, held exclusively until closed."""

    def __init__(self, name: str) -> None:
        self.name = name
        try:
            # DTR and RTS are left raised together, as the system raises them. An ESP32 resets
            # when they differ, if only between two calls, and a Pico is silent without DTR.
            self._serial = serial.serial_for_url(
                name, baudrate=BAUD, timeout=0, write_timeout=WRITE_TIMEOUT_S, exclusive=True
            )
        except (OSError, ValueError, TypeError) as error:
            raise PortError(why_not_open(name, error)) from error

    def read(self, wait_s: float = 0) -> bytes:
        """Whatever has arrived, after waiting at most `wait_s` for a first byte."""
        try:
            if wait_s and sys.platform != "win32":
                select.select([self._serial], [], [], wait_s)
            elif wait_s and not self._serial.in_waiting:
                time.sleep(0.001)  # Windows cannot select on a port
            return self._serial.read(65536)
        except OSError as error:
            raise PortError("the port has gone") from error

    def write(self, data: bytes) -> None:
        try:
            self._serial.write(data)
        except serial.SerialTimeoutException as error:
            raise PortError("the board takes no input; unplug it and plug it in again") from error
        except OSError as error:
            raise PortError("the port has gone") from error

    def offer(self, data: bytes) -> None:
        """Write if that takes no waiting: a board that reads nothing must not stop us reading."""
        if sys.platform == "win32" or select.select([], [self._serial], [], 0)[1]:
            self.write(data)

    def close(self) -> None:
        self._serial.close()


def canonical(name: str) -> str:
    """One spelling for a port and the symbolic links to it, also while it is unplugged."""
    return name if "://" in name or os.name == "nt" else os.path.realpath(name)


def why_not_open(name: str, error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number in (errno.EACCES, errno.EPERM):
        group = Path(name).group()
        if group == "root":
            return f"you may not open {name}; run `sudo chmod a+rw {name}` or add a udev rule"
        return f"you may not open {name}; run `sudo usermod -aG {group} $USER` and log in again"
    if number in (errno.EAGAIN, errno.EBUSY):
        return f"{name} is in use by another program; close that first"
    if number == errno.ENOENT:
        return f"there is no port {name}; `motewise devices` lists those attached"
    return f"cannot open {name} as a serial port: {error}"
