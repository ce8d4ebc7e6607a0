"""Where the page listens."""

import errno
import ipaddress
import os
import re
import socket

from motewise_sim.errors import InputError

_EVERYWHERE = ("0.0.0.0", "::")
_HINTS = {
    errno.EADDRINUSE: "that port is in use; stop what listens there, or choose another",
    errno.EADDRNOTAVAIL: "that is no address of this machine; 0.0.0.0 stands for them all",
    errno.EACCES: "only root may use that port; choose one above 1023",
}


def parse(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:(?:([\w.-]+)|\[([\w:.%]+)\]):)?([0-9]{1,5})", text, re.ASCII)
    if not match or int(match[3]) > 65535:
        raise InputError(f"--web {text}: write PORT or HOST:PORT, like 8080 or 0.0.0.0:8080")
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def listen(text: str) -> socket.socket:
    host, port = parse(text)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        place = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        return socket.create_server(place, family=family, dualstack_ipv6=host == "::")
    except (socket.gaierror, ValueError):
        raise InputError(f"--web {text}: this machine has no address {host}") from None
    except OSError as error:
        number = error.errno or 0
        raise InputError(f"--web {text}: {_HINTS.get(number, os.strerror(number))}") from None


def url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if host in _EVERYWHERE:
        host = socket.gethostname()
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def is_loopback(host: str) -> bool:
    """By its spelling: what a name resolves to is up to whoever owns the name."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
