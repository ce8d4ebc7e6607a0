"""Whole fleets: real motes and the real protocol, on simulated and on public logs."""

import gc
import gzip
import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from motewise_sim import replay, topology
from motewise_sim.errors import InputError
from motewise_sim.greenhouse import Greenhouse

DAY = 288
HOUR = 12


def play(house, given_ranges=False, **options):
    """The result, and its verdicts and alarms as [mote, reading]."""
    ranges = house.ranges if given_ranges else None
    options = {"epoch": 6 * 3600, "features": house.names, "ranges": ranges} | options
    result = replay(house.readings_by_mote(), interval=house.interval_s, **options)
    shape = house.faulty.shape
    return result, result.verdicts.reshape(shape), result.alarms.reshape(shape)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"features": 1, "zones": 2},
        {"features": 4, "zones": 4},
        {"features": 8},
        {"noise": 3},
        {"coarseness": 10},
        {"weather": 0},
        {"weather": 2, "features": 5},
    ],
    ids=str,
)
@pytest.mark.parametrize("given_ranges", [False, True])
def test_each_fault_in_a_greenhouse_alarms_within_an_hour(options, given_ranges):
    seed = len(str(options)) + given_ranges
    house = Greenhouse(9, 5, seed=seed, **options)
    faults = house.freeze, house.stick, house.move, house.lose, house.offset
    for mote, fault in enumerate(faults):
        fault(mote, np.random.default_rng([seed, mote]).uniform(2, 4))
    _, verdicts, alarms = play(house, given_ranges)
    named = {"frozen"}, {"novel", "frozen"}, {"changed"}, {"missing"}, {"changed", "novel"}
    for mote, names in enumerate(named):
        first_hour = np.flatnonzero(house.faulty[mote])[:HOUR]
        assert alarms[mote, first_hour].any(), faults[mote].__name__
        assert verdicts[mote, first_hour][alarms[mote, first_hour]][0] in names
    assert alarms[~house.faulty].mean() <= 0.001


def test_half_of_a_greenhouse_on_batteries_is_all_counted_and_catches_the_same_faults():
    house = Greenhouse(12, 5)
    on_battery = topology.build("geometric", 12).sleepers(0.5, 0)
    faults = house.freeze, house.stick, house.move, house.lose, house.offset
    for mote, fault in zip(on_battery, faults, strict=False):
        fault(mote, 3 + mote / 10)
    result, _, alarms = play(house, epoch=3600, battery=0.5, loss=0.1)
    assert (result.converged, result.coverage) == (True, 1)
    assert 0 < result.radio_on <= 0.001
    for mote in on_battery[:5]:
        assert alarms[mote, np.flatnonzero(house.faulty[mote])[:HOUR]].any()
    assert alarms[~house.faulty].mean() <= 0.001


def test_a_mote_that_reads_like_another_zone_stays_changed():
    rng = np.random.default_rng(0)
    zones = np.array([[18, 70], [24, 50], [30, 65]])
    readings = rng.normal(zones[np.arange(6) % 3, None], [0.5, 2], (6, 3000, 2))
    readings[0, 2000:] = rng.normal(zones[1], [0.5, 2], (1000, 2))
    result = replay(readings, interval=10)
    assert set(result.verdicts[2000:3000]) == {"changed"}
    assert np.flatnonzero(result.alarms).tolist() == list(range(2003, 3000))


@pytest.mark.parametrize("day", [0, 0.4, 2])
@pytest.mark.parametrize("features", [1, 2])
def test_a_week_at_85_teaches_a_fleet_of_three_nothing(day, features):
    house = Greenhouse(3, day + 7, features=features)
    house.stick(0, day)
    result, verdicts, alarms = play(house, epoch=None if day == 0 else 6 * 3600)
    faulty = house.faulty[0]
    assert alarms[0, faulty][HOUR:].all()
    assert set(verdicts[0, faulty]) <= {"learning", "novel", "frozen"}
    assert not alarms[1:].any()
    assert max(each.mean[0] for _, classes in result.models for each in classes) < 40


def test_the_one_mote_outdoors_is_rare_and_quiet():
    house = Greenhouse(15, 4, zones=1)
    house.values[0] += [-25, 20]
    _, verdicts, alarms = play(house)
    assert not alarms.any()
    assert (verdicts[0, 2 * DAY :] == "rare").mean() > 0.95


def test_a_constant_feature_does_not_hold_the_fleet_up():
    house = Greenhouse(4, 2, features=3)
    house.values[:, :, 2] = [[1], [1], [0], [0]]
    result, verdicts, alarms = play(house, epoch=3600)
    assert (result.converged, result.coverage) == (True, 1)
    assert not alarms.any()
    assert (verdicts[:, DAY + HOUR :] == "normal").mean() > 0.98


def test_a_year_has_no_lasting_alarm_and_keeps_its_ids_and_its_memory():
    house = Greenhouse(3, 365, seasons=True, interval_s=900, seed=2)
    used = []

    def weigh(done, total):
        if done // 4096 in (19, 20, 25):
            gc.collect()
            used.append(tracemalloc.get_traced_memory()[0] if used else tracemalloc.start())

    try:
        result, verdicts, alarms = play(house, epoch=2 * 86400, progress=weigh)
    finally:
        tracemalloc.stop()
    assert alarms.mean() <= 0.001
    assert (verdicts[:, 1000:] == "normal").mean() > 0.99
    later = [classes for seconds, classes in result.models if seconds > 14 * 86400]
    assert len({tuple(each.id for each in classes) for classes in later}) == 1
    means = [sum(each.share * each.mean[0] for each in classes) for classes in later]
    assert max(means) > 27 and min(means) < 17  # the model has followed the seasons
    assert used[2] - used[1] < 40_000  # 70 days, in which only samples of the model are added


def test_200_motes():
    house = Greenhouse(200, 1.5, zones=5)
    house.stick(7, 1.2)
    result, _, alarms = play(house, epoch=12 * 3600)
    assert (result.converged, result.coverage) == (True, 1)
    assert np.flatnonzero(alarms.any(axis=1)).tolist() == [7]


def flat(house):
    motes = np.repeat(np.arange(len(house.values)), len(house.seconds))
    return np.concatenate(house.values), motes, np.tile(house.seconds, len(house.values))


def test_the_order_of_rows_does_not_matter():
    house = Greenhouse(3, 2)
    house.offset(1, 1.5)
    rows, motes, times = flat(house)
    order = np.random.default_rng(0).permutation(len(rows))
    plain = replay(rows, motes=motes, times=times, epoch=7200)
    dates = np.datetime64("2031-05-01") + times[order].astype("timedelta64[s]")
    mixed = replay(rows[order], motes=motes[order], times=dates, epoch=7200)
    assert plain.alarms.any()
    assert (plain.scores[order] == mixed.scores).all()
    assert plain.digest == mixed.digest


def test_gaps_and_unequal_rates_raise_no_alarm_and_cost_no_epochs():
    house = Greenhouse(3, 6, interval_s=60)
    rows, motes, times = flat(house)
    kept = np.random.default_rng(0).random(len(rows)) < np.array([1, 0.2, 0.05])[motes]
    kept &= (times < 3 * 86400) | (times > 3.5 * 86400)
    times = times + (times > 5 * 86400) * 400.5 * 86400
    result = replay(rows[kept], motes=motes[kept], times=times[kept], epoch=3600)
    assert not result.alarms.any()
    assert 130 <= result.epochs <= 140


def test_the_default_epoch_lengthens_and_changes_no_alarm():
    house = Greenhouse(3, 4)
    house.move(0, 3)
    every, every_verdicts, _ = play(house, epoch=600)
    fewer, fewer_verdicts, _ = play(house, epoch=None)
    assert every.epochs == pytest.approx(4 * 144, abs=2)
    assert fewer.epochs < 220
    assert (every.alarms == fewer.alarms).all()
    assert (every_verdicts == fewer_verdicts).mean() > 0.99


def test_a_reading_is_judged_before_it_is_learned_and_without_those_after_it():
    house = Greenhouse(3, 2)
    whole, _, _ = play(house, True)
    cut = replay(
        house.values[:, :400],
        interval=300,
        epoch=6 * 3600,
        features=house.names,
        ranges=house.ranges,
    )
    assert (whole.scores.reshape(3, -1)[:, :400].ravel() == cut.scores).all()


def test_the_last_epoch_is_measured_from_its_start():
    result, _, _ = play(Greenhouse(6, 0.5), epoch=3600, topology="line")
    assert (result.converged, result.coverage, result.disagreement) == (True, 1, 0)
    assert 7 < result.rounds < 60
    assert 5 < result.frames_per_mote < 40


def test_faults_fall_within_the_log():
    result, verdicts, _ = play(Greenhouse(10, 2), epoch=3600, crash=0.2, reboot=0.2, loss=0.2)
    assert len(result.dead) == 2 and result.converged
    assert set(verdicts[result.dead, -1]) == {"missing"}
    assert set(verdicts[:, 0]) == {"learning"}
    assert result.not_judged == result.verdict_counts["missing"]


def test_a_mote_with_no_link_is_judged_alone():
    house = Greenhouse(3, 2)
    house.stick(0, 1.5)
    result, verdicts, alarms = play(house, links=[(1, 2, 1.0), (2, 1, 1.0), (0, 1, 1.0)])
    assert (result.motes, result.unreachable, result.dead) == (2, [0], [])
    assert verdicts[0, DAY + 20] == "normal"
    assert alarms.any(axis=1).tolist() == [True, False, False]


@pytest.mark.parametrize("options", [{"schedule": "diffuse"}, {"model": "kmeans", "k": 5}], ids=str)
def test_other_schedules_and_models(options):
    house = Greenhouse(3, 0.03, interval_s=5)
    result, verdicts, _ = play(house, epoch=600, **options)
    assert result.converged
    assert (verdicts[:, -100:] != "novel").mean() > 0.95
    assert (result.class_ids.reshape(3, -1)[:, -100:] >= 0).mean() > 0.95


def test_micropython_gives_the_same_verdicts():
    house = Greenhouse(3, 2)
    house.offset(0, 1.5)
    house.freeze(1, 1.5)
    ours, theirs = (play(house, loss=0.1, runtime=name)[0] for name in ("cpython", "micropython"))
    assert ours.summary() == theirs.summary()
    assert (ours.scores == theirs.scores).all() and (ours.class_ids == theirs.class_ids).all()


def test_one_reading_is_enough():
    result = replay([[[20.0, 50.0]]], interval=1)
    assert (result.verdicts.tolist(), result.classes) == (["learning"], [])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "times or the interval"),
        ({"interval": 0}, "interval must be"),
        ({"interval": 1, "epoch": 1}, "epoch must be"),
        ({"times": [[0, 1]]}, "one time"),
        ({"times": [["a", "b", "c"]]}, "seconds or dates"),
        ({"times": [[np.nan] * 3]}, "no row has"),
        ({"interval": 1, "settings": {"verdict": {"persistence": -1}}}, "persistence must be"),
    ],
)
def test_bad_input_is_named(options, complaint):
    with pytest.raises(InputError, match=complaint):
        replay([[1.0, 2.0, 3.0]], **options)


@pytest.mark.parametrize("columns", [[3, 4], [2, 3, 4]])
def test_the_telosb_events(data, columns):
    table = np.loadtxt(data / "telosb" / "singlehop.csv", delimiter=",", skiprows=1)
    result = replay(table[:, columns], motes=table[:, 1], interval=5, epoch=600)
    scored = table[:, 0] > 360
    events, scores, alarms = table[scored, 5] == 1, result.scores[scored], result.alarms[scored]
    # Half of HalfSpaceTrees' shortfall from 1, at 0.982 and 0.686.
    assert roc_auc_score(events, scores) >= 0.991
    assert average_precision_score(events, scores) >= 0.843
    assert alarms[events].mean() >= 0.5
    assert alarms[~events].mean() <= 0.005


def test_the_intel_motes_stay_alarmed_once_their_batteries_fail(data):
    cells = []
    for path in sorted((data / "intel").glob("Node*.txt.gz")):
        with gzip.open(path, "rt") as lines:
            cells += [line.split() for line in lines]
    times = np.array([f"{row[0]}T{row[1]}" for row in cells], "datetime64[ms]")
    table = np.array([row[3:] for row in cells], float)
    result = replay(table[:, 1:], motes=table[:, 0], times=times, epoch=6 * 3600)
    failed = 0
    for rows in result.rows_by_mote().values():
        if (table[rows, 1] > 120).any():
            failed += 1
            hot = np.flatnonzero(np.convolve(table[rows, 1] > 60, np.ones(4), "valid") == 4)[0] + 3
            assert result.alarms[rows[hot:]].all()
    assert failed == 8
    # A lamp alarms on its first three days, and now for as long as it is on.
    healthy = times < np.datetime64("2004-03-18")
    assert result.alarms[healthy & (times > np.datetime64("2004-03-06"))].mean() < 0.015
    assert result.alarms[healthy].mean() < 0.035
    assert max(each.mean[0] for each in result.classes) < 30
