"""Where classes that overlap fall short of central EM: in summaries, in transit or at read-out.

At the first two stages, EM in floats runs over whole components from central EM's best classes,
which shows how mixed the components are. The read-out wins most of that back by parting them.
"""

import warnings
from array import array

import numpy as np
from sklearn.mixture import GaussianMixture

import deployments
from mixture_checks import finish, hand_over
from motewise.base.arithmetic import BIAS
from motewise.base.grid import GRID_TOP
from motewise.mixture.moments import NOTES
from motewise.mixture.pool import Pool
from motewise.mixture.summary import Summary
from motewise_sim.classes import to_grid
from motewise_sim.simulation import make_config

CHILDREN = 4  # of each mote in the funnel
FLOOR = 0.01  # of each feature's deviation


def moments(rows, pool):
    dims = pool.config.dims
    table = np.array(rows, float).reshape(-1, pool.stride)
    covariances = np.zeros((len(table), dims, dims))
    i, j = np.tril_indices(dims)
    covariances[:, i, j] = covariances[:, j, i] = (table[:, 1 + dims : -NOTES] - BIAS) / 4
    return table[:, 0] / table[:, 0].sum(), table[:, 1 : 1 + dims] / 256, covariances


def refine(pools, shares, centres, shapes):
    rows = np.concatenate([pool.words[pool.first : pool.end] for pool in pools])
    weights, means, covariances = moments(rows, pools[0])
    for _ in range(40):
        gaps = means[:, None] - centres
        scatter = covariances[:, None] + gaps[..., None] * gaps[..., None, :]
        misfit = np.einsum("nkij,kij->nk", scatter, np.linalg.inv(shapes))
        odds = np.log(shares) - (np.linalg.slogdet(shapes)[1] + misfit) / 2
        parts = weights[:, None] * np.exp(odds - np.logaddexp.reduce(odds, 1, keepdims=True))
        shares = parts.sum(0)
        centres = parts.T @ means / shares[:, None]
        shapes = np.einsum("nk,nkij->kij", parts / shares, scatter)
    return shares, centres, shapes


def losses(by_mote, k):
    config = make_config(np.concatenate(by_mote), None, None, None, k=k)
    placed = [to_grid(rows, config) for rows in by_mote]
    placed = [points[(points <= GRID_TOP).all(1)] for points in placed]
    pools = [Pool(config) for _ in placed]
    for pool, points in zip(pools, placed, strict=True):
        summary = Summary(config)
        summary.learn_many(array("i", points.ravel().tolist()), len(points))
        finish(pool.add_tree(summary))

    rows = deployments.sample(placed).astype(float)
    unit = FLOOR * rows.std(0)
    fits = [GaussianMixture(k, reg_covar=1, random_state=s).fit(rows / unit) for s in range(5)]
    scores = [fit.score(rows / unit) - np.log(unit).sum() for fit in fits]
    best = fits[np.argmax(scores)]
    start = best.weights_, best.means_ * unit, best.covariances_ * np.outer(unit, unit)

    stages = [refine(pools, *start)]
    for child in range(len(pools) - 1, 0, -1):
        hand_over(pools[child], pools[(child - 1) // CHILDREN])
    stages += [refine(pools[:1], *start), moments(finish(pools[0].classify(None)), pools[0])]
    return [np.median(scores) - deployments.log_likelihood(rows, *s, unit**2) for s in stages]


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # GaussianMixture's, where it does not converge
    print(f"{'Nats a reading short, after':28} summaries  transit  read-out")
    for name, by_mote, k in (
        ("3 features, heavy overlap", deployments.synthetic(3, 4, 40, 200, 7, apart=0.7), 4),
        ("8 features, heavy overlap", deployments.synthetic(8, 4, 30, 300, 8, apart=0.5), 4),
        ("saturating greenhouse", deployments.greenhouse(4, 12, 4000, seed=0), 5),
    ):
        print("{:28} {:9.2f} {:8.2f} {:9.2f}".format(name, *losses(by_mote, k)), flush=True)
