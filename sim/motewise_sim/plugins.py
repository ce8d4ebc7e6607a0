"""The user's own summary, merge rules and choice of neighbour, as objects or as `file.py:Name`."""

import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from types import ModuleType
from typing import Any

from motewise.base.config import Config
from motewise.mixture.model import Model
from motewise.plugins.boxes import Boxes
from motewise.plugins.checked import CheckedSummary, PluginError
from motewise.plugins.kit import Plugins
from motewise.plugins.pool import summaries_by_id
from motewise_sim.classes import Class
from motewise_sim.errors import InputError, refusal

ROLES = ("summary", "rule", "neighbour")
SHIPPED = "Boxes"


@dataclass(frozen=True)
class SummarisedClass(Class):
    summary: Any = None


class _SummarisedConfig(Config):
    """A result's config, which can unpack its models."""

    kind: CheckedSummary


def with_summaries(classes: list[Class], model: Model, config: Config) -> list[Class]:
    if not isinstance(config, _SummarisedConfig):
        return classes
    with blamed():
        found = summaries_by_id(model, config, config.kind)
    return [SummarisedClass(**vars(each), summary=found[each.id]) for each in classes]


def anchored(text: str, folder: Path) -> str:
    """`file.py:Name`, for a file that is named from `folder`."""
    return str(folder / text) if ":" in text else text


@contextmanager
def blamed() -> Iterator[None]:
    """A fault of the user's object is bad input. What it raised is kept as the cause."""
    try:
        yield
    except PluginError as fault:
        cause = fault.__context__
        frames = traceback.extract_tb(cause.__traceback__)[1:2] if cause else []
        place = "".join(f" ({frame.filename}, line {frame.lineno})" for frame in frames)
        raise InputError(f"{fault}{place}") from cause


class Chosen:
    """A run's. The keywords win over the keys of those names in the config's settings."""

    def __init__(self, config: Config, summary: Any, rule: Any, neighbour: Any) -> None:
        given = zip(ROLES, (summary, rule, neighbour), strict=True)
        self._summary, rule, self._neighbour = [
            config.settings.get(role) if each is None else each for role, each in given
        ]
        self.rules: Sequence[Any] = rule if isinstance(rule, list | tuple) else [rule]
        self._made: dict[str, Any] = {}
        # Motes get only the summary's name, so a run does not depend on where its file is.
        settings = {key: to for key, to in config.settings.items() if key not in ROLES}
        if (made := self._object(self._summary)) is None:
            self.config = Config(settings)
        else:
            self.config = config = _SummarisedConfig(settings | {"summary": type(made).__name__})
            with blamed():
                config.kind = CheckedSummary("the summary", made, config, None)

    def give_rules(self, settings: Sequence[Mapping[str, Any]]) -> None:
        """Each mote's, in the engine's order: a `rule` among them wins over that mote's turn."""
        if any("rule" in own for own in settings):
            turns = zip(settings, cycle(self.rules))
            self.rules = [own.get("rule", rule) for own, rule in turns]

    @property
    def decides_classes(self) -> bool:
        return any(map(_is_given, [self._summary, *self.rules]))

    def kits(self) -> list[Plugins] | None:
        """For the motes to take from in turn."""
        if not self.decides_classes and not _is_given(self._neighbour):
            return None
        with blamed():
            return [Plugins(self.config, *map(self._object, each)) for each in self._triples()]

    def for_unix_port(self) -> dict[str, Any]:
        """The part of a plan from which `engine.files` makes the same."""
        if not self.kits():
            return {}
        triples = [[*map(self._text, each)] for each in self._triples()]
        named = {text for each in triples for text in each if text and text != SHIPPED}
        return {"plugins": triples, "sources": {text: _read(text)[1] for text in named}}

    def _triples(self) -> list[tuple[Any, Any, Any]]:
        return [(self._summary, rule, self._neighbour) for rule in self.rules]

    def _object(self, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        if given not in self._made:
            self._made[given] = _make(given) if given else None
        return self._made[given]

    def _text(self, given: Any) -> str | None:
        if type(given) is Boxes:
            return SHIPPED
        if given is None or isinstance(given, str):
            return given
        raise InputError(
            "an object of your own runs on the cpython runtime only:"
            f" give {type(given).__name__} as 'file.py:{type(given).__name__}'"
        )


def _is_given(value: Any) -> bool:
    return bool(value) if isinstance(value, str) else value is not None


def _make(text: str) -> Any:
    if text == SHIPPED:
        return Boxes()
    path, source = _read(text)
    name = text.rpartition(":")[2]
    try:
        if made := getattr(_module(path, source), name, None):
            return made()
    except Exception as error:
        raise InputError(f"cannot make {text}: {type(error).__name__}: {error}") from error
    raise InputError(f"{path} has no class {name}")


def _read(text: str) -> tuple[str, str]:
    path, _, name = text.rpartition(":")
    if not path.endswith(".py") or not name.isidentifier():
        raise refusal("a class of your own", f"named as file.py:Name, or {SHIPPED}", text)
    try:
        return path, Path(path).read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None


@lru_cache(maxsize=32)
def _module(path: str, source: str) -> ModuleType:
    module = ModuleType(f"motewise_own_{Path(path).stem}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # dataclasses look it up
    exec(compile(source, path, "exec"), vars(module))
    return module
