"""`motewise devices`: the boards that are attached."""

from typing import Annotated, Any

import typer

from motewise_host.cli import fleet_options, options
from motewise_host.cli.program import command
from motewise_host.text import terminal
from motewise_sim.errors import JobError


@command("Example: motewise devices --ask")
def devices(
    ports: fleet_options.Ports,
    ask: Annotated[
        bool, typer.Option("--ask", help="Open each port and ask its mote for its name.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """List attached boards. No port is opened unless you give --ask or --port."""
    from concurrent.futures import ThreadPoolExecutor

    from motewise_host.serial import discover

    found = discover.attached()
    if ports.patterns:
        known = {board.port: board for board in found}
        names = discover.within_limit(discover.expand(ports.patterns))
        found = [known.get(name, discover.Attached(name, "serial port")) for name in names]
    rows = [_row(board) for board in found]
    if ask or ports.patterns:
        with ThreadPoolExecutor(discover.MAX_PORTS) as pool:
            for row, mote in zip(rows, pool.map(_ask, [b.port for b in found]), strict=True):
                row.update(mote)
    if not ports.patterns:
        rows += [_row(drive) for drive in discover.boot_drives()]

    if as_json:
        terminal.print_json({"devices": rows})
    elif rows:
        keys = list(dict.fromkeys(key for row in rows for key in row if row[key]))
        header = [key.replace("_", " ").capitalize().replace("Usb", "USB") for key in keys]
        table = [[row.get(key) or "-" for key in keys] for row in rows]
        terminal.print_table(header, table, left=len(keys))
    else:
        terminal.note(discover.NONE_FOUND.capitalize() + ".")


def _row(board: Any) -> dict[str, Any]:
    return {"port": board.port, "description": board.description, "usb_serial": board.usb_serial}


def _ask(name: str) -> dict[str, Any]:
    from motewise_host.serial.conversation import Conversation

    try:
        with Conversation(name) as conversation:
            info = conversation.greet()
    except JobError as error:
        return {"trouble": str(error)}
    return {"name": info.name, "mote": info.mote, "chip": info.chip, "firmware": info.version}
