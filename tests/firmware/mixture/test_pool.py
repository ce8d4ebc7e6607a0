"""Weight and moments through trees, merges and payloads. NumPy is the oracle."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mixture_checks
from mixture_checks import ROOM, finish, grid_config, hand_over, noise_payload, pool_of, tree_of
from motewise.base.rng import Rng
from motewise.mixture.model import Model
from motewise.mixture.packing import MAX_WEIGHT
from motewise.mixture.pool import QUANTA, Pool, payload_weight
from motewise_sim import unix_port
from motewise_sim.classes import describe
from support import ROOT

FLOOR = 0.25  # half a grid step, squared


def cloud(dims, count, seed, spread=600.0):
    random = np.random.default_rng(seed)
    mixing = random.normal(size=(dims, dims)) * spread / np.sqrt(dims)
    return np.clip(np.round(8000 + random.normal(size=(count, dims)) @ mixing), 0, 16383)


def classes_of(pool):
    return describe(finish(pool.read_out(None)), pool.config)


@settings(max_examples=60)
@given(
    dims=st.integers(1, 8),
    model=st.sampled_from(["gaussian", "kmeans"]),
    k=st.sampled_from([1, 3, 8, 32]),
    weights=st.lists(st.sampled_from([1, 5, 33, QUANTA, 10**6, 2**27]), min_size=2, max_size=5),
    moves=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.booleans()), max_size=12),
)
def test_weight_is_conserved_at_every_step(dims, model, k, weights, moves):
    config = grid_config(dims, k, model=model)
    pools = [pool_of(config, cloud(dims, 70, i), weight) for i, weight in enumerate(weights)]
    assert [pool.weight for pool in pools] == weights
    for giver, taker, half in moves:
        giver, taker = pools[giver % len(pools)], pools[taker % len(pools)]
        before = giver.weight
        payloads = giver.take(ROOM, half)
        sent = sum(payload_weight(payload, dims) for payload in payloads)
        assert sent == before - giver.weight
        assert before // 2 - giver.capacity <= sent <= before // 2 if half else sent == before
        assert all(len(payload) <= ROOM and taker.pour(payload) for payload in payloads)
        assert taker.count <= taker.capacity
    held = [finish(pool.read_out(None)) for pool in pools]
    assert [model.weight if model else 0 for model in held] == [pool.weight for pool in pools]
    assert sum(payload_weight(p, dims) for pool in pools for p in pool.take(ROOM)) == sum(weights)


@pytest.mark.parametrize("model", ["gaussian", "kmeans"])
@pytest.mark.parametrize("dims", range(1, 9))
def test_one_class_has_the_moments_of_all_readings(dims, model):
    config = grid_config(dims, 1, model=model)
    clouds = [cloud(dims, 256, seed) for seed in range(5)]
    sink = Pool(config)
    for points in clouds:
        hand_over(pool_of(config, points), sink)
    (found,) = classes_of(sink)
    points = np.concatenate(clouds)
    covariance = np.atleast_2d(np.cov(points.T, bias=True))
    assert found.mean == pytest.approx(points.mean(0), abs=0.1)
    assert np.abs(found.covariance - covariance).max() < 0.002 * covariance.max()


@pytest.mark.parametrize("weight", [QUANTA, 1000 * QUANTA, MAX_WEIGHT])
def test_a_full_pool_of_two_features_and_three_classes_fits_one_payload(weight):
    pool = pool_of(grid_config(2, 3), cloud(2, 500, 0), weight)
    assert pool.count == pool.capacity == 15
    assert len(pool.take(ROOM)) == 1


def test_a_room_too_small_for_one_component_is_refused():
    pool = pool_of(grid_config(8), cloud(8, 9, 0))
    with pytest.raises(ValueError, match="no room"):
        pool.take(40)
    assert pool.weight == QUANTA


@pytest.mark.parametrize("spread", [1.5, 30, 2000])
@pytest.mark.parametrize("dims", [1, 2, 4, 8])
def test_hundreds_of_hops_neither_drift_nor_inflate(dims, spread):
    """In every direction, the thin ones included."""
    config = grid_config(dims, 1)
    points = cloud(dims, 1024, dims, spread)
    pools = [pool_of(config, part) for part in np.split(points, 4)]
    random = np.random.default_rng(1)
    for _ in range(800):
        giver, taker = random.choice(pools, 2, replace=False)
        hand_over(giver, taker, half=True)
    for pool in pools[1:]:
        hand_over(pool, pools[0])
    (found,) = classes_of(pools[0])
    truth = np.cov(points.T, bias=True) + FLOOR * np.eye(dims)
    assert np.abs(found.mean - points.mean(0)).max() < 0.15
    # Covariances are whole quarter steps squared, so their rounding adds up to a few steps.
    assert abs(np.trace(found.covariance - truth)) < 3 * dims + 0.002 * np.trace(truth)
    whiten = np.linalg.inv(np.linalg.cholesky(0.01 * truth + 4**2 * np.eye(dims)))
    assert np.abs(np.linalg.eigvalsh(whiten @ (found.covariance - truth) @ whiten.T)).max() < 1


def test_a_constant_feature_stays_at_the_floor_through_many_hops():
    config = grid_config(2, 1)
    points = cloud(2, 400, 0)
    points[:, 1] = 12345
    pools = [pool_of(config, part) for part in np.split(points, 2)]
    for hop in range(600):
        hand_over(pools[hop & 1], pools[~hop & 1], half=True)
    (found,) = classes_of(pools[0])
    assert (found.mean[1], found.covariance[1]) == (12345, [0, FLOOR])


@pytest.mark.parametrize("dims", [2, 5, 8])
def test_covariances_of_readings_on_a_line_are_positive_definite(dims):
    for slope in 1, 37, 2000:
        points = np.outer(np.arange(9), np.full(dims, slope))
        model = finish(pool_of(grid_config(dims, 2), points).read_out(None))
        for *_, triangle in model.classes():
            matrix = np.zeros((dims, dims))
            matrix[np.tril_indices(dims)] = triangle
            assert np.linalg.eigvalsh(matrix, "L").min() > 0


def test_a_resolution_sets_the_floor():
    (found,) = classes_of(pool_of(grid_config(2, resolution=100), [[500, 700]] * 9))
    assert found.covariance == pytest.approx(np.eye(2) * 50**2, rel=0.002)


@pytest.mark.parametrize("resolution", [-1, 1e9, "fine", float("nan")])
def test_a_senseless_resolution_is_refused(resolution):
    with pytest.raises(ValueError, match="resolution of x0"):
        Pool(grid_config(1, resolution=resolution))


def test_a_lone_reading_among_many_keeps_a_quantum():
    pool = pool_of(grid_config(1, 2), [[100]] * 50_000 + [[16000]])
    assert [(c.mean, c.share * QUANTA) for c in classes_of(pool)] == [([100], 8191), ([16000], 1)]


def test_an_empty_tree_adds_nothing():
    pool = Pool(grid_config(2))
    finish(pool.add_tree(tree_of([], 2)))
    assert (pool.weight, pool.take(ROOM), finish(pool.read_out(None))) == (0, [], None)


def test_weight_beyond_the_limit_is_refused_whole():
    config = grid_config(2)
    pool = pool_of(config, cloud(2, 9, 0), MAX_WEIGHT - QUANTA + 1)
    before = pool.state()
    assert not pool.pour(pool_of(config, cloud(2, 9, 1)).take(ROOM)[0])
    assert pool.state() == before


def test_reading_out_changes_nothing_and_ignores_what_arrives_meanwhile():
    config = grid_config(4)
    pool = pool_of(config, cloud(4, 300, 0))
    before = pool.state()
    alone = finish(pool.read_out(None))
    assert pool.state() == before
    steps = pool.read_out(None)
    next(steps)
    hand_over(pool_of(config, cloud(4, 300, 1)), pool)
    assert finish(steps).data == alone.data


@pytest.mark.parametrize("dims", [1, 2, 3, 8])
def test_no_payload_raises_or_grows_memory(dims):
    rng = Rng(dims)
    pool = Pool(grid_config(dims))
    mixture_checks.hostile(dims, "gaussian")  # compiles the kernels
    words = len(pool.words)
    accepted = 0
    tracemalloc.start()
    for turn in range(1500):
        payload = noise_payload(rng, dims)
        payload = (payload, payload[: rng.below(len(payload))], payload * 3)[turn % 3]
        before = pool.state(), pool.weight
        if pool.pour(payload):
            accepted += 1
            assert pool.weight == before[1] + payload_weight(payload, dims)
        else:
            assert (pool.state(), pool.weight) == before
        if turn % 100 == 99:
            assert finish(pool.read_out(None)).weight == pool.weight
            pool.clear()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert accepted > 300
    assert len(pool.words) == words
    assert held < 40_000


@pytest.mark.parametrize("dims", [1, 2, 8])
def test_no_model_bytes_raise(dims):
    config = grid_config(dims)
    old = finish(pool_of(config, cloud(dims, 200, 0) / 2).read_out(None))
    pool = pool_of(config, cloud(dims, 40, 1))
    good = finish(pool.read_out(old)).data
    assert Model.parse(good, config).former()
    assert not any(Model.parse(good[:size], config) for size in range(len(good)))
    assert not Model.parse(good + b"\0", config)
    random = np.random.default_rng(dims)
    parsed = 0
    for _ in range(200):
        data = bytearray(good)
        for at in random.integers(len(data), size=random.choice([1, 4, 30])):
            data[at] = random.choice([0, 255, random.integers(256)])
        if model := Model.parse(data, config):
            parsed += 1
            assert all(np.all(np.diag(c.covariance) > 0) for c in describe(model, config))
            assert Model.parse(finish(pool.read_out(model)).data, config)
    assert parsed > 50


def test_micropython_makes_the_same_bytes():
    code = f"import sys; sys.path.append({str(ROOT / 'tests')!r}); import mixture_checks as m\n"
    assert unix_port.run(code + "print(m.ordinary())").strip() == str(mixture_checks.ordinary())
