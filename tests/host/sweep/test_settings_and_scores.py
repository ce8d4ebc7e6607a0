"""Sweeps over a fleet's settings and over dimensions, scored against known labels."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.mixture import GaussianMixture

from motewise_host.cli import program
from motewise_host.sweep import scores, synthetic
from motewise_host.sweep.measures import summarise
from motewise_host.sweep.plan import read_plan
from motewise_host.sweep.run import perform
from motewise_sim import simulate
from motewise_sim.errors import InputError

FLEET = "[features]\nx = { low = -10, high = 50 }\n"


def planned(folder, text):
    (folder / "sweep.toml").write_text(text)
    return read_plan(folder / "sweep.toml", program.app, program.run)


def swept(folder, text):
    """With the files' contents, as a cluster's worker gets them."""
    plan = planned(folder, text)
    inputs = {word: path.read_bytes() for word, path in plan.inputs.items()}
    return [perform(run, inputs)[0] for run in plan.runs]


def column(rows, name):
    return [float(row[name]) for row in rows]


@pytest.fixture
def readings(tmp_path):
    """Two motes, of which one jumps by 6 deviations for 40 rows."""
    values = np.random.default_rng(0).normal(20, 1, (2, 600)).round(2)
    values[0, 500:540] += 6
    lines = [
        f"{mote},{x},{int(mote == 0 and 500 <= n < 540)}\n"
        for mote in range(2)
        for n, x in enumerate(values[mote])
    ]
    (tmp_path / "log.csv").write_text("node,x,event\n" + "".join(lines))
    (tmp_path / "fleet.toml").write_text(FLEET)
    return values


def test_entries_reach_the_motes(tmp_path, readings):
    text = 'data = "log.csv"\n[options]\nfeatures = "x"\n[grid]\nentries = [4, 64]'
    same = [
        simulate(list(readings), features=["x"], settings={"entries": entries}, seed=1).digest
        for entries in (4, 64)
    ]
    assert [row["digest"] for row in swept(tmp_path, text)] == same and same[0] != same[1]


@pytest.mark.parametrize(
    "grid",
    [
        "tolerance = [50, 1000]",
        "verdict.persistence = [2, 500]",
        'features.x.alarm_above = [24, 49]\n[options]\nconfig = "fleet.toml"\ntolerance = 1000',
    ],
)
def test_a_replay_is_scored_under_each_setting(tmp_path, readings, grid):
    text = (
        f'command = "replay"\ndata = "log.csv"\nlabels = "event"\n[grid]\ninterval = ["1m"]\n{grid}'
    )
    keen, dull = column(swept(tmp_path, text), "labels.recall")
    assert keen > 0.5 and dull == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[grid]\nentrys = [8]", "did you mean 'entries'"),
        ("[grid]\nentries = [2]", "entries must be a whole number from 4 to 256"),
        ("[grid]\nverdict.persistance = [2]", "persistance"),
        ("[grid]\nfeatures.x.high = [2]", "needs --config"),
        ('[options]\nset = "board=pico"', "no setting of a simulation"),
        ('[options]\nset = "entries"', "not like entries=64"),
        ('labels = "absent"', "no column 'absent'"),
        ('labels = "event"\n[options]\nfeatures = "x,event"', "cannot be a feature too"),
    ],
)
def test_refusals(tmp_path, readings, text, cause):
    with pytest.raises(InputError, match=cause):
        swept(tmp_path, 'data = "log.csv"\n' + text)


@pytest.mark.parametrize("names", [("oak", "ash", "elm"), (700, 100, 400)])
@pytest.mark.parametrize(
    "command",
    [
        'command = "birch"\n[options]\nk = 3',
        'command = "pens"\n[options]\neps = 4\nmin_points = 3',
        "[options]\nmotes = 9",
        '[options]\nmotes = 9\nmodel = "kmeans"',
    ],
)
def test_a_column_of_labels_scores_the_run_and_is_no_feature(tmp_path, names, command):
    truth = np.arange(180) % 3
    x = np.random.default_rng(0).normal(20 * truth[:, None], 1, (180, 2)).round(2)
    said = np.where(np.arange(180) < 30, 0, truth)
    lines = [f"{a};{names[label]};{b}\n" for (a, b), label in zip(x, said, strict=True)]
    (tmp_path / "t.csv").write_text("".join(["a;tree;b\n", "1;;1\n", f";{names[1]};1\n", *lines]))
    text = f'data = "t.csv"\nlabels = "tree"\n{command}'
    (row,) = swept(tmp_path, text)
    assert row["features"] == "a b"
    assert float(row["labels.ari"]) == pytest.approx(metrics.adjusted_rand_score(said, truth))
    assert summarise(planned(tmp_path, text).file, [row]).measures[0] == "labels.ari"


@pytest.mark.parametrize("seed", range(12))
def test_the_scores_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(1 + seed % 4, size=1 + 9 * seed)
    found = np.where(rng.random(len(truth)) < seed % 3 / 3, -1, truth % 3)
    table = metrics.cluster.contingency_matrix(truth, found)
    assert scores.scores(truth, found) == pytest.approx(
        {
            "ari": metrics.adjusted_rand_score(truth, found),
            "nmi": metrics.normalized_mutual_info_score(truth, found),
            "purity": table.max(axis=0).sum() / len(truth),
        }
    )


def test_the_likeliest_class_is_scikit_learns():
    x = np.random.default_rng(0).normal(size=(300, 3)) ** 3
    fit = GaussianMixture(3, random_state=0).fit(x)
    parts = zip(fit.weights_, fit.means_, fit.covariances_, strict=True)
    classes = [dict(zip(("share", "mean", "covariance"), part, strict=True)) for part in parts]
    assert (scores.likeliest(x, classes, spreads=True) == fit.predict(x)).all()


def test_synthetic_data_of_any_dimension_is_scored(tmp_path):
    text = 'command = "birch"\n[synthetic]\nkind = "blobs"\nblobs = 5\nspacing = 40\n'
    rows = swept(tmp_path, text + "[grid]\ndims = [1, 3, 70]\nk = [5, 1]")
    assert [len(row["features"].split()) for row in rows[::2]] == [1, 3, 70]
    assert column(rows, "labels.ari") == [1, 0] * 3


def test_the_robust_mean_in_five_dimensions(tmp_path):
    text = '[synthetic]\nkind = "outliers"\ndims = 5\ndelta = 20\n[options]\nmotes = 10\nk = 2'
    (row,) = swept(tmp_path, text)
    assert float(row["robust_error"]) < 0.01 < 0.95 < float(row["plain_error"])


def test_every_order_has_the_same_points():
    made = [
        np.column_stack(synthetic.recipe({"kind": "blobs", "order": order}).make(3))
        for order in ("random", "clusters", "sorted")
    ]
    assert len({np.unique(rows, axis=0).tobytes() for rows in made}) == 1
    assert (np.diff(made[1][:, 2]) >= 0).all() and (np.diff(made[2][:, 0]) >= 0).all()


PEAK = """
class Peak:
    def cost(self, a, b):
        return abs(a.mean[0] - b.mean[0])

    def merge(self, a, b):
        return max(a.mean, b.mean), None
"""


def test_rules_and_summaries_of_ones_own(tmp_path):
    (tmp_path / "t.csv").write_text("x\n-12\n-11\n-10\n-6\n-5\n-4\n98\n120\n")
    (tmp_path / "own.py").write_text(PEAK)
    text = 'data = "t.csv"\n[options]\nmotes = 8\nk = 1\n[grid]\n'
    rules = text + 'rule = ["builtin", "own.py:Peak", ["own.py:Peak", "own.py:Peak"]]'
    assert column(swept(tmp_path, rules), "robust_mean.0") == pytest.approx(
        [21.25, 120, 120], abs=0.1
    )

    plain, boxes = swept(tmp_path, text + 'summary = ["builtin", "Boxes"]')
    readings = {n + 1: [x] for n, x in enumerate([-12, -11, -10, -6, -5, -4, 98, 120])}
    same = simulate(readings, 1, features=["x"], summary="Boxes", seed=1)
    assert plain["digest"] != boxes["digest"] == same.digest

    before = [run.key for run in planned(tmp_path, rules).runs]
    (tmp_path / "own.py").write_text(PEAK.replace("Peak", "Other"))
    after = [run.key for run in planned(tmp_path, rules).runs]
    assert before[0] == after[0] and before[1] != after[1]
    with pytest.raises(InputError, match=": own.py has no class Peak"):
        swept(tmp_path, rules)
