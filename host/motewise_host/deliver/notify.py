"""Sends messages to a phone, or to whatever else Apprise reaches."""

import logging
import re
import time
from collections import deque

import apprise

from motewise_host.deliver.destination import Destination, Undelivered
from motewise_host.deliver.message import compose
from motewise_host.monitor.outlet import Event
from motewise_sim.errors import InputError

# After this many messages in this time, each waits a while, and takes all that has come meanwhile.
BURST, BURST_S, CALM_GAP_S = 10, 600, 60


class Notifier(Destination):
    name = "notify"
    batch = 2000
    quiet_s = 3

    def __init__(self, written: str, url: str, what: str, fleet: str) -> None:
        """`url` is what was `written`, with its secrets. `what` names it in errors."""
        super().__init__(written)
        logging.getLogger("apprise").propagate = False  # it quotes URLs and servers' answers
        service = apprise.Apprise.instantiate(url)
        if service is None:
            raise InputError(
                f"{what} is no URL that Apprise can use; `apprise --details` lists their forms"
            )
        self._service, self._fleet = service, fleet
        self._label = f"{service.service_name} ({what})"
        self._sent_at: deque[float] = deque(maxlen=BURST)

    def is_ready(self, is_last_chance: bool) -> bool:
        now, sent_at = time.monotonic(), self._sent_at
        is_burst = len(sent_at) == BURST and now < sent_at[0] + BURST_S
        return is_last_chance or not is_burst or now >= sent_at[-1] + CALM_GAP_S

    def remark(self, words: str) -> None:
        super().remark(f"{self._label}: {words}")

    def send(self, events: list[Event]) -> None:
        service = self._service
        # Where a service has no titles, Apprise puts ours before the body.
        room = service.body_maxlen - (0 if service.title_maxlen else 60)
        message = compose(self._fleet, events, time.time(), max(room, 80))
        tone = apprise.NotifyType.WARNING if message.is_trouble else apprise.NotifyType.SUCCESS
        result = apprise.Apprise(service).notify(
            message.body, message.title, tone, body_format=apprise.NotifyFormat.TEXT
        )
        if not result:
            raise Undelivered(_cause(" ".join(entry.message for entry in result.logs())))
        self._sent_at.append(time.monotonic())


def _cause(logged: str) -> str:
    """Nothing of Apprise's own words is passed on but a status."""
    if status := re.search(r"error=(\d{3})\b", logged):
        return f"answered with HTTP status {status[1]}"
    return "cannot be reached" if "connection error" in logged.lower() else "took no message"
