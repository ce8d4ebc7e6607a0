"""Output files, which are checked before the work and appear whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from motewise_host.text.kinds import Kind
from motewise_host.text.terminal import Unheeded
from motewise_sim.errors import InputError


def check_writable(
    *outputs: tuple[Path | None, Kind] | Path,
    inputs: Iterable[Path | None] = (),
    force: bool = False,
) -> None:
    """Refuse, before the work starts, outputs that cannot be written or would destroy something.

    That is an input or, without `force`, anything but an earlier output of the same kind.
    A path without a kind is a file that the command is there to edit, such as fleet.toml.
    """
    taken = {_identity(path) for path in inputs if path}
    for output in outputs:
        path, kind = (output, None) if isinstance(output, Path) else output
        if not path or _is_stream(path):
            continue
        target = path.resolve()
        if _identity(target) in taken:
            raise InputError(f"cannot write {path}: this command already reads or writes it")
        taken.add(_identity(target))
        if target.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        try:
            _draft(target).touch()
            _draft(target).unlink()
            is_free = force or not target.exists() or not target.stat().st_size
            if kind and not (is_free or kind.is_of_kind(target)):
                raise InputError(
                    f"{path} exists, and is no earlier {kind.name}: choose another name, or"
                    " add --force to replace it"
                )
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def output_file(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """A file (`w`: UTF-8, line ends as written; or `wb`) that appears whole or not at all."""
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    if _is_stream(path):
        with open(path, mode, **text) as file:
            yield cast("IO[Any]", Unheeded(file))
            Unheeded(file).flush()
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


def _identity(path: Path) -> object:
    """The same for every name of a file: links, and other cases of letters where those are one."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, which must be written to and not replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def _draft(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{os.getpid()}.part")
