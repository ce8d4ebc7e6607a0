"""What one mote's alarms say, and how they end."""

import numpy as np
import pytest

from firmware.verdict.lone import DAY, FEATURES, HOUR, Lone, healthy
from motewise.verdict.causes import REASONS
from motewise_sim.greenhouse import Greenhouse

FROST = [FEATURES[0] | {"alarm_below": 2}, FEATURES[1]]


def steady(days, level=4.0, seed=0):
    """A cold store, whose compressor runs once an hour."""
    rng = np.random.default_rng(seed)
    cycle = 0.7 * np.sin(np.arange(round(days * DAY)) * 2 * np.pi / 13)
    return np.column_stack([level + cycle, 90 - cycle]) + rng.normal(0, [0.1, 1], (len(cycle), 2))


def test_frost_is_told_on_a_mote_that_alarms_for_humidity():
    readings = healthy(4)
    readings[3 * DAY :, 1] -= 35
    readings[3 * DAY + 4 * HOUR : 3 * DAY + 6 * HOUR, 0] = np.linspace(0.9, 1.2, 2 * HOUR)
    lone = Lone(FROST)
    lone.feed(readings[: 3 * DAY + 8 * HOUR])
    assert lone.told("humidity") == [("alarm", "step")]
    assert [told for told in lone.told("temperature") if "limit" in told[1]] == [
        ("alarm", "below_limit"),
        ("clear", "below_limit"),
    ]
    frost = next(change for change in lone.changes if change.reason == "below_limit")
    assert (frost.value, frost.expected) == pytest.approx((0.94, 2), abs=0.01)
    humid = lone.changes[0]
    assert humid.value + 35 == pytest.approx(humid.expected, abs=3)
    assert humid.value < humid.low < humid.expected < humid.high


def test_a_feature_that_is_missing_hides_neither_a_limit_nor_a_step():
    readings = healthy(4)
    readings[2 * DAY :, 1] = np.nan
    readings[3 * DAY :, 0] -= 20
    lone = Lone(FROST)
    lone.feed(readings[: 3 * DAY + HOUR])
    assert lone.told("humidity") == [("alarm", "missing")]
    assert lone.told("temperature") == [("alarm", "below_limit"), ("alarm", "step")]


@pytest.mark.parametrize(("rate", "hours"), [(1, 4), (0.25, 14), (0.1, 36)])
def test_a_cold_store_that_warms_alarms_early_and_does_not_clear(rate, hours):
    readings = steady(7 + 10 / rate / 24 + 2)  # until it has been warm for two days
    readings[7 * DAY :, 0] += np.minimum(np.arange(len(readings) - 7 * DAY) / HOUR * rate, 10)
    lone = Lone()
    alarms = lone.feed(readings).alarm
    assert not alarms[: 7 * DAY].any()
    assert alarms[7 * DAY + hours * HOUR :].all()
    assert lone.told("temperature") == [("alarm", "history")]


def test_it_clears_once_the_cold_store_is_cold_again():
    readings = steady(9)
    readings[7 * DAY : 8 * DAY, 0] += np.minimum(np.arange(DAY) / HOUR, 10)
    lone = Lone()
    assert not lone.feed(readings).alarm[8 * DAY + 6 * HOUR :].any()
    assert lone.told("temperature") == [("alarm", "history"), ("clear", "history")]


def test_a_new_level_is_adopted_after_two_days_or_more_but_a_limit_never():
    readings = steady(16, level=20)
    readings[7 * DAY :, 0] += 6
    lone = Lone([FEATURES[0] | {"alarm_above": 24}, FEATURES[1]])
    assert lone.feed(readings).alarm[7 * DAY + 4 :].all()
    assert lone.told("temperature") == [
        ("alarm", "above_limit"),
        ("alarm", "step"),
        ("adopted", "step"),
    ]
    assert 9 * DAY <= lone.changes[-1].reading <= 11 * DAY


def test_what_is_accepted_is_normal_beside_all_that_was():
    readings = steady(14, level=20)
    readings[7 * DAY : 10 * DAY, 0] += 6
    readings[13 * DAY :, 0] -= 12
    lone = Lone()
    lone.feed(readings[: 7 * DAY + 3 * HOUR])
    weight = lone.mote.tree.weight
    lone.mote.judge().accept()
    assert lone.mote.tree.weight == weight
    seen = lone.feed(readings[7 * DAY + 3 * HOUR : 13 * DAY + HOUR])
    assert "learning" not in seen.verdict
    assert lone.told("temperature") == [("alarm", "step"), ("adopted", "step"), ("alarm", "step")]
    assert lone.changes[-1].reading > 13 * DAY


def test_neither_accepting_nor_relearning_ends_a_limit():
    lone = Lone(FROST)
    lone.feed(steady(1, level=0))
    lone.mote.judge().accept()
    lone.mote.judge().forget()
    assert lone.feed(steady(0.1, level=0)).alarm.all()
    assert lone.told("temperature") == [("alarm", "below_limit")]


def test_an_alarm_outlasts_a_reboot_and_is_not_told_again():
    readings = steady(9, level=20)
    readings[7 * DAY : 8 * DAY, 0] += 6
    lone = Lone()
    lone.feed(readings[: 7 * DAY + HOUR])
    lone.reboot(slept=False)
    assert lone.feed(readings[7 * DAY + HOUR :]).alarm[: DAY - HOUR].all()
    assert lone.told("temperature") == [("alarm", "step"), ("clear", "step")]


@pytest.mark.parametrize("hours", [0, 5, 12])
def test_after_a_power_cut_a_mote_finds_the_time_of_day_by_itself(hours):
    house = Greenhouse(1, 16, zones=1, weather=0.3)
    lone = Lone()
    lone.feed(house.values[0, : 10 * DAY])
    lone.reboot(slept=False)
    for reading in house.values[0, 10 * DAY + hours * HOUR : 12 * DAY].reshape(-1, 1, 2):
        assert not lone.feed(reading).alarm.any()
    for reading in house.values[0, 12 * DAY : 13 * DAY].reshape(-1, 1, 2):
        lone.feed(reading)
        assert lone.usual() == pytest.approx(reading[0, 0], abs=2.5)  # the day swings by 10


def test_fog_is_not_a_sensor_that_repeats():
    readings = healthy(6)
    fog = 70 * np.clip(np.sin(np.linspace(0, np.pi, 20 * HOUR)) * 1.5, 0, 1)
    readings[4 * DAY : 4 * DAY + len(fog), 1] += fog
    readings[:, 1] = np.minimum(readings[:, 1], 100)
    assert (readings[:, 1] == 100).sum() > 6 * HOUR
    assert "frozen" not in Lone().feed(readings).verdict


@pytest.mark.parametrize(("every", "told"), [(3, True), (8, True), (40, False)])
def test_a_sensor_that_fails_often_but_not_in_a_row(every, told):
    readings = healthy(6)
    readings[3 * DAY : 5 * DAY : every, 0] = np.nan
    lone = Lone()
    lone.feed(readings)
    assert lone.told("temperature") == [("alarm", "missing"), ("clear", "missing")] * told
    assert not lone.told("humidity")


def test_a_sensor_that_becomes_noisy():
    readings = healthy(9)
    readings[7 * DAY : 8 * DAY, 0] += np.random.default_rng(0).normal(0, 0.7, DAY)
    lone = Lone()
    lone.feed(readings)
    assert lone.told("temperature") == [("alarm", "noisy"), ("clear", "noisy")]


def test_a_wrong_first_reading_after_a_reboot_is_no_level_to_step_from():
    readings = healthy(4)
    readings[3 * DAY, 0] += 8
    lone = Lone()
    lone.feed(readings[: 3 * DAY])
    lone.reboot(slept=False)
    assert not lone.feed(readings[3 * DAY :]).alarm.any()


def test_a_sensor_that_flaps_between_two_absurd_values_is_never_adopted():
    readings = healthy(14)
    readings[7 * DAY :, 0] = np.tile([122.0] * 6 + [-30.0] * 6, 7 * DAY // 12)
    readings[7 * DAY :, 0] += np.random.default_rng(0).normal(0, 0.1, 7 * DAY)
    lone = Lone()
    lone.feed(readings)
    assert {event for event, _ in lone.told("temperature")} == {"alarm"}


def test_one_glitch_does_not_clear_a_sensor_that_repeats():
    readings = healthy(4)
    readings[3 * DAY :, 0] = readings[3 * DAY, 0] + 1
    readings[3 * DAY + 6 * HOUR, 0] += 0.1
    lone = Lone()
    lone.feed(readings)
    assert lone.told("temperature") == [("alarm", "frozen")]


def test_a_new_alarm_is_not_adopted_on_the_days_of_an_older_one():
    readings = steady(12, level=20)
    readings[7 * DAY :, 0] += 6
    readings[10 * DAY - HOUR :, 0] -= 18
    lone = Lone()
    assert lone.feed(readings).alarm[7 * DAY + 4 :].all()


def test_fog_does_not_teach_a_sensor_that_it_may_repeat():
    readings = healthy(8)
    fog = 70 * np.clip(np.sin(np.linspace(0, np.pi, 24 * HOUR)) * 3, 0, 1)
    readings[3 * DAY : 4 * DAY, 1] = np.minimum(readings[3 * DAY : 4 * DAY, 1] + fog, 100)
    readings[7 * DAY + 6 * HOUR :, 1] = readings[7 * DAY + 6 * HOUR, 1]
    assert set(Lone().feed(readings).verdict[7 * DAY + 8 * HOUR :]) == {"frozen"}


def test_a_stuck_sensor_that_flickers_does_not_learn_its_way_out():
    readings = healthy(8)
    readings[3 * DAY :, 0] = readings[3 * DAY, 0] + 1
    readings[3 * DAY + 6 * HOUR :: 6 * HOUR, 0] += 0.02
    lone = Lone()
    lone.feed(readings)
    assert lone.told("temperature") == [("alarm", "frozen")]


@pytest.mark.parametrize("hour", [0, 6, 12, 18])
def test_the_daily_swing_does_not_clear_an_offset(hour):
    readings = Greenhouse(1, 10, zones=1, weather=0.3).values[0]
    readings[8 * DAY + hour * HOUR :, 0] += 5
    assert Lone().feed(readings).alarm[8 * DAY + hour * HOUR + 4 :].all()


def test_a_warm_store_that_turns_noisy_does_not_clear():
    readings = steady(9)
    readings[7 * DAY :, 0] += 3
    readings[7 * DAY + HOUR :, 0] += np.random.default_rng(0).normal(0, 1.2, 2 * DAY - HOUR)
    lone = Lone()
    lone.feed(readings)
    assert {event for event, _ in lone.told("temperature")} == {"alarm"}


@pytest.mark.parametrize("days", [(5, 8, 11), (9, 10, 11)])
def test_outages_that_repeat_do_not_silence_one_that_stays(days):
    readings = steady(15)
    for day in days:
        readings[day * DAY : day * DAY + 3 * HOUR, 0] += 8
    readings[13 * DAY :, 0] += 7
    assert Lone().feed(readings).alarm[14 * DAY :].all()


def test_a_short_memory_still_finds_a_runaway():
    readings = steady(9)
    readings[7 * DAY :, 0] += np.arange(2 * DAY) / HOUR / 4
    assert Lone(half_life_hours=12).feed(readings).alarm[8 * DAY :].all()


def test_one_wild_reading_does_not_end_a_limit():
    readings = steady(1, level=0)
    readings[100, 0] = 85
    lone = Lone([FROST[0] | {"alarm_above": 40}, FROST[1]])
    lone.feed(readings)
    assert lone.told("temperature") == [("alarm", "below_limit")]


def test_a_sensor_that_was_missing_is_told_when_it_reads_out_of_range():
    lone = Lone()
    lone.feed([[np.nan, 50]] * 6 + [[200, 50]] * 6 + [[np.nan, 50]] * 6)
    assert [cause[0] for cause in lone.mote.judge().causes] == [REASONS.index("out_of_range")]
