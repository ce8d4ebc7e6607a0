"""What each mote should come to hold, and the update that takes it there from what it reports."""

import hashlib
import json
import re
from collections.abc import Collection
from functools import cache
from zlib import crc32

from motewise.base.config import Config
from motewise.device.update.messages import air_mark, features_mark, file_mark
from motewise.wire.frames import WIRE_VERSION
from motewise_host.boards import bundle, linked
from motewise_host.config import hardware
from motewise_host.config.fleet_file import Fleet
from motewise_host.config.key import Secrets, mark
from motewise_host.flash import payload
from motewise_host.push.orders import Report, Update, record
from motewise_sim.errors import JobError

PARTS = ("settings", "files", "firmware", "key", "password")
MAX_OWN_BYTES = 512  # of a mote's own settings, within its order
MAX_SPANS = 64  # past it, the changed files go as one piece
# MicroPython would import these in place of its own, for the guard too.
_GUARDS_IMPORTS = re.compile(r"(lib/)?(os|json|machine)(/__init__)?\.m?py")


class Goal:
    def __init__(
        self, fleet: Fleet, keys: Secrets, parts: Collection[str], is_key_fresh: bool = False
    ) -> None:
        """Only those of PARTS are changed."""
        self._is_key_fresh = is_key_fresh
        self.fleet, self.keys, self.parts = fleet, keys, parts
        self.ids = {name: bytes.fromhex(mote) for mote, name in fleet.names().items()}
        self.setups = {name: hardware.setup(fleet, name) for name in self.ids}
        self._configs = {name: payload.config_parts(each) for name, each in self.setups.items()}
        self._files = payload.program_files(payload.user_files(fleet))

    def aim(self) -> str:
        firmware = "firmware" in self.parts and linked.bundle_id()
        secrets = self.keys.key, self.keys.wifi_password, self.keys.owner, self.keys.revoked
        wanted = sorted(self.parts), self.ids, self._configs, self._files, firmware, secrets
        return hashlib.sha256(repr(wanted).encode()).hexdigest()

    def secret(self, name: str) -> bytes:
        return bytes.fromhex(self.keys.of_board(self.fleet.file.motes[name].chip or "") or "")

    def stale(self, name: str, report: Report) -> list[str]:
        secrets = payload.shared_secrets(self.setups[name], self.keys)
        password = secrets.get("wifi_password")
        is_right = (
            report.settings == crc32(b"".join(self._configs[name])),
            report.files == crc32(self._files[payload.INVENTORY_FILE]),
            report.bundle.hex() == linked.bundle_id(),
            report.key == mark(secrets["key"]),
            password is None or report.password == mark(password),
        )
        return [part for part, right in zip(PARTS, is_right, strict=True) if not right]

    def changes(self, name: str, report: Report) -> list[str]:
        return [part for part in self.stale(name, report) if part in self.parts]

    def breaks(self, name: str, report: Report) -> list[str]:
        """The changes after which it would not hear a neighbour that lacks them."""
        settings = self.setups[name].settings
        air = air_mark(Config(settings).fingerprint, settings["device"]["links"])
        harmless = {
            "settings": report.air == air,
            "files": True,
            "firmware": report.wire_version == WIRE_VERSION,
        }
        return [part for part in self.changes(name, report) if not harmless.get(part)]

    def forgets(self, name: str, report: Report) -> bool:
        """Whether it would get other features, and may lose what it has learned of some."""
        wanted = features_mark(Config(self.setups[name].settings))
        return "settings" in self.parts and report.features != wanted

    def update(self, name: str, report: Report) -> Update:
        changes = self.changes(name, report)
        if "key" in changes and not (self._is_key_fresh or report.key in self.keys.former):
            raise JobError(
                f"{self.fleet.key_path} never had its key, and may hold a revoked one; "
                "copy that file from where `motewise rekey` last ran, or run rekey again"
            )
        shared, own, inflation = [], b"", 0
        if "firmware" in changes:
            folder = "lib/" if report.in_lib else ""  # or an image's frozen copy would come first
            records, inflation = firmware(bundle.arch_of(report.mpy), folder)
            shared += [records]
            shared += [record(folder + bundle.pack_name(report.bundle.hex()), None)]
        if "files" in changes:
            shared += self._files_lacking(report)
        if "settings" in changes:
            start, rest = self._configs[name]
            shared += [record(payload.CONFIG_FILE, start)]
            if len(rest) > MAX_OWN_BYTES:
                shared += [record("", rest)]
            else:
                own += record("", rest)
        if "key" in changes or "password" in changes:
            secrets = payload.shared_secrets(self.setups[name], self.keys)
            if "password" not in changes:
                secrets.pop("wifi_password", None)
            own += record(payload.SECRETS_FILE, json.dumps(secrets).encode())
        return Update(shared, own, inflation)

    def _files_lacking(self, report: Report) -> list[bytes]:
        pieces = []
        for path, content in self._files.items():
            if file_mark(path, payload.digest(content)) not in report.file_marks:
                if _GUARDS_IMPORTS.fullmatch(path):
                    raise JobError(
                        f"{path} hides a module that going back needs; "
                        "rename it, or use `motewise flash`"
                    )
                pieces.append(record(path, content))
        return pieces if len(pieces) <= MAX_SPANS else [b"".join(pieces)]


@cache
def firmware(arch: str, folder: str) -> tuple[bytes, int]:
    """Its records, and by how much they inflate."""
    code = {path[4:]: each for path, each in bundle.build(arch).items() if path[:4] == "lib/"}
    deflated = arch == "armv6m"  # a Pico W lacks the flash for more, an ESP32 the heap to inflate
    records = b"".join(record(folder + path, each, deflated) for path, each in code.items())
    return records, sum(map(len, code.values())) - len(records)
