"""The fleet's secrets, in a file that only its owner can read. No message quotes that file.

Boards get `key`, and `wifi_password` if they need it. The rest never leaves this machine.
"""

import os
import re
import secrets
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zlib import crc32

import tomlkit

from motewise_host.text import terminal, writing
from motewise_sim.errors import InputError

KEY_VERSION = 2  # version 1 has no `owner`
KEY_BYTES = 16
OWNER_BYTES = 32

_NEW_FILE = f"""\
# Whoever has this file can read the fleet's frames, forge them, and update its boards.
# Back it up; never commit it.
version = {KEY_VERSION}
key = ""
owner = ""
# wifi_password = "for udp links"
"""


@dataclass(frozen=True)
class Secrets:
    key: str = field(repr=False)
    wifi_password: str | None = field(default=None, repr=False)
    owner: str | None = field(default=None, repr=False)  # each board's own secret follows from it
    revoked: tuple[str, ...] = ()  # a chip id for each time that a board was left out
    former: tuple[int, ...] = ()  # the mark of each key that the file has had before
    named: Mapping[str, str] = field(default_factory=dict, repr=False)  # the table [secrets]

    def of_board(self, chip: str) -> str | None:
        """What only that board and the owner have. One that was left out gets another by cable."""
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        if not self.owner:
            return None
        purpose = f"motewise update {chip.lower()} {self.revoked.count(chip.lower())}"
        derivation = HKDF(SHA256(), KEY_BYTES, salt=None, info=purpose.encode())
        return derivation.derive(bytes.fromhex(self.owner)).hex()


def mark(secret: str) -> int:
    """As a mote reports it."""
    return crc32(secret.encode())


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
    try:
        found = _checked(document)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if os.name == "posix" and path.stat().st_mode & 0o077:
        terminal.note(f"Others can read the key; run `chmod 600 {path}`.")
    return found


def _checked(document: dict[str, Any]) -> Secrets:
    if document.get("version") not in (1, KEY_VERSION):
        raise ValueError(f"version: must be 1 or {KEY_VERSION}")
    password = document.get("wifi_password")
    revoked, named = document.get("revoked", []), document.get("secrets", {})
    if not isinstance(password, str | None):
        raise ValueError("wifi_password: must be text in quotes")
    if not isinstance(revoked, list) or not all(isinstance(chip, str) for chip in revoked):
        raise ValueError("revoked: must be a list of chip ids")
    former = document.get("former", [])
    if not isinstance(former, list) or not all(isinstance(each, int) for each in former):
        raise ValueError("former: must be a list of numbers")
    if not isinstance(named, dict) or not all(isinstance(text, str) for text in named.values()):
        raise ValueError('secrets: must be a table of NAME = "text"')
    if "wifi_password" in named:
        raise ValueError("wifi_password: must stand above [secrets]")
    return Secrets(
        _hex(document, "key", KEY_BYTES),
        password,
        _hex(document, "owner", OWNER_BYTES) if "owner" in document else None,
        tuple(revoked),
        tuple(former),
        named,
    )


def _hex(document: dict[str, Any], name: str, size: int) -> str:
    text = document.get(name)
    if not isinstance(text, str) or not re.fullmatch(f"[0-9a-fA-F]{{{2 * size}}}", text):
        raise ValueError(f"{name}: must be {2 * size} hex digits in quotes")
    return text.lower()


def write(path: Path, key: str, revoked: Sequence[str] = ()) -> None:
    """Set the key, add to `former` and `revoked`, see to an `owner`, and keep the rest."""
    text = path.read_text(encoding="utf-8-sig") if path.exists() else _NEW_FILE
    document = tomlkit.parse(text)
    if (old := document["key"].lower()) not in ("", key):
        document["former"] = [*document.get("former", ()), mark(old)]
    document["version"], document["key"] = KEY_VERSION, key
    document["owner"] = document.get("owner") or secrets.token_hex(OWNER_BYTES)
    if revoked:
        document["revoked"] = [*document.get("revoked", ()), *(chip.lower() for chip in revoked)]
    # Private from its first moment: whoever opened it earlier could go on reading.
    mask = os.umask(0o077)
    try:
        if path.exists():
            path.chmod(0o600)
        with writing.output_file(path) as file:
            file.write(tomlkit.dumps(document))
    finally:
        os.umask(mask)
