from array import array

import numpy as np
import pytest

from motewise.base.config import Config
from motewise.base.grid import GRID_TOP
from motewise_sim.classes import Class, choose_ranges, robust_mean, to_grid
from motewise_sim.errors import InputError

ROOM = np.random.default_rng(0).normal(21, 1, 10_000)


def config_for(column):
    return Config({"features": choose_ranges(column, ["x"], {})})


def outside(column):
    column = np.asarray(column, float)
    return sorted(set(column[to_grid(column, config_for(column))[:, 0] > GRID_TOP]))


def test_the_step_is_round():
    column = [-12, -11, -10, -6, -5, -4, 98, 120]
    config = config_for(column)
    assert config.grid.steps == pytest.approx([0.01])
    assert [config.grid.value(0, x) for x in to_grid(column, config)[:, 0]] == pytest.approx(column)


@pytest.mark.parametrize("offset", [0, 101_325, -1e8, 1.7e12])
@pytest.mark.parametrize("scale", [1e-9, 0.37, 1, 5e4])
def test_any_offset_and_scale_is_resolved(offset, scale):
    column = offset + scale * ROOM
    config = config_for(column)
    points = to_grid(column, config)
    assert points.max() <= GRID_TOP
    assert np.abs(config.grid.value(0, points[:, 0]) - column).max() <= 0.51 * config.grid.steps[0]
    if np.ptp(column) > 1e-9 * abs(offset):
        assert np.ptp(points) > GRID_TOP // 2.2


@pytest.mark.parametrize("value", [0, 3.3, -40, 9999, 1e15])
def test_a_constant_column_has_a_range(value):
    assert outside([value] * 20) == []


@pytest.mark.parametrize(
    "column",
    [
        [*ROOM, *np.linspace(25, 122, 50), *[122.153] * 200],
        [*ROOM[:950], *(100 + ROOM[:50])],
        [*ROOM[:7], 120],
        [0] * 9999 + [1],
        [0, 999] * 50,
        np.arange(900, 1100),
    ],
)
def test_real_outliers_stay_inside(column):
    assert outside(column) == []


@pytest.mark.parametrize("stray", [9999, -9999, 65535, 4321, 1e9, 3.4e38])
def test_a_stray_falls_outside(stray):
    assert outside([*ROOM, stray, *(60 + ROOM[:100])]) == [stray]


@pytest.mark.parametrize("count", [1, 30, 400])
def test_a_far_constant_falls_outside_at_any_share(count):
    assert outside([*np.linspace(0, 100, 300), *[9999] * count]) == [9999]


def test_given_ranges_are_kept_in_any_letter_case():
    rows = np.column_stack([ROOM, ROOM])
    assert choose_ranges(rows, ["a", "Temp"], {"TEMP": (0, 7)})[1] == {
        "name": "Temp",
        "low": 0,
        "high": 7,
    }


@pytest.mark.parametrize(
    ("column", "given", "cause"),
    [
        ([1, 2], {"y": (0, 1)}, "not a feature"),
        ([1, 2], {"x": (1, 1)}, "low to high"),
        ([1, 2], {"x": (0, np.inf)}, "low to high"),
        ([np.nan, np.inf], {}, "no readings"),
    ],
)
def test_bad_ranges_are_refused(column, given, cause):
    with pytest.raises(InputError, match=cause):
        choose_ranges(column, ["x"], given)


def test_a_table_is_placed_as_a_mote_places_its_readings():
    config = Config({"features": [{"name": "x", "low": 18.5, "high": 23}]})
    column = [*ROOM[:2000], 18.5, 23, np.nan, np.inf, -np.inf, 1e308]
    point = array("i", [0])
    for value, placed in zip(column, to_grid(column, config), strict=True):
        config.grid.place([float(value)], point)
        assert point[0] == placed[0]


def line(*shares_and_means):
    return [Class(i, share, [mean], [[1.0]]) for i, (share, mean) in enumerate(shares_and_means)]


def test_the_robust_mean_leaves_out_rare_classes():
    assert robust_mean(line((0.475, -1), (0.475, 1), (0.05, 50))) == [0]


def test_the_robust_mean_keeps_a_clouds_own_tail():
    assert robust_mean(line((0.9, -0.1), (0.05, 1.8), (0.05, 50))) == pytest.approx([0])


def test_many_equal_classes_are_not_rare():
    assert robust_mean(line(*((1 / 20, 10 * i) for i in range(20)))) == pytest.approx([95])
