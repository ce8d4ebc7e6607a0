"""Whatever a public call is given, it runs or raises an InputError of one line."""

import inspect
from dataclasses import fields
from functools import partial

import numpy as np
import pandas as pd
import pytest

from motewise_sim import Birch, pens, replay, simulate
from motewise_sim.errors import InputError
from motewise_sim.faults import Faults
from motewise_sim.greenhouse import Greenhouse

ROWS = np.random.default_rng(0).normal(size=(12, 2))
BY_MOTE = {0: ROWS[:6], 1: ROWS[6:]}
WRONG = [
    *(None, "text", b"x", -1, 1.5, np.nan, np.inf, 10**400, 1j, object(), int, [], [None], ["a"]),
    *([(0, 1)], [[1, 2], [3]], {"x1": 1}, {0: "a", 1: None}, {0: {}, 1: ()}, np.zeros((2, 2, 2))),
    pd.DataFrame({"a": ["x", "y"]}),
]


def on_house(method):
    return lambda **given: getattr(Greenhouse(2, 0.1), method)(**given)


def on_birch(method):
    return lambda **given: getattr(Birch(2, max_entries=8).fit(ROWS), method)(**given)


# What to call, whose parameters it has, and good values for those that it needs
CALLS = {
    "simulate": (simulate, simulate, {"readings_by_mote": BY_MOTE}),
    "the fire": (simulate, lambda motes, features, ranges: 0, {"motes": 3}),
    "replay": (replay, replay, {"readings": BY_MOTE, "interval": 60}),
    "replay of a table": (
        replay,
        lambda readings, motes, times: 0,
        {"readings": ROWS, "motes": [0, 1] * 6, "times": range(12)},
    ),
    "replay by times": (replay, lambda times: 0, {"readings": BY_MOTE}),
    "pens": (pens, pens, {"x": ROWS, "eps": 1, "min_points": 2, "peers": 2}),
    "Birch": (lambda **given: Birch(**given).fit(ROWS), Birch, {}),
    **{
        name: (on_birch(name), partial(getattr(Birch, name), None), {"X": ROWS} if takes_x else {})
        for takes_x, names in enumerate(["merge refine_centers check", "fit partial_fit predict"])
        for name in names.split()
    },
    "Greenhouse": (Greenhouse, Greenhouse, {"motes": 2, "days": 0.1}),
    **{
        name: (on_house(name), partial(getattr(Greenhouse, name), None), {"mote": 0, "day": 0})
        for name in ("freeze", "stick", "offset", "lose", "move")
    },
}


@pytest.mark.parametrize("name", CALLS)
def test_every_argument(name):
    call, signed, good = CALLS[name]
    keywords = list(inspect.signature(signed).parameters)
    if keywords[-1] == "faults":
        keywords[-1:] = [field.name for field in fields(Faults)]
    deep = []
    for keyword in keywords:
        for value in WRONG:
            if keyword == "progress" and callable(value):
                continue  # what it raises is the caller's own
            try:
                call(**good | {keyword: value})
            except InputError as error:
                assert "\n" not in str(error) and len(str(error)) < 300
            except Exception as error:
                deep.append(f"{keyword}={value!r:.30}: {error!r:.100}")
    assert not deep, "\n".join(deep)


class Rule:
    def __init__(self, cost=1.0, merged=None):
        self.cost = lambda a, b: cost
        if merged:
            self.merge = lambda a, b: merged


class Unmade:
    def cost(self, a, b):
        return 1


X1 = {"name": "x1", "low": -5, "high": 5}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"links": [(0, 1)]}, r"each of links must be \(sender, receiver, probability\)"),
        ({"links": [(0, 1, "sure")]}, "the probability from 0 to 1 must be a number"),
        ({"positions": [(0, 0), (1, 1)]}, "positions must be a dict"),
        ({"los": 0.1}, "takes no keyword 'los'; did you mean loss"),
        ({"k": 0}, "k must be a whole number from 1 to 32"),
        ({"features": "ab"}, "features must be a list of names"),
        ({"features": ["t", "t"]}, "names that differ"),
        ({"ranges": {"x1": 5}}, r"ranges must be a dict of name: \(low, high\)"),
        ({"settings": {"features": [{"name": "x1"}]}}, "each with its name, low, high"),
        ({"settings": {"features": [X1 | {"alarm_above": "hot"}]}}, "alarm_above of x1 must be"),
        ({"settings": {"features": [X1 | {"resolution": "fine"}]}}, "resolution of x1"),
        ({"settings": {"verdict": 4}}, "verdict must be a dict"),
        ({"settings": {"verdict": {"persistence": 0}}}, "persistence must be"),
        ({"seal": "no"}, "seal must be True or False"),
    ],
)
@pytest.mark.parametrize("call", [simulate, partial(replay, interval=60)])
def test_the_cause_is_named(call, given, cause):
    with pytest.raises(InputError, match=cause):
        call(BY_MOTE, **given)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (min, r"a method cost\(a, b\)"),
        (Unmade, "give an instance, not its class"),
        (Rule(cost=None), "cost returns must be a number"),
        (Rule(cost=np.nan), "cost returns must be a number"),
        (Rule(merged=([1], None)), "merge returns must be a mean of 2"),
    ],
)
def test_a_rules_mistakes_are_named(rule, cause):
    with pytest.raises(InputError, match=cause):
        simulate(BY_MOTE, rule=rule)


def test_a_replay_takes_no_settings_for_strangers():
    with pytest.raises(InputError, match="mote '0', which is not in the log"):
        replay(BY_MOTE, interval=60, mote_settings={"0": {}})


def test_numpy_and_pandas_values_will_do():
    frame = pd.DataFrame(ROWS, columns=["t", "h"])
    result = simulate(
        BY_MOTE,
        np.int64(2),
        features=frame.columns,
        links=np.array([[0, 1, 1], [1, 0, 1]]),
        ranges={"t": np.array([-5, 5])},
        settings={"entries": np.int32(8)},
        cold=np.False_,
        loss=np.float32(0.1),
    )
    assert result.converged and result.features == ["t", "h"]
