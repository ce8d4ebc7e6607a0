"""The kinds of file that commands write, each known by its content, whatever it is called."""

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


def _holds_labels(path: Path) -> bool:
    """Whole numbers that count up from 0, which a column of readings hardly does."""
    if not _beginning(r"((-1|\d{1,7})\n)+-?\d{0,7}\Z")(path):
        return False
    with path.open("rb") as file:
        lines = set(file) - {b"-1\n"}
    if not all(re.fullmatch(rb"\d{1,7}\n", line) for line in lines):
        return False
    # A cluster may end up with no row.
    return not lines or (b"0\n" in lines and max(map(int, lines)) < 1.1 * len(lines))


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
LABELS = Kind("list of labels", _holds_labels)
PLOT = Kind("plot of a sweep", _is_plot)
