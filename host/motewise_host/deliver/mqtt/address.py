"""Where a broker is, and how to log in to it."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from motewise_sim.errors import InputError

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_FILES = ("ca", "cert", "key")
_FORM = "write mqtt://[USER:PASSWORD@]HOST[:PORT] or mqtts://..., with / ? # in a password as %XX"


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    tls: ssl.SSLContext | None
    user: str | None = field(repr=False)
    password: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def parse(url: str, folder: Path, what: str) -> Address:
    """Files are relative to `folder`. `what` names the URL in errors, which never quote it."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", _PORTS[parts.scheme]
        port = port if parts.port is None else parts.port
        if not (host.encode("idna") and port) or parts.path.strip("/") or parts.fragment:
            raise ValueError
        files = dict(parse_qsl(parts.query, strict_parsing=True))
    except (ValueError, KeyError):
        raise InputError(f"{what}: {_FORM}") from None
    if files.keys() - set(_FILES if parts.scheme == "mqtts" else ()):
        raise InputError(f"{what}: only mqtts:// takes options, and they are ca, cert and key")
    paths = {name: folder / Path(file).expanduser() for name, file in files.items()}
    tls = _tls(paths, what) if parts.scheme == "mqtts" else None
    user, password = (text and unquote(text) for text in (parts.username, parts.password))
    return Address(host, port, tls, user, password)


def _tls(paths: dict[str, Path], what: str) -> ssl.SSLContext:
    for name, path in paths.items():
        if not path.is_file():
            raise InputError(f"{what}: there is no {name} file {path}")
    if "key" in paths and "cert" not in paths:
        raise InputError(f"{what}: a key needs its cert")
    try:
        context = ssl.create_default_context(cafile=paths.get("ca"))
        if "cert" in paths:
            context.load_cert_chain(paths["cert"], paths.get("key"), password="")
    except ssl.SSLError:
        raise InputError(f"{what}: {', '.join(paths)} must be PEM, with no passphrase") from None
    return context
