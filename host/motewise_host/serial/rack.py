"""Runs several virtual boards from one folder."""

import select
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from motewise_host.serial.discover import RACK_LOCK
from motewise_host.serial.virtual_board import VirtualBoard
from motewise_sim import unix_port
from motewise_sim.errors import InputError, JobError


@contextmanager
def plugged_in(count: int, home: Path) -> Iterator[list[VirtualBoard]]:
    micropython = unix_port.executable().resolve()
    _check_interpreter(micropython)
    for link in (home / f"tty{number}" for number in range(count)):
        if link.exists() and not link.is_symlink():
            raise InputError(f"{link} is in the way; move it, or choose another --dir")
    boards: list[VirtualBoard] = []
    with ExitStack() as stack:
        try:
            home.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(home / RACK_LOCK, timeout=1))
            stack.callback(_unplug, boards)
            boards.extend(VirtualBoard(micropython, home, number) for number in range(count))
        except Timeout:
            raise InputError(f"virtual boards are already running in {home}") from None
        except OSError as error:
            raise InputError(f"cannot start boards in {home}: {error.strerror}") from error
        yield boards


def serve(boards: list[VirtualBoard]) -> list[VirtualBoard]:
    """Carry what bytes there are between ports and interpreters. Killed boards are taken out of
    `boards`, and returned."""
    ends = [end for board in boards for end in (board.port, board.console)]
    readable = set(select.select(ends, [], [], 0.2)[0])
    killed = []
    for board in boards:
        if board.port in readable:
            board.pass_input()
        if board.console in readable and not board.pass_output():
            killed.append(board)
        else:
            board.reset_if_due()
    boards[:] = [board for board in boards if board not in killed]
    _unplug(killed)
    return killed


def _unplug(boards: list[VirtualBoard]) -> None:
    for board in boards:
        board.unplug()


def _check_interpreter(micropython: Path) -> None:
    """One that cannot start would look like endless soft resets."""
    code = "import sys; print(sys.implementation.version >= (1, 27))"
    try:
        has_raw_repl = unix_port.run(code, interpreter=micropython).strip() == "True"
    except OSError as error:
        raise JobError(f"cannot run {micropython}: {error.strerror}") from error
    if not has_raw_repl:
        raise JobError(f"{micropython} has no raw REPL; virtual boards need MicroPython 1.27")
