import base64
import dataclasses
import json
import os
import re
import resource
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from motewise_host import cli
from motewise_host.cli.sim_options import FaultOptions
from motewise_sim.faults import Faults
from motewise_sim.simulation import simulate

KEYS = [
    "motes",
    "readings",
    "skipped",
    "features",
    "unreachable",
    "converged",
    "rounds",
    "frames_per_mote",
    "bytes_per_mote",
    "frames_received",
    "coverage",
    "disagreement",
    "classes",
    "robust_mean",
    "digest",
]
LOG = "node,temp\n" + "".join(
    f"{mote},{20 + mote + n / 4}\n" for mote in (1, 2, 3, 4) for n in (0, 1)
)


@pytest.fixture
def sim(tmp_path, monkeypatch, capsys):
    """Writes the files named by keyword (a_csv is a.csv), then runs the command in this process."""
    monkeypatch.chdir(tmp_path)

    def run(line, **files):
        for name, text in {"log_csv": LOG, **files}.items():
            (tmp_path / name.replace("_", ".")).write_text(text, encoding="utf-8")
        status, cause = cli.run(["sim", *line.split()])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in line and out else out, err + cause

    return run


@pytest.mark.parametrize("model", ["gaussian", "kmeans"])
def test_the_papers_example(sim, model):
    line = f"paper.txt --motes 8 --topology ring -k 2 --model {model} --json"
    status, result, _ = sim(line, paper_txt="-12\n-11\n-10\n-6\n-5\n-4\n98\n120\n")
    assert status == 0 and set(KEYS) <= set(result)
    classes = sorted((each["mean"][0], each["share"]) for each in result["classes"])
    assert np.allclose(classes, [(-8, 0.75), (109, 0.25)], atol=0.01)


def test_the_command_gives_what_simulate_gives(sim):
    _, result, _ = sim(
        "--motes 12 -k 2 --topology grid --seed 5 --loss 0.2 --duplicate 0.1 --burst 2s --cold"
        " --range Humidity=0:100 --json"
    )
    faults = {"loss": 0.2, "duplicate": 0.1, "burst": 2}
    ranges = {"humidity": (0, 100)}
    same = simulate(k=2, motes=12, topology="grid", seed=5, cold=True, ranges=ranges, **faults)
    assert result == same.summary()


def test_every_fault_has_an_option():
    assert set(vars(FaultOptions())) == {field.name for field in dataclasses.fields(Faults)}


def test_a_summary_of_ones_own_is_shown(sim, tmp_path):
    rows = "mote,x\na,10.1\na,10.3\nb,30.7\n"
    status, out, _ = sim("t.csv -k 2 --summary Boxes --report r.html", t_csv=rows)
    assert status == 0
    for text in out, (tmp_path / "r.html").read_text():
        assert "[(10.1, 10.3)]" in text and "[(30.7, 30.7)]" in text


def test_the_class_table_and_what_was_skipped(sim):
    rows = "mote,Temp [C]\na,10\na,\nb,30\nb,500\n"
    status, out, err = sim("t.csv -k 2 --range temp=0:50", t_csv=rows)
    assert status == 0
    assert re.search(r"class +share +Temp \[C\]\n +0 +50.0% +10\b.*\n +1 +50.0% +30\b", out)
    assert "2 readings, 2 skipped" in out
    assert "Features: Temp [C]. Motes: mote." in err and "1 row outside" in err


@pytest.mark.parametrize(
    "links",
    [
        "1 2 0.9\n2 1 0.9\n2 3 1\n3 2 1\n4 1 1\n1 77 1\n",
        "# site\nto;from;PRR\n2;1;0,9\n1;2;0,9\n3;2;1\n2;3;1\n1;4;1\n",
        "01,2\n2,3\n",
    ],
)
def test_a_mote_without_a_two_way_link_is_named_and_left_out(sim, links):
    status, result, err = sim("log.csv --links l.txt --json", l_txt=links)
    assert (status, result["motes"], result["unreachable"]) == (0, 3, [4])
    assert "mote 4" in err


@pytest.mark.parametrize("links", ["shed,barn\n", "from,to\nshed,barn\n"])
def test_the_built_in_fire_runs_on_the_users_own_motes(sim, links):
    places = "name,y,x\nshed,0,0\nbarn,1,0\ngate,9,9\n"
    _, result, _ = sim("--links l.csv --positions p.csv --json", l_csv=links, p_csv=places)
    assert (result["motes"], result["unreachable"]) == (2, ["gate"])


def test_a_fleet_file_gives_features_and_ranges(sim, capsys):
    assert cli.run(["init", "fleet", "--board", "unix"]) == (0, "")
    from motewise_host.config.fleet_file import load

    features = load("fleet/fleet.toml").settings()["features"]
    header = ",".join(f"{feature['name'].upper()} [unit]" for feature in features)
    middle = ",".join(str((f["low"] + f["high"]) / 2) for f in features)
    beyond = ",".join(str(f["high"] + 1) for f in features)
    rows = f"other,{header}\n1,{middle}\n2,{middle}\n3,{beyond}\n"
    capsys.readouterr()
    _, result, _ = sim("t.csv --config fleet/fleet.toml --json", t_csv=rows)
    assert result["features"] == [feature["name"] for feature in features]
    assert (result["readings"], result["skipped"]) == (2, 1)


def test_no_agreement_still_gives_the_result_and_exits_with_1(sim):
    status, result, err = sim("--motes 20 --topology line --max-rounds 2 --json")
    assert (status, result["converged"]) == (1, False)
    assert "did not agree" in err


@pytest.mark.parametrize(
    ("line", "files", "cause"),
    [
        ("e.csv", {"e_csv": ""}, "e.csv is empty"),
        ("absent.csv", {}, "cannot read absent.csv"),
        ("log.csv --features wind", {}, "log.csv has no column 'wind'"),
        ("t.csv", {"t_csv": LOG + "5,warm\n"}, "t.csv, line 10: 'warm' in temp"),
        ("--loss 7", {}, "--loss must be from 0 to 1, not 7"),
        ("--loss nan", {}, "--loss"),
        ("--motes 10000000000", {}, "--motes must be from 1 to 131,071"),
        ("log.csv --motes 9", {}, "the 8 rows"),
        ("log.csv --motes 2 --mote-column node", {}, "not both"),
        ("-k 0", {}, "-k must be"),
        ("--features temp", {}, "--features describes DATA"),
        ("log.csv --range wind=0:1", {}, "no feature 'wind'"),
        ("log.csv --links l.txt", {"l_txt": "1 2\n3 4\n"}, "split the motes into 2 groups"),
        ("log.csv --links l.txt", {"l_txt": "1 2 1\n2 1 70\n"}, "l.txt, line 2: a probability"),
        ("log.csv --links l.txt", {"l_txt": ""}, "l.txt is empty"),
        ("log.csv --positions p.txt", {"p_txt": "1 0 0\n2 0 x\n3 1 1\n"}, "p.txt, line 2: 'x'"),
        ("log.csv --positions p.txt", {"p_txt": "1 0 0\n2 0 1\n"}, "leave out mote 3, 4"),
        ("log.csv --report log.csv", {}, "already reads"),
        ("--report no/such.html", {}, "cannot write no/such.html"),
        ("--config fleet.toml", {"fleet_toml": "classes ="}, "fleet.toml: is not valid TOML"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(sim, line, files, cause):
    status, out, err = sim(line, **files)
    assert (status, out) == (2, "")
    assert cause in err and "\n" not in err


@pytest.mark.parametrize("width", [1, 2, 5])
def test_the_report_stands_alone_and_shows_users_text_as_text(sim, tmp_path, width):
    names = [f"<script>$\\x{n}$\x07温" for n in range(width)]
    values = np.random.default_rng(0).normal(size=(30, width)).round(2)
    rows = [f"<b>{n % 3}," + ",".join(map(str, row)) for n, row in enumerate(values)]
    status, out, _ = sim(
        "t.csv --report r.html", t_csv="\n".join(["mote," + ",".join(names), *rows])
    )
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert status == 0 and "\x07" not in out
    assert (
        "<script" not in page and "&lt;script&gt;" in page and "http" not in page.split("<body")[1]
    )
    pictures = re.findall(r'<img alt="[^"]+" src="data:image/svg\+xml;base64,([^"]+)"', page)
    texts = ["".join(ElementTree.fromstring(base64.b64decode(p)).itertext()) for p in pictures]
    assert len(texts) == 4
    assert "<script>$\\x0$\\x07温" in texts[0] and "<b>2" in texts[1] and "round" in texts[2]


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_a_table_is_simulated_within_a_gigabyte_of_address_space(motewise, tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    done = motewise(
        *("sim", "log.csv"),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
    )
    assert done.stdout.startswith("4 motes agreed"), done.stderr


def test_the_lab_with_its_measured_links(sim, data):
    lab = data / "intel"
    status, result, _ = sim(
        f"{lab}/one_day_52_motes.csv.gz --links {lab}/links.txt --positions {lab}/positions.txt"
        " --json"
    )
    assert (status, result["motes"], result["readings"]) == (0, 52, 149_760)


def test_every_mote_and_feature_that_the_classes_leave_out_is_named(motewise, tmp_path):
    cells = {"a": "{n},", "b": "{n},", "c": "{n},", "probe": ",4{n}", "dead": ","}
    lines = [f"{name},{row.format(n=n * 7 % 10)}" for name, row in cells.items() for n in range(20)]
    (tmp_path / "log.csv").write_text("\n".join(["mote,warmth,soil", *lines]))
    done = motewise("sim", "log.csv", "--report", "out.html")
    assert done.returncode == 0, done.stderr
    for note in ("no warmth: mote probe.", "leave out soil", "no valid reading: mote dead."):
        assert note in done.stderr and note in (tmp_path / "out.html").read_text()


def test_auto_finds_the_fires_three_classes_and_shows_why(sim, tmp_path):
    status, out, _ = sim("--motes 40 -k auto --report r.html")
    assert status == 0 and "agreed on 3 classes" in out and "Of 1 to 5 classes, chose 3" in out
    assert "3 (chosen)" in (tmp_path / "r.html").read_text(encoding="utf-8")
