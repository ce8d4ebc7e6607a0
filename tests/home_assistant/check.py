"""`make test-home-assistant`: the real one discovers a fleet, with no warning.

It is installed from PyPI into a Python from conda-forge, which takes some minutes and 1.2 GB.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir, contextmanager
from pathlib import Path

from brokers import Mosquitto, Subscriber
from motewise.device.identity import mote_id
from motewise_sim.unix_port import from_conda_forge
from virtual_fleet import Wire, line, reading_line, running, status_line, wait_for

VERSION = "2026.12.4"
IMPORTED_BY_MQTT = ("mqtt", "hassio", "camera", "stream", "infrared")
OF_THE_OUTAGE = "Error returned from MQTT server: The connection was lost."
INSIDE = Path(__file__).resolve().with_name("inside.py")
CHIPS = {"shed": "01" * 8, "pond": "02" * 8, "unheard": "03" * 8}
SHED, POND, _ = (mote_id(bytes.fromhex(chip)).hex() for chip in CHIPS.values())
FLEET = """name = "farm"
board = "esp32"
sensors = [{ kind = "bme280" }]
[features]
temperature = { low = -40, high = 85 }
humidity = { low = 0, high = 100 }
pressure = { low = 300, high = 1100 }
co2 = { low = 0, high = 5000 }
light = { low = 0, high = 2000 }
soil = { low = 0, high = 100 }
voltage = { low = 0, high = 3.3 }
[groups.beds]
sensors = [{ kind = "scd4x" }, { kind = "bh1750" }, { kind = "soil" }, { kind = "adc" }]
"""
AIR = {"temperature": 0.5, "humidity": None, "pressure": 1013.2}
BED = {"co2": 620, "temperature": 18, "humidity": 80, "light": 90, "soil": 41, "voltage": 1.5}
FROST = {"reason": "below_limit", "feature": "temperature", "value": 0.5, "expected": 2}


def installed():
    prefix = from_conda_forge("Python", "3.14")
    python = prefix / "bin" / "python"
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", python]
    subprocess.run([*install, f"homeassistant=={VERSION}"], check=True)
    components = prefix / "lib/python3.14/site-packages/homeassistant/components"
    manifests = (
        json.loads((components / name / "manifest.json").read_text()) for name in IMPORTED_BY_MQTT
    )
    needed = [requirement for each in manifests for requirement in each["requirements"]]
    subprocess.run([*install, *needed], check=True)
    return python


class HomeAssistant:
    def __init__(self, process):
        self._process = process

    def ask(self, *call):
        print(json.dumps(call), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def shows(self, expected):
        """Waits for these states; None is no such entity."""

        def found():
            states = self.ask()["states"]
            return {entity: states.get(entity, {}).get("state") for entity in expected}

        try:
            wait_for(lambda: found() == expected)
        except AssertionError:
            raise AssertionError(f"{found()} is not {expected}; all is {self.ask()}") from None
        return self.ask()["states"]


@contextmanager
def home_assistant(python, broker):
    command = [python, INSIDE, Path("config").resolve(), str(broker.port)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        yield HomeAssistant(process)


def write_fleet(*names):
    motes = "".join(f'[motes.{name}]\nchip = "{CHIPS[name]}"\n' for name in names)
    Path("fleet.toml").write_text(FLEET + motes.replace("pond]", 'pond]\ngroup = "beds"'))


def stay_heard(port):
    while True:
        port.send(line("memory", SHED, free=1))
        time.sleep(2)


def discover(hass, port):
    port.send(reading_line(SHED, 1, values=AIR))
    port.send(status_line(SHED, POND, 1, values=BED, battery_mv=3700))
    port.send(status_line(SHED, "cccccccc", 1, values={"') }} é/#": 7}))
    states = hass.shows(
        {
            "binary_sensor.farm_monitor": "on",
            "binary_sensor.farm_blind": "off",
            "binary_sensor.shed_problem": "off",
            "binary_sensor.shed_heard": "on",
            "sensor.shed_temperature": "0.5",
            "sensor.shed_humidity": "unknown",
            "sensor.shed_reason": "OK",
            "sensor.pond_battery": "3700",
            "sensor.pond_link": "90",
            "sensor.pond_soil": "41.0",
            "sensor.cccccccc_e": "7.0",
            "sensor.unheard_temperature": "unavailable",
            "binary_sensor.unheard_heard": "off",
        }
    )
    classes = [states[f"sensor.pond_{feature}"]["device_class"] for feature in BED]
    assert classes == [
        "carbon_dioxide",
        "temperature",
        "humidity",
        "illuminance",
        "moisture",
        "voltage",
    ]
    assert set(hass.ask()["devices"].values()) == {"farm", "cccccccc", *CHIPS}
    print(f"{len(states)} entities")


def alarm_and_answer(hass, port):
    port.send(reading_line(SHED, 2, values=AIR, alarm=1, causes=[FROST]))
    words = "temperature 0.5 °C is below its limit of 2"
    states = hass.shows({"binary_sensor.shed_problem": "on", "sensor.shed_reason": words})
    assert states["binary_sensor.shed_problem"]["reason"] == "below_limit"
    wait_for(lambda: hass.ask()["states"]["event.farm_event"].get("detail") == words)
    for button in "identify", "accept_as_normal", "snooze_2_hours":
        hass.ask("button", "press", {"entity_id": f"button.pond_{button}"})
        port.expect(f"#{button.partition('_')[0]} {POND}")


def main(python):
    Path("config").mkdir()
    Path("config/configuration.yaml").touch()
    write_fleet(*CHIPS)
    port = Wire(Path("tty"))
    with (
        Mosquitto(Path.cwd()) as broker,
        running("monitor", "--port", "tty", "--mqtt", broker.url) as monitor,
    ):
        port.greet(SHED, "shed")
        threading.Thread(target=stay_heard, args=(port,), daemon=True).start()
        with home_assistant(python, broker) as hass:
            hass.shows({"binary_sensor.farm_monitor": "on"})
            discover(hass, port)
            alarm_and_answer(hass, port)
            write_fleet("shed", "pond")
            hass.shows({"sensor.unheard_temperature": None, "button.unheard_identify": None})
            assert hass.ask()["complaints"] == [], hass.ask()["complaints"]
        print("Discovered, alarmed, commanded, and lost a mote")

        with Subscriber(broker) as heard, home_assistant(python, broker) as hass:
            wait_for(lambda: heard.held.get("homeassistant/status") == "online")
            hass.shows({"binary_sensor.shed_problem": "on", "sensor.pond_link": "90"})
            assert hass.ask()["complaints"] == [], hass.ask()["complaints"]
            print("Outlasted a restart of Home Assistant")

            broker.stop()
            hass.shows({"sensor.pond_link": "unavailable"})
            port.send(status_line(SHED, POND, 2, values=BED, link=55))
            broker.start()
            hass.shows({"binary_sensor.shed_problem": "on", "sensor.pond_link": "55"})
            print("Outlasted a restart of the broker")

            monitor.kill()
            hass.shows({"binary_sensor.farm_monitor": "off", "sensor.pond_link": "unavailable"})
            assert hass.ask()["complaints"] == [OF_THE_OUTAGE], hass.ask()["complaints"]
    print(f"Home Assistant {VERSION} had no warning about the fleet.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        its_python = installed().resolve()
        with chdir(scratch):
            main(its_python)
