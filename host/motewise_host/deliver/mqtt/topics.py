"""A fleet's topics, and names made fit for them."""

import re
import zlib

from motewise_host.config.schema import MOTE_NAME

DISCOVERY = "homeassistant"
HOME_ASSISTANT_STATUS = f"{DISCOVERY}/status"


def level(name: str) -> str:
    """A name that fleet.toml would take stays as it is."""
    return name if re.fullmatch(MOTE_NAME, name) else _tamed(name, r"[^\w.-]")


def slug(name: str) -> str:
    """For Home Assistant's ids, which take less than a topic does."""
    return name if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) else _tamed(name, r"[^A-Za-z0-9_-]")


def _tamed(name: str, unfit: str) -> str:
    """The checksum keeps apart names that differ only in what is replaced."""
    return f"{re.sub(unfit, '_', name)[:64]}-{zlib.crc32(name.encode(errors='replace')):08x}"


class Topics:
    def __init__(self, fleet: str) -> None:
        self.fleet = fleet
        self.node = f"motewise_{slug(fleet)}"
        self.root = f"motewise/{level(fleet)}"
        self.status = f"{self.root}/status"
        self.events = f"{self.root}/events"
        self.state = f"{self.root}/state"

    def of(self, mote_level: str, leaf: str) -> str:
        return f"{self.root}/{mote_level}/{leaf}"

    def config(self, component: str, entity: str) -> str:
        return f"{DISCOVERY}/{component}/{self.node}/{entity}/config"
