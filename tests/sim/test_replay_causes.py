"""What a replay makes of its motes' causes, and of motes that are not alike."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from motewise_sim import replay, simulate
from motewise_sim.alarms import Alarm, SiteEvent, join_site_events
from motewise_sim.errors import InputError
from motewise_sim.features import model_columns
from motewise_sim.labels import Score, score
from motewise_sim.timetable import Log, timetable
from motewise_sim.tolerances import trials

DAY = 86400
LIMITED = {"features": [{"name": "t", "low": -40, "high": 85, "alarm_below": 2}]}


def noisy(*shape, mean=10.0):
    return np.random.default_rng(0).normal(mean, 0.2, shape).round(2)


def cause(mote, start, end, feature="t"):
    return Alarm(mote, "site", feature, start, end, None, None, None, None, None, [])


def test_a_limit_is_told_with_its_values_and_a_missing_sensor_does_not_hide_it():
    rows = noisy(100, 2)
    rows[20:, 1] = np.nan
    rows[50:70, 0] = 0.9
    options = {"features": ["t", "h"], "settings": LIMITED, "epoch": 3600}
    result = replay({"bed": rows}, interval=60, **options)
    told = {alarm["reason"]: alarm for alarm in result.summary()["alarms"]}
    frost, missing = told["below_limit"], told["missing"]
    assert (frost["mote"], frost["feature"], frost["ended"]) == ("bed", "t", "clear")
    assert (frost["value"], frost["expected"]) == (0.9, 2)
    assert frost["start"] == "1970-01-01T00:53:00.000Z" < frost["end"]
    assert (missing["feature"], missing["value"], missing["end"]) == ("h", None, None)
    assert result.columns[[10, 40, 60]].tolist() == [-1, 1, 0]
    assert result.expected[60] == 2


@pytest.mark.parametrize("runtime", ["cpython", "micropython"])
def test_rows_are_alarmed_exactly_while_a_cause_lasts_through_reboots(runtime):
    rows = noisy(8, 200, 1)
    rows[:, 5:] -= 9
    options = {"features": ["t"], "settings": LIMITED, "reboot": 1, "runtime": runtime}
    result = replay(rows, interval=60, epoch=3600, **options)
    limits = [alarm for alarm in result.causes if alarm.reason == "below_limit"]
    erased = [alarm for alarm in limits if alarm.ended == "erased"]
    assert 0 < len(erased) < 8 and len(limits) == 8 + len(erased)
    for mote, own in result.rows_by_mote().items():
        own = own[result.verdicts[own] != "missing"]
        seconds, covered = result.log.seconds[own], np.zeros(len(own), bool)
        for alarm in (alarm for alarm in result.causes if alarm.mote == mote):
            end = np.inf if alarm.end is None else alarm.end + (alarm.ended == "erased")
            covered |= (alarm.start <= seconds) & (seconds < end)
        assert (covered == result.alarms[own]).all()


def test_every_gap_keeps_its_motes_time_of_day_and_fits_its_ticks():
    rng = np.random.default_rng(0)
    seconds = np.cumsum(rng.choice([60, 3.3 * DAY, 12.9 * DAY, 400.5 * DAY], 200)).round()
    owners = rng.integers(3, size=200)
    table = timetable(Log([0, 1, 2], np.zeros((200, 1)), owners, seconds), 600_000, 600_000)
    for mote in range(3):
        gaps, real = table.gaps[owners == mote][1:], np.diff(seconds[owners == mote]) * 1000
        assert not ((real - gaps) % (1000 * DAY)).any()
        assert (gaps >= np.minimum(real, 7000 * DAY)).all() and gaps.max() < 2**30 / 1.05


def test_the_motes_parts_in_a_change_are_one_site_event():
    parts = [cause("a", 10, 50), cause("c", 15, 20, "h"), cause("b", 20, 90), cause("a", 80, 85)]
    parts += [cause("gone", 200, None), cause("a", DAY, None), cause("b", DAY + 1, DAY + 2)]
    assert join_site_events(parts, {"a": 2 * DAY, "b": 2 * DAY, "c": 2 * DAY, "gone": 300}) == [
        SiteEvent("t", 10, 90, ["a", "b"]),
        SiteEvent("h", 15, 20, ["c"]),
        SiteEvent("t", 200, 300, ["gone"]),
        SiteEvent("t", DAY, None, ["a", "b"]),
    ]


@pytest.mark.parametrize("seed", range(12))
def test_the_model_keeps_most_motes_times_features(seed):
    rng = np.random.default_rng(seed)
    has = rng.random((rng.integers(1, 9), rng.integers(1, 11))) < 0.7
    width = has.shape[1]
    sets = [[*each] for n in range(1, 9) for each in itertools.combinations(range(width), n)]
    kept = [int(has[:, each].all(axis=1).sum()) for each in sets]
    best = max(zip(sets, kept, strict=True), key=lambda pair: (len(pair[0]) * pair[1], pair[1]))
    assert model_columns(has) == best[0]


def unlike():
    """Ten features: four motes with the first three, one with the rest, one with the second."""
    rows = np.full((6, 120, 10), np.nan)
    rows[:4, :, :3], rows[4, :, 3:], rows[5, :, 1] = noisy(4, 120, 3), noisy(120, 7), noisy(120)
    return rows


@pytest.mark.parametrize("runtime", ["cpython", "micropython"])
def test_unlike_motes_are_judged_on_what_they_have_and_named(runtime):
    rows = unlike()
    rows[4, 100:, 9] = rows[5, 100:, 1] = np.nan
    result = replay(rows, interval=60, epoch=1800, runtime=runtime)
    assert [(a.mote, a.reason, a.feature) for a in result.causes] == [
        (4, "missing", "x10"),
        (5, "missing", "x2"),
    ]
    assert result.columns.reshape(6, -1)[:, -1].tolist() == [-1, -1, -1, -1, 9, 1]
    assert (result.class_ids.reshape(6, -1)[4:] == -1).all()
    assert (result.converged, result.coverage, result.skipped) == (True, 1, 40)
    for outcome in result, simulate(rows):
        assert outcome.features == ["x1", "x2", "x3"]
        assert outcome.classless == [
            {"mote": 4, "lacks": ["x1", "x2", "x3"]},
            {"mote": 5, "lacks": ["x1", "x3"]},
        ]
        assert outcome.unmodelled == [{"feature": f"x{n}", "motes": [4]} for n in range(4, 11)]


def test_a_mote_outside_the_model_still_relays():
    line = [(a, b, 1.0) for pair in [(0, 4), (4, 1)] for a, b in (pair, pair[::-1])]
    result = simulate(
        {mote: unlike()[mote] for mote in (0, 4, 1)}, links=line, model_features=["x1"]
    )
    assert (result.motes, result.converged, result.coverage, result.readings) == (3, True, 1, 240)


def test_a_mote_with_too_many_features_is_named():
    with pytest.raises(InputError, match="at most 8 features, and mote big has 9"):
        replay({"big": noisy(5, 9)}, interval=60)


def test_labels_are_scored_by_event_and_by_row():
    labels = np.array([0, 1, 1, 1, 0, 0, 1, 0, np.nan, 0])
    alarms = np.array([0, 0, 0, 1, 1, 0, 0, 0, 1, 1], bool)
    result = SimpleNamespace(
        alarms=alarms,
        log=SimpleNamespace(seconds=np.arange(10) * 60.0),
        rows_by_mote=lambda: {"a": np.arange(10)},
        causes=[cause("a", 180, 300), cause("a", 480, None)],
    )
    assert score(result, labels) == Score(2, 1, 120, 1, 1 / 4, 1 / 3, 2 / 5)
    with pytest.raises(InputError, match="row 2 has 2"):
        score(result, labels * 2)


@pytest.mark.parametrize("is_long", [False, True])
def test_a_trial_is_a_replay_with_that_tolerance(is_long, monkeypatch):
    rows = noisy(1, 1500, 1)
    rows[0, 500:530] += 3
    rows[0, 800:830] += 3
    if is_long:
        monkeypatch.setattr("motewise_sim.tolerances.MOST_ROWS", 699)
        monkeypatch.setattr("motewise_sim.tolerances.LEAST_DAYS", 0)
        monkeypatch.setattr("motewise_sim.tolerances._FEW_ROWS", 0)
    keywords = {"epoch": 6 * 3600, "ranges": {"x1": (0, 20)}}
    tried = {t.percent: t for t in trials(replay(rows, interval=60, **keywords), keywords, [1000])}
    assert sorted(tried) == [100, 1000] and tried[100].alarms > tried[1000].alarms
    for percent, trial in tried.items():
        settings = {"verdict": {"tolerance_percent": percent}}
        plain = replay(
            rows[:, : 700 if is_long else 1500], interval=60, settings=settings, **keywords
        )
        assert (trial.alarms, trial.alarmed_share) == (len(plain.causes), plain.alarms.mean())
