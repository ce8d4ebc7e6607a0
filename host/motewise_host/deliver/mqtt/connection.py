"""One connection to a broker. Nothing outlives it: the outbox and the mirror send again."""

import socket
import ssl
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, cast

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from motewise_host.deliver.destination import Undelivered
from motewise_host.deliver.mqtt.address import Address

KEEPALIVE_S = 30
PATIENCE_S = 20
Receive = Callable[[str, bytes, bool], None]  # the topic, the payload, and whether it is retained


class Misunderstood(Undelivered):
    """The broker may not speak this version of MQTT."""


class Connection:
    def __init__(
        self, address: Address, client_id: str, version: MQTTProtocolVersion, receive: Receive
    ) -> None:
        self.is_lost = False
        self._address, self._version = address, version
        self._answers: dict[int, ReasonCode] = {}  # by packet id; 0 is the connection's
        self._answered = threading.Condition()
        client = self._client = paho.Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=version, reconnect_on_failure=False
        )
        if address.user is not None:
            client.username_pw_set(address.user, address.password)
        if address.tls:
            client.tls_set_context(address.tls)
        client.on_connect = lambda _, __, flags, code, more: self._answer(0, code)
        client.on_publish = lambda _, __, packet, code, more: self._answer(packet, code)
        client.on_disconnect = self._lose
        client.on_socket_open = lambda _, __, sock: _send_at_once(sock)
        client.on_message = lambda _, __, got: receive(got.topic, bytes(got.payload), got.retain)

    def open(self, will_topic: str, will: str) -> None:
        self._client.will_set(will_topic, will, qos=1, retain=True)
        try:
            self._client.connect(self._address.host, self._address.port, KEEPALIVE_S)
        except ssl.SSLCertVerificationError as error:
            raise Undelivered(f"its certificate is not trusted: {error.verify_message}") from None
        except OSError as error:
            raise Undelivered(f"cannot connect: {error.strerror or error}") from None
        self._client.loop_start()
        try:
            code = self._await(0)
        except Undelivered:
            raise Misunderstood("it does not answer; is TLS as the broker wants it?") from None
        if code.is_failure:
            kind = Misunderstood if code == "Unsupported protocol version" else Undelivered
            raise kind(f"it refuses the connection: {code}")

    def subscribe(self, topics: Iterable[str]) -> None:
        # Without `retainAsPublished`, a retained message looks like any other while it is new.
        options = SubscribeOptions(qos=0, noLocal=True, retainAsPublished=True)
        how: Any = options if self._version == paho.MQTTv5 else 0
        self._client.subscribe([(topic, how) for topic in topics])

    def publish(self, messages: Iterable[tuple[str, str]], retain: bool) -> None:
        """Returns once the broker has taken them all."""
        sent = [(topic, self._client.publish(topic, text, 1, retain)) for topic, text in messages]
        for topic, code in [(topic, self._await(info.mid)) for topic, info in sent]:
            if code.is_failure:
                raise Undelivered(f"it refuses {topic}: {code}")

    def say_goodbye(self) -> None:
        """The broker then does not publish the will."""
        self._client.disconnect()
        with self._answered:
            self._answered.wait_for(lambda: self.is_lost, PATIENCE_S)

    def close(self) -> None:
        """Ends paho's thread, whatever it is waiting for."""
        client = self._client
        if sock := client.socket():
            with suppress(OSError):
                socket.socket.shutdown(cast(socket.socket, sock), socket.SHUT_RDWR)
        # With no circle of references, paho's other sockets close now, and not at a collection.
        client.on_connect = client.on_publish = client.on_disconnect = None
        self._lose()

    def _answer(self, packet: int, code: ReasonCode) -> None:
        with self._answered:
            self._answers[packet] = code
            self._answered.notify_all()

    def _lose(self, *_: object) -> None:
        with self._answered:
            self.is_lost = True
            self._answered.notify_all()

    def _await(self, packet: int) -> ReasonCode:
        with self._answered:
            self._answered.wait_for(lambda: packet in self._answers or self.is_lost, PATIENCE_S)
            if packet in self._answers:
                return self._answers.pop(packet)
        self.close()
        raise Undelivered("the connection is lost")


def _send_at_once(sock: Any) -> None:
    """Or an event would wait for the broker to acknowledge what went before it."""
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
