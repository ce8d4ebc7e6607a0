"""The systemd unit that keeps a monitor running."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from motewise_sim.errors import InputError

_TEXT = """\
[Unit]
Description=motewise monitor for {fleet}
After=network.target time-sync.target
# However often it fails, as while no board is plugged in, it is started again.
StartLimitIntervalSec=0

[Service]
User={user}
{groups}WorkingDirectory={folder}/
{environment}ExecStart={command}
Restart=always
RestartSec=10
# Only the monitor is asked to stop, so that --on-event can finish.
KillMode=mixed
# With --json, the journal gets what happens, and not every reading.
StandardOutput=null
StandardError=journal

[Install]
WantedBy=multi-user.target
"""


def render(
    fleet: str,
    user: str,
    groups: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    command: Sequence[str],
) -> str:
    program, *arguments = command
    if not str(folder).isprintable() or not program.isprintable() or set(program) & set("\"'\\"):
        raise InputError(f"systemd cannot run {program} in {folder}; give them plainer names")
    return _TEXT.format(
        fleet=re.sub(r"[^\w.-]", " ", fleet).strip(),
        user=user,
        groups="".join(f"SupplementaryGroups={group}\n" for group in groups),
        folder=str(folder).rstrip("/").replace("%", "%%"),
        environment="".join(f"Environment={_word(f'{k}={v}')}\n" for k, v in environment.items()),
        command=" ".join([_word(program), *(_word(each.replace("$", "$$")) for each in arguments)]),
    )


def _word(text: str) -> str:
    """Quoted as in systemd.syntax(7), and with no specifier."""
    if not re.fullmatch(r"[\w/.:=@,*+%-]+", text, re.ASCII):
        escaped = re.sub(r'[\x00-\x1f\x7f"\\]', lambda found: f"\\x{ord(found[0]):02x}", text)
        text = f'"{escaped}"'
    return text.replace("%", "%%")
