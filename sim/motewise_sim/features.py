"""Which of a log's features each mote has, and which the site's classes are over."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewise.base.config import MAX_FEATURES, Config
from motewise_sim.errors import InputError

LIMIT_KEYS = ("alarm_below", "alarm_above")


def features_read(rows: NDArray[np.float64], owners: NDArray[Any], motes: int) -> NDArray[np.bool_]:
    """[mote, column]: whether the mote ever has a value there. An owner of -1 is nobody."""
    has = np.zeros((motes + 1, rows.shape[1]), bool)
    for column, values in enumerate(rows.T):
        has[owners[np.isfinite(values)], column] = True
    return has[:-1]


def check_room(names: list[Any], has: NDArray[np.bool_]) -> None:
    counts = has.sum(axis=1)
    if counts.max(initial=0) > MAX_FEATURES:
        raise InputError(
            f"a mote takes at most {MAX_FEATURES} features, and mote {names[counts.argmax()]} has"
            f" {counts.max()}; pick some"
        )


def model_columns(has: NDArray[np.bool_]) -> list[int]:
    """The set that keeps most motes times features; of equals, most motes, then first columns."""
    width = has.shape[1]
    sets = np.arange(2**width - 1, 0, -1)[:, None] >> np.arange(width)[::-1] & 1 == 1
    sets = sets[sets.sum(axis=1) <= MAX_FEATURES]
    kept = np.zeros(len(sets), int)
    for kind, count in zip(*np.unique(has, axis=0, return_counts=True), strict=True):
        kept += count * ~sets[:, ~kind].any(axis=1)
    best = np.lexsort((-kept, -kept * sets.sum(axis=1)))[0]
    return np.flatnonzero(sets[best]).tolist()


def columns_of(features: Sequence[Mapping[str, Any]], config: Config) -> list[int]:
    """Where those features are in a row of the log."""
    names = [feature["name"] for feature in config.known]
    return [names.index(feature["name"]) for feature in features]


def left_out(config: Config, names: list[Any], has: NDArray[np.bool_]) -> dict[str, Any]:
    """An Outcome's `classless` and `unmodelled`."""
    model = columns_of(config.features, config)
    lacking = ~has[:, model] & has.any(axis=1, keepdims=True)
    return {
        "classless": [
            {"mote": name, "lacks": np.array(config.names)[lacks].tolist()}
            for name, lacks in zip(names, lacking, strict=True)
            if lacks.any()
        ],
        "unmodelled": [
            {"feature": feature["name"], "motes": [names[n] for n in np.flatnonzero(has[:, at])]}
            for at, feature in enumerate(config.known)
            if at not in model
        ],
    }


def own_settings(
    config: Config, has: NDArray[np.bool_], given: Mapping[str, Any] | None
) -> dict[str, Any]:
    """One mote's: the features that it `has`, and any `given` limits and `verdict` for the fleet's.

    A mote that never reads anything has the model's features, so that they are found missing.
    """
    given = given or {}
    limits = {each["name"].casefold(): each for each in given.get("features", ())}
    features = []
    for feature, is_read in zip(config.known, has.tolist(), strict=True):
        own = limits.get(feature["name"].casefold(), feature)
        features.append(
            {key: value for key, value in feature.items() if key not in LIMIT_KEYS}
            | {key: own[key] for key in LIMIT_KEYS if key in own}
            | {"own": is_read if has.any() else feature in config.features}
        )
    verdict = given.get("verdict", config.settings.get("verdict", {}))
    return config.settings | {"features": features, "verdict": verdict}
