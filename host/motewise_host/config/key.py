"""The fleet's secrets, in a file that only its owner can read. No message quotes that file."""

import os
import re
import secrets
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import tomlkit

from motewise_host.text import terminal, writing
from motewise_sim.errors import InputError

KEY_VERSION = 1
KEY_BYTES = 16

_NEW_FILE = f"""\
# Whoever has this file can read the fleet's frames and forge them. Back it up; never commit it.
version = {KEY_VERSION}
key = ""
# wifi_password = "for udp links"
"""


@dataclass(frozen=True)
class Secrets:
    key: str = field(repr=False)
    wifi_password: str | None = field(default=None, repr=False)


def fresh_key() -> str:
    return secrets.token_hex(KEY_BYTES)


def read(path: Path) -> Secrets:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(
            f"there is no key file {path}; restore it, or make a new key with `motewise rekey`"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{path}: is not valid TOML") from None
    if document.get("version") != KEY_VERSION:
        raise InputError(f"{path}: version: must be {KEY_VERSION}")
    key, password = document.get("key"), document.get("wifi_password")
    if not isinstance(key, str) or not re.fullmatch(f"[0-9a-fA-F]{{{2 * KEY_BYTES}}}", key):
        raise InputError(f"{path}: key: must be {2 * KEY_BYTES} hex digits in quotes")
    if not isinstance(password, str | None):
        raise InputError(f"{path}: wifi_password: must be text in quotes")
    if os.name == "posix" and path.stat().st_mode & 0o077:
        terminal.note(f"Others can read the key; run `chmod 600 {path}`.")
    return Secrets(key.lower(), password)


def write(path: Path, key: str) -> None:
    """Set the key, and keep whatever else the file holds."""
    text = path.read_text(encoding="utf-8-sig") if path.exists() else _NEW_FILE
    document = tomlkit.parse(text)
    document["key"] = key
    # Private from its first moment: whoever opened it earlier could go on reading.
    mask = os.umask(0o077)
    try:
        if path.exists():
            path.chmod(0o600)
        with writing.output_file(path) as file:
            file.write(tomlkit.dumps(document))
    finally:
        os.umask(mask)
