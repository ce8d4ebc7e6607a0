"""What commands say and write: notes, progress, result tables, JSON and output files.

Results go to stdout and all else to stderr. Nothing heavy is imported here.
"""

import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from motewise_sim.errors import InputError


def harmless(text: object) -> str:
    """Users' text as one line that cannot steer a terminal: control characters become escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def spreadsheet_text(text: str) -> str:
    """Users' text for a CSV cell, quoted with ' if a spreadsheet would take it for a formula."""
    if not text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n")):
        return text
    return text if text[1:].replace(".", "", 1).isdecimal() and text[0] == "-" else "'" + text


def note(text: object) -> None:
    """One harmless line on stderr."""
    print(harmless(text), file=sys.stderr, flush=True)


def say(text: object = "") -> None:
    """One harmless line of the result, on stdout."""
    encoding = sys.stdout.encoding or "utf-8"
    print(harmless(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 mote`, `1,000 motes`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def rounded(value: float, digits: int = 3) -> str:
    """`digits` significant digits, but every one before the point: 0.0123, 12.3, 12,345."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 0) -> None:
    """Aligned columns on stdout, never cut short. The first `left` columns are flush left."""
    from rich.cells import cell_len

    lines = [[harmless(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [
            cell + pad if column < left else pad + cell
            for column, (cell, pad) in enumerate(zip(line, pads, strict=True))
        ]
        say("  ".join(cells).rstrip())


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


def announce_compiling() -> None:
    """Say so, once, if numba has to compile. Call it before the first kernel runs."""
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, compilation: event.Event) -> None:
            # Kernels that come from numba's cache raise no event.
            if not self.said:
                self.said = True
                note("Compiling the kernels for this machine; later runs will skip this.")

        def on_end(self, compilation: event.Event) -> None:
            pass

    event.register("numba:compile", Announcer())


def check_writable(*paths: Path | None, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before the work starts, outputs that cannot be written or would replace an input."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, paths):
        if _is_stream(path):
            continue
        target = path.resolve()
        if target in taken:
            raise InputError(f"cannot write {path}: this command already reads or writes it")
        taken.add(target)
        if target.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        try:
            _draft(target).touch()
            _draft(target).unlink()
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def output_file(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """A file (`w`: UTF-8, line ends as written; or `wb`) that appears whole or not at all."""
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    if _is_stream(path):
        with open(path, mode, **text) as file:
            yield file
        return
    target = path.resolve()
    draft = _draft(target)
    try:
        with open(draft, mode, **text) as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, which must be written to and not replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def _draft(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{os.getpid()}.part")
