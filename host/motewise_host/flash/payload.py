"""The files that one mote should have."""

import hashlib
import json
import re
import secrets
from pathlib import Path

from motewise_host.boards import Setup
from motewise_host.boards.bundle import GUARD
from motewise_host.boards.shipped import shipped
from motewise_host.config.fleet_file import Fleet
from motewise_host.config.key import Secrets
from motewise_host.config.mistakes import Mistake

CONFIG_FILE = "motewise.json"
SECRETS_FILE = "motewise.key"
INVENTORY_FILE = "motewise.own"
BOOT_FILE = "boot.py"
MAX_USER_FILE_BYTES = 1 << 20
MAX_PATH_BYTES = 200
_OWN_KEYS = ("name", "calibration", "position")  # of `device`; the rest is mostly shared


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def user_files(fleet: Fleet) -> dict[str, bytes]:
    """What `files` lists, by its path beside fleet.toml, which is also its path on a board."""
    files = {}
    with fleet.blamed():
        for name in fleet.file.files:
            path = Path(name)
            is_ours = path.as_posix().startswith(("motewise.", GUARD))
            if path.is_absolute() or ".." in path.parts or is_ours:
                raise Mistake("files", f"{name} must be a file of your own in the fleet's folder")
            if len(name.encode()) > MAX_PATH_BYTES:
                raise Mistake("files", f"a path can have up to {MAX_PATH_BYTES} bytes")
            try:
                if (fleet.path.parent / path).stat().st_size > MAX_USER_FILE_BYTES:
                    raise Mistake("files", f"{name} is over 1 MB, too much for a board")
                files[path.as_posix()] = (fleet.path.parent / path).read_bytes()
            except OSError as error:
                raise Mistake("files", f"cannot read {name}: {error.strerror}") from None
    return files


def program_files(given: dict[str, bytes]) -> dict[str, bytes]:
    """The user's files with a main.py, and last their inventory. boot.py goes by cable only."""
    files = {"main.py": shipped("firmware/main.py").read_bytes()} | given
    files.pop(BOOT_FILE, None)
    listed = {path: digest(files[path]) for path in sorted(files)}
    return files | {INVENTORY_FILE: _json({"version": 1, "files": listed})}


def config_parts(setup: Setup) -> tuple[bytes, bytes]:
    """motewise.json, cut where what motes may share ends."""
    core = dict(setup.settings)
    device = core.pop("device")
    shared = {key: value for key, value in device.items() if key not in _OWN_KEYS}
    start = _json(core | {"device": shared}).removesuffix(b"}}")
    return start, _json(core | {"device": shared | device})[len(start) :]


def shared_secrets(setup: Setup, keys: Secrets) -> dict[str, str]:
    links = setup.settings["device"]["links"]
    if keys.wifi_password is not None and any(link["kind"] == "udp" for link in links):
        return {"key": keys.key, "wifi_password": keys.wifi_password}
    return {"key": keys.key}


def settings_files(
    setup: Setup, keys: Secrets, old_seed: object, chip: str = "", counter: object = None
) -> dict[str, bytes]:
    """A board keeps its seed, so that a second flash finds nothing to change, and its counter."""
    keep = isinstance(old_seed, str) and re.fullmatch("[0-9a-f]{64}", old_seed)
    private = {"version": 1, "seed": old_seed if keep else secrets.token_hex(32)}
    private |= shared_secrets(setup, keys)
    if secret := chip and keys.of_board(chip):
        private |= {"secret": secret, "counter": counter if isinstance(counter, int) else 0}
    return {CONFIG_FILE: b"".join(config_parts(setup)), SECRETS_FILE: _json(private)}


def _json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
