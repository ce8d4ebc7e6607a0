"""One judge with no network: its own history, its steps and its sensor's faults."""

import numpy as np
import pytest

import judging
from firmware.verdict.lone import DAY, FEATURES, Lone, healthy
from motewise.base.config import Config
from motewise.birch.tree import CFTree
from motewise.verdict.judge import SCORE_LIMIT, Judge
from motewise_sim import unix_port
from motewise_sim.greenhouse import Greenhouse


def test_it_learns_for_a_day_and_then_judges():
    seen = Lone().feed(healthy(3))
    assert set(seen.verdict[:DAY]) == {"learning"}
    assert set(seen.verdict[DAY + 3 :]) == {"normal"}
    assert seen.score[DAY + 3 :].max() < SCORE_LIMIT


def test_hourly_readings_need_a_day_and_not_288_readings():
    assert set(Lone(interval_s=3600).feed(healthy(3, interval_s=3600)).verdict[30:]) == {"normal"}


@pytest.mark.parametrize(
    ("reading", "verdict"),
    [
        ([float("nan"), 50], "missing"),
        ([20, None], "missing"),
        ([float("inf"), 50], "missing"),
        ([20], "missing"),
        (None, "missing"),  # what the device loop gives for a driver that raises
        ([-127, 50], "out_of_range"),
        ([20, 101], "out_of_range"),
    ],
)
@pytest.mark.parametrize("days", [0, 2])
def test_a_faulty_reading_is_named_and_never_learned(reading, verdict, days):
    lone = Lone()
    if days:
        lone.feed(healthy(days))
    before = bytes(lone.mote.tree.words)
    seen = lone.feed([reading] * 6)
    assert set(seen.verdict) == {verdict}
    assert seen.alarm.tolist() == [0, 0, 0, 1, 1, 1]
    assert bytes(lone.mote.tree.words) == before


@pytest.mark.parametrize("at", [0, 1, 2, 5, 100, 2 * DAY])
def test_one_reading_of_85_is_not_learned_and_raises_no_alarm(at):
    readings = healthy(3)
    readings[at, 0] = 85
    lone = Lone()
    seen = lone.feed(readings)
    assert seen.verdict[at] == ("novel" if at > 10 else "learning")
    assert not seen.alarm.any()
    assert lone.summary()[1].max() < 35


@pytest.mark.parametrize("count", [3, 8, 12])
def test_85_for_a_while_after_boot_leaves_no_trace(count):
    house = Greenhouse(1, 4, zones=1)
    house.values[0, :count, 0] = 85
    house.offset(0, 3)
    lone = Lone()
    seen = lone.feed(house.values[0])
    assert lone.summary()[1].max() < 35
    assert not seen.alarm[: 3 * DAY].any()
    assert seen.alarm[3 * DAY + 5]


@pytest.mark.parametrize("noise", [0, 0.15])
@pytest.mark.parametrize("day", [0.3, 2])
def test_a_stuck_sensor_stays_alarmed_and_clears_soon_after_it_recovers(noise, day):
    if noise and day < 1:
        day = 1.1  # while learning, a live value that stays is taken for how things are
    house = Greenhouse(1, 34, zones=1)
    house.stick(0, day, days=30)
    faulty = house.faulty[0]
    house.values[0, faulty, 0] += np.random.default_rng(0).normal(0, noise, faulty.sum())
    lone = Lone()
    seen = lone.feed(house.values[0])
    assert seen.alarm[faulty][3:].all()
    assert set(seen.verdict[faulty]) <= {"novel", "frozen"}
    assert not seen.alarm[np.flatnonzero(faulty)[-1] + 12 :].any()
    assert lone.summary()[1].max() < 35


@pytest.mark.parametrize("feature", [None, 0, 1])
def test_a_frozen_sensor_is_found_within_an_hour(feature):
    for seed in range(5):
        house = Greenhouse(1, 4, zones=1, seed=seed)
        house.freeze(0, 2 + seed / 5, feature=feature)
        seen = Lone().feed(house.values[0])[house.faulty[0]][12:]
        assert set(seen.verdict) == {"frozen"}
        assert seen.alarm.all()


@pytest.mark.parametrize("noise", [0, 0.05, 0.2, 0.5])
@pytest.mark.parametrize("ranges", [((-40, 125), (0, 100)), ((18, 24), (42, 48))])
def test_a_coarse_sensor_in_a_steady_room_is_not_frozen(noise, ranges):
    features = [{"name": str(low), "low": low, "high": high} for low, high in ranges]
    rng = np.random.default_rng(1)
    drift = np.sin(np.arange(14 * DAY) / 700)[:, None] * 0.6
    seen = Lone(features).feed(np.round(rng.normal([21, 45] + drift, noise)))
    assert not seen.alarm.any()


def test_a_sensor_that_clips_each_night_is_not_frozen():
    readings = healthy(10)
    readings[:, 1] = np.minimum(readings[:, 1] + 35, 100)
    assert not Lone().feed(np.roll(readings, -DAY // 2, axis=0)[: 9 * DAY]).alarm.any()


def test_readings_in_the_tails_raise_no_alarm():
    rng = np.random.default_rng(0)
    readings = healthy(30)
    tails = rng.random(len(readings)) < 0.001
    readings[tails] += rng.choice([-1, 1], (tails.sum(), 2)) * [8, 20]
    seen = Lone().feed(readings)
    assert (seen.score[DAY:][tails[DAY:]] >= SCORE_LIMIT).all()
    assert not seen.alarm.any()


def test_an_alarm_holds_through_a_few_good_readings():
    lone = Lone()
    readings = healthy(3)
    readings[[600, 601, 602, 603, 607, 608]] = np.nan
    assert np.flatnonzero(lone.feed(readings).alarm).tolist() == list(range(603, 616))


@pytest.mark.parametrize("first_day", [0, 3])
def test_a_lamp_that_switches_every_day_becomes_usual(first_day):
    readings = healthy(12)
    day, hour = np.divmod(np.arange(len(readings)) / 12, 24)
    readings[(day >= first_day) & (hour >= 6) & (hour < 8), 1] -= 35
    alarmed_days = np.unique(day[Lone().feed(readings).alarm == 1]).tolist()
    assert alarmed_days == ([3, 4, 5] if first_day else [])


def test_a_mote_that_is_moved_alarms_and_then_settles():
    house = Greenhouse(1, 12, zones=1)
    house.offset(0, 4, by=-30)
    lone = Lone()
    seen = lone.feed(house.values[0])
    assert seen.alarm[4 * DAY + 3 : 6 * DAY].all()
    assert set(seen.verdict[9 * DAY :]) == {"normal"}
    assert lone.summary()[1].max() < 5


def test_a_slow_runaway_is_not_followed():
    readings = healthy(20)
    readings[10 * DAY :, 0] += np.arange(10 * DAY) * 30 / DAY
    readings[:, 0] = np.minimum(readings[:, 0], 122)
    seen = Lone().feed(readings)
    assert seen.alarm[11 * DAY :].all()


def test_hard_limits_alarm_even_while_learning():
    features = [FEATURES[0] | {"alarm_below": 2, "alarm_above": 40}, FEATURES[1]]
    noise = np.random.default_rng(0).normal(0, 0.1, (60, 2))
    for temperature, alarms in (1, True), (3, False), (39, False), (41, True):
        lone = Lone(features)
        seen = lone.feed(noise + [temperature, 50])
        assert set(seen.verdict) == {"learning"}
        assert seen.alarm[3:].tolist() == [alarms] * 57
        assert bool(lone.mote.tree.weight) != alarms


@pytest.mark.parametrize("hours", [24, 168])
def test_old_readings_lose_half_their_weight_in_a_half_life(hours):
    lone = Lone(half_life_hours=hours)
    lone.feed(healthy(hours / 24 * 3))
    expected = 12 * hours / np.log(2) * (1 - 0.5**3)
    assert lone.summary()[0].sum() == pytest.approx(expected, rel=0.06)  # it fades by 4% a time


def test_what_changed_during_a_gap_is_no_jump():
    readings = healthy(4)
    lone = Lone()
    lone.feed(readings[: 3 * DAY])
    lone.ticks_ms += 12 * 3600_000
    assert lone.feed(readings[3 * DAY + DAY // 2 :]).score.max() < SCORE_LIMIT


def test_a_score_never_falls_with_distance():
    lone = Lone()
    readings = healthy(3)
    lone.feed(readings)
    saved, scores = lone.mote.save(), []
    for rise in np.geomspace(1, 300, 60):
        lone.reboot(saved)
        scores.append(lone.mote.sense(readings[-1] + [rise, 0], lone.ticks_ms + 300_000).score)
    assert scores == sorted(scores)
    assert scores[0] < SCORE_LIMIT < scores[30]


def test_wrapping_ticks_change_nothing():
    house = Greenhouse(1, 3, zones=1)
    house.offset(0, 2)
    plain, wrapped = Lone(), Lone(ticks_ms=2**30 - 2 * DAY * 300_000 - 600_001)
    assert plain.feed(house.values[0]).tolist() == wrapped.feed(house.values[0]).tolist()


def test_a_judge_restored_at_every_reading_is_the_same_judge():
    house = Greenhouse(1, 8, zones=1, features=4)
    house.offset(0, 2, 0.2)
    house.freeze(0, 3, 0.5)
    house.offset(0, 4, by=-30)
    features = [{"name": f.name, "low": f.low, "high": f.high} for f in house.features]
    awake, sleepy = Lone(features), Lone(features)
    for reading in house.values[0]:
        sleepy.mote.tree.settle()
        sleepy.reboot()
        assert sleepy.feed([reading]).tolist() == awake.feed([reading]).tolist()
    assert sleepy.mote.tree.words == awake.mote.tree.words


def test_forgetting_starts_again():
    lone = Lone()
    lone.feed(np.vstack([healthy(2), healthy(0.1) + [40, 0]]))
    assert lone.mote.judge().alarm
    lone.mote.judge().forget()
    assert (lone.mote.judge().alarm, lone.mote.tree.weight) == (0, 0)
    assert lone.feed(healthy(2) + [40, 0]).tolist() == Lone().feed(healthy(2) + [40, 0]).tolist()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"verdict": {"half_life": 3}}, "verdict has no half_life"),
        ({"verdict": {"persistence": 0}}, "persistence must be"),
        ({"features": [FEATURES[0] | {"alarm_above": 200}]}, "limits of temperature"),
    ],
)
def test_bad_settings_are_named(settings, complaint):
    with pytest.raises(ValueError, match=complaint):
        Judge(Config({"features": FEATURES} | settings), CFTree(2, 8))


def test_micropython_gives_the_same_on_the_worst_inputs():
    assert unix_port.run(judging.SOURCE + "print(extremes())") == f"{judging.extremes()}\n"
