"""What `flash` shows: a live line for each board, and the result."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from motewise.device.identity import mote_id
from motewise_host.config.fleet_file import Fleet
from motewise_host.flash import stale
from motewise_host.flash.target import Target
from motewise_host.text import terminal, wording
from motewise_sim.errors import JobError


@contextmanager
def live(targets: list[Target]) -> Iterator[None]:
    def table() -> Table:
        grid = Table.grid(padding=(0, 2))
        for target in targets:
            texts = (target.port, target.name, "failed" if target.error else target.doing)
            bar = ProgressBar(total=1, completed=target.done or 0, width=24)
            bar.pulse = target.done is None
            port, name, doing = (Text(terminal.harmless(text), no_wrap=True) for text in texts)
            grid.add_row(port, name, Text("") if target.error else bar, doing)
        return grid

    if not sys.stderr.isatty():
        yield
        return
    with Live(get_renderable=table, console=Console(stderr=True), transient=True):
        yield


def conclude(fleet: Fleet, targets: list[Target], as_json: bool, **more: Any) -> None:
    outcomes = [_outcome(target) for target in targets]
    left = stale.recall(fleet, {mote: runs for t in targets for mote, runs in t.runs.items()})
    if as_json:
        terminal.print_json({"boards": outcomes, "stale": left} | more)
    else:
        _print_outcomes(outcomes)
    for sentence in stale.in_words(left):
        terminal.note(sentence)
    if failed := [target for target in targets if not target.ok]:
        count = f"{len(failed)} of {wording.counted(len(outcomes), 'board')}"
        raise JobError(f"{count} failed; {failed[0].port}: {failed[0].error}")


def _outcome(target: Target) -> dict[str, Any]:
    chip_id = target.identity.chip_id if hasattr(target, "identity") else None
    return {
        "port": target.port,
        "ok": target.ok,
        "name": target.name or None,
        "board": target.setup.board.name if hasattr(target, "setup") else target.chip or None,
        "chip": chip_id,
        "mote": chip_id and mote_id(bytes.fromhex(chip_id)).hex(),
        "micropython": target.identity.version if hasattr(target, "identity") else None,
        "copied": target.plan.changed if target.booted else [],
        "notes": target.notes,
        "error": target.error or None,
    }


def _print_outcomes(outcomes: list[dict[str, Any]]) -> None:
    def result(board: dict[str, Any]) -> str:
        if not board["ok"]:
            return "; ".join([*board["notes"], f"FAILED: {board['error']}"])
        files = wording.counted(len(board["copied"]), "file")
        change = f"{files} copied" if board["copied"] else "nothing to copy"
        return "; ".join(["running", change, *board["notes"]])

    keys = ("port", "name", "board", "chip")
    rows = [[*(board[key] or "-" for key in keys), result(board)] for board in outcomes]
    terminal.print_table(["Port", "Name", "Board", "Chip id", "Result"], rows, left=5)
