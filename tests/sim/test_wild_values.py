"""What is wild changes nothing for the rest of a site; what is rare and real keeps its place."""

import numpy as np
import pytest

from motewise_sim import replay, simulate
from motewise_sim.bulk import real_extent
from support import sized
from zoned_logs import zones

RNG = np.random.default_rng(0)


def shares(result):
    return [each.share for each in sorted(result.classes, key=lambda each: each.mean[0])]


@pytest.mark.parametrize("seed", range(sized(10, 200)))
def test_a_far_constant_in_one_mote_changes_no_other_alarm_and_no_share(seed):
    rng = np.random.default_rng(seed)
    healthy = zones(rng.choice([3, 6]), seed)
    mote, feature = rng.choice([0, 2]), rng.integers(2)
    count = rng.choice([1, 3, 10, 30])
    rows = rng.choice(600, count, replace=False) if seed % 2 else rng.integers(570) + np.r_[:count]
    own = healthy[mote, :, feature]
    constant = own.mean() + rng.choice([-1, 1]) * np.ptp(own) * 3 ** (10 ** rng.uniform(0, 1.5))

    def spoilt(values):
        values = values.copy()
        values[mote, rows, feature] = constant
        return values

    def alarms(result):
        others = [each for each in result.causes if each.mote != mote]
        return [(each.mote, each.reason, each.feature, each.start, each.end) for each in others]

    assert shares(simulate(spoilt(healthy))) == pytest.approx([1 / 3] * 3, abs=0.02)
    faulty = healthy.copy()
    faulty[1, 450:500, 0] += 8
    expected, found = (replay(each, interval=300, epoch=7200) for each in (faulty, spoilt(faulty)))
    assert alarms(found) == alarms(expected) != []
    assert shares(found) == pytest.approx(shares(expected), abs=0.02)


def test_a_few_lost_decimal_points_cost_no_zone_its_class():
    values = zones(6, seed=3)
    values[1, ::50, 0] *= 10
    assert shares(simulate(values)) == pytest.approx([1 / 3] * 3, abs=0.01)


def spoilt_column(where, values, digits=2):
    """The real extent of six motes' temperatures with those values, and the extent without."""
    column = zones(6, seed=1)[:, :, 0].round(digits)
    column[where] = np.nan
    clean = np.nanmin(column), np.nanmax(column)
    column[where] = np.round(values, digits)
    return real_extent(column.ravel(), np.repeat(np.arange(6), 600)), clean


SCATTERED = RNG.integers(6, size=90), RNG.choice(600, 90, replace=False)
AN_HOUR, FOR_HOURS = np.s_[2, 300:312], np.s_[2, 300:360]


@pytest.mark.parametrize(
    ("where", "values"),
    [
        *((np.s_[0, 7], value) for value in (0, 40, 85, -127, 1e30)),
        (np.s_[0, 7:10], [60, 61, 62]),
        (SCATTERED, 655.35),
        (SCATTERED, RNG.choice([-40, 85, 127, 255, 4095.9], 90)),
        (SCATTERED, RNG.uniform(0, 1000, 90)),
        (SCATTERED, RNG.integers(65536, size=90)),
        (FOR_HOURS, RNG.integers(-32768, 32768, size=60)),
        (FOR_HOURS, -327.68 + RNG.uniform(0, 3, 60)),
        (FOR_HOURS, 655.36 - RNG.uniform(0, 5, 60)),
        (np.s_[3], 85),
        (np.s_[:4], -999),
        (np.s_[3], RNG.normal(101_325, 30, 600)),
    ],
)
def test_wild(where, values):
    found, clean = spoilt_column(where, values)
    assert found == pytest.approx(clean, abs=0.4 * np.ptp(clean) if np.ptp(values) > 500 else 0)


@pytest.mark.parametrize("digits", [2, 0])
@pytest.mark.parametrize(
    ("where", "values"),
    [
        (AN_HOUR, np.linspace(50, 400, 12)),
        (FOR_HOURS, RNG.normal(58, 6, 60)),
        (FOR_HOURS, RNG.normal(600, 40, 60)),
        (SCATTERED, RNG.normal(80, 1, 90)),
        (FOR_HOURS, np.full(60, 55.0)),
        (np.s_[3], RNG.normal(-80, 0.4, 600)),
        (np.s_[3], RNG.normal(900, 1, 600)),
        (np.s_[:2], RNG.normal(1e6, 1, (2, 600))),
    ],
)
def test_real(where, values, digits):
    found, clean = spoilt_column(where, values, digits)
    everything = [*clean, *np.round(values, digits).ravel()]
    assert found == (min(everything), max(everything))


def test_a_glitch_beyond_a_fire_is_still_wild():
    (_, high), _ = spoilt_column(FOR_HOURS, [*np.linspace(50, 70, 50), *[655.35] * 10])
    assert high == 70


@pytest.mark.parametrize(
    "column",
    [
        np.where(np.arange(2000) % 100 < 40, 0, RNG.normal(500, 3, 2000)),
        np.where(np.arange(2000) % 100 < 8, RNG.normal(2000, 20, 2000), RNG.normal(1, 0.1, 2000)),
        np.where(RNG.random(2000) < 0.03, RNG.exponential(2, 2000).round(1), 0),
        RNG.lognormal(0, 1.5, 5000),
        RNG.choice([0, 1, 5], 2000, p=[0.8, 0.19, 0.01]),
    ],
    ids=["lamp", "heater", "rain", "dust", "states"],
)
def test_lopsided_features_are_whole(column):
    column = column.astype(float)
    assert real_extent(column, np.zeros(len(column), int)) == (column.min(), column.max())


@pytest.mark.parametrize("ranges", [None, {"x1": (-40, 125)}])
def test_a_rare_regime_keeps_its_class_beside_glitches(ranges):
    values = zones(6, seed=2)
    values[2, 300:324] = np.random.default_rng(2).normal([58, 16], [6, 2.5], (24, 2))
    values[0, 5, 0], values[4, ::40, 0] = 95, -30
    result = simulate(values, k=4, ranges=ranges)
    assert shares(result) == pytest.approx([1 / 3, 1 / 3, 1 / 3 - 1 / 150, 1 / 150], abs=0.002)
    assert result.skipped <= 16


def test_a_handful_that_is_within_every_range_takes_no_class():
    values = zones(6, seed=3)
    values[0, :5] = [[26, 70], [26.5, 71], [25, 69], [26, 72], [27, 70.5]]
    assert shares(simulate(values)) == pytest.approx([1 / 3] * 3, abs=0.005)


def test_the_order_of_a_logs_rows_does_not_sway_its_ranges():
    values = zones(3, seed=4)
    values[2, 300:340, 0] = np.geomspace(50, 900, 40)
    rows, motes, times = values.reshape(-1, 2), np.repeat([0, 1, 2], 600), np.tile(np.r_[:600], 3)
    order = np.random.default_rng(4).permutation(len(rows))
    assert replay(rows[order], motes=motes[order], times=times[order]).outside == []


@pytest.mark.parametrize("seed", [0, 1])
def test_a_site_of_many_rare_states_is_not_all_strays(seed):
    switches = np.random.default_rng(seed).integers(2, size=(6, 40, 8))
    result = simulate(switches, k=32, max_rounds=60)
    assert result.converged and len(result.classes) > 8 and result.skipped <= 60
