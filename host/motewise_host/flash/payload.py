"""The files that one mote should have."""

import json
import re
import secrets
from pathlib import Path

from motewise_host.boards import Setup
from motewise_host.config.fleet_file import Fleet
from motewise_host.config.key import Secrets
from motewise_host.config.mistakes import Mistake

CONFIG_FILE = "motewise.json"
SECRETS_FILE = "motewise.key"
MAX_USER_FILE_BYTES = 1 << 20


def user_files(fleet: Fleet) -> dict[str, bytes]:
    """What `files` lists, by its path beside fleet.toml, which is also its path on a board."""
    files = {}
    with fleet.blamed():
        for name in fleet.file.files:
            path = Path(name)
            if path.is_absolute() or ".." in path.parts or name.startswith("motewise."):
                raise Mistake("files", f"{name} must be a file of your own in the fleet's folder")
            try:
                if (fleet.path.parent / path).stat().st_size > MAX_USER_FILE_BYTES:
                    raise Mistake("files", f"{name} is over 1 MB, too much for a board")
                files[path.as_posix()] = (fleet.path.parent / path).read_bytes()
            except OSError as error:
                raise Mistake("files", f"cannot read {name}: {error.strerror}") from None
    return files


def settings_files(setup: Setup, keys: Secrets, old_seed: object) -> dict[str, bytes]:
    """A board keeps its seed, so that a second flash finds nothing to change."""
    keep = isinstance(old_seed, str) and re.fullmatch("[0-9a-f]{64}", old_seed)
    private = {"version": 1, "key": keys.key, "seed": old_seed if keep else secrets.token_hex(32)}
    if keys.wifi_password and any(
        link["kind"] == "udp" for link in setup.settings["device"]["links"]
    ):
        private["wifi_password"] = keys.wifi_password
    return {CONFIG_FILE: _json(setup.settings), SECRETS_FILE: _json(private)}


def _json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
