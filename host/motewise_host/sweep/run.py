"""One run of a sweep: the command itself, in this process, and its JSON as a row of text."""

import io
import itertools
import json
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from motewise_host.sweep import scores, synthetic
from motewise_host.text import terminal
from motewise_sim.errors import BAD_INPUT, INTERRUPTED, InputError

Row = dict[str, str]
Program = Callable[[list[str]], tuple[int, str]]  # a command line's exit status and cause

# Commands share stdout and the kernels' scratch space, so a worker's threads take turns.
_turn = threading.Lock()
_warm: set[str] = set()


@dataclass(frozen=True)
class Run:
    key: str  # a hash of all that decides the row, the data and the release included
    settings: dict[str, Any]  # its place in the grid, and its seed
    program: Program
    command: str
    arguments: list[str]
    outputs: list[str]  # options that want a file to write, which a sweep does not keep
    recipe: dict[str, Any] | None
    timed: bool
    labels: scores.LabelColumn | None

    def __str__(self) -> str:
        return ", ".join(f"{key} = {cell(value)}" for key, value in self.settings.items())

    def row(self, result: Mapping[str, Any], error: str = "") -> Row:
        row = {key: cell(value) for key, value in self.settings.items()}
        for key, value in _flattened(result):
            row.setdefault(key, cell(value))
        return row | {"error": cell(error), "run": self.key}


def perform(run: Run, inputs: Mapping[str, Path | bytes]) -> tuple[Row, bool]:
    """The run's row, and whether it has a result. Input files come as paths or as contents."""
    with _turn, tempfile.TemporaryDirectory(prefix="motewise-") as scratch:
        folder = Path(scratch)
        places, names = {}, {}
        for n, word in enumerate(run.arguments):
            if word in inputs:
                name, _, member = word[1:].rpartition(">")  # as in <rules.py>:Closest
                place = _placed(inputs[word], folder / str(n) / Path(name).name)
                places[word], names[place] = place + member, name
        try:
            with redirect_stderr(io.StringIO()):
                status, cause, result = _measured(run, folder, places)
        except InputError as error:
            status, cause, result = BAD_INPUT, str(error), {}

    for place, name in names.items():
        cause = cause.replace(place, name)
    if status == INTERRUPTED:
        raise KeyboardInterrupt
    if status == BAD_INPUT:
        raise InputError(f"with {run}: {cause}")
    return run.row(result, cause), bool(result)


def _measured(run: Run, folder: Path, places: dict[str, str]) -> tuple[int, str, dict[str, Any]]:
    """The command's exit status, cause and result, with the sweep's own measures added."""
    line = [run.command, *(places.get(word, word) for word in run.arguments), "--json"]
    line += [f"{flag}={folder / flag.lstrip('-')}" for flag in run.outputs]
    if run.recipe:
        recipe = synthetic.recipe(run.recipe)
        points, truth = recipe.make(run.settings["seed"])
        recipe.write(points, folder / "points.csv")
        line.append(str(folder / "points.csv"))
    if run.labels:
        files = itertools.takewhile(places.__contains__, run.arguments)
        column = run.labels.in_files([Path(places[word]) for word in files])
        if not column.source.features and "--config" not in line:
            others = column.other_features(motes=run.command == "sim")
            line += [] if others is None else [f"--features={','.join(others)}"]
    point = f"{run.command} {run.settings | {'seed': None}}"  # each may call other kernels
    if run.timed and point not in _warm:
        _call(run.program, line)  # so that imports and compiling are not timed
        _warm.add(point)
    start = time.process_time()
    status, cause, result = _call(run.program, line)
    seconds = time.process_time() - start
    if result and run.recipe:
        points = recipe.columns(points, result["features"])
        result = recipe.measure(points, truth, result) | result
        result |= _scored(run, result, folder, points, truth)
    elif result and run.labels:
        result |= _scored(run, result, folder, *column.read(result["features"]))
    if result and run.timed:
        result["cpu_time"] = round(seconds, 3)
    return status, cause, result


def _scored(
    run: Run, result: dict[str, Any], folder: Path, points: scores.Points, truth: scores.Labels
) -> dict[str, Any]:
    known = (truth >= 0) & ~np.isnan(points).any(axis=1)
    if "--labels" in run.outputs:
        found = np.loadtxt(folder / "labels", np.int64, ndmin=1)[known]
    elif run.command == "sim" and result["classes"]:
        found = scores.likeliest(points[known], result["classes"], result["model"] != "kmeans")
    else:
        return {}
    return {"labels": scores.scores(truth[known], found)}


def _placed(source: Path | bytes, place: Path) -> str:
    if isinstance(source, Path):
        return str(source.absolute())
    place.parent.mkdir()
    place.write_bytes(source)
    return str(place)


def _call(program: Program, line: list[str]) -> tuple[int, str, dict[str, Any]]:
    with redirect_stdout(io.StringIO()) as printed:
        status, cause = program(line)
    return status, cause, json.loads(printed.getvalue() or "{}")


def _flattened(result: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in result.items():
        if key.endswith("seconds"):
            continue  # rows must not depend on the machine
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
            yield prefix + key, len(value)
        elif isinstance(value, list) and any(isinstance(item, float) for item in value):
            yield from ((f"{prefix}{key}.{n}", item) for n, item in enumerate(value))
        else:
            yield prefix + key, value


def cell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.10g}"  # the last digits may differ between processors
    if isinstance(value, int):
        return str(value)
    text = " ".join(map(str, value)) if isinstance(value, list) else str(value or "")
    return terminal.spreadsheet_text(text)
