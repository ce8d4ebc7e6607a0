"""The kinds of file that commands write, and how an earlier one is known."""

import contextlib
import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

PLOT_MAKER = "motewise sweep"  # in a plot's metadata
_PEEK = 1 << 16


@dataclass(frozen=True)
class Kind:
    name: str
    is_of_kind: Callable[[Path], bool]


def _beginning(pattern: str) -> Callable[[Path], bool]:
    def matches(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern.encode(), file.read(_PEEK)))

    return matches


def remember_labels(path: Path) -> None:
    """Labels have no room for a mark, and a user's own look the same: the cache knows ours."""
    if path.is_file():
        with contextlib.suppress(OSError):  # then it takes --force to replace them
            _receipt(path).parent.mkdir(exist_ok=True)
            _receipt(path).write_bytes(_digest(path))


def _is_remembered(path: Path) -> bool:
    try:
        return _receipt(path).read_bytes() == _digest(path)
    except OSError:
        return False


def _receipt(path: Path) -> Path:
    from motewise_sim.unix_port import cache_folder

    return cache_folder() / "labels" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _is_plot(path: Path) -> bool:
    if not _beginning(r"(?s).PNG|%PDF|<\?xml")(path):
        return False
    with path.open("rb") as file:
        return any(PLOT_MAKER.encode() in line for line in file)


PAGE = Kind("report page", _beginning(r"(?s)<!doctype html>\n.*? · motewise</title>"))
VERDICTS = Kind(
    "table of verdicts",
    _beginning(r"row,mote,class,verdict,score,alarm(,time,reason,feature,value,expected)?\n"),
)
EXPORT = Kind("export", _beginning(r"time,mote,class,verdict,score,alarm[,\n]"))
SWEEP = Kind("table of a sweep's runs", _beginning(r"(.*,)?seed,(.*,)?error,run\n"))
LABELS = Kind("list of labels", _is_remembered)
PLOT = Kind("plot of a sweep", _is_plot)
