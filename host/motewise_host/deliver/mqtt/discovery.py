"""What Home Assistant is told, so that it makes a device of each mote and one of the fleet."""

import json
from collections.abc import Iterator
from typing import Any

from motewise import VERSION
from motewise_host.deliver.mqtt.topics import Topics, slug
from motewise_host.monitor.events import KINDS

Entity = tuple[str, str, dict[str, Any]]  # its component, its key in the device, its settings

_CLASSES = {"°C": "temperature", "hPa": "atmospheric_pressure", "lx": "illuminance"}
_CLASSES |= {"ppm": "carbon_dioxide", "V": "voltage"}
_MEASURED = {"state_class": "measurement"}
_DIAGNOSTIC = {"entity_category": "diagnostic"}
_BUTTONS = {
    "identify": {"name": "Identify", "device_class": "identify"},
    "accept": {"name": "Accept as normal", "icon": "mdi:check"},
    "snooze": {"name": "Snooze 2 hours", "icon": "mdi:bell-sleep", "payload_press": "snooze 2h"},
}


def of_fleet(topics: Topics) -> dict[str, str]:
    """Payloads by topic."""
    online = {"availability_topic": topics.status}
    state = online | {"state_topic": topics.state, "json_attributes_topic": topics.state}
    # The event's own keys become the entity's attributes.
    typed = "{{ dict(value_json, event_type=value_json.event) | tojson }}"
    events = {"state_topic": topics.events, "event_types": KINDS, "value_template": typed}
    monitor = {"state_topic": topics.status, "payload_on": "online", "payload_off": "offline"}
    entities: list[Entity] = [
        ("binary_sensor", "monitor", {"name": "Monitor", "device_class": "running"} | monitor),
        ("binary_sensor", "blind", _flag("Blind", "problem", "blind") | state),
        ("binary_sensor", "site", _flag("Site change", None, "site_events") | state),
        ("event", "events", {"name": "Event"} | events),
    ]
    device = {"identifiers": [topics.node], "name": topics.fleet, "model": "Fleet"}
    return _configs(topics, "fleet", device, entities)


def of_mote(topics: Topics, level: str, mote: dict[str, Any]) -> dict[str, str]:
    """`mote` is as in a picture, and `level` its name in topics."""
    device = {"identifiers": [f"{topics.node}_{mote['id']}"], "name": mote["name"]}
    device |= {"model": "Mote", "serial_number": mote["id"], "via_device": topics.node}
    return _configs(topics, mote["id"], device, list(_entities(topics, level, mote)))


def _entities(topics: Topics, level: str, mote: dict[str, Any]) -> Iterator[Entity]:
    state = topics.of(level, "state")
    watched = {"state_topic": state, "availability_topic": topics.status}
    both = [{"topic": topics.status}, {"topic": topics.of(level, "availability")}]
    fresh = {"state_topic": state, "availability": both, "availability_mode": "all"}

    for feature in mote["values"] or mote["units"]:
        yield "sensor", f"value_{slug(feature)}", _feature(feature, mote["units"]) | fresh

    why = "{{ {'reason': value_json.reason, 'detail': value_json.detail,"
    why += " 'causes': value_json.causes} | tojson }}"
    attributes = {"json_attributes_topic": state, "json_attributes_template": why}
    yield "binary_sensor", "problem", _flag("Problem", "problem", "alarm") | fresh | attributes
    words = "{{ (value_json.detail or 'OK')[:255] }}"  # a longer state is refused
    yield "sensor", "reason", {"name": "Reason", "value_template": words} | fresh
    heard = _flag("Heard", "connectivity", "available") | _DIAGNOSTIC
    yield "binary_sensor", "heard", heard | watched
    yield "sensor", "link", _number("Link", "link", "%") | _DIAGNOSTIC | fresh
    battery = _number("Battery", "battery_mv", "mV") | {"device_class": "voltage"}
    yield "sensor", "battery", battery | _DIAGNOSTIC | fresh

    press = {"command_topic": topics.of(level, "command"), "availability_topic": topics.status}
    for order, button in _BUTTONS.items():
        yield "button", order, {"payload_press": order} | button | press


def _feature(name: str, units: dict[str, str]) -> dict[str, Any]:
    # Each character is escaped, so that no name can become part of the template's code.
    quoted = "".join(c if c.isalnum() or c == "_" else f"\\U{ord(c):08x}" for c in name)
    title = "CO2" if name == "co2" else (name[:1].upper() + name[1:]).replace("_", " ")
    settings: dict[str, Any] = {"name": title or "Value"} | _MEASURED
    settings["value_template"] = f"{{{{ (value_json['values'] or dict()).get('{quoted}') }}}}"
    if unit := units.get(name):
        settings["unit_of_measurement"] = unit
        share = "moisture" if "soil" in name or "moist" in name else "humidity"
        settings["device_class"] = share if unit == "%" else _CLASSES.get(unit)
    return settings


def _number(name: str, key: str, unit: str) -> dict[str, Any]:
    value = f"{{{{ value_json.{key} }}}}"
    return {"name": name, "value_template": value, "unit_of_measurement": unit} | _MEASURED


def _flag(name: str, device_class: str | None, key: str) -> dict[str, Any]:
    value = f"{{{{ 'ON' if value_json.{key} else 'OFF' }}}}"
    return {"name": name, "value_template": value, "device_class": device_class}


def _configs(
    topics: Topics, owner: str, device: dict[str, Any], entities: list[Entity]
) -> dict[str, str]:
    shared = {"device": device | {"manufacturer": "motewise"}}
    shared["origin"] = {"name": "motewise", "sw_version": VERSION}
    return {
        topics.config(component, f"{owner}_{key}"): json.dumps(
            settings | shared | {"unique_id": f"{topics.node}_{owner}_{key}"}
        )
        for component, key, settings in entities
    }
