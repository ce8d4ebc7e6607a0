"""What `simulate` and `replay` both report of an epoch."""

import json
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np

from motewise.base.config import Config
from motewise.mixture.model import Model
from motewise_sim.classes import Class, describe, robust_mean
from motewise_sim.errors import JobError
from motewise_sim.plugins import with_summaries


@dataclass(frozen=True)
class Evidence:
    """For a number of classes that `k="auto"` tried, in nats a reading."""

    k: int
    fit: float  # log-likelihood, above that of one class
    penalty: float  # for the classes beyond one
    chosen: bool


@dataclass(frozen=True)
class Outcome:
    """The fields that are in the repr, a subclass's too, are the keys of `--json`."""

    motes: int
    readings: int
    skipped: int  # rows that were not learned, for a missing feature or one outside its range
    features: list[str]  # of the site's model
    classless: list[dict[str, Any]]  # each `mote` that `lacks` some of those features
    unmodelled: list[dict[str, Any]]  # each other `feature`, and the `motes` that have it
    # Each `mote` and `feature` with `rows` out of range, from the `least` to the `greatest`
    outside: list[dict[str, Any]]
    unreachable: list[Any]
    converged: bool
    rounds: int
    frames_per_mote: float
    bytes_per_mote: float
    frames_received: int
    coverage: float
    disagreement: float
    classes: list[Class]
    robust_mean: list[float]
    digest: str
    epochs: int  # the final model's number
    radio_on: float | None  # the median share of time that a battery mote's radio is on
    dead: list[Any]
    config: Config = field(repr=False)

    def summary(self) -> dict[str, Any]:
        """The result as plain data."""
        plain = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        for name in plain.keys() & {"classes", "evidence"}:
            plain[name] = [asdict(each) for each in plain[name]]
        return as_plain(plain | {"model": self.config.model})


def as_plain(data: dict[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(data, default=_listed))


def _listed(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)  # a summary can be anything


def classes_in(packed: str, config: Config) -> list[Class]:
    found = Model.parse(bytes.fromhex(packed), config)
    return with_summaries(describe(found, config), found, config) if found else []


def history_of(
    raw: dict[str, Any], config: Config, names: list[Any]
) -> list[dict[Any, list[Class]]]:
    """By round, each mote's classes. Motes with the same model share one list."""
    classes = {packed: classes_in(packed, config) for packed in set().union(*raw["history"])}
    return [
        dict(zip(names, map(classes.__getitem__, held), strict=True)) for held in raw["history"]
    ]


def measured(raw: dict[str, Any], config: Config, motes: int) -> dict[str, Any]:
    """The fields of an Outcome that follow from the engine's result alone."""
    if "model" not in raw:
        raise JobError("every mote that stays awake was down when the run ended")
    classes = classes_in(raw["model"], config)
    rounds, frames, sent_bytes = raw["cost"]
    covered, whole = raw["coverage"]
    radio_ms = raw["radio_ms"]
    return {
        "config": config,
        "motes": motes,
        "features": config.names,
        "converged": raw["converged"],
        "rounds": rounds,
        "frames_per_mote": frames / motes,
        "bytes_per_mote": sent_bytes / motes,
        "frames_received": raw["frames_received"],
        "coverage": covered / whole if whole else 0.0,
        "disagreement": raw["disagreement"] / 1e6,
        "classes": classes,
        "robust_mean": robust_mean(classes),
        "digest": raw["digest"],
        "epochs": raw["epoch"],
        "radio_on": float(np.median(radio_ms) / raw["elapsed_ms"]) if radio_ms else None,
    }
