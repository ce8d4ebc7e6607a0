import json

import numpy as np
import pytest

from motewise_sim import pens


@pytest.fixture
def ring(tmp_path):
    """A ring round a blob, with a row that lacks a value."""
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 300)
    x = np.r_[10 * np.c_[np.cos(angles), np.sin(angles)], rng.normal(0, 0.3, (100, 2)), [[30, 30]]]
    lines = [f"{a:.3f},{b:.3f}" for a, b in x]
    (tmp_path / "ring.csv").write_text("\n".join(["x,<b>y</b>", lines[0], "4.0,", *lines[1:]]))
    return x.round(3)


def test_labels_json_and_report(motewise, tmp_path, ring):
    done = motewise(
        *("pens", "ring.csv", "--eps", 1, "--min-points", 4, "--peers", 11, "--loss", 0.2),
        *("--topology", "grid", "--labels", "out.txt", "--report", "out.html", "--json"),
    )
    assert done.returncode == 0, done.stderr
    labels = np.loadtxt(tmp_path / "out.txt", int)
    assert labels.tolist() == [0, -1] + [0] * 299 + [1] * 100 + [-1]
    result = json.loads(done.stdout)
    assert [result[key] for key in ("clusters", "noise", "peers", "skipped")] == [2, 1, 11, 1]
    assert result["max_assembly_received"] == 2
    assert result["bytes"] == pens(ring, 1, 4, 11, loss=0.2, topology="grid").bytes
    assert result["load"]["max_bytes"] > result["central"]["bytes"] > 0  # so few peers do not pay
    for key in "messages", "bytes":
        assert list(result[key]) == ["join", "publish", "boundary", "assembly", "labels"]
        assert min(result[key].values()) > 0
    page = (tmp_path / "out.html").read_text()
    assert page.count("data:image/svg+xml") == 3
    assert "<b>y" not in page
    assert f"{result['load']['max_bytes']:,}" in page and f"{result['central']['bytes']:,}" in page


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        (["--eps", -1], 2, "eps must be"),
        (["--eps", 1, "--labels", "ring.csv"], 2, "cannot write ring.csv"),
        (["--eps", 1, "--peers", 2, "--max-points", 50, "--labels", "out"], 1, "more than 50"),
    ],
)
def test_failures_take_one_line_and_write_nothing(motewise, tmp_path, ring, options, status, said):
    done = motewise("pens", "ring.csv", "--min-points", 4, *options)
    assert (done.returncode, done.stdout) == (status, "")
    assert said in done.stderr.splitlines()[-1] and "Features" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["ring.csv"]


@pytest.mark.parametrize(("dims", "peers", "rows"), [(1, 5, 50), (3, 1, 50), (2, 3, 1)])
def test_the_page_takes_any_shape_of_table(dims, peers, rows):
    from motewise_host.reports.pens_page import pens_page

    x = np.random.default_rng(0).random((rows, dims))
    page = pens_page(pens(x, 0.3, 3, peers), x, list("abc")[:dims], 0.3, 3).html()
    assert page.count("data:image/svg+xml") == (3 if peers > 1 else 1)


def test_a_stray_does_not_stretch_the_page():
    from motewise_host.reports.pens_page import _view, pens_page

    x = np.array([[0, 0], [1, 0], [1, 1], [4, 3], [9e12, 0]])
    result = pens(x, 1.5, 2, 3)
    assert _view(result, x).tolist() == [[0, 0], [4, 3]]
    assert "Too far out to draw: 1 noise point" in pens_page(result, x, ["a", "b"], 1.5, 2).html()
