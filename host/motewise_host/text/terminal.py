"""What commands say: notes, questions, progress, result tables and JSON.

Results go to stdout and all else to stderr.
"""

import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from typing import IO, Any

# Unprintable to Python, but part of how names are spelled: no-break and wide spaces, and joiners.
_SPELLING = "\u00a0\u202f\u3000\u200c\u200d"


def harmless(text: object) -> str:
    """Users' text as one line that cannot steer a terminal: control characters become escapes."""
    if (text := str(text)).isprintable():
        return text
    return "".join(c if c.isprintable() or c in _SPELLING else ascii(c)[1:-1] for c in text)


def spreadsheet_text(text: str) -> str:
    """Users' text for a CSV cell: harmless, and after a ' if it would be taken for a formula."""
    text = harmless(text)
    if not text.lstrip().startswith(("=", "+", "-", "@")):
        return text
    return text if text[1:].replace(".", "", 1).isdecimal() and text[0] == "-" else "'" + text


class Unheeded:
    """A stream whose reader may leave, as `head` does. What is written after that goes nowhere."""

    def __init__(self, stream: IO[Any]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, data: Any) -> int:
        self._attempt(self._stream.write, data)
        return len(data)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[..., object], *data: Any) -> None:
        try:
            action(*data)
        except BrokenPipeError:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def outliving_its_readers() -> Iterator[None]:
    """For a command that has files to finish, whether or not anyone still reads what it says."""
    with (
        open(os.devnull, "w", encoding="utf-8") as nowhere,
        redirect_stdout(Unheeded(sys.stdout or nowhere)),
        redirect_stderr(Unheeded(sys.stderr or nowhere)),
    ):
        yield


def note(text: object) -> None:
    """One harmless line on stderr."""
    print(harmless(text), file=sys.stderr, flush=True)


def say(text: object = "") -> None:
    """One harmless line of the result, on stdout."""
    encoding = sys.stdout.encoding or "utf-8"
    print(harmless(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 0) -> None:
    for line in aligned([header, *rows], left):
        say(line.rstrip())


def aligned(rows: Iterable[Sequence[object]], left: int = 0) -> list[str]:
    """Harmless lines of one width, never cut short. The first `left` columns are flush left."""
    from rich.cells import cell_len

    lines = [[harmless(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(column: int, cell: str) -> str:
        pad = " " * (widths[column] - cell_len(cell))
        return cell + pad if column < left else pad + cell

    return ["  ".join(padded(*each) for each in enumerate(line)) for line in lines]


def print_json(result: object) -> None:
    """One JSON object on stdout. Takes dataclasses and NumPy values; NaN becomes null."""
    print(json.dumps(_plain(result)), flush=True)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif hasattr(value, "__dataclass_fields__"):
        value = {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """A bar on stderr that vanishes at the end; nothing if stderr is not a terminal.

    with progress("Gossiping", total=motes) as update:
        update(done)                     # how much is done in all
        update(done, total=t, label="")  # either may change on the way
    """
    if not sys.stderr.isatty():
        yield lambda done=None, total=None, label=None: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    ) as bar:
        task = bar.add_task(harmless(label), total=total)

        def update(
            done: float | None = None, total: float | None = None, label: str | None = None
        ) -> None:
            bar.update(task, completed=done, total=total, description=label and harmless(label))

        yield update


@cache  # a sweep runs many commands in one process
def announce_compiling() -> None:
    """Say so, once, if the job has to wait for numba. Call it before the first kernel runs."""
    from motewise.base._cpython_kernels import Kernel

    text = "Compiling the kernels for this machine; later runs will skip this."
    Kernel.on_compile = cache(lambda: note(text))


def confirm(question: str, yes: bool) -> bool:
    """No answer is no."""
    if yes:
        return True
    print(harmless(question), "[y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and sys.stdin.isatty()):
        print(file=sys.stderr)
    return answer.strip().lower() in ("y", "yes")
