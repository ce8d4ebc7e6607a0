import random

import pytest

from motewise.base.grid import MISSING, Grid
from motewise.verdict.causes import EVENTS, REASONS
from motewise_host.text.alarms import in_units, in_words, site_in_words


def cause(reason, feature, *numbers, **more):
    keys = ("value", "expected", "low", "high")
    return {"reason": reason, "feature": feature, **dict(zip(keys, numbers, strict=False)), **more}


@pytest.mark.parametrize(
    ("said", "event", "unit", "words"),
    [
        (
            cause("below_limit", "temperature", 0.904, 2.0, 11.2, 19.7),
            "alarm",
            "°C",
            "temperature 0.9 °C is below its limit of 2",
        ),
        (
            cause("below_limit", "temperature", 1.98, 2.0),
            "alarm",
            "°C",
            "temperature 1.98 °C is below its limit of 2",
        ),
        (
            cause("above_limit", "co2", 1403.4, 1500.0),
            "clear",
            "ppm",
            "co2 1403 ppm is back below its limit of 1500",
        ),
        (
            cause("history", "humidity", 50.21, 85.1, 82.13, 88.07),
            "alarm",
            "%",
            "humidity 50%, usually 82 to 88",
        ),
        (
            cause("neighbours", "t", 24.13, 21.02, 20.5, 21.5, neighbours=["north", "door"]),
            "alarm",
            "",
            "t 24.1, but the readings of north, door suggest 21",
        ),
        (cause("frozen", "t", 21.53), "alarm", "°C", "t 21.5 °C: the sensor repeats one value"),
        (cause("missing", "t"), "alarm", "°C", "t: the sensor gives no value"),
        (cause("step", "t", 9.04, 4.0, 3.5, 4.5), "adopted", "°C", "t 9 °C now counts as normal"),
    ],
)
def test_a_cause_is_said_with_the_digits_that_matter(said, event, unit, words):
    assert in_words(said, event, unit) == words


@pytest.mark.parametrize("reason", REASONS)
@pytest.mark.parametrize("numbers", [(), (0.0, 0.0, 0.0, 0.0), (3.0, None), (None, 2.0, 1.0, 3.0)])
def test_every_reason_has_words_whatever_is_known(reason, numbers):
    said = {in_words(cause(reason, "soil", *numbers), event) for event in EVENTS}
    assert len(said) == len(EVENTS)
    assert not any(word in words for words in said for word in ("frozen", "None", "_"))


def test_a_site_event_names_its_motes():
    words = site_in_words("temperature", ["a", "b", "c"])
    assert words == "temperature has changed across the site, on 3 motes (a, b, c)"


def test_a_limit_comes_back_from_the_grid_as_it_was_written():
    rng = random.Random(1)
    feature, grid = {"low": -40, "high": 85}, Grid([(-40, 85)])
    for limit in (rng.randrange(-400, 850) / 10 for _ in range(500)):
        assert in_units(grid.coordinate(0, limit), feature) == limit
    assert in_units(MISSING, feature) is None
