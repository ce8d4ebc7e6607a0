import io
import json
import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from motewise_host import cli
from motewise_sim import Birch
from motewise_sim.birch.streaming import cluster_stream


@pytest.fixture
def birch(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        return *cli.run(["birch", *line.split()]), capsys.readouterr()

    return run


def write_blobs(path, dims=2, header=None):
    rng = np.random.default_rng(0)
    truth = np.sort(rng.integers(3, size=3000))
    x = rng.normal(size=(3000, dims)) + 101_325 + 30 * truth[:, None]
    names = header or ",".join(f"p{axis}" for axis in range(dims))
    np.savetxt(path, x, "%.3f", ",", header=names, comments="")
    return truth


def test_each_row_gets_a_line_and_the_json_adds_up(motewise, tmp_path):
    truth = write_blobs(tmp_path / "a.csv")
    (tmp_path / "b.csv").write_text("p0,p1\n101325,\n9e12,101325\n101325,101325\n")
    done = motewise(*"birch a.csv b.csv -k 3 --memory 80k --labels out --json".split())  # noqa: SIM905
    labels, result = np.loadtxt(tmp_path / "out", int), json.loads(done.stdout)
    assert adjusted_rand_score([*truth, -1, -1, 0], labels) == 1 and labels[-2] == -1
    assert result["sizes"] == np.bincount(labels[labels >= 0]).tolist()
    counts = [result[key] for key in ("points", "skipped", "outliers", "off_grid", "clusters")]
    assert counts == [3002, 1, 1, 1, 3] and result["memory"] <= 81920
    assert np.sort(result["centers"], axis=0)[:, 0] == pytest.approx(
        [101325, 101355, 101385], abs=0.2
    )
    assert "1 of 3,003 rows lack a value" in done.stderr


@pytest.mark.parametrize(
    "more",
    ["--no-refine", "--threshold 2 --threshold-on diameter", "--distance d4 --page-size 1k"],
)
def test_options_reach_the_model(birch, tmp_path, more):
    truth = write_blobs(tmp_path / "a.csv")
    status, _, said = birch(f"a.csv -k 3 --labels out {more}")
    assert status == 0 and "Clusters: 3, of 3,000 rows" in said.out
    assert ("threshold of 2." in said.out) == ("--threshold" in more)
    assert adjusted_rand_score(truth, np.loadtxt("out")) == 1


@pytest.mark.parametrize("dims", [1, 2, 5])
def test_the_report_draws_the_rows_and_keeps_names_as_text(birch, tmp_path, dims):
    write_blobs(tmp_path / "a.csv", dims, ",".join(f"{axis}<b>$x" for axis in "abcde"[:dims]))
    assert birch("a.csv -k 3 --report r.html")[0] == 0
    page = (tmp_path / "r.html").read_text()
    assert page.count("<img") == min(dims, 2) and "a&lt;b&gt;$x" in page and "<b>$" not in page


def test_one_distinct_row_is_one_cluster_and_a_warning(birch, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "1.5,2.5\n" * 9)
    status, _, said = birch("a.csv -k 4 --labels out --report r.html")
    assert status == 0 and "too few distinct" in said.err
    assert (tmp_path / "out").read_text() == "0\n" * 9


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.csv -k 0", "-k"),
        ("a.csv -k 100 --memory 2k", "too few for 100 clusters"),
        ("a.csv -k 3 --threshold -1", "threshold"),
        ("a.csv -k 3 --distance d9", "--distance"),
        ("none.csv -k 3", "none.csv"),
        ("huge.csv -k 1", "within its range"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_file(birch, tmp_path, line, cause):
    write_blobs(tmp_path / "a.csv")
    (tmp_path / "huge.csv").write_text("x,y\n1e300,0.5\n")
    status, message, _ = birch(f"{line} --labels out")
    assert status == 2 and cause in message and "\n" not in message
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "huge.csv"]


def test_memory_does_not_grow_with_the_table():
    class Lines(io.StringIO):
        count = 0

        def write(self, text):
            self.count += text.count("\n")

    def peak(batches, traced=True):
        rng, lines = np.random.default_rng(0), Lines()
        if traced:
            tracemalloc.start()
        cluster_stream(
            Birch(4, max_entries=50), (rng.random((50_000, 8)) for _ in range(batches)), lines
        )
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert lines.count == 50_000 * batches
        return most

    peak(40, traced=False)  # compiling takes memory, and some kernels are first called late
    assert peak(40) < 1.1 * peak(12)
