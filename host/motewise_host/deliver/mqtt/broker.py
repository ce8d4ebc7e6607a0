"""Stays connected to a broker: events and the state of each mote go out, and orders come in."""

import json
import math
import threading
import time
import uuid
from collections import deque

from paho.mqtt.client import MQTTv5, MQTTv311
from paho.mqtt.enums import MQTTProtocolVersion

from motewise.notes import MAX_SNOOZE_S
from motewise_host.deliver.destination import Destination, Undelivered
from motewise_host.deliver.mqtt.address import Address
from motewise_host.deliver.mqtt.connection import Connection, Misunderstood
from motewise_host.deliver.mqtt.mirror import Mirror
from motewise_host.deliver.mqtt.topics import HOME_ASSISTANT_STATUS, Topics
from motewise_host.monitor.outlet import Event, Picture
from motewise_host.text import units
from motewise_sim.errors import InputError

FIRST_GAP_S = 0.5
LONGEST_GAP_S = 30
FAREWELL_S = 2
MAX_UNREAD = 100_000


class Broker(Destination):
    name = "mqtt"
    shows = True
    batch = 100

    def __init__(self, address: Address, fleet: str, is_listed: bool) -> None:
        """`is_listed` is as `Mirror` takes it."""
        super().__init__(f"{address}/{fleet}")
        self._address, self._topics = address, Topics(fleet)
        self._mirror = Mirror(self._topics, is_listed)
        self._picture: Picture | None = None
        self._connection: Connection | None = None  # while it is online
        self._unread: deque[tuple[str, bytes, bool]] = deque(maxlen=MAX_UNREAD)
        self._news, self._stopping = threading.Event(), threading.Event()
        self._trouble = ""
        self._thread = threading.Thread(target=self._stay_connected, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._news.set()
        self._thread.join(FAREWELL_S)
        if connection := self._connection:
            connection.close()

    def is_ready(self, is_last_chance: bool) -> bool:
        return (connection := self._connection) is not None and not connection.is_lost

    def send(self, events: list[Event]) -> None:
        if not (connection := self._connection):
            raise Undelivered("the connection is lost")
        connection.publish([(self._topics.events, json.dumps(e)) for e in events], retain=False)

    def show(self, picture: Picture) -> None:
        self._picture = picture
        self._news.set()

    def remark(self, words: str) -> None:
        super().remark(f"{self._address}: {words}")

    def _stay_connected(self) -> None:
        gap_s = FIRST_GAP_S
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                try:
                    self._serve(MQTTv5)
                except Misunderstood:
                    self._serve(MQTTv311)
            except Undelivered as cause:
                self._report(str(cause))
            except Exception as error:  # the thread must outlast it, and its words may hold secrets
                self._report(f"failed with {type(error).__name__}")
            if time.monotonic() > began + LONGEST_GAP_S:
                gap_s = FIRST_GAP_S
            self._stopping.wait(gap_s)
            gap_s = min(2 * gap_s, LONGEST_GAP_S)

    def _serve(self, version: MQTTProtocolVersion) -> None:
        topics = self._topics
        connection = Connection(
            self._address, f"motewise{uuid.uuid4().hex[:12]}", version, self._receive
        )
        try:
            connection.open(topics.status, "offline")
            heeded = [topics.of("+", "command"), topics.status, HOME_ASSISTANT_STATUS]
            connection.subscribe([*heeded, topics.of("+", "state"), topics.config("+", "+")])
            connection.publish([(topics.status, "online")], retain=True)
            self._connection = connection
            self._report("")
            self._mirror.forget()
            while not self._stopping.is_set():
                self._news.wait(1)
                self._news.clear()
                if connection.is_lost:
                    raise Undelivered("the connection is lost")
                self._update(connection)
            connection.publish([(topics.status, "offline")], retain=True)
            connection.say_goodbye()
        finally:
            self._connection = None
            connection.close()

    def _receive(self, topic: str, payload: bytes, is_retained: bool) -> None:
        if not topic.endswith("/command"):
            self._unread.append((topic, payload, is_retained))
            self._news.set()
        elif payload and not is_retained:
            self._obey(topic.split("/")[-2], payload[:100].decode(errors="replace"))

    def _update(self, connection: Connection) -> None:
        while self._unread:
            topic, payload, is_retained = self._unread.popleft()
            if topic == self._topics.status:
                if payload != b"online":  # the will of a connection that the broker held too long
                    connection.publish([(topic, "online")], retain=True)
            elif topic == HOME_ASSISTANT_STATUS:
                if payload == b"online":
                    self._mirror.forget()
            elif is_retained:
                self._mirror.found(topic, payload)
        if self._picture:
            for messages in self._mirror.changes(self._picture, time.monotonic()):
                self._publish_retained(connection, messages)

    def _publish_retained(self, connection: Connection, messages: list[tuple[str, str]]) -> None:
        """A topic that the broker's rules forbid must not cost the events their connection."""
        try:
            connection.publish(messages, retain=True)
        except Undelivered as cause:
            if connection.is_lost:
                raise
            if not self._trouble:
                self._report(str(cause))

    def _obey(self, name: str, text: str) -> None:
        if not (mote := self._mirror.ids.get(name)):
            self.remark(f"there is no mote {name[:40]!r} to take a command")
        elif order := _order(text):
            self.orders.append((order, mote))
        else:
            self.remark(f"{name}: a command is identify, accept or snooze 2h, not {text[:40]!r}")

    def _report(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            self.remark(trouble or "connected")


def _order(text: str) -> str | None:
    match text.lower().split():
        case ["identify" | "accept" as order]:
            return order
        case ["snooze", length]:
            try:
                seconds = math.ceil(units.duration(length))
            except InputError:
                return None
            return f"snooze {seconds}" if seconds <= MAX_SNOOZE_S else None
    return None
