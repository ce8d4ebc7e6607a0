"""Summaries, merge rules and choices of neighbour of the user's own, in `simulate` and `replay`."""

import inspect
import struct
from array import array
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from mixture_checks import finish
from motewise.base.config import Config
from motewise.mixture.pairing import Part, next_pair
from motewise.mote import Mote
from motewise.plugins.kit import Plugins
from motewise.plugins.pool import summaries_by_id
from motewise_sim import Boxes, replay, simulate
from motewise_sim.errors import InputError

EIGHT = [[-12], [-11], [-10], [-6], [-5], [-4], [98], [120]]
RANGES = {"x1": (0, 16383), "x2": (0, 16383)}  # whole readings are on the grid
CORNERS = [(1000, 1000), (9000, 2000), (5000, 12000)]
OWN_FILE = """
class Peak:
    def cost(self, a, b):
        return abs(a.mean[0] - b.mean[0])

    def merge(self, a, b):
        return max(a.mean, b.mean), None


class InTurn:
    def choose(self, neighbours):
        return max(neighbours, key=lambda each: each.waited)
"""


def three_squares(motes=9, rows=60):
    """Each mote's rows, and each square's true box, share and mean."""
    rng = np.random.default_rng(5)
    labels = rng.choice(3, (motes, rows), p=[0.5, 0.3, 0.2])
    readings = np.array(CORNERS)[labels] + rng.integers(0, 800, (motes, rows, 2))
    groups = [readings[labels == label] for label in range(3)]
    truth = [
        ([*zip(g.min(0), g.max(0), strict=True)], len(g) / labels.size, g.mean(0)) for g in groups
    ]
    return readings, sorted(truth, key=lambda each: each[0])


@pytest.mark.parametrize(
    "weather",
    [
        {},
        {"loss": 0.2, "duplicate": 0.2, "reboot": 0.3},
        {"battery": 0.3},
        {"schedule": "diffuse", "loss": 0.1},
    ],
    ids=str,
)
def test_boxes_are_those_of_all_the_readings(weather):
    readings, truth = three_squares()
    small = {"entries": 8}
    run = simulate(readings, k=3, summary=Boxes(), ranges=RANGES, settings=small, **weather)
    assert run.converged and run.coverage == 1
    found = sorted(run.classes, key=lambda each: each.summary)
    for each, (box, share, mean) in zip(found, truth, strict=True):
        assert each.summary == box
        assert each.share == pytest.approx(share, abs=0.01)
        assert each.mean == pytest.approx(mean, abs=15)
    assert run.summary()["classes"][0]["summary"] == [*map(list, run.classes[0].summary)]


def test_the_example_is_under_forty_lines():
    assert len(Path(inspect.getfile(Boxes)).read_text().splitlines()) < 40


@pytest.mark.parametrize("schedule", ["funnel", "diffuse"])
def test_the_unix_port_makes_the_same_boxes(schedule):
    keywords = {"k": 3, "summary": Boxes(), "ranges": RANGES, "schedule": schedule}
    readings = three_squares(4, 50)[0]
    here, there = (simulate(readings, runtime=on, **keywords) for on in ("cpython", "micropython"))
    assert here.converged
    assert (here.classes, here.digest) == (there.classes, there.digest)


@pytest.mark.parametrize("runtime", ["cpython", "micropython"])
def test_classes_are_found_by_their_file(tmp_path, runtime):
    (tmp_path / "own.py").write_text(OWN_FILE)
    named = {"rule": f"{tmp_path}/own.py:Peak", "neighbour": f"{tmp_path}/own.py:InTurn"}
    run = simulate(EIGHT, k=2, topology="ring", schedule="diffuse", runtime=runtime, **named)
    assert [each.mean[0] for each in run.classes] == pytest.approx([-4, 120], abs=0.01)


class Parity:
    """Classes that no mean and covariance could tell apart, packed as large as is allowed."""

    def summarise(self, reading):
        return frozenset([round(reading[0]) % 2])

    def merge(self, a, b):
        return a.summary | b.summary

    def cost(self, a, b):
        return len(a.summary | b.summary)

    def pack(self, summary):
        return struct.pack("??98x", 0 in summary, 1 in summary)

    def unpack(self, data):
        return frozenset(np.flatnonzero(list(data)).tolist())


@pytest.mark.parametrize("battery", [0, 0.3])
def test_the_summary_decides_the_classes(battery):
    rows = np.random.default_rng(1).integers(0, 1000, (6, 20, 8 - 7 * bool(battery)))
    rows[:, :, 0] = rows[:, :, 0] // 2 * 2 + (np.arange(6) < 2)[:, None]
    run = simulate(rows, k=2, summary=Parity(), battery=battery, ranges={"x1": (0, 16383)})
    shares = {each.summary: each.share for each in run.classes}
    assert shares == pytest.approx({frozenset([0]): 2 / 3, frozenset([1]): 1 / 3})
    assert "frozenset" in run.summary()["classes"][0]["summary"]


def test_a_rule_sees_the_summaries_and_only_some_motes_need_have_it():
    class Gap:
        def cost(self, a, b):
            return max(a.summary[0][0], b.summary[0][0]) - min(a.summary[0][1], b.summary[0][1])

    run = simulate(EIGHT, k=2, summary="Boxes", rule=[Gap(), None], ranges={"x1": (-20, 16363)})
    assert [each.summary for each in run.classes] == [[(-12, -4)], [(98, 120)]]


def test_a_choice_of_neighbour_is_obeyed_and_knows_who_they_are():
    seen = Counter()

    class InTurn:
        def choose(self, neighbours):
            seen[frozenset(each.id for each in neighbours)] += 1
            assert max(each.waited for each in neighbours) <= len(neighbours)
            return max(neighbours, key=lambda each: each.waited)

    run = simulate(EIGHT, k=2, topology="ring", schedule="diffuse", neighbour=InTurn())
    assert run.converged
    assert [each.mean[0] for each in run.classes] == pytest.approx([-8, 109], abs=0.3)
    rings = {frozenset([(at - 1) % 8, (at + 1) % 8]) for at in range(8)}
    assert {ids for ids in seen if len(ids) == 2} == rings


def test_a_replay_keeps_its_alarms_under_boxes():
    rows = 20 + np.random.default_rng(2).normal(0, 0.2, (3, 150, 1))
    rows[1, 100:] = 45
    settings = {"features": [{"name": "t", "low": 0, "high": 60, "alarm_above": 40}], "entries": 8}
    plain, boxed = (
        replay(rows, k=2, interval=60, settings=settings, summary=summary)
        for summary in (None, Boxes())
    )
    assert (1, "above_limit") in [(cause.mote, cause.reason) for cause in boxed.causes]
    assert boxed.causes == plain.causes
    assert boxed.converged and boxed.classes[0].summary[0][0] == pytest.approx(rows.min(), abs=0.01)


def test_a_replay_gives_motes_their_own_rules(tmp_path):
    (tmp_path / "own.py").write_text(OWN_FILE)
    noise = np.random.default_rng(3).normal(0, 0.05, (150, 1))
    rows = {"a": 10 + noise, "b": 20 + noise, "c": 60 + noise}
    keywords = {"k": 1, "interval": 60, "rule": f"{tmp_path}/own.py:Peak"}
    assert replay(rows, **keywords).classes[0].mean == pytest.approx([60], abs=0.2)
    built_in = {name: {"rule": ""} for name in rows}
    (found,) = replay(rows, mote_settings=built_in, **keywords).classes
    assert found.mean == pytest.approx([30], abs=0.2)


def boxes_with(**methods):
    return type("Odd", (Boxes,), methods)()


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"summary": Boxes}, "give an instance, not its class"),
        ({"summary": 3}, r"the summary needs a method summarise\(reading\)"),
        ({"summary": boxes_with(summarise=lambda *_: None)}, "summarise returns must be a summary"),
        ({"summary": boxes_with(cost=lambda *_: "1")}, "cost returns must be a number, not '1'"),
        ({"summary": boxes_with(pack=lambda *_: "ab")}, "pack returns must be bytes, not 'ab'"),
        ({"summary": boxes_with(pack=lambda *_: bytes(101))}, "must be 1 to 100 bytes, not 101"),
        ({"summary": boxes_with(unpack=lambda _: 0)}, "summary's unpack raised TypeError"),
        (
            {"summary": boxes_with(configure=lambda _, features: features[5])},
            r"summary's configure raised IndexError: .*test_plugins.py, line \d+",
        ),
        ({"summary": boxes_with(), "runtime": "micropython"}, "give Odd as 'file.py:Odd'"),
        ({"summary": "boxes"}, "must be named as file.py:Name"),
        ({"rule": "nowhere.py:Rule"}, "cannot read nowhere.py"),
        ({"rule": f"{__file__}:Absent"}, "has no class Absent"),
        ({"neighbour": Boxes()}, "only under the schedule diffuse"),
        (
            {"neighbour": boxes_with(choose=lambda *_: 0), "schedule": "diffuse"},
            "choose returns must be one of the neighbours, not 0",
        ),
    ],
)
def test_a_class_that_misbehaves_is_told_how(keywords, cause):
    with pytest.raises(InputError, match=cause):
        simulate(EIGHT, k=2, **keywords)


def lone_mote(summary, name="Boxes"):
    features = [{"name": "t", "low": 0, "high": 16383}]
    named = {"summary": name} if summary else {}
    config = Config({"features": features, "mode": "alone", "classes": 2, "entries": 4} | named)
    return Mote(config, bytes(4), bytes(9), None, 0, plugins=Plugins(config, summary, None, None))


def boxes_of(mote):
    mote.pool.clear()
    finish(mote.pool.add_tree(mote.tree))
    model = finish(mote.pool.read_out())
    return model and sorted(summaries_by_id(model, mote.config, mote.tree._kind).values())


def test_a_checkpoint_keeps_summaries_for_their_own_class_only():
    mote, plain = lone_mote(Boxes()), lone_mote(None)
    for each in mote, plain:
        each.tree.learn_many(array("i", [*range(100, 140), *range(900, 920)]), 60)
    woken, changed, upgraded = lone_mote(Boxes()), lone_mote(Boxes(), "Other"), lone_mote(Boxes())
    assert woken.restore(mote.save(), 0)
    woken.tree.learn(array("i", [95]))
    assert boxes_of(woken) == [[(95, 139)], [(900, 919)]] and woken.tree.weight == 61
    assert changed.restore(mote.save(), 0) and upgraded.restore(plain.save(), 0)
    assert boxes_of(changed) is boxes_of(upgraded) is None
    assert changed.tree.weight == upgraded.tree.weight == 0
    assert plain.restore(mote.save(), 0) and plain.tree.weight == 60


def test_a_box_goes_when_its_readings_have_faded():
    mote = lone_mote(Boxes())
    mote.tree.learn(array("i", [9000]))
    for _ in range(6):
        mote.tree.learn_many(array("i", [100, 101, 200, 201] * 4), 16)
        mote.tree.fade(16384)
    mote.tree.settle()
    assert boxes_of(mote) == [[(100, 101)], [(200, 201)]]


@pytest.mark.parametrize("seed", range(5))
def test_pairs_are_merged_in_the_order_of_a_full_search(seed):
    def cost(a, b):
        return abs(a.summary - b.summary) * min(a.weight, b.weight)

    parts = [Part(*each) for each in np.random.default_rng(seed).random((25, 2))]
    while len(parts) > 1:
        cheapest = min(combinations(parts, 2), key=lambda pair: cost(*pair))
        while not (pair := next_pair(parts, cost)):
            pass
        assert pair == cheapest
        parts.append(Part(pair[0].weight + pair[1].weight, (pair[0].summary + pair[1].summary) / 2))
