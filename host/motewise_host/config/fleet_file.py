"""Reads fleet.toml.

config = Config(load(path).settings())      # what `sim` and `replay` need; no key is read
"""

import re
import tomllib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from motewise.base.config import MAX_FLEET_FEATURES
from motewise.device.identity import mote_id
from motewise_host.config import FLEET_FILE, mistakes, plugins
from motewise_host.config.features import Features
from motewise_host.config.layers import LIMITS, Layers, all_layers
from motewise_host.config.mistakes import Mistake, refuse_unknown
from motewise_host.config.schema import (
    FLEET_VERSION,
    MOTE_NAME,
    MOTE_NAME_RULE,
    FleetFile,
    Limits,
)
from motewise_host.text.wording import suggestion
from motewise_sim.errors import InputError

MAX_FILE_BYTES = 1 << 20
MAX_VALUE = 1e18  # its square must fit single precision
_CORE_KEYS = ("mode", "model", "schedule", "classes", "entries", "fleet_size")
_CORE_PERIODS = ("epoch", "round")


@dataclass(frozen=True)
class Fleet:
    path: Path
    file: FleetFile

    @property
    def key_path(self) -> Path:
        return self.path.parent / Path(self.file.key_file).expanduser()

    @property
    def name(self) -> str:
        return self.file.name or self.path.absolute().parent.name

    @cached_property
    def features(self) -> Features:
        with self.blamed():
            return Features(self.file)

    @cached_property
    def _plugins(self) -> plugins.Named:
        with self.blamed():
            return plugins.Named(self.file, self.path.parent)

    def settings(
        self, mote: str | None = None, has: Collection[str] | None = None
    ) -> dict[str, Any]:
        """For the core's `Config`: that mote's, or the fleet's own if the file does not name it.

        The mote has the features that its sensors give, or those in `has`. Keys not given are
        left out.
        """
        layers = Layers(self.file, mote)
        return self._settings(layers, self.features.of(layers) if has is None else has)

    def _settings(self, layers: Layers, has: Collection[str]) -> dict[str, Any]:
        features = []
        for name, spec in self.file.features.items():
            feature = {"name": name} | spec.model_dump(exclude_none=True, exclude=set(LIMITS))
            feature |= layers.limits(name) if name in has else {"own": False}
            features.append(feature if name in self.features.model else feature | {"model": False})
        given = {key: getattr(self.file, key) for key in _CORE_KEYS}
        given |= {f"{key}_ms": getattr(self.file, key) for key in _CORE_PERIODS}
        given |= {
            "power": layers.chosen("power").value,
            "interval_ms": layers.chosen("interval").value,
            "verdict": {key: item.value for key, item in layers.merged("verdict").items()} or None,
            "pens": dict(self.file.pens) or None,
        }
        given |= self._plugins.settings(layers)
        return {"features": features} | {k: v for k, v in given.items() if v is not None}

    def names(self) -> dict[str, str]:
        """Each mote's name, by the id under which it appears on the radio and in the log."""
        return {
            mote_id(bytes.fromhex(mote.chip)).hex(): name
            for name, mote in self.file.motes.items()
            if mote.chip
        }

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put the file's name to any mistake found inside."""
        try:
            yield
        except Mistake as mistake:
            raise InputError(f"{self.path}: {mistake}") from None


def load(path: Path) -> Fleet:
    """A fleet whose settings the core accepts."""
    return checked(read(path))


def checked(fleet: Fleet) -> Fleet:
    from motewise.base.config import Config
    from motewise.mixture.pool import Pool
    from motewise.pens.settings import Settings
    from motewise.verdict.judge import Judge

    for layers in all_layers(fleet.file):
        prefix, table = list(layers.tables.items())[-1]
        if prefix and not (table.verdict or table.interval):
            continue
        settings = fleet._settings(layers, fleet.features.model)
        with fleet.blamed():
            try:
                config = Config(settings)
                # Each part checks its settings as it is made.
                Pool(config)
                Judge(config, None)  # type: ignore[arg-type]
                if config.mode == "pens" or fleet.file.pens:
                    Settings(config)
            except ValueError as error:
                raise mistakes.from_core(error, prefix) from None
    return fleet


def read(path: Path) -> Fleet:
    """A fleet of the right shape: enough for its names, and quick, since no kernel is imported."""
    path = Path(path)
    if path.is_dir():
        path /= FLEET_FILE
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise Mistake("", "is over 1 MB, so it is no fleet file")
        return Fleet(path, parse(tomllib.loads(content.decode("utf-8-sig"))))
    except FileNotFoundError:
        raise InputError(f"there is no {path}; `motewise init` writes one") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: is not valid TOML: {error}") from None
    except Mistake as mistake:
        raise InputError(f"{path}: {mistake}") from None


def read_if_any(path: Path | None) -> Fleet | None:
    """For commands that can do without the file, and want only its names."""
    return read(path or FLEET_FILE) if path or FLEET_FILE.exists() else None


def parse(document: dict[str, Any]) -> FleetFile:
    if (version := document.get("version", FLEET_VERSION)) != FLEET_VERSION:
        raise Mistake("version", f"this motewise reads {FLEET_VERSION}, not {version!r}")
    try:
        file = FleetFile.model_validate(document)
    except ValidationError as error:
        raise mistakes.from_schema(error) from None
    _check_features(file)
    if file.name is not None and not re.fullmatch(MOTE_NAME, file.name):
        raise Mistake("name", MOTE_NAME_RULE)
    for key in ("report", "checkpoint"):
        if not 100 <= (getattr(file, key) or 100) <= 86_400_000:
            raise Mistake(key, "must be from 100ms to 1d")
    owners: dict[str, str] = {}
    for name, mote in file.motes.items():
        if not re.fullmatch(MOTE_NAME, name):
            raise Mistake(f"motes.{name}", MOTE_NAME_RULE)
        if mote.group is not None and mote.group not in file.groups:
            hint = suggestion(mote.group, file.groups) if file.groups else "add [groups.NAME]"
            raise Mistake(f"motes.{name}.group", f"no group {mote.group!r}; {hint}")
        if mote.chip and (owner := owners.setdefault(mote.chip.lower(), name)) != name:
            raise Mistake(f"motes.{name}.chip", f"is also the chip of {owner}; remove one")
    for layers in all_layers(file):
        _check_limits(file, *layers.chosen("features"))
    return file


def _check_features(file: FleetFile) -> None:
    if not 1 <= (count := len(file.features)) <= MAX_FLEET_FEATURES:
        raise Mistake("features", f"a fleet takes 1 to {MAX_FLEET_FEATURES}, not {count}")
    for name, feature in file.features.items():
        if not feature.low < feature.high:
            raise Mistake(f"features.{name}", "low must be below high")
        if max(-feature.low, feature.high) > MAX_VALUE:
            raise Mistake(
                f"features.{name}", f"must lie within ±{MAX_VALUE:g}, for a board's floats"
            )


def _check_limits(file: FleetFile, key: str, features: dict[str, Limits]) -> None:
    refuse_unknown(key, features, file.features, "feature")
    for name, limits in features.items():
        low, high = file.features[name].low, file.features[name].high
        given = {side: getattr(limits, side) for side in LIMITS}
        given = {side: value for side, value in given.items() if type(value) is float}
        for side, value in given.items():
            if not low <= value <= high:
                span = f"{low:g} to {high:g}"
                raise Mistake(f"{key}.{name}.{side}", f"is outside the feature's range, {span}")
        if given.get("alarm_below", low) >= given.get("alarm_above", high):
            raise Mistake(f"{key}.{name}", "its limits leave no value that does not alarm")
