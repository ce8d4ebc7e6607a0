"""Lets `push` talk through a port that a monitor holds, while the monitor goes on listening.

A tap is two files in the cache, one for each direction, to which lines are added. Like the notices
of sharing.py, it counts only while `push` holds its lock.
"""

import secrets
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from motewise_host.serial import sharing
from motewise_host.serial.port import Port, PortError

_PUSH_LINE = 'push {"mote":'


def _lock(port: str) -> Path:
    return sharing.claim_file(port).with_suffix(".tap")


def _files(port: str, direction: str) -> list[Path]:
    return list(_lock(port).parent.glob(f"{_lock(port).stem}.*.{direction}"))


class Tapped:
    """The end that `push` has, in place of a Port."""

    def __init__(self, port: str) -> None:
        self.name = port
        self._lock = FileLock(_lock(port), thread_local=False)
        try:
            self._lock.acquire(timeout=1)
        except Timeout:
            raise PortError(f"another motewise is already pushing through {port}") from None
        self._remove_files()
        stem = _lock(port).with_suffix(f".{secrets.token_hex(4)}")
        self._up = open(f"{stem}.up", "a+b", buffering=0)  # noqa: SIM115
        self._down = open(f"{stem}.down", "ab", buffering=0)  # noqa: SIM115

    def read(self) -> bytes:
        return self._up.read()

    def write(self, data: bytes) -> None:
        self._down.write(data)

    def close(self) -> None:
        self._up.close()
        self._down.close()
        self._remove_files()
        self._lock.release()

    def _remove_files(self) -> None:
        for path in _files(self.name, "down") + _files(self.name, "up"):
            with suppress(OSError):
                path.unlink()


class Tap:
    """The monitor's end. A disk that fails it stops the push, and never the monitor."""

    def __init__(self, port: Port) -> None:
        self._port = port
        self._down: Path | None = None
        self._sent = 0

    @property
    def is_open(self) -> bool:
        return self._down is not None

    def look(self) -> None:
        name = self._port.name
        found = next(iter(_files(name, "down")), None) if sharing.is_held(_lock(name)) else None
        if found != self._down:
            self._down = None
            with suppress(OSError):  # what was said while the port was closed is stale
                self._down, self._sent = found, found.stat().st_size if found else 0

    def exchange(self, lines: list[str]) -> list[str]:
        """Pass the board's lines up and push's down. Returns those that are for the log."""
        if self._down:
            with suppress(OSError), open(self._down, "rb") as down:
                down.seek(self._sent)
                if (line := down.readline()).endswith(b"\n"):
                    self._sent += len(line)
                    self._port.offer(line)
                if lines:
                    with open(self._down.with_suffix(".up"), "ab") as up:
                        up.write("".join(f"{line}\n" for line in lines).encode())
        return [line for line in lines if not line.startswith(_PUSH_LINE)]
