"""What is made sure of before a board is touched: the config, the secrets and the ports."""

from collections.abc import Callable
from pathlib import Path

from motewise_host.boards import heap
from motewise_host.config import FLEET_FILE, fleet_file, hardware, key
from motewise_host.config.fleet_file import Fleet
from motewise_host.config.key import Secrets
from motewise_host.serial import discover
from motewise_host.text import terminal, wording, writing
from motewise_sim.errors import InputError, JobError


def checked_fleet(path: Path | None) -> Fleet:
    fleet = fleet_file.load(path or FLEET_FILE)
    tight = set()
    for setup in hardware.all_setups(fleet).values():
        heap.require_fit(setup)
        if heap.estimate(setup).is_tight:
            tight.add(setup.board.title)
    for title in sorted(tight):
        terminal.note(f"This config may leave little memory free on {title}; `monitor` shows it.")
    return fleet


def choose_ports(patterns: list[str], confirm: Callable[[str], bool]) -> list[str]:
    if patterns:
        return discover.within_limit(discover.require(patterns))
    found = discover.attached() + discover.boot_drives()
    if not found:
        raise JobError(discover.NONE_FOUND)
    for board in found:
        terminal.note(f"{board.port}  {board.description}")
    if not confirm(f"Flash {wording.counted(len(found), 'board')}?"):
        raise JobError("nothing was flashed; name the boards with --port, or give --yes")
    return discover.within_limit([board.port for board in found])


def keys_with_owner(fleet: Fleet) -> Secrets:
    """A key file from before `push` gains the secret from which the boards' own follow."""
    path = fleet.key_path
    keys = key.read(path)
    require_wifi(fleet, keys)
    if keys.owner:
        return keys
    try:
        writing.check_writable(path)
    except InputError as error:
        terminal.note(f"These boards will take no `motewise push`: {error}.")
        return keys
    key.write(path, keys.key)
    terminal.note(f"{path} now also has the secret for `motewise push`; back it up again.")
    return key.read(path)


def require_wifi(fleet: Fleet, keys: Secrets) -> None:
    """What `init` cannot know, and leaves blank."""
    for setup in hardware.all_setups(fleet).values():
        for link in setup.settings["device"]["links"]:
            if link["kind"] == "udp" and not link["ssid"]:
                raise InputError(f"{fleet.path}: links: ssid: fill in your Wi-Fi network's name")
            if link["kind"] == "udp" and keys.wifi_password is None:
                cause = 'a udp link needs it ("" for an open network)'
                raise InputError(f"{fleet.key_path}: wifi_password: {cause}")
