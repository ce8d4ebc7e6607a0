"""How one user's commands share ports with a running `monitor`.

Each notice is a file in the cache that counts only while its owner holds a lock on it, so a
killed process leaves nothing that matters.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from motewise_host.serial.port import PortError, canonical
from motewise_host.text.writing import output_file
from motewise_sim.unix_port import cache_folder

LENT = "lent to `motewise flash` or `selftest`"


def is_held(lock: Path) -> bool:
    try:
        if lock.exists():
            with FileLock(lock, timeout=0):
                pass
    except Timeout:
        return True
    except OSError:
        pass
    return False


def claim_file(port: str) -> Path:
    return _folder() / f"{hashlib.sha256(canonical(port).encode()).hexdigest()[:16]}.claim"


@contextmanager
def claimed(port: str) -> Iterator[None]:
    """A monitor lets go of a port for as long as it is claimed."""
    lock = FileLock(claim_file(port), thread_local=False)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        raise PortError(f"another motewise is already flashing or testing {port}") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def monitoring(log: Path) -> Iterator[Callable[[list[str]], None]]:
    """Tell other commands that they can reach a fleet through this log, and by which ports."""
    notice = _folder() / f"{os.getpid()}.monitor"

    def publish(ports: list[str]) -> None:
        paths = [os.path.abspath(port) if os.path.lexists(port) else port for port in ports]
        with suppress(OSError), output_file(notice) as file:  # the log matters more
            json.dump({"log": str(log.resolve()), "ports": paths}, file)

    try:
        with FileLock(f"{notice}.lock"):
            yield publish
    finally:
        notice.unlink(missing_ok=True)
        Path(f"{notice}.lock").unlink(missing_ok=True)


def monitors() -> dict[Path, set[str]]:
    """The ports of the running monitors, by their log."""
    found: dict[Path, set[str]] = {}
    for notice in _folder().glob("*.monitor"):
        with suppress(OSError):
            if is_held(Path(f"{notice}.lock")):
                said = json.loads(notice.read_text())
                found.setdefault(Path(said["log"]), set()).update(map(canonical, said["ports"]))
    return found


def _folder() -> Path:
    folder = cache_folder() / "ports"
    folder.mkdir(exist_ok=True)
    return folder
