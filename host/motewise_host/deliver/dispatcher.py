"""Queues each event for each destination, and keeps their couriers running.

Of the monitors on one log, the one that holds a destination's lock sends to it. All of them queue
for it, since a mote hands an event to only one.
"""

import math
import sqlite3
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from motewise_host.deliver.courier import Courier
from motewise_host.deliver.destination import Destination
from motewise_host.log.outbox import Outbox, owed
from motewise_host.monitor.outlet import Event, Outlet
from motewise_host.serial.sharing import is_held
from motewise_host.text.wording import counted

FAREWELL_S = 5
TAKEOVER_S = 1
SHORT_RUN_S = 600
UNLOGGED_GAP_S = 3600


class Dispatcher(Outlet):
    name = "outbox"

    def __init__(
        self, db: sqlite3.Connection, log: Path, destinations: Sequence[Destination]
    ) -> None:
        """`db` is the connection whose transactions log the events."""
        super().__init__()
        self._db = db
        self._folder = Path(f"{log.resolve()}-senders")
        self._couriers = {each.key: Courier(each, log) for each in destinations}
        self._sending: dict[str, Courier] = {}
        self._held = ExitStack()
        self._started = time.time()
        self._takeover_due = 0.0
        self._addressees: set[str] | None = None  # of this transaction's events

    def __enter__(self) -> Self:
        if self._couriers:
            self._folder.mkdir(exist_ok=True)
            self._inherit()
            self._take_over()
        return self

    def __exit__(self, *_: object) -> None:
        self._takeover_due = math.inf
        with self._held:
            for courier in self._sending.values():
                courier.leave()
            _join([courier.thread for courier in self._sending.values()])
        with suppress(sqlite3.Error):
            for key, courier in self._sending.items():
                if count := Outbox(self._db, key).count():
                    courier.destination.remark(f"{counted(count, 'event')} left for the next run")

    def tell(self, event: Event, is_repeat: bool) -> None:
        if self._addressees is None:
            self._addressees = self._in_use()
        for key in self._addressees:
            outbox, courier = Outbox(self._db, key), self._sending.get(key)
            if is_repeat and courier and courier.destination.hears_repeats:
                outbox.forget(event["event_id"], done_before=self._started)
            outbox.add(time.time(), event)

    def tell_unlogged(self, event: Event) -> None:
        threads = [
            threading.Thread(target=self._send_unlogged, args=(key, event), daemon=True)
            for key in self._sending
        ]
        for thread in threads:
            thread.start()
        _join(threads)

    def committed(self) -> None:
        if self._addressees is not None:
            self._addressees = None
            for courier in self._sending.values():
                courier.wake()
        if time.monotonic() >= self._takeover_due:
            self._take_over()

    def _send_unlogged(self, key: str, event: Event) -> None:
        """A monitor that fails at every start, and is restarted, must not ring every time. Its
        disk may be full, so what remembers that is an empty file."""
        mark, now = self._folder / f"{key}.blind", time.time()
        with suppress(OSError):
            if (
                now < self._started + SHORT_RUN_S
                and 0 <= now - mark.stat().st_mtime < UNLOGGED_GAP_S
            ):
                return
        if self._sending[key].send([event]):
            with suppress(OSError):
                mark.touch()

    def _in_use(self) -> set[str]:
        """By this monitor or another."""
        others = {lock.stem for lock in self._folder.glob("*.lock")} - self._couriers.keys()
        return {*self._couriers, *(key for key in others if is_held(self._lock_file(key)))}

    def _inherit(self) -> None:
        """A command or URL that was put right has a new key, and is owed what the old one was."""
        for gone in set(owed(self._db)) - self._in_use():
            for key, courier in self._couriers.items():
                destination = courier.destination
                if gone.startswith(f"{destination.name}.") and (
                    count := Outbox(self._db, key).inherit(gone)
                ):
                    destination.remark(f"takes over {counted(count, 'event')} from an earlier one")

    def _take_over(self) -> None:
        self._takeover_due = time.monotonic() + TAKEOVER_S
        for key in self._couriers.keys() - self._sending.keys():
            with suppress(Timeout):
                self._held.enter_context(FileLock(self._lock_file(key), timeout=0))
                courier = self._sending[key] = self._couriers[key]
                self._held.callback(courier.destination.stop)
                self._held.callback(courier.abandon)
                courier.destination.start()
                courier.thread.start()

    def _lock_file(self, key: str) -> Path:
        return self._folder / f"{key}.lock"


def _join(threads: list[threading.Thread]) -> None:
    deadline = time.monotonic() + FAREWELL_S
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
