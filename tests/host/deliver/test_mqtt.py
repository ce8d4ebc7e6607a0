"""The monitor against a real Mosquitto."""

import datetime
import ipaddress
import json
import re
import select
import socket
import subprocess
from pathlib import Path

import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from brokers import Mosquitto, Subscriber
from motewise.device.identity import mote_id
from motewise_host.deliver.mqtt import address, broker
from motewise_host.deliver.mqtt.broker import Broker
from motewise_host.monitor import picture
from motewise_host.monitor.alarms import Moment
from motewise_host.monitor.site import Site
from motewise_host.serial import lines
from virtual_fleet import Server, query, reading_line, running, status_line, wait_for

CHIPS = {"shed": "01" * 8, "pond": "02" * 8}
A, B = (mote_id(bytes.fromhex(chip)).hex() for chip in CHIPS.values())
FLEET = """name = "farm"
board = "esp32"
sensors = [{ kind = "sht3x" }]
[features]
temperature = { low = -40, high = 85 }
humidity = { low = 0, high = 100 }
"""
VALUES = {"temperature": 0.5, "humidity": None}
FROST = {"reason": "below_limit", "feature": "temperature", "value": 0.5, "expected": 2}
STATUS = "motewise/farm/status"


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path) as started:
        yield started


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(broker, "FIRST_GAP_S", 0.02)
    monkeypatch.setattr(broker, "LONGEST_GAP_S", 0.02)


def write_fleet(*names, more=""):
    motes = "".join(f'[motes.{name}]\nchip = "{CHIPS[name]}"\n' for name in names)
    Path("fleet.toml").write_text(FLEET + motes + more)


def outlet(url, fleet="farm", is_listed=False):
    return Broker(address.parse(url, Path(), "it"), fleet, is_listed)


def pictured(*motes):
    """Of (id, name, values), where the last is None for a mote that has not been heard."""
    site = Site(0)
    site.moment = Moment(1e9)
    site.give_names({mote: name for mote, name, _ in motes}, 0)
    for mote, _, values in motes:
        if values:
            site.hear("tty", *lines.parse(reading_line(mote, 1, values=values).strip()), "1", 1)
    return picture.take(site, 1)


def configs(heard, mote):
    topics = [topic for topic in heard.held if topic.endswith("/config") and f"/{mote}_" in topic]
    return {topic.split("/")[-2].partition("_")[2]: heard.json(topic) for topic in topics}


def shown(heard, config):
    """What Home Assistant makes of an entity's state."""
    jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
    state = heard.json(config["state_topic"])
    return jinja.from_string(config["value_template"]).render(value_json=state)


def test_a_fleet_is_discovered_shown_and_commanded_and_a_killed_monitor_is_offline(
    run, wire, mosquitto
):
    write_fleet("shed", "pond", more=f'[monitor]\nmqtt = "{mosquitto.url}"\n')
    port = wire("tty")
    with Subscriber(mosquitto) as heard:
        heard.publish("motewise/farm/shed/command", "accept", retain=True)
        with running("monitor", "--port", "tty") as monitor:
            port.greet(A, "shed")
            port.send(reading_line(A, 1, values=VALUES, alarm=1, causes=[FROST]))
            port.send(status_line(A, B, 1, values=VALUES, battery_mv=3700))
            wait_for(lambda: heard.json("motewise/farm/pond/state").get("link") == 90)
            wait_for(lambda: heard.json("motewise/farm/shed/state").get("alarm") and heard.events())
            wait_for(lambda: heard.held.get("motewise/farm/shed/availability") == "online")
            assert heard.held[STATUS] == "online"
            assert heard.json("motewise/farm/pond/state")["stale"] == []
            assert [(e["event"], e["mote"]) for e in heard.events()] == [("alarm", "shed")]

            wait_for(lambda: len(configs(heard, A)) == len(configs(heard, B)) == 10)
            shed, pond = configs(heard, A), configs(heard, B)
            assert {key: shown(heard, c) for key, c in shed.items() if "state_topic" in c} == {
                "value_temperature": "0.5",
                "value_humidity": "None",
                "problem": "ON",
                "reason": "temperature 0.5 °C is below its limit of 2",
                "heard": "ON",
                "link": "None",
                "battery": "None",
            }
            assert [shown(heard, pond[key]) for key in ("problem", "battery")] == ["OFF", "3700"]
            kinds = [pond[f"value_{feature}"] for feature in VALUES]
            assert [(c["device_class"], c["unit_of_measurement"]) for c in kinds] == [
                ("temperature", "°C"),
                ("humidity", "%"),
            ]

            heard.publish("motewise/farm/pond/command", "accept", retain=True)
            for wrong in "relearn", "snooze 8d", "identify\n#relearn":
                heard.publish("motewise/farm/pond/command", wrong)
            for button in "identify", "accept", "snooze":
                heard.publish(pond[button]["command_topic"], pond[button]["payload_press"])
            wait_for(lambda: query("fleet.db", "SELECT 1 FROM orders WHERE command LIKE 'sn%'"))
            orders = query("fleet.db", "SELECT command, mote FROM orders")
            assert orders == [("identify", B), ("accept", B), ("snooze 7200", B)]
            port.expect(f"#snooze {B}")

            write_fleet("shed")
            wait_for(lambda: not configs(heard, B) and "motewise/farm/pond/state" not in heard.held)
            monitor.kill()
            wait_for(lambda: heard.held[STATUS] == "offline")
    assert len(configs(heard, A)) == 10


def test_events_wait_for_a_broker_that_is_down(monitor, event, tmp_path):
    told = [event(detail=str(number)) for number in range(300)]
    with Mosquitto(tmp_path, persistent=True) as mosquitto, Subscriber(mosquitto) as heard:
        with monitor(outlet(mosquitto.url)) as tell:
            tell(told[0])
            wait_for(heard.events)
            mosquitto.stop()
            tell(*told[1:150])
        with monitor(outlet(mosquitto.url)) as tell:
            tell(*told[150:])
            mosquitto.start()
            wait_for(lambda: told[-1] in heard.events())
        assert list({each["event_id"]: each for each in heard.events()}.values()) == told
        wait_for(lambda: heard.held[STATUS] == "offline")


def test_all_is_told_again_to_a_broker_or_a_home_assistant_that_restarts(monitor, mosquitto):
    with monitor(mqtt := outlet(mosquitto.url)):
        mqtt.show(pictured((A, "shed", VALUES)))
        with Subscriber(mosquitto) as before:
            wait_for(lambda: len(before.held) == 18)
        mosquitto.stop()
        mosquitto.start()
        with Subscriber(mosquitto) as heard:
            wait_for(lambda: heard.held == before.held)
            heard.messages.clear()
            heard.publish("homeassistant/status", "online")
            wait_for(lambda: dict(heard.messages).keys() >= before.held.keys() - {STATUS})
            heard.publish(STATUS, "offline", retain=True)  # a late will
            wait_for(lambda: (STATUS, "online") in heard.messages)


def test_a_new_monitor_removes_only_what_the_fleet_has_lost(monitor, mosquitto):
    def watch(motes, until, **options):
        with monitor(mqtt := outlet(mosquitto.url, **options)):
            mqtt.show(pictured(*motes))
            wait_for(until)
        wait_for(lambda: heard.held[STATUS] == "offline")

    def names():
        return {topic.split("/")[2] for topic in heard.held if topic.endswith("/availability")}

    with Subscriber(mosquitto) as heard:
        heard.publish(other := "homeassistant/sensor/motewise_barn/aaaaaaaa_x/config", "{}", True)
        motes = (A, "shed", VALUES), (B, "pond", VALUES)
        watch(motes, lambda: len(configs(heard, B)) == len(configs(heard, A)) == 10)
        # With no list, a mote that is yet to be heard may well be there.
        watch([], lambda: heard.held["motewise/farm/pond/availability"] == "offline")
        assert len(configs(heard, B)) == 10
        # B has gone, and A has its name, but has not been heard.
        watch([(A, "pond", None)], lambda: not configs(heard, B), is_listed=True)
        assert len(configs(heard, A)) == 10 and heard.json("motewise/farm/pond/state")["id"] == A
        motes = [(A, "pond", {"temperature": 3})]
        watch(motes, lambda: len(configs(heard, A)) == 9 and names() == {"pond"})
    assert other in heard.held and "motewise/farm/shed/state" not in heard.held


def test_any_names_are_safe_in_topics_and_templates(monitor, mosquitto):
    names = ["a/b", "a+b", "a#b", "$SYS", "\x00\uffff", "süd", "twin", "twin", "x" * 200]
    features = ["a b", "a/b", "') }}{{ 7 * 7 }}", "\\", "items", "温度", ""]
    values = {feature: number + 0.5 for number, feature in enumerate(features)}
    motes = [(f"{number:08x}", name, values) for number, name in enumerate(names)]
    with Subscriber(mosquitto) as heard, monitor(mqtt := outlet(mosquitto.url, "my #1/farm")):
        mqtt.show(pictured(*motes))
        wait_for(lambda: all(len(configs(heard, mote)) == 15 for mote, _, _ in motes))
    for topic in heard.held:
        discovered = r"homeassistant/\w+/[\w-]+/[\w-]+/config"
        assert re.fullmatch(discovered, topic, re.A) or re.fullmatch(r"motewise(/[\w.-]+)+", topic)
    for mote, name, _ in motes:
        sensors = [c for key, c in configs(heard, mote).items() if key.startswith("value_")]
        assert sorted(float(shown(heard, each)) for each in sensors) == list(values.values())
        assert heard.json(sensors[0]["state_topic"])["id"] == mote
        assert sensors[0]["device"]["name"] == name
    assert any(topic.endswith("/süd/state") for topic in heard.held)


def guarded(folder, password):
    """A broker with TLS, and the user `me`."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day = datetime.timedelta(1)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = serialization.Encoding.PEM
    signed = draft.add_extension(loopback, False).sign(key, hashes.SHA256())
    Path("cert.pem").write_bytes(signed.public_bytes(pem))
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    Path("key.pem").write_bytes(key.private_bytes(pem, *plain))
    mosquitto = Mosquitto(folder, "certfile cert.pem", "keyfile key.pem", "password_file passwords")
    program = mosquitto.prefix / "bin" / "mosquitto_passwd"
    subprocess.run([program, "-c", "-b", "passwords", "me", password], check=True)
    return mosquitto


def test_tls_and_a_password_from_fleet_key_which_is_shown_nowhere(run, wire, tmp_path):
    password = "hunter2/@#%41 é"
    mosquitto = guarded(tmp_path, password)
    write_fleet()
    secrets = f'version = 2\nkey = "{"0" * 32}"\n[secrets]\nword = {json.dumps(password)}\n'
    Path("fleet.key").write_text(secrets)
    url, port = f"mqtts://me:{{word}}@127.0.0.1:{mosquitto.port}?ca=cert.pem", wire("tty")
    with mosquitto, Subscriber(mosquitto, ("me", password), "cert.pem") as heard:
        with running("monitor", "--port", "tty", "--mqtt", url, stdout=subprocess.PIPE) as monitor:
            port.greet(A)
            port.send(reading_line(A, 1, alarm=1))
            wait_for(heard.events)
        wait_for(lambda: heard.held[STATUS] == "offline")
    assert monitor.returncode == 0
    assert "hunter2" not in str(monitor.said) and b"hunter2" not in Path("fleet.db").read_bytes()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mqtts://me:hunter2@127.0.0.1:{}", "its certificate is not trusted"),
        ("mqtts://me:hunter2@localhost:{}?ca=cert.pem", "its certificate is not trusted"),
        ("mqtts://me:hunter3@127.0.0.1:{}?ca=cert.pem", "refuses the connection: Not authorized"),
        ("mqtt://me:hunter2@127.0.0.1:{}", "is TLS as the broker wants it?"),
    ],
)
def test_a_refusal_is_said_once_and_leaks_no_socket(monitor, tmp_path, url, cause):
    with (
        guarded(tmp_path, "hunter2") as mosquitto,
        monitor(mqtt := outlet(url.format(mosquitto.port))),
    ):
        wait_for(lambda: mqtt.remarks)
        before = psutil.Process().num_fds()
        wait_for(lambda: Path("mosquitto.log").read_text().count("\n") > 50)
        assert psutil.Process().num_fds() < before + 12
    assert len(mqtt.remarks) == 1 and cause in mqtt.remarks[0] and "hunter" not in mqtt.remarks[0]


def test_an_event_that_the_brokers_rules_refuse_is_not_taken_for_sent(monitor, event, tmp_path):
    Path("rules").write_text("topic motewise/farm/status\n")
    with (
        Mosquitto(tmp_path, "allow_anonymous true", "acl_file rules") as mosquitto,
        monitor(mqtt := outlet(mosquitto.url)) as tell,
    ):
        tell(event())
        wait_for(lambda: any("refuses motewise/farm/events" in said for said in [*mqtt.remarks]))
    assert "1 event left for the next run" in mqtt.remarks[-1]


def test_a_broker_that_speaks_only_mqtt_3_is_served_too(monitor, event, mosquitto):
    def relay(client):
        if b"MQTT\x05" in (hello := client.recv(4096)):
            client.sendall(b"\x20\x02\x00\x01")  # CONNACK: unacceptable protocol version
            return
        with socket.create_connection(("127.0.0.1", mosquitto.port)) as server:
            server.sendall(hello)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(4096):
                (server if source is client else client).sendall(data)

    with Server(relay) as old, Subscriber(mosquitto) as heard:
        heard.publish("motewise/farm/shed/command", "accept", retain=True)
        with monitor(mqtt := outlet(old.url.replace("socket", "mqtt"))) as tell:
            mqtt.show(pictured((A, "shed", VALUES)))
            tell(alarm := event())
            wait_for(lambda: heard.events() == [alarm] and configs(heard, A))
            heard.publish("motewise/farm/shed/command", "identify")
            assert list(wait_for(lambda: mqtt.orders)) == [("identify", A)]


@pytest.mark.parametrize(
    "url",
    [
        "",
        "127.0.0.1:1883",
        "http://me:hunter2@127.0.0.1",
        "mqtt://me:hunter2@",
        "mqtt://me:hunter2/x@127.0.0.1",
        "mqtt://me:hunter2@127.0.0.1:99999",
        "mqtt://me:hunter2@127.0.0.1/topic",
        "mqtt://me:hunter2@127.0.0.1?ca=tty",
        "mqtts://me:hunter2@127.0.0.1?ca=none.pem",
        "mqtts://me:hunter2@127.0.0.1?ca=fleet.toml",
        "mqtt://me:{hunter}@127.0.0.1",
    ],
)
def test_a_bad_url_is_refused_and_not_quoted(run, url):
    write_fleet()
    result = run("monitor", "--mqtt", url, "--db", ".")  # with no log, nothing could be sent
    assert result.status == 2 and re.search("--mqtt|fleet.key", result.cause)
    assert "hunter2" not in str(result)
