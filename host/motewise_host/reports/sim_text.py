"""A simulation's result in words and as a class table, for the terminal and the page alike."""

import math

from motewise_host.text import terminal, wording
from motewise_host.text.wording import counted, percent
from motewise_sim.classes import Class
from motewise_sim.simulation import Simulation


def headline(result: Simulation) -> str:
    motes = counted(result.motes - len(result.dead), "mote")
    rounds = counted(result.rounds, "round")
    if not result.converged:
        return f"{motes} had not agreed after {rounds}."
    classes = counted(len(result.classes), "class", "classes")
    return f"{motes} {'found' if result.motes == 1 else 'agreed on'} {classes} in {rounds}."


def notes(result: Simulation) -> list[str]:
    """What was left out, and why."""
    found = []
    if result.out_of_range:
        config = result.config
        spans = ", ".join(f"{f['name']} {f['low']:g} to {f['high']:g}" for f in config.features)
        found.append(
            f"Skipped {counted(result.out_of_range, 'row')} outside the valid ranges ({spans});"
            " --range sets them."
        )
    if result.unreachable:
        names = ", ".join(map(str, result.unreachable[:10]))
        more = len(result.unreachable) - 10
        found.append(
            f"Left out, with no two-way link or no valid reading: mote {names}"
            + (f" and {more:,} more." if more > 0 else ".")
        )
    if result.dead:
        found.append(f"{counted(len(result.dead), 'mote')} crashed during the run.")
    return found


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


def robust_mean(result: Simulation) -> list[str]:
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


def print_result(result: Simulation) -> None:
    terminal.say(headline(result))
    if result.classes:
        terminal.say()
        rows = class_rows(result.classes, result.config.grid.steps)
        terminal.print_table(["class", "share", *result.features], rows)
        terminal.say()
        means = zip(result.features, robust_mean(result), strict=True)
        terminal.say("Robust mean: " + ", ".join(f"{name} {value}" for name, value in means))
    terminal.say(
        f"{counted(result.readings, 'reading')}, {result.skipped:,} skipped."
        f" Coverage {percent(result.coverage)}. Each mote sent"
        f" {wording.rounded(result.frames_per_mote)} frames, {result.bytes_per_mote:,.0f} bytes."
    )
    if result.radio_on is not None:
        terminal.say(f"A battery mote's radio was on {percent(result.radio_on)} of the time.")
