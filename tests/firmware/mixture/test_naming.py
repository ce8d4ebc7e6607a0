"""Class ids from one model to the next."""

import itertools

import numpy as np
import pytest

from mixture_checks import finish, grid_config, hand_over, pool_of
from motewise.mixture.model import Model
from motewise.mixture.pool import Pool
from motewise_sim.classes import describe

COLD, WARM, FIRE, FLOOD = (2000, 9000), (4000, 8000), (14000, 2000), (1000, 15000)


class Site:
    """Each epoch has fresh readings, and knows the last one by its model's bytes alone."""

    def __init__(self, seed=0, k=3, spread=150, model="gaussian"):
        self.config = grid_config(2, k, model=model)
        self.random = np.random.default_rng(seed)
        self.spread = spread
        self.model = None

    def epoch(self, *centres):
        """The id of the class nearest to each centre."""
        sink = Pool(self.config)
        for index in self.random.permutation(3 * len(centres)):
            points = self.random.normal(centres[index % len(centres)], self.spread, (60, 2))
            hand_over(pool_of(self.config, points), sink)
        self.model = Model.parse(finish(sink.read_out(self.model)).data, self.config)
        self.classes = describe(self.model, self.config)
        means = np.array([c.mean for c in self.classes])
        return [self.classes[np.abs(means - centre).sum(1).argmin()].id for centre in centres]


@pytest.mark.parametrize("model", ["gaussian", "kmeans"])
def test_ids_last_on_steady_data(model):
    site = Site(model=model)
    assert all(site.epoch(COLD, WARM, FIRE) == [0, 1, 2] for _ in range(30))


@pytest.mark.parametrize("model", ["gaussian", "kmeans"])
def test_ids_last_when_k_is_more_than_the_site_has(model):
    site = Site(k=4, model=model)
    for _ in range(40):
        site.epoch(COLD, FIRE)
        assert site.model.next_id <= 6


def test_ids_follow_classes_that_drift_past_each_other():
    site = Site(k=2, spread=40)
    for shift in range(0, 9000, 500):  # twelve deviations an epoch
        assert site.epoch((2000 + shift, 3000), (11000 - shift, 6000)) == [0, 1]


def test_a_new_class_gets_an_unused_id():
    site = Site()
    assert site.epoch(COLD, WARM, FIRE) == [0, 1, 2]
    assert site.epoch(COLD, WARM, FLOOD) == [0, 1, 3]
    assert site.epoch(COLD, WARM, (14000, 15000)) == [0, 1, 4]


@pytest.mark.parametrize("seed", range(5))
def test_a_class_that_vanishes_has_its_id_back(seed):
    site = Site(seed)
    before = site.epoch(COLD, WARM, FIRE)
    for _ in range(5):
        site.epoch(COLD, WARM)
        assert before[2] not in site.model.ids
    assert site.epoch(COLD, WARM, FIRE) == before


def test_two_classes_that_had_to_share_one_have_their_ids_back():
    site = Site()
    before = site.epoch(COLD, WARM, FIRE)
    assert site.epoch(COLD, WARM, FIRE, FLOOD)[2:] == [before[2], 3]
    assert site.epoch(COLD, WARM, FIRE) == before


@pytest.mark.parametrize(
    "centres",
    [
        list(itertools.product((3000, 9000), repeat=2)),
        [(8000, y) for y in (2000, 6000, 10000, 14000)],
        [(x, 16000 - x) for x in (2000, 6000, 10000, 14000)],
    ],
    ids=["square", "column", "diagonal"],
)
def test_motes_with_no_model_name_alike(centres):
    assert len({tuple(Site(seed, k=4).epoch(*centres)) for seed in range(10)}) == 1


def test_ids_stay_distinct_when_the_counter_wraps():
    site = Site()
    site.epoch(COLD, WARM, FIRE)
    site.model = Model.parse(site.model.data[:2] + b"\xff\xff" + site.model.data[4:], site.config)
    assert site.epoch(COLD, WARM, FLOOD) == [0, 1, 0xFFFF]
    assert site.epoch(COLD, WARM, (14000, 15000)) == [0, 1, 3]
