"""The manual's examples run, on files and names like those they assume, and its links resolve.

The commands that need boards are run, in the README's order, by tests/host/test_whole_path.py.
"""

import gzip
import re
import shlex
from array import array
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from motewise_sim import Birch
from motewise_sim.greenhouse import Greenhouse
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(
    r"(?:^ *|\| `)(motewise (?:sim|replay|birch|pens|sweep|check|init) [^`\n]+)", re.M
)
NEEDS_MORE = ("--scheduler", "readings.csv", "sweeps/")  # a cluster, a fleet's export, minutes
POINTS = np.random.default_rng(0).uniform(0, 100, (1500, 2))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def commands(page):
    found = COMMAND.findall(page.read_text())
    return [line for line in found if not any(word in line for word in NEEDS_MORE)]


def write_samples(folder, line):
    house = Greenhouse(6, 0.5)
    times = pd.Timestamp("2027-01-01") + pd.to_timedelta(np.tile(house.seconds, 6), unit="s")
    mote = (re.findall(r"--mote-column (\S+)", line) or ["mote"])[0]
    log = pd.DataFrame({"time": times, mote: np.arange(6).repeat(len(house.seconds))})
    log[house.names] = house.values.reshape(-1, 2).round(2)
    for name in "log.csv", "last-year.csv":
        (log.drop(columns="time") if "--interval" in line else log).to_csv(
            folder / name, index=False
        )
    for name in "a.txt.gz", "b.txt.gz":
        bare = log.to_csv(sep=" ", header=False, index=False).replace('"', "")
        (folder / name).write_bytes(gzip.compress(bare.encode()))
    log.set_axis(["time", "id", "TempOB", "RH_OB"], axis=1).drop(columns="id").to_csv(
        folder / "station.txt", index=False
    )
    np.savetxt(folder / "data.csv", POINTS, delimiter=",", fmt="%.3f")
    (folder / "loss.toml").write_text(
        blocks(ROOT / "docs/sweeps.md", "toml")[0].replace(", 400", "")
    )


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.name)
def test_the_commands_run(page, motewise, tmp_path):
    for line in commands(page):
        write_samples(tmp_path, line)
        done = motewise(*shlex.split(line, comments=True)[1:])
        assert done.returncode == 0, f"{line}\n{done.stderr}"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page.name != "firmware.md"],
    ids=lambda page: page.name,
)
def test_the_python_runs(page):
    for code in blocks(page, "python"):
        assumed = {
            "x": POINTS,
            "batches": lambda: np.split(POINTS, 3),
            "other": Birch(n_clusters=8, memory="80k").fit(POINTS),
            "point": array("i", [3, 4]),
            "points": array("i", [3, 4]),
            "labels": array("i", [0]),
            "count": 1,
            "watchdog": SimpleNamespace(feed=lambda: None),
        }
        exec(compile(code, page.name, "exec"), assumed)
        assert "__builtins__" in assumed and len(assumed) > 9, "the example made nothing"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_source_paths_exist(page):
    for target, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", (page.parent / target).read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]
    for path in re.findall(r"`((?:birch|mixture|gossip|pens|wire)/\w+\.py)`", page.read_text()):
        assert (ROOT / "firmware/motewise" / path).exists(), path
