"""What `simulate` and `replay` take from Python, checked at the door and not deep in a run."""

import json
from collections.abc import Mapping
from typing import Any

from motewise.base.config import Config
from motewise.mixture.rows import variance_floors
from motewise.verdict.judge import Judge
from motewise_sim.errors import (
    InputError,
    check_callback,
    choice,
    expecting,
    flag,
    number,
    refusal,
    whole,
)
from motewise_sim.features import LIMIT_KEYS

RUNTIMES = ("cpython", "micropython")


def check_run(seed: int, max_rounds: int | None, runtime: str, seal: bool, progress: Any) -> None:
    whole("the seed", seed, 0)
    if max_rounds is not None:
        whole("max_rounds", max_rounds, 1)
    choice("runtime", runtime, RUNTIMES)
    flag("seal", seal)
    check_callback("progress", progress)


def feature_names(name: str, value: Any) -> list[str] | None:
    """None for none. A DataFrame's columns will do."""
    if value is None:
        return None
    expected = "a list of names"
    with expecting(name, expected, value):
        names = list(value)
    if isinstance(value, str) or not all(isinstance(each, str) for each in names):
        raise refusal(name, expected, value)
    if len(set(names)) < len(names):
        raise refusal(name, "names that differ", names)
    return [*map(str, names)] or None


def feature_ranges(ranges: Any) -> dict[str, tuple[float, float]]:
    if ranges is None:
        return {}
    with expecting("ranges", "a dict of name: (low, high)", ranges):
        spans = {str.__str__(name): (low, high) for name, (low, high) in ranges.items()}
    return {
        name: (number(f"the low of {name}", low), number(f"the high of {name}", high))
        for name, (low, high) in spans.items()
    }


def plain_settings(name: str, settings: Any, spans: bool = True) -> dict[str, Any]:
    """A copy as a board would read it. With `spans`, each feature must have its range."""
    if settings is None:
        return {}
    with expecting(name, "a dict of plain values, as fleet.toml gives", settings):
        plain: dict[str, Any] = json.loads(json.dumps({**settings}, default=_listed))
    for section in "verdict", "pens", "device":
        if not isinstance(plain.get(section, {}), dict):
            raise refusal(f"{name}: {section}", "a dict", plain[section])
    needed = ("low", "high") if spans else ()
    features = plain.get("features", [])
    expected = f"a list of dicts, each with its {', '.join(('name', *needed))}"
    with expecting(f"{name}: features", expected, features):
        feature_names(f"{name}: the features' names", [feature["name"] for feature in features])
        for feature in features:
            for key in *needed, *(key for key in LIMIT_KEYS if key in feature):
                number(f"{name}: {key} of {feature['name']}", feature[key])
    return plain


def _listed(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else value.tolist()


def settings_by_mote(given: Any, names: list[Any]) -> dict[Any, dict[str, Any]]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise refusal("mote_settings", "a dict of mote: settings", given)
    if unknown := given.keys() - set(names):
        raise InputError(f"mote_settings names mote {unknown.pop()!r}, which is not in the log")
    return {
        name: plain_settings(f"the settings of mote {name}", own, spans=False)
        for name, own in given.items()
    }


def checked_config(settings: dict[str, Any], whose: str = "") -> Config:
    """With the settings that only a mote's parts read checked too."""
    try:
        config = Config(settings)
        variance_floors(config)
        Judge(config, None)  # type: ignore[arg-type]
    except ValueError as error:
        raise InputError(f"{whose}{error}") from None
    return config
