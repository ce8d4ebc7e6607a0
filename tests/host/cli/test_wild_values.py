"""Logs with wild values give the answers of clean ones, and each such row is accounted for."""

import numpy as np
import pandas as pd
import pytest

from zoned_logs import zones


@pytest.fixture
def result(run):
    def result(command, values, *options, interval="5min"):
        motes, rows, _ = values.shape
        table = pd.DataFrame(values.reshape(-1, 2), columns=["temperature", "humidity"])
        table["mote"] = [f"m{mote}" for mote in range(motes) for _ in range(rows)]
        table["time"] = np.tile(pd.date_range("2025-03-10", periods=rows, freq=interval), motes)
        table.sort_values("time", kind="stable").to_csv("log.csv", index=False)
        done = run(*command.split(), "log.csv", *options, "--json")
        assert done.status == 0, done.cause
        return done.json, done.err

    return result


def with_glitches(values, count, value):
    spoilt = values.copy()
    rows = np.random.default_rng(0).choice(values.shape[1] - 200, count, replace=False)
    spoilt[np.arange(count) % len(values), rows, 0] = value
    return spoilt


def causes(replayed, mote=None):
    alarms = [each for each in replayed["alarms"] if mote in (None, each["mote"])]
    return [(each["mote"], each["reason"], each["start"], each["end"]) for each in alarms]


def test_one_wild_mote_hides_no_other_motes_fault(result):
    rng = np.random.default_rng(0)
    day = 4 * np.sin(np.arange(192) * 2 * np.pi / 48)
    clean = np.stack([day + [[6.5], [3.5], [6.5]], np.tile(60 - 2 * day, (3, 1))], axis=2)
    clean = (clean + rng.normal(0, 0.1, clean.shape)).round(1)
    clean[2, 160:, 0] += 14
    wild = clean.copy()
    frost = wild[1, :, 0] <= 0
    wild[1, frost, 0] = -3276.8 - wild[1, frost, 0]  # a sign bit, read as two's complement
    expected, _ = result("replay", clean, interval="30min")
    found, notes = result("replay", wild, interval="30min")
    assert causes(found, "m2") == causes(expected) != []
    assert {reason for _, reason, _, _ in causes(found, "m1")} == {"out_of_range"}
    assert f"on mote m1 ({frost.sum()} rows)" in notes


def test_glitches_cost_no_alarm_and_stretch_no_range(result):
    clean = zones(6, seed=0)
    clean[1, 450:500, 0] += 8
    spoilt = with_glitches(clean, 20, 655.35)
    found, _ = result("replay", spoilt)
    assert causes(found) == causes(result("replay", clean)[0]) != []
    assert sum(each["rows"] for each in found["outside"]) == 20
    assert found["verdict_counts"]["out_of_range"] == 20

    started, notes = result("init fleet --board esp32 --from", spoilt)
    temperature = started["features"][0]
    assert -30 < temperature["low"] < 5 and 40 < temperature["high"] < 80
    assert "Out of range: temperature 655.35 on mote m0 (4 rows)" in notes


@pytest.mark.parametrize("given", [[], ["--range", "temperature=-40:125"]])
def test_one_row_of_85_fuses_no_zones(result, given):
    found, notes = result("sim", with_glitches(zones(6, seed=0), 1, 85), *given)
    assert [each["share"] for each in found["classes"]] == pytest.approx([1 / 3] * 3, abs=0.002)
    assert found["skipped"] == 1 and "mote m0 (1 row)" in notes
    outside = {"mote": "m0", "feature": "temperature", "rows": 1, "least": 85, "greatest": 85}
    wanted = ([], [{"mote": "m0", "rows": 1}]) if given else ([outside], [])
    assert (found["outside"], found["strays"]) == wanted


def test_birch_skips_a_loggers_code_and_says_so(result):
    spoilt = with_glitches(zones(6, seed=0), 60, -9999)
    found, notes = result("birch", spoilt, "-k", 3)
    assert [round(centre[0]) for centre in found["centers"]] == [16, 21, 26]
    assert found["skipped"] == 60 and "temperature is -9999 in 60 rows" in notes
    assert result("birch", spoilt, "-k", 4, "--range", "temperature=-1e4:50")[0]["sizes"][0] == 60


def test_a_code_among_values_like_it_is_a_reading(result):
    pressures = with_glitches(zones(6, seed=0) + 980, 60, 999.9)
    found, notes = result("birch", pressures, "-k", 3)
    assert found["skipped"] == 0 and "999.9" not in notes


def test_pens_clusters_a_code_and_says_so(result):
    spoilt = with_glitches(zones(3, seed=0, rows=260), 20, -127)
    found, notes = result("pens", spoilt, "--eps", 2, "--min-points", 3, "--peers", 1)
    assert found["skipped"] == 0 and "--missing=-127" in notes


def test_birch_keeps_the_real_clusters_beside_far_rows(result):
    clean = zones(6, seed=0)
    spoilt = clean.copy()
    spoilt[:, ::8] = 4294967295, 50
    found, notes = result("birch", spoilt, "-k", 4)
    real = [np.delete(clean[zone::3], np.s_[::8], axis=1).reshape(-1, 2) for zone in range(3)]
    centres = [rows.mean(axis=0) for rows in real] + [[4294967295, 50]]
    assert np.array(found["centers"]) == pytest.approx(np.array(centres), abs=1e-9)
    assert found["radii"] == pytest.approx([rows.var(axis=0).sum() ** 0.5 for rows in real] + [0])
    assert "Warning" not in notes
