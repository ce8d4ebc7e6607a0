"""`motewise service`: a systemd unit that runs `monitor`."""

import getpass
import os
import shutil
import sys
from pathlib import Path

from motewise_host.cli import options
from motewise_host.cli.program import command
from motewise_host.cli.watch_options import Watch
from motewise_host.config import FLEET_FILE
from motewise_host.text import terminal, units
from motewise_sim.errors import InputError, JobError

# Other commands find a running monitor through the cache.
_CACHE_VARIABLES = ("MOTEWISE_CACHE", "XDG_CACHE_HOME")
_PORT_GROUPS = ("dialout", "uucp")  # Debian's, and Arch's


@command("Example: motewise service --web 8080 | sudo tee /etc/systemd/system/motewise.service")
def service(watch: Watch, as_json: options.Json = False) -> None:
    """Print a systemd unit that runs `monitor` with these options, in this folder and as this user,
    from boot and after any failure."""
    from motewise_host.config.fleet_file import read_if_any
    from motewise_host.monitor import unit
    from motewise_host.web import address

    fleet = read_if_any(watch.config or (None if watch.patterns else FLEET_FILE))
    # What the monitor would refuse is better refused now.
    watch.destinations(fleet)
    watch.keep_s(fleet)
    if watch.web is not None:
        address.parse(watch.web)
    _refuse_secrets(watch)
    if not watch.db.parent.is_dir():
        raise InputError(f"cannot write a log to {watch.db}")

    text = unit.render(
        fleet.name if fleet else Path.cwd().name,
        os.environ.get("SUDO_USER") or getpass.getuser(),
        _port_groups(),
        Path.cwd(),
        {name: os.path.abspath(value) for name in _CACHE_VARIABLES if (value := os.getenv(name))},
        [_program(), "monitor", *_arguments(watch, fleet.path if fleet else None), "--json"],
    )
    if as_json:
        terminal.print_json({"unit": text})
    else:
        print(text, end="")


def _refuse_secrets(watch: Watch) -> None:
    """Every user of the machine can read a unit."""
    from motewise_host.deliver import urls

    advice = "write it as {NAME}, and put NAME under [secrets] in fleet.key"
    if watch.mqtt and urls.has_password(watch.mqtt):
        raise InputError(f"--mqtt: a unit is no place for a password; {advice}")
    if any(
        urls.has_password(url) or not urls.PLACEHOLDER.search(url) for url in watch.notify or ()
    ):
        raise InputError(f"--notify: a unit is no place for the URL's token or topic; {advice}")
    if "://" in (watch.on_event or ""):
        raise InputError("--on-event: a unit is no place for a URL's secrets; put it in a script")


def _arguments(watch: Watch, config: Path | None) -> list[str]:
    given = [
        ("--config", config and config.absolute()),
        ("--db", watch.db.absolute()),
        *(("--port", pattern) for pattern in watch.patterns),
        ("--on-event", watch.on_event),
        ("--mqtt", watch.mqtt),
        *(("--notify", url) for url in watch.notify or ()),
        ("--web", watch.web),
        ("--keep", watch.keep and units.period(1000 * watch.keep)),
    ]
    return [str(word) for pair in given if pair[1] for word in pair]


def _program() -> str:
    folders = [os.path.dirname(os.path.abspath(path)) for path in (sys.executable, sys.argv[0])]
    if found := shutil.which("motewise", path=os.pathsep.join(folders)):
        return found
    raise JobError("cannot find the program `motewise`; install it with pip")


def _port_groups() -> list[str]:
    if os.name != "posix":
        raise JobError("systemd runs only on Linux")
    import grp

    known = {group.gr_name for group in grp.getgrall()}
    return [name for name in _PORT_GROUPS if name in known][:1]
