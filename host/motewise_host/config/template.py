"""The fleet.toml that `init` writes."""

from typing import Any

import tomlkit

from motewise.base.config import default_entries
from motewise_host.boards import Board, Sensor
from motewise_host.config.schema import FLEET_VERSION

# Virtual boards are for a first look, so they show a model within seconds.
HURRIED = {"interval": "250ms", "epoch": "5s", "round": "100ms", "report": "2s"}
USUAL = {"interval": "1m", "epoch": "10m", "round": "1s"}

_TEXT = """\
# One fleet of motes. `motewise check` checks this file and `motewise flash` puts it on boards;
# `sim` and `replay` take it with --config. After a change, flash every board again.
version = {version}
board = "{board}"
key_file = "fleet.key"

classes = 3              # the most kinds of reading that the site's model tells apart
entries = {entries}             # the size of each mote's summary of its own readings
# fleet_size = 30        # lets a mote tell that a model includes everyone
# mode = "gossip"        # or "alone" (no radio), or "pens" (density clusters)
# files = ["main.py"]    # your own files, copied to every board

{periods}

# A reading outside its range is out_of_range. Each range is cut into 16,383 steps.
# Add alarm_below or alarm_above to a feature for a fixed limit, such as frost.
[features]
{features}

[verdict]
persistence = 4          # unusual readings in a row that raise an alarm
{learning:24} # readings before a mote starts to judge

[[sensors]]
{sensor}

{links}\
{pins}
# `motewise flash` names each new board here. Rename them as you like, and add what differs:
#
# [motes.north-bench]
# chip = "e66138528347a52b"
# position = {{ x = 12.5, y = 3 }}
# calibration = {{ {first} = {{ offset = -0.4 }} }}
# pins = {{ alarm = 15 }}
# power = "battery"
# features.{first}.alarm_above = {high!r}
# group = "beds"
#
# A group has what several motes share, such as other sensors:
#
# [groups.beds]
# interval = "5m"
# sensors = [{{ kind = "ds18b20" }}]
"""

_HINTS = {
    "soil": "\n# These are the probe's volts in dry and in soaked soil. Measure yours.",
    "scd4x": "\n# self_calibration = false  # unless it is in air like outdoors' every week",
}

_PERIODS = {
    "interval": "between readings",
    "epoch": "between models",
    "round": "between tries on the radio",
    "report": "between lines on neighbours and memory",
}


def render(
    board: Board, sensor: Sensor, features: list[dict[str, Any]], renamed: list[str] | None
) -> str:
    periods = HURRIED if board.chip == "unix" else USUAL
    units = {output.name: output.unit for output in sensor.outputs}
    settings: dict[str, Any] = {"kind": sensor.kind} | sensor.usual
    if renamed:
        settings["features"] = renamed
    if sensor.kind == "function":
        settings["module"] = "my_sensor"
    text = _TEXT.format(
        version=FLEET_VERSION,
        board=board.name,
        entries=default_entries(len(features)),
        periods="\n".join(
            f"{_lines({key: value}):24} # {_PERIODS[key]}" for key, value in periods.items()
        ),
        features="\n".join(_feature(feature, units.get(feature["name"])) for feature in features),
        sensor=_lines(settings) + _HINTS.get(sensor.kind, ""),
        learning=_lines({"learning_readings": 24 if board.chip == "unix" else 288}),
        links="\n".join(f"[[links]]\n{_link(link)}\n" for link in board.default_links),
        pins=_pins(board, sensor),
        high=features[0]["high"],
        first=tomlkit.key(features[0]["name"]).as_string(),
    )
    if sensor.kind == "function":
        return text.replace('# files = ["main.py"]   ', 'files = ["my_sensor.py"]')
    return text


def sensor_module(features: list[dict[str, Any]]) -> str:
    names = ", ".join(ascii(feature["name"]) for feature in features)
    return f"""\
def read():
    # Return a number, or None if there is none, for each of: {names}
    return [None] * {len(features)}
"""


def _lines(table: dict[str, Any]) -> str:
    return tomlkit.dumps(table).strip()


def _feature(feature: dict[str, Any], unit: str | None) -> str:
    span = f"{{ low = {feature['low']!r}, high = {feature['high']!r} }}"
    return f"{tomlkit.key(feature['name']).as_string()} = {span}" + (f"  # {unit}" if unit else "")


def _link(link: dict[str, Any]) -> str:
    if link["kind"] == "udp":
        return _lines(link) + '\nssid = ""  # your network; its password goes in fleet.key'
    return _lines(link)


def _pins(board: Board, sensor: Sensor) -> str:
    if not board.pins:
        return ""
    used = {role: board.pins[role] for role in sensor.pins.values()}
    lines = ["[pins]", _lines(used), "# alarm = 15  # high while the mote's alarm is on", ""]
    return "\n".join(line for line in lines[:-1] if line) + "\n"
