import base64
import csv
import hashlib
import json
import re
import zlib

import numpy as np
import pytest

from motewise_host.reports import replay_series
from motewise_sim import replay
from motewise_sim.greenhouse import Greenhouse


def read(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def unpacked(text, width):
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<f4").reshape(-1, width)


@pytest.fixture
def log(tmp_path):
    """Three motes for two days, rows shuffled; the first is stuck for the last half day."""
    house = Greenhouse(3, 2)
    house.stick(0, 1.5)
    times = np.datetime64("2031-05-01") + house.seconds.astype("timedelta64[s]")
    lines = [
        f"{time},{name},{temperature:.2f},{humidity:.2f}"
        for name, readings in zip(("<b>north", "=1+1", "south"), house.values, strict=True)
        for time, (temperature, humidity) in zip(times, readings, strict=True)
    ]
    np.random.default_rng(0).shuffle(lines)
    lines += ["2031-05-02T01:00:01,south,,50", ",south,20,50"]
    (tmp_path / "log.csv").write_text("\n".join(["time,mote,temperature,humidity", *lines]))
    return tmp_path / "log.csv"


def test_a_line_per_row_a_summary_and_a_page(motewise, log, tmp_path):
    done = motewise("replay", log, "--verdicts", "out.csv", "--report", "out.html", "--json")
    assert done.returncode == 0, done.stderr
    rows, lines = read(log), read(tmp_path / "out.csv")
    assert list(lines[0]) == [
        *("row", "mote", "class", "verdict", "score", "alarm"),
        *("time", "reason", "feature", "value", "expected"),
    ]
    assert [line["time"] for line in lines] == [
        row["time"] and row["time"] + ".000Z" for row in rows
    ]
    assert {(line["alarm"], line["feature"], line["value"]) for line in lines} == {
        ("0", "", ""),
        ("1", "temperature", "85.0"),
    }
    assert [line["row"] for line in lines] == [str(n + 1) for n in range(len(rows))]
    assert [line["mote"] for line in lines] == [row["mote"].replace("=", "'=") for row in rows]
    alarmed = [row for row, line in zip(rows, lines, strict=True) if line["alarm"] == "1"]
    assert {row["temperature"] for row in alarmed} == {"85.00"} and len(alarmed) == 141
    assert [line["verdict"] for line in lines[-2:]] == ["missing", "missing"]

    summary = json.loads(done.stdout)
    assert (summary["motes"], summary["readings"], summary["skipped"]) == (3, 1728, 2)
    assert (summary["converged"], summary["coverage"], summary["alarmed"]) == (True, 1, 141)
    first = summary["alarms"][0]
    assert (first["mote"], first["start"]) == ("<b>north", "2031-05-02T12:15:00.000Z")

    page = (tmp_path / "out.html").read_text()
    assert "&lt;b&gt;north" in page and "<b>north" not in page and "://" not in page
    assert "2031-05-02 12:15" in page and "temperature 85" in page
    assert all(f">{percent}%" in page for percent in (70, 100, 150))
    data, script = re.findall(r"<script[^>]*>(.*?)</script>", page, re.DOTALL)
    assert f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'" in page
    [track] = [m["tracks"]["0"] for m in json.loads(data)["motes"] if m["name"] == "<b>north"]
    own = sorted((row["time"], row["temperature"]) for row in rows if row["mote"] == "<b>north")
    assert unpacked(track["points"], 2)[:, 1] == pytest.approx([float(t) for _, t in own])
    _, low, high, _ = unpacked(track["band"], 4)[200]
    assert 0 < low < high < 50


def test_a_long_logs_timeline_keeps_its_extremes_and_every_reading_near_an_alarm(monkeypatch):
    monkeypatch.setattr(replay_series, "MOST_BINS", 100)
    values = np.random.default_rng(0).normal(10, 0.2, 3000).round(2)
    values[1007], values[2000:2100] = 12, np.nan
    series = replay_series.series(replay([values], interval=10, epoch=7200))
    seconds, drawn = unpacked(series["motes"][0]["tracks"][0]["points"], 2).T
    assert len(seconds) < 550 and set(range(19000, 21000, 10)) <= set(seconds)
    assert drawn == pytest.approx(values[seconds.astype(int) // 10], nan_ok=True)
    assert (np.nanmin(drawn), np.nanmax(drawn)) == pytest.approx((np.nanmin(values), 12))


def test_the_log_gives_motes_their_features_and_the_config_their_limits(motewise, tmp_path):
    lines = ["time,mote,t,co2,trouble"]
    for n, noise in enumerate(np.random.default_rng(0).normal(0, 0.1, 40).round(2)):
        for name in ("bed", "Cold1", "cold2", "freezer"):
            co2 = 600 + noise if name == "bed" else ""
            lines.append(
                f"2031-05-01 00:{n:02},{name},{9 + noise:.2f},{co2},{int(name == 'cold2')}"
            )
    (tmp_path / "log.csv").write_text("\n".join(lines))
    (tmp_path / "fleet.toml").write_text(
        "features.t = { low = -40, high = 85 }\n"
        "features.co2 = { low = 0, high = 5000 }\n"
        "features.soil = { low = 0, high = 100 }\n"
        "groups.cold.features.t.alarm_above = 6\n"
        'motes.cold1 = { group = "cold" }\n'
        'motes.cold2 = { group = "cold", verdict.persistence = 10 }\n'
        'motes.freezer = { group = "cold", features.t.alarm_above = -15 }\n'
    )
    done = motewise("replay", "log.csv", "--config", "fleet.toml", "--labels", "trouble", "--json")
    assert "The classes leave out co2" in done.stderr and "The log has no soil" in done.stderr
    summary = json.loads(done.stdout)
    assert [(a["mote"], a["expected"], a["start"][14:16]) for a in summary["alarms"]] == [
        ("Cold1", 6, "03"),
        ("freezer", -15, "03"),
        ("cold2", 6, "09"),
    ]
    scored = [summary["labels"][key] for key in ("caught", "median_delay", "false_alarms")]
    assert scored == [1, 540, 2]

    done = motewise("replay", "log.csv", "--labels", "trouble")
    assert "Features: t, co2." in done.stderr and "lack a value" not in done.stderr
    assert "raised no alarm" in done.stdout and "Of 1 labelled event, 0 had" in done.stdout


def test_a_log_without_times_takes_an_interval_and_a_config(motewise, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 40)
    np.savetxt(tmp_path / "cold.txt", noise + np.repeat([1, 9], 20), header="t", comments="")
    (tmp_path / "fleet.toml").write_text(
        "[features.t]\nlow = -40\nhigh = 85\nalarm_below = 2\n[verdict]\npersistence = 2\n"
    )
    arguments = "--motes", 2, "--interval", "5s", "--config", "fleet.toml", "--verdicts", "out.csv"
    done = motewise("replay", "cold.txt", *arguments)
    assert "raised 1 alarm on 1 mote" in done.stdout, done.stderr
    assert "is below its limit of 2 (to the end)" in done.stdout
    assert (
        "".join(line["alarm"] for line in read(tmp_path / "out.csv")) == "0" + "1" * 19 + "0" * 20
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "--interval"),
        (["--interval", "5s", "--labels", "b"], "0, 1 or empty; row 1 has 2.5"),
        (["--interval", "5s", "--labels", "nope"], "nope"),
        (["--interval", "5s", "--tolerances", "5"], "from 25 to 1000"),
        (["--interval", "5s", "--time-column", "a"], "not both"),
        (["--interval", "5s", "--epoch", "9d"], "epoch must be"),
        (["--interval", "5s", "--verdicts", "bare.csv"], "already reads"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(motewise, tmp_path, arguments, complaint):
    (tmp_path / "bare.csv").write_text("a,b\n1.5,2.5\n3.5,1.5\n")
    done = motewise("replay", "bare.csv", "--report", "out.html", *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert complaint in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bare.csv"]
