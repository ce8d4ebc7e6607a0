"""A real Mosquitto on loopback, and a client that keeps what it hears."""

import getpass
import json
import socket
import subprocess
import threading

from paho.mqtt import client as paho

from motewise_sim.unix_port import from_conda_forge
from virtual_fleet import wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Mosquitto:
    """It comes back on the same port. A `persistent` one keeps its clients' sessions through a
    `stop`, so that a `Subscriber` misses nothing; any other forgets all, retained messages too."""

    def __init__(self, folder, *settings, persistent=False):
        self.prefix = from_conda_forge("Mosquitto", "2.0")
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config, self._log = folder / "mosquitto.conf", folder / "mosquitto.log"
        lines = [f"user {getpass.getuser()}", "max_queued_messages 0", "set_tcp_nodelay true"]
        if persistent:
            lines += ["persistence true", f"persistence_location {folder}/"]
        lines += [f"listener {self.port} 127.0.0.1", *(settings or ["allow_anonymous true"])]
        self._config.write_text("\n".join(lines) + "\n")
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        program = next(self.prefix.glob("*bin/mosquitto"))
        with self._log.open("w") as log:
            self._process = subprocess.Popen([program, "-c", self._config], stderr=log)
        wait_for(lambda: " running" in self._log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, self._log.read_text()

    def stop(self):
        self._process.terminate()
        self._process.wait(30)


class Subscriber:
    """Hears everything, and reconnects. `held` is each topic's last payload, if not empty."""

    def __init__(self, broker, login=None, ca=None):
        self.messages, self.held = [], {}
        subscribed = threading.Event()
        name = f"test{id(self)}"
        client = self._client = paho.Client(
            paho.CallbackAPIVersion.VERSION2, name, clean_session=False
        )
        if login:
            client.username_pw_set(*login)
        if ca:
            client.tls_set(str(ca))
        client.reconnect_delay_set(0.1, 0.1)
        client.on_connect = lambda *_: client.subscribe("#", qos=1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = self._hear
        client.connect("127.0.0.1", broker.port)
        client.loop_start()
        assert subscribed.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    def events(self):
        return [json.loads(text) for topic, text in self.messages if topic.endswith("/events")]

    def json(self, topic):
        return json.loads(self.held.get(topic, "{}"))

    def publish(self, topic, text, retain=False):
        self._client.publish(topic, text, qos=1, retain=retain).wait_for_publish(60)

    def _hear(self, _, __, message):
        text = message.payload.decode()
        held = self.held | {message.topic: text}
        self.held = held if text else {topic: kept for topic, kept in held.items() if kept}
        self.messages.append((message.topic, text))
