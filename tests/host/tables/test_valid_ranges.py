import json
from pathlib import Path

import pytest

from motewise_host import cli

TABLE = "temperature,rh\n1,0\n2,0\n122,0\n,0\n20,0\n21,0\n1.7e308,0\n"
COMMANDS = ["birch -k 2", "pens --eps 1 --min-points 2 --peers 2"]


@pytest.fixture(params=COMMANDS)
def run(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TABLE)
    return lambda more: cli.run(f"{request.param} t.csv --labels out --json {more}".split())


@pytest.mark.parametrize("option", ["--range TEMPERATURE=1:21", "--config fleet/fleet.toml"])
def test_rows_out_of_range_are_counted_and_keep_their_lines(run, capsys, option):
    assert cli.run(["init", "fleet", "--board", "pico_w", "--sensor", "ds18b20"]) == (0, "")
    Path("t.csv").write_text(TABLE.replace("122", "500"))
    capsys.readouterr()
    assert run(option) == (0, "")
    assert Path("out").read_text().split() == ["0", "0", "-1", "-1", "1", "1", "-1"]
    printed = capsys.readouterr()
    assert json.loads(printed.out)["skipped"] == 3
    assert "Skipped 2 rows outside the valid ranges (temperature" in printed.err


def test_the_largest_double_is_out_of_any_range(run):
    assert run("--report page.html") == (0, "")
    assert Path("out").read_text().split()[-1] == "-1"


@pytest.mark.parametrize(
    ("span", "said"),
    [("wind=0:1", "no feature 'wind'"), ("rh=5:6", "no row"), ("rh=-1e300:1e300", "±1e100")],
)
def test_a_bad_range_is_refused(run, span, said):
    status, cause = run(f"--range {span}")
    assert status == 2 and said in cause
    assert not Path("out").exists()
