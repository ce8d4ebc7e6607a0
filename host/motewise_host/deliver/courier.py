"""The thread that carries one destination's events from the outbox, in order.

The first event that waits holds up the rest, and is tried at growing gaps. But a program that
fails may be down, or may just fail on that event. So after a few tries a later one is offered
too. If that is taken, those before it are *overtaken*: they hold up nothing more, and get a last
few tries of their own.
"""

import math
import threading
import time
from collections.abc import Callable
from pathlib import Path

from motewise_host.deliver.destination import Destination, Undelivered
from motewise_host.log import database
from motewise_host.log.outbox import Letter, Outbox
from motewise_host.monitor.outlet import Event
from motewise_host.text.wording import counted

FIRST_GAP_S = 1
LONGEST_GAP_S = 300
TRIES_IN_ORDER = 5
OVERTAKEN_GAPS_S = (60, 600, 3600, 6 * 3600, 24 * 3600)
LONGEST_GATHERING_S = 15
COMPLAINT_GAP_S = 3600
LOOK_S = 0.25  # for what another monitor has queued, and for a destination that is ready again


class Courier:
    def __init__(self, destination: Destination, log: Path) -> None:
        self.destination = destination
        self.thread = threading.Thread(target=self._run, daemon=True)
        self._log = log
        self._news = threading.Event()
        self._sending = threading.Lock()
        self._is_leaving = self._is_abandoned = False
        self._gap_s: float = 0  # after the last try, if that failed
        self._complained_at = -math.inf

    def wake(self) -> None:
        self._news.set()

    def leave(self) -> None:
        """Send what waits without delay, and end at the first failure."""
        self._is_leaving = True
        self.wake()

    def abandon(self) -> None:
        self._is_abandoned = True

    def send(self, events: list[Event]) -> bool:
        with self._sending:
            try:
                if not self._is_abandoned:
                    self.destination.send(events)
                    return True
            except Undelivered as cause:
                self._complain(str(cause))
            except Exception as error:  # a library's own words may quote the address
                self._complain(f"failed with {type(error).__name__}")
            return False

    def _run(self) -> None:
        while not self._is_abandoned:
            try:
                with database.opened(self._log, "rw") as db:
                    database.touch(db)  # or what it cannot mark as sent would go at every start
                    self._carry(Outbox(db, self.destination.key))
                return
            except Exception as error:  # whatever befalls the log, alarms must go on afterwards
                self._complain(f"cannot use the outbox: {error}")
                if self._is_leaving:
                    return
                self._back_off()

    def _carry(self, outbox: Outbox) -> None:
        while not self._is_abandoned:
            is_last = self._is_leaving
            self._news.clear()
            if self.destination.is_ready(is_last) and outbox.first(time.time(), 1):
                if not self._deliver(outbox, self._gathered(outbox)) and is_last:
                    return
            elif is_last:
                return
            else:
                self._news.wait(LOOK_S)

    def _gathered(self, outbox: Outbox) -> list[Letter]:
        destination, began = self.destination, time.monotonic()
        count = 0
        while destination.quiet_s and count < (count := outbox.count()) < destination.batch:
            left_s = began + LONGEST_GATHERING_S - time.monotonic()
            self._pause(min(destination.quiet_s, left_s))
        return outbox.first(time.time(), destination.batch)

    def _deliver(self, outbox: Outbox, letters: list[Letter]) -> bool:
        """Returns whether the queue has moved on. If not, it has waited for the next try."""
        if not letters or self._try(outbox, letters):
            return True
        first = letters[0]
        if first.overtaken:
            self._put_off(outbox, first)
            return True

        def rival() -> Letter | None:
            is_in_doubt = self.destination.is_choosy and first.tries + 1 >= TRIES_IN_ORDER
            return outbox.least_tried(behind=first) if is_in_doubt else None

        if (later := rival()) and self._try(outbox, [later]):
            outbox.overtake(by=later)
            return True
        self._back_off(lambda: (fresh := rival()) is not None and not fresh.tries)
        return False

    def _try(self, outbox: Outbox, letters: list[Letter]) -> bool:
        if not self.send([letter.event for letter in letters]):
            outbox.count_try(letters)
            return False
        outbox.finish(letters, time.time())
        if self._gap_s:
            self.destination.remark(f"works again; {counted(outbox.count(), 'event')} to go")
            self._gap_s, self._complained_at = 0, -math.inf
        return True

    def _put_off(self, outbox: Outbox, letter: Letter) -> None:
        if letter.overtaken <= len(OVERTAKEN_GAPS_S):
            outbox.put_off(letter, time.time() + OVERTAKEN_GAPS_S[letter.overtaken - 1])
        elif not self._is_abandoned:
            outbox.finish([letter], time.time(), given_up=True)
            what = f"{letter.event['event']} {letter.event['event_id']}"
            self.destination.remark(f"gave up on {what}, after {letter.tries + 1} tries")

    def _back_off(self, is_cut_short: Callable[[], bool] = lambda: False) -> None:
        self._gap_s = min(2 * self._gap_s or FIRST_GAP_S, LONGEST_GAP_S)
        self._pause(self._gap_s, is_cut_short)

    def _pause(self, seconds: float, is_cut_short: Callable[[], bool] = lambda: False) -> None:
        until = time.monotonic() + seconds
        while not self._is_leaving and not is_cut_short() and time.monotonic() < until:
            self._news.wait(min(LOOK_S, until - time.monotonic()))
            self._news.clear()

    def _complain(self, words: str) -> None:
        if not self._is_abandoned and time.monotonic() >= self._complained_at + COMPLAINT_GAP_S:
            self._complained_at = time.monotonic()
            self.destination.remark(words)
