import csv
import json

import numpy as np
import pytest

from motewise_sim.greenhouse import Greenhouse


def read(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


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
    assert list(lines[0]) == ["row", "mote", "class", "verdict", "score", "alarm"]
    assert [line["row"] for line in lines] == [str(n + 1) for n in range(len(rows))]
    assert [line["mote"] for line in lines] == [row["mote"].replace("=", "'=") for row in rows]
    alarmed = [row for row, line in zip(rows, lines, strict=True) if line["alarm"] == "1"]
    assert {row["temperature"] for row in alarmed} == {"85.00"} and len(alarmed) == 141
    assert [line["verdict"] for line in lines[-2:]] == ["missing", "missing"]

    summary = json.loads(done.stdout)
    assert (summary["motes"], summary["readings"], summary["skipped"]) == (3, 1728, 2)
    assert (summary["converged"], summary["coverage"], summary["alarmed"]) == (True, 1, 141)
    page = (tmp_path / "out.html").read_text()
    assert "&lt;b&gt;north" in page and "<b>north" not in page
    assert "2031-05-02 12:15" in page and page.count("<figure>") == 3


def test_a_log_without_times_takes_an_interval_and_a_config(motewise, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 40)
    np.savetxt(tmp_path / "cold.txt", noise + np.repeat([1, 9], 20), header="t", comments="")
    (tmp_path / "fleet.toml").write_text(
        "[features.t]\nlow = -40\nhigh = 85\nalarm_below = 2\n[verdict]\npersistence = 2\n"
    )
    arguments = "--motes", 2, "--interval", "5s", "--config", "fleet.toml", "--verdicts", "out.csv"
    done = motewise("replay", "cold.txt", *arguments)
    assert "raised 1 alarm on 1 mote" in done.stdout, done.stderr
    assert (
        "".join(line["alarm"] for line in read(tmp_path / "out.csv")) == "0" + "1" * 19 + "0" * 20
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "--interval"),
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
