"""Deployments to judge classes on, and scikit-learn's central EM as the yardstick."""

import functools

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from sklearn.mixture import GaussianMixture

from motewise_sim import simulate
from support import DATA

SAMPLE = 6000
WHOLE = 25_000  # smaller deployments are used whole: a sample would miss their few outliers


def _by_mote(table, mote, features):
    table = table[[mote, *features]].apply(pd.to_numeric, errors="coerce").dropna()
    return [rows[features].to_numpy(float) for _, rows in table.groupby(mote)]


def _dealt(table, features, motes):
    return np.array_split(table[features].dropna().to_numpy(float), motes)


@functools.cache
def intel_log():
    names = ["date", "time", "epoch", "mote", "temperature", "humidity", "light", "voltage"]
    files = sorted(DATA.glob("intel/Node*.txt.gz"))
    return pd.concat(pd.read_csv(file, sep=r"\s+", header=None, names=names) for file in files)


def intel(dims):
    return _by_mote(intel_log(), "mote", ["temperature", "humidity", "light", "voltage"][:dims])


def intel_day():
    return _by_mote(pd.read_csv(DATA / "intel/one_day_52_motes.csv.gz"), "mote_id", ["temperature"])


def telosb():
    table = pd.read_csv(DATA / "telosb/singlehop.csv")
    return _by_mote(table, "mote_id", ["humidity", "temperature"])


def tmote(columns):
    path = DATA / "exports/tmote_decimal_commas.txt"
    return _by_mote(pd.read_csv(path, sep=r"\s+", header=None, decimal=","), 1, columns)


def bme280():
    table = pd.read_csv(DATA / "exports/sensorcommunity_bme280.csv", sep=";")
    return _dealt(table, ["pressure", "temperature", "humidity"], 8)


def thingspeak():
    table = pd.read_csv(DATA / "exports/thingspeak_fhnw.csv")
    return _dealt(table, ["field1", "field2", "field3", "field4"], 12)


def washing_machine():
    table = pd.read_csv(DATA / "exports/homeassistant_history.csv", na_values="unavailable")
    return _dealt(table.apply(pd.to_numeric, errors="coerce"), ["state"], 6)


REAL = {
    "intel day": intel_day,
    "intel 2": lambda: intel(2),
    "intel 3": lambda: intel(3),
    "intel 4": lambda: intel(4),
    "telosb": telosb,
    "tmote 3": lambda: tmote([5, 6, 7]),
    "tmote 6": lambda: tmote([3, 4, 5, 6, 7, 8]),
    "bme280": bme280,
    "thingspeak": thingspeak,
    "washing machine": washing_machine,
}


def synthetic(dims, classes, motes, readings, seed, apart=5.0, discrete=False):
    """Correlated classes of unequal spread and share, on features of very different size.

    Class centres are drawn with a deviation of `apart`; a class's own is 0.3 to 1.6.
    """
    random = np.random.default_rng(seed)
    centres = random.normal(size=(classes, dims)) * apart
    shapes = random.normal(size=(classes, dims, dims)) / np.sqrt(dims) + 0.3 * np.eye(dims)
    shapes *= np.exp(random.uniform(-1.2, 0.5, (classes, 1, 1)))
    shares = random.dirichlet(np.full(classes, 3))
    by_mote = []
    for _ in range(motes):
        labels = random.choice(classes, readings, p=random.dirichlet(2 * shares + 0.02))
        noise = random.normal(size=(readings, dims))
        rows = centres[labels] + np.einsum("nij,nj->ni", shapes[labels], noise)
        if discrete:
            rows[:, -1] = np.round(rows[:, -1])
        by_mote.append(rows * 10.0 ** (np.arange(dims) % 4 - 1) + 1000 * np.arange(dims))
    return by_mote


def greenhouse(dims, motes, readings, seed):
    """Days in order, with flat classes: no light at night, and humidity that stops at 100%."""
    random = np.random.default_rng(seed)
    by_mote = []
    for _ in range(motes):
        sun = np.sin(np.arange(readings) / 46 + random.normal(0, 0.1))
        weather = np.cumsum(random.normal(0, 0.03, (3, readings)), axis=1)
        noise = random.normal(size=(3, readings))
        temperature = 20 + random.normal() + 5 * sun + 2 * weather[0] + 0.1 * noise[0]
        light = np.maximum(sun, 0) * random.uniform(300, 900) * np.exp(0.2 * noise[1])
        humidity = np.minimum(85 - 20 * sun + 5 * weather[1] + noise[2], 100)
        columns = [temperature, light, humidity, 1000 + 3 * weather[2]]
        by_mote.append(np.column_stack(columns[:dims]))
    return by_mote


def overlapping(seed):
    """A small fleet whose classes are hard to tell apart, and the options of its run."""
    random = np.random.default_rng(seed)
    dims, k = 1 + seed % 3, int(random.integers(2, 5))
    by_mote = synthetic(dims, k, int(random.integers(6, 16)), 60, seed, random.uniform(0, 0.7))
    topology = ("geometric", "complete", "grid", "small-world", "ring")[seed % 5]
    return by_mote, {"k": k, "topology": topology, "loss": 0.2 * (seed % 4 == 3), "seed": seed}


def sample(by_mote, size=SAMPLE):
    """Readings in which every mote weighs the same: an equal number of each, evenly spaced."""
    each = max(1, min(size // len(by_mote), max(map(len, by_mote))))
    return np.concatenate([rows[np.arange(each) * len(rows) // each] for rows in by_mote])


def log_likelihood(rows, shares, means, covariances, floor=0.0):
    """Per reading, in nats, with `floor` added to each variance."""
    terms = []
    for share, mean, covariance in zip(shares, means, covariances, strict=True):
        factor = np.linalg.cholesky(covariance + np.diag(floor + np.zeros(len(mean))))
        white = solve_triangular(factor, (rows - mean).T, lower=True)
        volume = np.log(np.diag(factor) * np.sqrt(2 * np.pi)).sum()
        terms.append(np.log(share) - volume - (white**2).sum(0) / 2)
    return np.logaddexp.reduce(terms).mean()


def score(rows, classes, floor=0.0):
    parts = zip(*((c.share, c.mean, np.array(c.covariance)) for c in classes), strict=True)
    return log_likelihood(rows, *parts, floor)


def central(rows, k, floor, seeds=5):
    """The median log-likelihood of GaussianMixture, with a floor for each feature."""
    unit = np.sqrt(floor)
    scaled = (rows - rows.mean(0)) / unit
    fits = (GaussianMixture(k, reg_covar=1, random_state=s).fit(scaled) for s in range(seeds))
    return np.median([fit.score(scaled) for fit in fits]) - np.log(unit).sum()


def shortfalls(by_mote, k, floors, reg_covars=(), **options):
    """Nats a reading by which a network falls short of central EM, under each floor.

    A floor is a deviation, as a fraction of each feature's own. A reg_covar is a variance in
    the readings' units, the same for all features. Both sides get either.
    """
    run = simulate(by_mote, k=k, **options)
    learned = [run.rows[run.owners == mote] for mote in range(run.motes)]
    rows = sample(learned, 2 * WHOLE if run.readings < WHOLE else SAMPLE)
    own = np.square(run.config.grid.steps) / 4
    extra = [rows.var(0) * floor**2 for floor in floors] + list(reg_covars)
    return [central(rows, k, own + floor) - score(rows, run.classes, floor) for floor in extra]


def robust_errors(distance, k, seed, **options):
    """How far the robust and the plain mean are from that of 950 good motes, beside 50 bad ones."""
    random = np.random.default_rng(seed)
    good = random.normal(size=(950, 2))
    rows = np.concatenate([good, random.normal((0, distance), np.sqrt(0.1), (50, 2))])
    run = simulate(random.permutation(rows)[:, None], k=k, seed=seed, **options)
    return [np.linalg.norm(mean - good.mean(0)) for mean in (run.robust_mean, rows.mean(0))]
