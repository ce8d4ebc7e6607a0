"""The engine's shortcuts give what motes do that are called reading by reading, frame by frame."""

from array import array

import numpy as np
import pytest

from motewise.base.clock import TICKS_MASK
from motewise.base.kernel import shelf
from motewise_sim import replay, simulate
from motewise_sim.engine import playback
from motewise_sim.engine.feeding import AXIS_SHIFT, EXPECTED_SHIFT
from motewise_sim.engine.world import World
from motewise_sim.greenhouse import Greenhouse


class RowByRow:
    """A Feeder that knows only a mote's own methods."""

    def __init__(self, world, tables, widths):
        self.world, self.tables, self.widths = world, tables, widths
        self.results = array("i")
        self.fed = self.row = self.coordinate = 0
        self.last_rows = [0] * world.size
        self.last_row = self.last_rows.__getitem__
        self.seat = self.unseat = id

    def set_clocks(self):
        self.ticks = [self.world.ticks(index) for index in range(self.world.size)]

    def feed_until(self, end):
        for row in range(self.row, end):
            self.results.extend(self.feed(row))
        self.row = end

    def feed(self, row):
        world = self.world
        index, wait, gap = [self.tables[name][row] for name in ("owners", "waits", "gaps")]
        if wait:
            self.fed = row
            world.run(world.now + wait)
        start, self.coordinate = self.coordinate, self.coordinate + self.widths[index]
        if not world.motes[index]:
            return -1, -1, -1, -1
        self.last_rows[index] = row
        self.ticks[index] += gap + gap * world.drifts[index] // 10**6
        point = self.tables["points"][start : self.coordinate]
        judge = world.motes[index].observe(point, self.ticks[index] & TICKS_MASK)
        if judge.busy:
            world.serve(index)
        gravest = 0
        if judge.alarm:
            reason, axis, _, expected, _, _ = judge.describe(*judge.causes[0][:2])
            gravest = 1 + reason | axis << AXIS_SHIFT | expected << EXPECTED_SHIFT
        return judge.class_id, judge.verdict, judge.score, gravest


def without_shortcuts(monkeypatch):
    never = property(lambda _: False, lambda *_: None)
    monkeypatch.setattr(World, "is_uniform", never, raising=False)
    monkeypatch.setattr(playback, "Feeder", RowByRow)


@pytest.mark.parametrize(
    "options",
    [
        {"interval": 60, "epoch": 600},
        {"interval": 600, "loss": 0.3, "crash": 0.2, "reboot": 0.5},
        {"interval": 100, "epoch": 4000},
        {"interval": 60, "drift": 0.02, "duplicate": 0.1},
        {"interval": 60, "battery": 0.4},
        {"interval": 60, "schedule": "diffuse", "epoch": 6000, "max_rounds": 20},
    ],
    ids=str,
)
def test_a_replay(options, monkeypatch):
    house = Greenhouse(6, 2, features=3, seed=len(str(options)))
    house.freeze(0, 1.2)
    house.offset(1, 1.4)
    values = house.values.copy()
    values[2, :, 0] = values[3, 400:, 1] = np.nan

    def play():
        result = replay(values, bands=40, seed=4, **options)
        arrays = [result.class_ids, result.codes, result.scores, result.reasons, result.expected]
        return result.summary(), arrays, result.models, result.predictors, repr(result.bands)

    quick = play()
    without_shortcuts(monkeypatch)
    assert quick[0]["alarms"] and quick[0]["digest"]
    np.testing.assert_equal(quick, play())


@pytest.mark.parametrize(
    "options",
    [
        {"motes": 150, "topology": "complete"},  # a crowd
        {"motes": 40, "loss": 0.2, "reboot": 0.3, "battery": 0.2, "seal": True},
        {"motes": 12, "schedule": "diffuse"},
    ],
    ids=str,
)
def test_a_simulation(options, monkeypatch):
    quick = simulate(**options).summary()
    without_shortcuts(monkeypatch)
    assert quick["digest"] and quick == simulate(**options).summary()


def test_an_array_on_a_shelf_cannot_move_from_under_machine_code():
    first, second = array("i", [1]), array("i", [2])
    arrays = shelf([first])
    with pytest.raises(BufferError):
        first.append(0)
    arrays[0] = second
    first.append(0)
    with pytest.raises(TypeError, match="32-bit"):
        arrays[0] = array("q", [3])
    assert arrays == [second]
