"""Motes that judge each other, through real frames."""

import numpy as np
import pytest

import detection
from detection import DAY, HOUR, WINDOWS, Network, Site, branches, is_alarm
from motewise.verdict.causes import REASONS, SITE_REASON
from motewise.wire.kinds import NEWS
from motewise_sim import replay
from motewise_sim.greenhouse import Greenhouse
from support import sized

APART = 1 << REASONS.index("neighbours")


def house(motes=12, days=11, features=1, **options):
    return Greenhouse(motes, days, features=features, interval_s=600, weather=2, **options)


def site_of(greenhouse):
    return Site("greenhouse", greenhouse.values[..., 0].T.copy(), -40, 125)


def play(greenhouse, **options):
    options = {"features": greenhouse.names, "ranges": greenhouse.ranges, "loss": 0.3} | options
    return replay(greenhouse.readings_by_mote(), interval=greenhouse.interval_s, **options)


def drift(greenhouse, mote, day, rate):
    greenhouse.values[mote, :, 0] += rate * np.maximum(greenhouse.seconds / 86400 - day, 0)


@pytest.fixture(scope="module")
def futures():
    """What twelve motes make of several tomorrows, after eight days."""
    site = site_of(house())
    rows = site.table[8 * DAY :]
    hours = np.arange(len(rows))[:, None] / HOUR
    motes = np.arange(12)
    tables = {
        "one drifts": rows + (motes == 3) * hours / 24,
        "two drift": rows + np.isin(motes, [3, 6]) * hours / 24,
        "two warm": rows + np.isin(motes, [3, 6]) * np.minimum(hours, 10),
        "all warm for a day": rows + np.clip(np.minimum(hours, 30 - hours), 0, 6),
        "the heating fails": rows - np.minimum(2 * hours, 20),
        "one sticks at the top": np.where(
            (motes == 3) & (hours > 12), site.table[:, 3].max(), rows
        ),
    }
    clean, results = branches(site, [(0, 8 * DAY)], lambda *_: list(tables.values()))
    assert not clean.any()
    return dict(zip(tables, results[0, 8 * DAY], strict=True))


@pytest.mark.parametrize(
    ("future", "faulty", "hours"),
    [("one drifts", [3], 36), ("two drift", [3, 6], 36), ("two warm", [3, 6], 4)],
)
def test_the_faulty_motes_alarm_for_good_and_no_other(futures, future, faulty, hours):
    alarms = is_alarm(futures[future])
    assert np.flatnonzero(alarms.any(axis=0)).tolist() == faulty
    assert alarms[hours * HOUR :, faulty].all()
    assert not (futures[future] >> SITE_REASON).any()


def test_a_change_on_every_mote_is_one_site_event_with_an_end_and_blames_none(futures):
    reasons = futures["all warm for a day"]
    event = (reasons >> SITE_REASON > 0).any(axis=1)
    assert detection.episodes(event) == 1 and not event[-1]
    assert not (reasons & APART).any()


def test_what_the_site_has_never_seen_also_alarms_on_every_mote(futures):
    reasons = futures["the heating fails"]
    assert (reasons[8 * HOUR] >> SITE_REASON).all()
    assert is_alarm(reasons[9 * HOUR :]).all()
    assert not (reasons & APART).any()


def test_a_value_that_rests_at_its_top_is_frozen_if_the_neighbours_move(futures):
    assert futures["one sticks at the top"][-1, 3] >> REASONS.index("frozen") & 1


def test_an_alarm_gives_what_the_neighbours_expected_and_names_them():
    greenhouse = house(8, 10, features=2)
    truth = greenhouse.values[3, :, 0].copy()
    drift(greenhouse, 3, 8, 2)
    result = play(greenhouse)
    (alarm,) = result.causes
    assert (alarm.mote, alarm.reason, alarm.feature) == (3, "neighbours", "temperature")
    assert alarm.expected == pytest.approx(truth[round(alarm.start / 600)], abs=0.6)
    assert len(alarm.neighbours) == 3 and 3 not in alarm.neighbours
    assert result.verdicts[result.rows_by_mote()[3][-1]] == "apart"


def test_neighbours_may_read_at_other_rates_lack_a_feature_come_and_go():
    greenhouse = Greenhouse(8, 11, interval_s=120, weather=2)
    drift(greenhouse, 0, 8, 1)
    drift(greenhouse, 1, 8, -2)  # it reads once an hour
    greenhouse.values[4:6, :, 1] = np.nan
    times, readings = {}, {}
    for mote, every in enumerate([1, 30, 5, 2, 15, 5, 5, 5]):
        rows = np.arange(mote, len(greenhouse.seconds), every)
        days = greenhouse.seconds[rows] / 86400
        rows = rows[{6: days < 6, 7: days > 5}.get(mote, days >= 0)]
        times[mote], readings[mote] = greenhouse.seconds[rows], greenhouse.values[mote, rows]
    result = replay(readings, times=times, features=greenhouse.names, loss=0.3)
    assert {(a.mote, a.reason) for a in result.causes} == {(0, "neighbours"), (1, "neighbours")}


def test_battery_motes_take_part_through_their_visits():
    greenhouse = house(8)
    result = play(greenhouse, battery=0.5, epoch=3600, loss=0.1)
    assert not result.causes and 0 < result.radio_on <= 0.001
    for mote in range(2):  # one on mains, and one on a battery
        drift(greenhouse, mote, 8, 1 - 2 * mote)
    result = play(greenhouse, battery=0.5, epoch=3600, loss=0.1)
    assert {(a.mote, a.reason) for a in result.causes} == {(0, "neighbours"), (1, "neighbours")}


def test_a_mote_that_was_off_for_hours_gets_the_time_of_day_back_from_its_neighbours():
    site = site_of(house(6))
    network = Network(site)
    network.play(site.table[: 8 * DAY])
    checkpoint = network.motes[2].save()
    network.kill(2)
    rows = site.table[8 * DAY :].copy()
    rows[: 7 * HOUR, 2] = np.nan
    rows[10 * HOUR :, 2] += 1.5
    network.play(rows[: 7 * HOUR])
    assert network.boot(2).restore(checkpoint, network.ticks(2))
    reasons = network.play(rows[7 * HOUR : DAY])
    assert not reasons[: 3 * HOUR].any() and not np.delete(reasons, 2, 1).any()
    assert reasons[-1, 2] == APART


@pytest.mark.parametrize("step", [-8, 4])
def test_among_three_motes_a_second_fault_is_told_and_does_not_clear_the_first(step):
    site = site_of(house(3, 9))
    site.table[7 * DAY :, 0] += 2
    site.table[8 * DAY :, 1] += step
    reasons = Network(site).play(site.table)
    assert (reasons[8 * DAY - HOUR :, 0] & APART).all()
    assert is_alarm(reasons[8 * DAY + HOUR, 1])
    assert not reasons[:, 2].any()


def test_a_mote_that_loses_its_neighbours_can_still_clear():
    site = site_of(Greenhouse(4, 10, features=1, interval_s=600, weather=0.3))
    site.table[7 * DAY : 8 * DAY, 0] += 2
    site.table[8 * DAY - HOUR :, 1:] = np.nan
    reasons = Network(site).play(site.table)[:, 0]
    assert reasons[8 * DAY - 1] & APART and not reasons[-1]


def test_news_costs_a_frame_in_ten_minutes_and_a_recording_changes_nothing():
    site = site_of(house(4, 1))
    network = Network(site, loss=0)
    frames = []
    network.on_frame = lambda sender, frame: frames.append(frame) if frame[24] == NEWS else None
    network.play(site.table)
    assert 0.9 * 4 * DAY < len(frames) <= 4 * DAY
    before = [bytes(piece) for piece in network.motes[0].judge().pieces()]
    for frame in frames[::-1] + frames:
        network.deliver(0, frame)
    assert [bytes(piece) for piece in network.motes[0].judge().pieces()] == before
    assert all(4 * len(diary) <= 1000 for diary in network.motes[0].judge().diaries)


def test_faults_in_the_intel_lab_are_caught(data):
    site = detection.temperatures("intel")
    clean, outcomes = detection.run_faults(site, sized(2, 18))
    assert site.false_episodes(is_alarm(clean))[0] <= 1
    caught = dict(zip(WINDOWS, np.isfinite(outcomes[..., 0]).mean(axis=0), strict=True))
    assert np.mean(list(caught.values())) >= 0.8, caught
    assert outcomes[..., 1].mean() <= 0.02
