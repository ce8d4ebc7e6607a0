"""Destinations' URLs, in which `{NAME}` stands for a secret of fleet.key."""

import re
from urllib.parse import quote

from motewise_host.config import key
from motewise_host.config.fleet_file import Fleet
from motewise_sim.errors import InputError

PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
_BEFORE_HOST = re.compile(r"[^/?]*@")


def filled(url: str, fleet: Fleet | None, what: str) -> str:
    """`what` names the URL in errors, which never quote it."""

    def secret(place: re.Match[str]) -> str:
        if not fleet:
            raise InputError(f"{what}: {place[0]} needs a fleet.key; give --config fleet.toml")
        named = key.read(fleet.key_path).named
        if place[1] not in named:
            raise InputError(f"{what}: {fleet.key_path} has no {place[1]} under [secrets]")
        is_login = "://" in url[: place.start()] and _BEFORE_HOST.match(url, place.end())
        return quote(named[place[1]], safe="") if is_login else named[place[1]]

    return PLACEHOLDER.sub(secret, url)


def has_password(url: str) -> bool:
    """One that is written out."""
    return bool(re.search(rf"://[^/:@]*:(?!{PLACEHOLDER.pattern}@).+@", url))
