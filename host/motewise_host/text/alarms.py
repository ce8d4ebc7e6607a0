"""Causes of alarm as a grower would say them."""

import math
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from motewise.base.grid import GRID_TOP
from motewise_host.text.wording import counted, first_few

_LIMITS = {"below_limit": ("below", "above"), "above_limit": ("above", "below")}
_FAULTS = {  # as it begins, and as it ends
    "missing": ("the sensor gives no value", "the sensor answers again"),
    "out_of_range": ("the sensor reads outside its range", "the sensor is back in its range"),
    "frozen": ("the sensor repeats one value", "the sensor's value moves again"),
}


def in_units(coordinate: int, feature: Mapping[str, Any]) -> float | None:
    """The shortest decimal at a place on the grid, so that a limit of 2 comes back as 2."""
    if coordinate > GRID_TOP:
        return None
    step = (feature["high"] - feature["low"]) / GRID_TOP
    return shortest(feature["low"] + coordinate * step, step)


def shortest(exact: float, step: float) -> float:
    """The decimal with the fewest places that is within half a step."""
    decimals = (round(exact, places) for places in count())
    return next(near for near in decimals if abs(near - exact) <= step / 2) + 0.0


def in_words(cause: Mapping[str, Any], event: str = "alarm", unit: str = "") -> str:
    """The `alarm`, `clear` or `adopted` of a cause, without the mote's name.

    A cause has a `reason` and a `feature`. Where they are known it also has, in the user's units,
    `value`, `expected`, `low` and `high`, and the names of the `neighbours` that predict it.
    """
    reason, feature = cause["reason"], cause["feature"]
    value, expected, low, high = (cause.get(key) for key in ("value", "expected", "low", "high"))
    places = _places(value, expected, *(() if reason in _LIMITS else (low, high)))
    reading = feature if value is None else f"{feature} {_amount(value, places, unit)}"
    usually = ""
    if low is not None and high is not None:
        usually = f", usually {_amount(low, places)} to {_amount(high, places)}"

    if event == "adopted":
        return f"{reading} now counts as normal"
    if reason in _FAULTS:
        return f"{reading}: {_FAULTS[reason][event == 'clear']}"
    if reason in _LIMITS:
        past, within = _LIMITS[reason]
        side = f"back {within}" if event == "clear" else past
        return f"{reading} is {side} its limit" + ("" if expected is None else f" of {expected:g}")
    if event == "clear":
        return f"{reading} is {'steady again' if reason == 'noisy' else 'back to normal'}"
    if reason == "noisy":
        return f"{reading} has become erratic"
    if reason == "step":
        before = "" if expected is None else f" from {_amount(expected, places)}"
        return f"{reading} has jumped{before}"
    if reason == "neighbours" and expected is not None:
        names = cause.get("neighbours")
        sources = f"the readings of {', '.join(names)}" if names else "its neighbours"
        return f"{reading}, but {sources} suggest {_amount(expected, places)}"
    return reading + (usually or " is unusual for this mote")


def verdict_in_words(
    verdict: str, values: Mapping[str, float | None], event: str, units: Mapping[str, str]
) -> str:
    """For a mote whose firmware gives no causes, so that the feature is not known."""
    what = _FAULTS.get(verdict, ("unusual readings",))[0] if event == "alarm" else "back to normal"
    readings = (
        f"{name} -" if value is None else f"{name} {_amount(value, 2, units.get(name, ''))}"
        for name, value in values.items()
    )
    return f"{what}: {', '.join(readings)}"


def verdict_word(verdict: str) -> str:
    """To a grower, "frozen" means frost."""
    return "stuck" if verdict == "frozen" else verdict


def site_in_words(feature: str, motes: Sequence[str], is_over: bool = False) -> str:
    """A change that many motes share."""
    where = f"{counted(len(motes), 'mote')} ({first_few(motes, 6)})"
    if is_over:
        return f"the change in {feature} across the site is over, on {where}"
    return f"{feature} has changed across the site, on {where}"


def _places(value: float | None, expected: float | None, *band: float | None) -> int:
    """Decimals that give the departure two digits, and still tell the band's ends apart."""
    ends = [end for end in band if end is not None]
    width = ends[-1] - ends[0] if ends else 0
    departure = 0 if value is None or expected is None else abs(value - expected)
    scale = max(departure, width) or abs(value or 0) / 10 or 1
    if width:
        scale = min(scale, 3 * width)
    return max(1 - math.floor(math.log10(scale)), 0)


def _amount(number: float, places: int, unit: str = "") -> str:
    digits = f"{round(number, places) + 0.0:.12g}"
    return digits + (unit if unit in ("", "%") else " " + unit)
