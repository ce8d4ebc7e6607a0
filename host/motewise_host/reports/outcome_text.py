"""The words and the class table that the results of `sim` and `replay` have in common."""

import math
import re
from textwrap import shorten

from motewise.base.config import MAX_FEATURES
from motewise_host.text import terminal
from motewise_host.text.wording import counted, first_few, percent
from motewise_sim.classes import Class
from motewise_sim.outcome import Outcome
from motewise_sim.plugins import SummarisedClass

_LONG_NUMBER = re.compile(r"\d+\.\d{6,}(e[-+]\d+)?")  # as single precision leaves them
_SUMMARY_WIDTH = 200


def valid_ranges(result: Outcome) -> str:
    features = result.config.known
    spans = ", ".join(f"{f['name']} {f['low']:g} to {f['high']:g}" for f in features)
    return f"the valid ranges ({spans}); --range sets them"


def absences(result: Outcome, unreachable: str) -> list[str]:
    """Notes on what is not in the model. `unreachable` says what became of those motes."""
    found = []
    by_lack: dict[str, list[str]] = {}
    for each in result.classless:
        by_lack.setdefault(" or ".join(each["lacks"]), []).append(str(each["mote"]))
    for lacks, motes in by_lack.items():
        found.append(f"Left out of the classes, with no {lacks}: mote {', '.join(motes)}.")
    for each in result.unmodelled:
        count, most = len(each["motes"]), len(result.features) == MAX_FEATURES
        why = (
            f"they take at most {MAX_FEATURES}"
            if most
            else f"it is read by {counted(count, 'mote')}"
        )
        found.append(f"The classes leave out {each['feature']}: {why}.")
    if result.unreachable:
        found.append(f"{unreachable}: mote {first_few(result.unreachable, 10)}.")
    if result.dead:
        found.append(f"{counted(len(result.dead), 'mote')} crashed during the run.")
    return found


def print_classes(result: Outcome) -> None:
    terminal.say()
    rows = class_rows(result.classes, result.config.grid.steps)
    terminal.print_table(["class", "share", *result.features], rows)
    if summaries := summary_rows(result.classes):
        terminal.say()
        terminal.print_table(["class", "summary"], summaries, left=2)


def summary_rows(classes: list[Class]) -> list[list[str]]:
    """Id and the user's own summary, if the classes have one. `--json` has it in full."""
    return [
        [str(each.id), shorten(_LONG_NUMBER.sub(_rounded, str(each.summary)), _SUMMARY_WIDTH)]
        for each in classes
        if isinstance(each, SummarisedClass)
    ]


def _rounded(number: re.Match[str]) -> str:
    return f"{float(number[0]):.6g}"


def class_rows(classes: list[Class], steps: list[float]) -> list[list[str]]:
    """Id, share, and each feature's mean ± deviation, with the decimals that its spread earns."""
    columns = []
    for axis, step in enumerate(steps):
        deviations = [math.sqrt(each.covariance[axis][axis]) for each in classes]
        places = _places(classes, axis, step)
        spreads = [_fixed(deviation, places) for deviation in deviations]
        width = max(map(len, spreads), default=0)
        columns.append(
            [
                f"{_fixed(each.mean[axis], places)} ± {spread:>{width}}"
                for each, spread in zip(classes, spreads, strict=True)
            ]
        )
    return [
        [str(each.id), percent(each.share), *cells]
        for each, *cells in zip(classes, *columns, strict=True)
    ]


def robust_mean(result: Outcome) -> list[str]:
    steps = result.config.grid.steps
    return [
        _fixed(value, _places(result.classes, axis, steps[axis]))
        for axis, value in enumerate(result.robust_mean)
    ]


def _places(classes: list[Class], axis: int, step: float) -> int:
    tightest = min((math.sqrt(each.covariance[axis][axis]) for each in classes), default=step)
    if all(c.covariance[axis][axis] < step**2 and c.mean[axis] % 1 == 0 for c in classes):
        return 0  # whole numbers that never vary within a class
    return 1 - math.floor(math.log10(max(tightest, 10 * step)))


def _fixed(value: float, places: int) -> str:
    return f"{value:z,.{max(places, 0)}f}" if places < 9 and abs(value) < 1e15 else f"{value:.5g}"
