"""`motewise virtual`: boards with no hardware."""

import os
from pathlib import Path
from typing import Annotated

import typer

from motewise_host.cli import options
from motewise_host.cli.program import command
from motewise_host.cli.stopping import stopping_gently
from motewise_host.text import terminal, wording
from motewise_sim.errors import InputError, JobError

MAX_BOARDS = 200


@command("Example: motewise virtual --motes 4 --dir boards")
def virtual(
    motes: Annotated[
        int, typer.Option(metavar="N", min=1, max=MAX_BOARDS, help="How many boards.")
    ] = 4,
    home: Annotated[
        Path, options.text_option("DIR", "Where their ports and files are kept.", "--dir")
    ] = Path("boards"),
    as_json: options.Json = False,
) -> None:
    """Start blank boards with no hardware, on ports DIR/tty0, DIR/tty1, ..., until Ctrl-C.

    They are MicroPython's unix port and run the real firmware. They keep their files from
    one start to the next. To unplug one: kill $(cat DIR/board2.pid)
    """
    if os.name != "posix":
        raise InputError("virtual boards need ptys; on Windows, run them under WSL")
    from motewise_host.serial import rack

    with rack.plugged_in(motes, home) as boards, stopping_gently() as asked_to_stop:
        if as_json:
            terminal.print_json({"ports": [board.link for board in boards]})
        else:
            for board in boards:
                terminal.say(board.link)
        terminal.note(f"Running {wording.counted(motes, 'board')}. Ctrl-C stops all.")
        while not asked_to_stop():
            for board in rack.serve(boards):
                terminal.note(f"{board.link} is unplugged.")
            if not boards:
                raise JobError("every board has been unplugged")
