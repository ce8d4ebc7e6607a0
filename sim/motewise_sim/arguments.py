"""What `simulate` and `replay` take from Python, checked at the door and not deep in a run."""

import json
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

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


def merge_rules(rule: Any, runtime: str) -> list[Any] | None:
    """For the motes to take from in turn. A None among them is the built-in rule."""
    if rule is None:
        return None
    if runtime != "cpython":
        raise InputError("a rule of your own can be simulated on the cpython runtime only")
    rules = rule if isinstance(rule, list | tuple) else [rule]
    return [None if each is None else _CheckedRule(each) for each in rules]


class _CheckedRule:
    """Names a wrong answer as the rule's. What the rule itself raises passes as it is."""

    def __init__(self, rule: Any) -> None:
        if not callable(getattr(rule, "cost", None)):
            raise refusal("rule", "an object with a method cost(a, b)", rule)
        self._rule = rule
        if hasattr(rule, "merge"):
            check_callback("a rule's merge", rule.merge)
            self.merge = self._merge

    def cost(self, a: Any, b: Any) -> float:
        cost = self._ask(self._rule.cost, a, b)
        with expecting("what a rule's cost returns", "a number", cost):
            if not math.isnan(cost):
                return min(float(cost), sys.float_info.max)  # infinite: only as the last resort
        raise refusal("what a rule's cost returns", "a number", cost)

    def _merge(self, a: Any, b: Any) -> tuple[Iterable[float], Any]:
        merged, dims = self._ask(self._rule.merge, a, b), len(a.mean)
        expected = f"a mean of {dims} and a covariance of {dims} by {dims}, or None for that"
        with expecting("what a rule's merge returns", expected, merged):
            mean, covariance = merged
            mean = np.asarray_chkfinite(mean, float).reshape(dims).tolist()
            if covariance is not None:
                covariance = np.asarray_chkfinite(covariance, float).reshape(dims, dims).tolist()
        return mean, covariance

    def _ask(self, method: Any, a: Any, b: Any) -> Any:
        try:
            return method(a, b)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:  # from within the method
                raise
            hint = "; give an instance, not its class" * isinstance(self._rule, type)
            raise InputError(f"a rule's methods take two components: {error}{hint}") from None
