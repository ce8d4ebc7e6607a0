"""Reads a sweep file and lays out its runs. Each is checked against the command's own options."""

import hashlib
import itertools
import json
import math
import tomllib
from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from motewise_host.config.changes import SHORT_NAMES, SIMULATED
from motewise_host.sweep import synthetic
from motewise_host.sweep.run import Program, Run
from motewise_host.sweep.scores import LabelColumn
from motewise_host.tables.columns import find_name
from motewise_host.tables.source import Format, Source
from motewise_sim.errors import InputError

MAX_RUNS = 100_000
MAX_FILE_BYTES = 2**20
_READS_A_FILE = ("--links", "--positions", "--config")
_NAMES_A_CLASS = ("--summary", "--rule", "--neighbour")
_MUST_WRITE = {"birch": ["--labels"], "pens": ["--labels"], "replay": ["--verdicts"]}
_NOT_FOR_SWEEPS = ("--report", "--json", "--force", "--seed")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Plot(_Section):
    x: str = ""
    y: list[str] | str = []
    log: Literal["", "x", "y", "xy"] = ""
    same_scale: bool = False


class SweepFile(_Section):
    version: Literal[1] = 1
    title: str = ""
    command: Literal["sim", "replay", "pens", "birch"] = "sim"
    data: list[str] | str = []
    labels: str = ""
    seeds: Any = 1
    timed: bool = False
    synthetic: dict[str, Any] = {}
    options: dict[str, Any] = {}
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    plot: Plot = Plot()

    @field_validator("options", "grid", mode="before")
    @classmethod
    def _dotted(cls, table: Any) -> Any:
        """TOML reads `verdict.persistence = ...` as a table within the table."""
        if not isinstance(table, dict):
            return table
        flat: dict[str, Any] = {}
        for key, value in table.items():
            if isinstance(value, dict):
                flat |= {f"{key}.{inner}": item for inner, item in cls._dotted(value).items()}
            else:
                flat[key] = value
        return flat


@dataclass(frozen=True)
class Plan:
    file: SweepFile
    runs: list[Run]
    inputs: dict[str, Path]  # the files that runs read, by the name that the sweep gives them


def read_plan(path: Path, app: typer.Typer, program: Program, **changes: Any) -> Plan:
    """`app` knows the commands' options, and `program` runs them. `changes` replace whole keys."""
    try:
        with path.open("rb") as source:
            content = source.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError("it is over 1 MB, so it is no sweep file")
        file = SweepFile.model_validate(tomllib.loads(content.decode("utf-8-sig")) | changes)
        return _Planner(file, path.parent, app).plan(program)
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"][:2])) or "synthetic.kind"
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            cause = "no such key; a command's options go under [options] or [grid]"
        raise InputError(f"{path}: {key}: {cause}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


class _Planner:
    def __init__(self, file: SweepFile, folder: Path, app: typer.Typer) -> None:
        self.file = file
        self.folder = folder
        group: Any = typer.main.get_command(app)
        self.command = group.commands[file.command]
        self.options = {
            flag: option
            for option in self.command.params
            for flag in (*option.opts, *option.secondary_opts)
            if flag.startswith("-")
        }
        self.outputs = _MUST_WRITE.get(self.file.command, [])
        self.inputs: dict[str, Path] = {}
        self.digests: dict[str, str] = {}

    def plan(self, program: Program) -> Plan:
        file = self.file
        if file.data and file.synthetic:
            raise InputError("give data or [synthetic], not both")
        if file.labels and file.synthetic:
            raise InputError("[synthetic] data has its own labels, so leave out `labels`")
        seeds = self._seeds()
        count = len(seeds) * math.prod(map(len, file.grid.values()))
        if count > MAX_RUNS:
            raise InputError(f"the grid makes {count:,} runs; the limit is {MAX_RUNS:,}")
        if file.plot.x and file.plot.x not in file.grid:
            raise InputError(f"plot.x: {file.plot.x!r} is not a key of [grid]")
        release = version("motewise")
        runs: dict[str, Run] = {}
        for values in itertools.product(*file.grid.values()):
            point = dict(zip(file.grid, values, strict=True))
            arguments, recipe = self._translate(point)
            given = self._parsed(arguments)
            column = self._label_column(given)
            contents = [self.digests[word] for word in arguments if word in self.digests]
            for seed in seeds:
                seeded = [*arguments, *[f"--seed={seed}"] * ("--seed" in self.options)]
                identity = [release, file.command, seeded, contents, recipe, seed, file.timed]
                identity += [file.labels] * bool(column)
                key = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
                settings = point | {"seed": seed}
                runs[key] = Run(
                    key,
                    settings,
                    program,
                    file.command,
                    seeded,
                    self.outputs,
                    recipe,
                    file.timed,
                    column,
                )
        return Plan(file, list(runs.values()), self.inputs)

    def _seeds(self) -> list[int]:
        seeds = self.file.seeds
        if type(seeds) is int and 1 <= seeds <= MAX_RUNS:
            return list(range(1, seeds + 1))
        if isinstance(seeds, list) and seeds and all(type(s) is int and s >= 0 for s in seeds):
            return seeds
        raise InputError(f"seeds must be a count up to {MAX_RUNS:,}, or a list like [1, 2, 3]")

    def _translate(self, point: dict[str, Any]) -> tuple[list[str], dict[str, Any] | None]:
        """The command line for one point of the grid, and the recipe for its data."""
        settings = {"data": self.file.data} | self.file.options | point
        if self.file.labels and self.file.command == "replay":
            settings["labels"] = self.file.labels  # it scores its own alarms
        recipe = None
        if self.file.synthetic:
            known = type(synthetic.recipe(self.file.synthetic)).model_fields
            varied = {key: settings.pop(key) for key in point if key in known}
            recipe = synthetic.recipe(self.file.synthetic | varied).model_dump()
        data = settings.pop("data")
        arguments = [self._input(name) for name in (data if isinstance(data, list) else [data])]
        for key, value in settings.items():
            arguments += self._option(key, value)
        return arguments, recipe

    def _parsed(self, arguments: list[str]) -> dict[str, Any]:
        outputs = [f"{flag}=out" for flag in self.outputs]
        try:
            return self.command.make_context(self.file.command, [*arguments, *outputs]).params
        except typer.TyperException as error:
            raise InputError(" ".join(error.format_message().split())) from None

    def _label_column(self, given: dict[str, Any]) -> LabelColumn | None:
        if not self.file.labels or self.file.command == "replay":
            return None
        if not given["data"]:
            raise InputError("labels names a column of the data, and no data is given")
        reading: dict[str, Any] = {each.name: given[each.name] or None for each in fields(Format)}
        return LabelColumn(self.file.labels, Source(**reading))

    def _option(self, key: str, value: Any) -> list[str]:
        flags = list(self.options)
        names = [flag.lstrip("-") for flag in flags]
        settings = [*SIMULATED, *SHORT_NAMES] * ("--set" in flags)
        if key not in names and key.partition(".")[0] in settings:
            return ["--set", f"{key}={json.dumps(value, ensure_ascii=False, default=str)}"]
        names += [name for name in settings if name not in names]
        found = find_name(key, names, f"motewise {self.file.command}", "option")
        if found >= len(flags):
            return self._option(names[found], value)
        flag = flags[found]
        option = self.options[flag]
        if set(option.opts) & {*_NOT_FOR_SWEEPS, *self.outputs}:
            raise InputError(f"{key} is set by the sweep itself" + "; use seeds" * (key == "seed"))
        if option.is_flag:
            if not isinstance(value, bool):
                raise InputError(f"{key} must be true or false, not {value!r}")
            opposite = option.secondary_opts if flag in option.opts else option.opts
            return [flag] if value else opposite[:1]
        if flag in _READS_A_FILE:
            return [flag, self._input(value)]
        values = list(map(str, value if isinstance(value, list) else [value]))
        if flag in _NAMES_A_CLASS:
            values = [self._input(*v.rsplit(":", 1)) if ":" in v else v for v in values]
        return [w for v in (values if option.multiple else [",".join(values)]) for w in (flag, v)]

    def _input(self, name: object, member: str = "") -> str:
        """Files are relative to the sweep file. A command line has <name> until it is run."""
        word = f"<{name}>" + f":{member}" * bool(member)
        if word not in self.inputs:
            self.inputs[word] = path = self.folder / Path(str(name)).expanduser()
            if path.exists() and not path.is_file():
                raise InputError(f"{path} is not a file")
            with path.open("rb") as file:
                self.digests[word] = hashlib.file_digest(file, "sha256").hexdigest()
        return word
