"""Runs on Home Assistant's Python: its core and its MQTT integration, and nothing that looks
for devices or calls home. Each line of JSON on stdin is a service call, or empty; the answer to
each is what Home Assistant then holds."""

import asyncio
import json
import logging
import sys
from types import MappingProxyType

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.helpers import device_registry, entity_registry, issue_registry
from homeassistant.setup import async_setup_component


class Complaints(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self.said = []

    def emit(self, record):
        self.said.append(self.format(record))


def keep_to_loopback(event, arguments):
    address = arguments[1] if event in ("socket.bind", "socket.connect", "socket.sendto") else None
    is_source = (event, address) == ("socket.bind", ("", 0))  # as paho asks, before it connects
    if isinstance(address, tuple) and address[0] != "127.0.0.1" and not is_source:
        raise PermissionError(f"{address} is not loopback")


async def start(folder, port):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    # MQTT wants these only for its forms, and the server would probe the network.
    for unneeded in "http", "file_upload":
        hass.config.components.add(unneeded)
    for domain in "homeassistant", "mqtt":
        assert await async_setup_component(hass, domain, {})
    if not hass.config_entries.async_entries("mqtt"):
        entry = config_entries.ConfigEntry(
            domain="mqtt",
            title="broker",
            data={"broker": "127.0.0.1", "port": port, "protocol": "5"},
            options={},
            source="user",
            version=2,
            minor_version=1,
            unique_id=None,
            discovery_keys=MappingProxyType({}),
            subentries_data=None,
        )
        await hass.config_entries.async_add(entry)
    await hass.async_start()
    return hass


def holdings(hass, complaints):
    entities = entity_registry.async_get(hass).entities.values()
    devices = device_registry.async_get(hass)
    states = hass.states.async_all()
    return {
        "states": {each.entity_id: dict(each.attributes, state=each.state) for each in states},
        "devices": {each.entity_id: devices.async_get(each.device_id).name for each in entities},
        "complaints": complaints.said + list(map(str, issue_registry.async_get(hass).issues)),
    }


async def main(folder, port):
    logging.getLogger().addHandler(complaints := Complaints())
    hass = await start(folder, int(port))
    while line := await asyncio.to_thread(sys.stdin.readline):
        if call := json.loads(line):
            await hass.services.async_call(*call, blocking=True)
        print(json.dumps(holdings(hass, complaints), default=str), flush=True)
    await hass.async_stop()


sys.addaudithook(keep_to_loopback)
asyncio.run(main(*sys.argv[1:]))
